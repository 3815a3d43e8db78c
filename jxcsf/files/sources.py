"""Text files and workbooks as blocks of raw cells, indexed by row as a spreadsheet counts them.

A cell is a string, or None where its row has ended.
"""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd

from jxcsf.files.names import find_name

MAX_COLUMNS = 20_000
MAX_LINE_LENGTH = 10_000_000
MAX_WORKBOOK_BYTES = 250_000_000
"""Of a workbook once unpacked, since it is read whole. That is about five million cells."""

SAMPLE_ROWS = 200
"""The first block holds at least this many rows, so that the header is in it."""

_SEPARATORS = ("\t", ";", "|", ",", " ")
_BLOCK_CELLS = 500_000


class Source(NamedTuple):
    blocks: Iterator[pd.DataFrame]
    separator: str
    expected_rows: int
    """An estimate from the file's size, or 0 for a pipe."""


def open_text(file: TextIO, n_bytes: int) -> Source:
    """Find the separator from the first lines, and split the rest as it is asked for."""
    lines = _Lines(file)
    sample = re.sub(r'"[^"]*"', '""', "".join(lines.first)).splitlines()
    sample = [line for line in sample if line.strip()]
    separator = _find_separator([line for line in sample if not re.match(r"\s*#+\s|sep=", line)])
    # One spare column takes a separator that trails a later line.
    width = 1 + max((len(_split(line, separator)) for line in sample), default=0)
    _check_width(width - 1)
    if separator == " " and any("\t" in line for line in sample):
        separator = r"\s+"
    expected_rows = n_bytes * len(sample) // max(sum(map(len, lines.first)), 1)
    return Source(_text_blocks(lines, separator, width), separator, expected_rows)


def open_workbook(path: Path, sheet: str | None, decimal: str) -> Source:
    """The sheet of that name, or else the first that holds rows of numbers."""
    with path.open("rb") as file:
        try:
            n_bytes = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        except zipfile.BadZipFile as error:
            raise ValueError("the file is not a whole .xlsx workbook") from error
        if n_bytes > MAX_WORKBOOK_BYTES:
            raise ValueError(
                f"the workbook unpacks to {n_bytes / 1e6:,.0f} MB, and the limit is "
                f"{MAX_WORKBOOK_BYTES / 1e6:,.0f} MB: save the sheet as CSV"
            )
        samples = _read_excel(file, sheet_name=None, nrows=SAMPLE_ROWS)
        names = list(samples)
        name = (
            _first_with_data(samples) if sheet is None else names[find_name(sheet, names, "sheet")]
        )
        table = _read_excel(file, sheet_name=name)
    _check_width(table.shape[1])
    as_text = np.frompyfunc(lambda value: _as_text(value, decimal), 1, 1)
    block = pd.DataFrame(as_text(table.to_numpy()), table.index + 1, dtype=object)
    return Source(iter([block]), ",", len(block))


class _Lines(io.TextIOBase):
    """A file whose first lines were looked at, which a pipe could not give a second time."""

    def __init__(self, file: TextIO) -> None:
        self.file, self.n_read = file, 0
        self.first = [line for _ in range(SAMPLE_ROWS) if (line := self._next_of_file())]

    def readline(self, size: int | None = -1, /) -> str:  # type: ignore[override]
        is_first = self.n_read < len(self.first)
        line = self.first[self.n_read] if is_first else self._next_of_file()
        self.n_read += bool(line)
        return "\n" if line.isspace() else line

    def _next_of_file(self) -> str:
        line = self.file.readline(MAX_LINE_LENGTH)
        if len(line) == MAX_LINE_LENGTH:
            raise ValueError(f"a line passes the limit of {MAX_LINE_LENGTH:,} characters")
        return line


def _text_blocks(lines: _Lines, separator: str, width: int) -> Iterator[pd.DataFrame]:
    if not lines.first:
        return
    try:
        # Only this engine tells an empty cell from the end of a row, and refuses an open quote.
        for block in pd.read_csv(
            lines,
            sep=separator,
            header=None,
            names=range(width),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            engine="python",
            chunksize=max(_BLOCK_CELLS // width, SAMPLE_ROWS),
        ):
            yield block.set_axis(block.index + 1)
    except (pd.errors.ParserError, csv.Error) as error:
        if crowded := re.search(r"fields in line (\d+)", str(error)):
            raise ValueError(f"row {crowded[1]} has more cells than the rows above it") from error
        raise ValueError(
            f"a quotation mark is out of place on or before line {lines.n_read} ({error})"
        ) from error


def _split(line: str, separator: str) -> list[str]:
    return line.split(None if separator == " " else separator)


def _find_separator(lines: list[str]) -> str:
    """The first separator that cuts most lines into several cells. A single column gets a tab."""
    for separator in _SEPARATORS:
        cut = [len(_split(line, separator)) > 1 for line in lines]
        # A long title can outnumber the last lines, which are a header and one row.
        is_usual = 2 * sum(cut) > len(cut) or (len(cut) < 10 and cut[-2:] == [True, True])
        if is_usual and not (separator == "," and _commas_are_decimal(lines)):
            return separator
    return "\t"


def _commas_are_decimal(lines: list[str]) -> bool:
    """Whether these are decimal commas, in a single column or between columns set off by spaces."""
    data = [line.strip() for line in lines if not re.search(r"[^\W\d]", line)]
    names = [line for line in lines if re.search(r"[^\W\d]", line)]
    if not data or any("," in line for line in names):
        return False
    if all(re.fullmatch(r"-?\d+(,\d+)?(\s+-?\d+(,\d+)?)+", line) for line in data):
        return True
    if not all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in data):
        return False
    # Two columns of whole numbers look the same, but then the first is a clock and never falls.
    firsts = [int(line.split(",")[0]) for line in data]
    return firsts != sorted(firsts) and firsts != sorted(firsts, reverse=True) and bool(names)


def _check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"the table has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}")


def _read_excel(file: Any, **options: Any) -> Any:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # They are about styles and drawings.
            return pd.read_excel(
                file, header=None, dtype=object, na_filter=False, engine="openpyxl", **options
            )
    except Exception as error:  # What a damaged workbook raises depends on the damage.
        raise ValueError(f"the file cannot be read as an .xlsx workbook ({error!r})") from error


def _first_with_data(samples: dict[str, pd.DataFrame]) -> str:
    def n_rows_with_numbers(sample: pd.DataFrame) -> int:
        is_number = np.frompyfunc(lambda cell: re.fullmatch(r"-?\d[\d.,e+-]*", str(cell)), 1, 1)
        return is_number(sample.to_numpy()).astype(bool).any(axis=1).sum()

    counts = {name: n_rows_with_numbers(sample) for name, sample in samples.items()}
    # A cover sheet may hold a few numbers too.
    first = next(name for name, count in counts.items() if 2 * count >= max(counts.values()))
    if rest := [name for name, count in counts.items() if name != first and count > 1]:
        warnings.warn(
            f"read sheet {first!r}, not {rest}: for another, give sheet=NAME", stacklevel=2
        )
    return first


def _as_text(value: Any, decimal: str) -> str:
    if not isinstance(value, float):
        return str(value)
    # A fourth decimal says that the mark does not set off thousands. An error's cell comes as NaN.
    text = re.sub(r"\.\d{3}$", r"\g<0>0", repr(value))
    return "#ERROR" if np.isnan(value) else text.replace(".", decimal)
