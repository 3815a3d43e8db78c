"""Tables of inputs and targets."""

import collections
import itertools
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from jxcsf.files.cells import Cells, open_cells
from jxcsf.files.names import find_name, listed, plain_name
from jxcsf.files.values import bad_cell, first_text, is_numeric

# A table is held twice while it is joined, and estimators check, scale and shuffle copies of it.
_FITTING_CELL_BYTES = 40
_MISSING = re.compile(r"|\?|-{2,}|#?n/a|nan|null|#(error|div/0!|value!|ref!|name\?|num!)", re.I)
_TOTAL = re.compile(r"((grand )?totals?|sum|average|mean):?", re.IGNORECASE)
_FORMULA = re.compile(r"(?![-+][\d.,]*(e[-+]?\d+)?$)(\s*[-+=@]|[\t\r])", re.IGNORECASE)


def read_table(
    path: str | Path,
    target: str,
    *,
    inputs: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    labels: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
) -> tuple[pd.DataFrame, pd.Series]:
    """Read inputs and a target from a text table or an `.xlsx` workbook, as `X, y`.

    Both are indexed by row, as a spreadsheet counts them. Names may be in any letter case.

    Args:
        target: The column to predict.
        inputs: The columns to predict it from. By default all the others, except that one with no
            name, or with the same text or nothing in every row, is left out with a warning.
        ignore: Columns to leave out.
        labels: Whether the target holds classes. By default it does if it is mostly text.
        decimal: "." or ",", for a file whose numbers do not settle it.
        sheet: A workbook's sheet, by default the first with rows of numbers.
        encoding: The file's, if not UTF-8.
    """
    wanted = [target, *(inputs or ()), *ignore]
    with open_cells(path, wanted, decimal=decimal, sheet=sheet, encoding=encoding) as cells:
        cells.require_room(_FITTING_CELL_BYTES)
        first = next(cells.blocks)
        names = list(first.columns)
        output, *ignored = _positions([target, *ignore], names)
        if inputs is None:
            columns = _default_inputs(first, cells, {output, *ignored})
        else:
            columns = [i for i in _positions(inputs, names) if i not in ignored]
        _check_inputs(first, columns, output)
        if labels is None:
            labels = not is_numeric(first.iloc[:, output])
        numbers, texts = [], []
        for block in itertools.chain([first], cells.blocks):
            numeric = block.iloc[:, columns if labels else [*columns, output]]
            numbers.append(pd.DataFrame(cells.numbers.read(numeric), block.index, numeric.columns))
            texts.append(block.iloc[:, output].copy() if labels else None)
        _refuse_totals(block, output)
        table = pd.concat(numbers)
        if labels:
            return table, _as_labels(pd.concat(texts))
        return table.iloc[:, :-1], table.iloc[:, -1]


def read_inputs(
    path: str | Path, inputs: Sequence[str] | int, keep: Sequence[str] = (), **options: Any
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Read a table of any length in blocks: its `inputs` as numbers, and `keep` as text.

    Args:
        inputs: The columns' names, found whatever their order and letter case. For a model that
            knows no names, their number; then every column but `keep` is an input, in order.
        options: `decimal`, `sheet` and `encoding`, as for `read_table`.
    """
    wanted = [*keep, *([] if isinstance(inputs, int) else inputs)]
    with open_cells(path, wanted, **options) as cells:
        first = next(cells.blocks)
        kept = _positions(keep, list(first.columns))
        if isinstance(inputs, int):
            columns = _default_inputs(first, cells, set(kept))
            if len(columns) != inputs:
                raise ValueError(
                    f"the model was fitted without column names, so the table must hold its "
                    f"{inputs} inputs in order and no others, but it has {len(columns)}"
                )
            inputs = list(first.columns[columns])
        else:
            columns = _positions(inputs, list(first.columns))
        for block in itertools.chain([first], cells.blocks):
            numbers = cells.numbers.read(block.iloc[:, columns])
            yield pd.DataFrame(numbers, block.index, list(inputs)), block.iloc[:, kept]


def write_csv(table: pd.DataFrame, file: BinaryIO, *, header: bool = True) -> None:
    """Write `table` without its index, in UTF-8.

    Text that a spreadsheet would run as a formula gets an apostrophe in front.
    """
    safe = table.rename(columns=_defuse)
    for i, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biufM":
            safe.isetitem(i, table.iloc[:, i].astype(object).map(_defuse))
    file.write(safe.to_csv(index=False, header=header, lineterminator="\n").encode())


def _defuse(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _positions(wanted: Sequence[str], names: list[str]) -> list[int]:
    """Where each wanted column is. Look-ups keep a table of thousands of columns quick."""
    places = collections.defaultdict(list)
    for i, name in enumerate(names):
        places[plain_name(name)].append(i)
    found = [places[plain_name(name)] for name in wanted]
    positions = [
        at[0] if len(at) == 1 else find_name(name, names)
        for name, at in zip(wanted, found, strict=True)
    ]
    # Inputs called "t" and "T" must not both be read from one column.
    readers = dict(zip(positions, wanted, strict=True))
    for name, i in zip(wanted, positions, strict=True):
        if readers[i] != name:
            raise ValueError(f"{name!r} and {readers[i]!r} would both be column {names[i]!r}")
    return positions


def _default_inputs(block: pd.DataFrame, cells: Cells, taken: set[int]) -> list[int]:
    columns, left_out = [], []
    has_header = any(cells.names)
    for i, (label, column) in enumerate(block.items()):
        is_unnamed = has_header and not cells.names[i]
        is_blank = column.nunique() == 1 and not is_numeric(column)
        if i in taken:
            continue
        if not (is_unnamed or is_blank):
            columns.append(i)
        elif cells.names[i] or any(column):
            left_out.append(label)
    if left_out:
        message = f"left out {listed(left_out)}, for having no name or no values that differ"
        warnings.warn(message, stacklevel=3)
    return columns


def _check_inputs(block: pd.DataFrame, columns: list[int], output: int) -> None:
    names = block.columns[columns]
    if output in columns:
        raise ValueError(f"the target {block.columns[output]!r} cannot be an input too")
    if not columns:
        raise ValueError(f"there is no column to predict {block.columns[output]!r} from")
    if not names.is_unique:
        raise ValueError(f"two inputs are called {names[names.duplicated()][0]!r}: rename one")
    for _, column in block.iloc[:, columns].items():
        if not is_numeric(column):
            raise bad_cell(
                column,
                first_text(column),
                f"and inputs must be numbers: encode the column, or give ignore={column.name!r}",
            )


def _refuse_totals(block: pd.DataFrame, output: int) -> None:
    """A row of sums is no sample, and an ignored column would hide its label."""
    for i, cell in enumerate(block.iloc[-1]):
        if i != output and _TOTAL.fullmatch(cell) and (block.iloc[:, i] == cell).sum() == 1:
            raise bad_cell(block.iloc[:, i], -1, "so the row sums up the others: remove it")


def _as_labels(cells: pd.Series) -> pd.Series:
    """Whole numbers where all labels are, so that 1 and 1.0 are one class, and otherwise text."""
    cells = cells.str.normalize("NFC")
    firsts = cells.drop_duplicates()
    for i, label in enumerate(firsts):
        if _MISSING.fullmatch(label):
            raise bad_cell(firsts, i, "which marks a missing label")
    wholes = firsts.str.extract(r"^(-?(?:0|[1-9]\d{0,14}))(?:[.,]0{1,2})?$", expand=False)
    if wholes.notna().all():
        return cells.map(dict(zip(firsts, map(int, wholes), strict=True)))
    if (twins := firsts[firsts.map(plain_name).duplicated(keep=False)]).size:
        warnings.warn(f"the labels {listed(twins)} are taken as different classes", stacklevel=3)
    return cells
