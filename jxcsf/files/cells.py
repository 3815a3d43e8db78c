"""Finding the table in a text file as people save it, before any cell is interpreted."""

import collections
import csv
import difflib
import io
import itertools
import re
from pathlib import Path
from typing import NamedTuple

import pandas as pd

_SEPARATORS = ("\t", ";", "|", ",", " ")
_SAMPLE_LINES = 200
# A number, a date or a marker for a missing value: anything that a header would not be.
_DATUM = re.compile(
    r"[^\w]*\d[\d\W]*(?:e[-+]?\d+|t[\d\W]+z?|[ap]m)?|[^\w]*(?:nan?|n/a|null|none|inf)",
    re.IGNORECASE,
)


class Cells(NamedTuple):
    """A table of text, indexed by line number, and what separated its columns."""

    table: pd.DataFrame
    separator: str
    has_header: bool


def read_cells(path: Path, encoding: str = "utf-8-sig") -> Cells:
    """Read a table, leaving out its title, comment lines and empty rows and columns."""
    try:
        lines = path.read_text(encoding).split("\n")
    except UnicodeError as error:
        raise ValueError(
            f"the file is not {encoding.removesuffix('-sig')} text: save it as CSV in UTF-8, or "
            "give its encoding"
        ) from error
    lines = ["" if re.match(r"\s*#(\s|#|$)|sep=.$", line) else line for line in lines]
    separator = _find_separator([line for line in lines if line.strip()][-_SAMPLE_LINES:])
    rows = {number: row for number, row in _split(lines, separator) if any(row)}
    first = next((n for n, row in rows.items() if any(map(_DATUM.fullmatch, row))), None)
    if first is None:
        raise ValueError("the file holds no numbers")

    # A header fills more cells than a title does. In one column it is the line nearest the data.
    above = [row for number, row in rows.items() if number < first]
    header = max(above, key=lambda row: sum(map(bool, row)), default=[])
    if sum(map(bool, header)) == 1:
        header = above[-1]
        if len(above) > 1 and re.search(r"\b\d", "".join(header)):
            # Below a name, a line such as "12 kB" is a faulty value, and must not be dropped.
            header, first = above[-2], list(rows)[len(above) - 1]
    body = {number: row for number, row in rows.items() if number >= first}
    for number in range(max(first - 1, 1), max(body)):
        # This is how a single column marks a missing value, so it is no empty row.
        if lines[number - 1] == '""':
            raise ValueError(f"the value on line {number} is empty")
    columns = itertools.zip_longest(*body.values(), fillvalue="")
    table = pd.DataFrame(dict(enumerate(columns)), index=list(body), dtype=object)
    filled = (table != "").any()
    has_header = bool(header) and (sum(map(bool, header)) > 1 or len(header) >= filled.sum())
    if has_header and filled[len(header) :].any():
        line = (table.iloc[:, len(header) :] != "").any(axis=1).idxmax()
        raise ValueError(f"line {line} has more cells than the header has names")
    names = dict(enumerate(header)) if has_header else {}
    table.columns = [names.get(i) or f"column {i + 1}" for i in table.columns]
    return Cells(table.loc[:, filled.to_numpy()], separator, has_header)


def find_column(table: pd.DataFrame, name: str) -> pd.Series:
    """The column called `name`, whatever its letter case, spaces and underscores."""
    matches = [
        i for i, column in enumerate(table.columns) if plain_name(column) == plain_name(name)
    ]
    if len(matches) == 1:
        return table.iloc[:, matches[0]]
    if matches:
        raise ValueError(f"{len(matches)} columns are called {name!r}")
    near = difflib.get_close_matches(name, table.columns, n=1)
    hint = f"; did you mean {near[0]!r}?" if near else f" among {list(table.columns)}"
    raise ValueError(f"there is no column {name!r}{hint}")


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def _split(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    """Each row's line number and cells."""
    text = "\n".join(lines)
    if separator == " ":
        text = re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text).replace("\t", " ")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        return [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num} cannot be read: {error}") from error


def _find_separator(lines: list[str]) -> str:
    """The first separator that cuts most lines into several cells. A single column gets a tab."""
    for separator in _SEPARATORS:
        rows = [row for _, row in _split(lines, separator)]
        widths = collections.Counter(len(row) > 1 for row in rows)
        if widths[True] > widths[False] and not _cuts_numbers(lines, separator):
            return separator
    return "\t"


def _cuts_numbers(lines: list[str], separator: str) -> bool:
    """Whether these are decimal commas, in a single column or between columns set off by spaces."""
    if separator != ",":
        return False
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
