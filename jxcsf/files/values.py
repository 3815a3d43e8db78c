"""Turning columns of text, indexed by row number, into numbers or dates without guessing."""

import contextlib
import re
import reprlib
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

_NUMBER = (
    r"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"
)
_GROUP_MARK = {".": ",", ",": "."}
_FITS = {
    point: re.compile(_NUMBER.format(point=f"[{point}]", group=f"[{group}]")).fullmatch
    for point, group in _GROUP_MARK.items()
}
_PLAIN = re.compile(r"[-+.,0-9eE]*")
_GROUP_SPACE = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
_TRUTHS = {"true": "1", "false": "0"}
# pandas guesses none of these.
_SHORT_DATES = ("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%b-%y", "%b %Y", "%m/%Y")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def is_numeric(cells: pd.Series) -> bool:
    """Whether most of what the column holds is numbers, so that the rest are mistakes."""
    cells = cells[cells.to_numpy() != ""]
    sample = _tidy(cells.iloc[:: 1 + len(cells) // 200])
    return any(2 * sum(map(bool, map(fits, sample))) > len(sample) for fits in _FITS.values())


def first_text(cells: pd.Series) -> int:
    """The position of the first cell that holds something other than a number, or else 0."""
    is_text = [cell and not any(fits(cell) for fits in _FITS.values()) for cell in _tidy(cells)]
    return int(np.argmax(list(map(bool, is_text))))


class NumberReader:
    """Reads numbers with a decimal point or comma, and with or without marks between thousands.

    What one column or block shows about a file's decimal mark settles those that could be either.
    """

    def __init__(self, separator: str, decimal: str | None = None) -> None:
        self.separator, self.decimal = separator, decimal
        self._marks: dict[str, str] = {}

    def read(self, table: pd.DataFrame) -> np.ndarray:
        """All columns of `table`, as finite floats."""
        numbers = np.empty(table.shape, order="F")
        doubtful = []
        for i, (_, cells) in enumerate(table.items()):
            readings = self._readings(cells)
            if len(readings) == 1:
                (numbers[:, i],) = readings.values()
            else:
                doubtful.append((i, cells, readings))
        for i, cells, readings in doubtful:
            numbers[:, i] = readings[self._settle(cells)]
        if not (finite := np.isfinite(numbers)).all():
            row, column = np.unravel_index(finite.argmin(), finite.shape)
            raise bad_cell(table.iloc[:, column], row, "which is too large")
        return numbers

    def _readings(self, cells: pd.Series) -> dict[str, np.ndarray]:
        """The numbers, under each decimal mark that fits all cells and makes a difference."""
        text = cells.tolist()
        joined = "".join(text)
        if not _PLAIN.fullmatch(joined):
            text = _tidy(text)
        has_marks = "." in joined or "," in joined
        points = self.decimal or self._marks.get(cells.name) or (".," if has_marks else ".")
        readings = {
            point: numbers for point in points if (numbers := _read(text, point)) is not None
        }
        if not readings:
            fits = max(([bool(_FITS[point](cell)) for cell in text] for point in points), key=sum)
            raise bad_cell(cells, fits.index(False), "which is not a number")
        if has_marks and len(readings) == 1:
            (self._marks[cells.name],) = readings
        return readings

    def _settle(self, cells: pd.Series) -> str:
        """The decimal mark of a column in which all are like 1.234, or all like 1,234."""
        shown = set(self._marks.values())
        # Files that use the decimal comma are the ones that separate columns with semicolons.
        if not shown and self.separator != ";" and "," not in "".join(cells):
            shown = {"."}
        if len(shown) != 1:
            row = cells.str.contains("[.,]").argmax()
            raise bad_cell(
                cells,
                row,
                "whose mark could set off decimals or thousands: give decimal='.' or decimal=','",
            )
        (self._marks[cells.name],) = shown
        return self._marks[cells.name]


def bad_cell(cells: pd.Series, position: Any, fault: str) -> ValueError:
    """An error that names the cell at `position` by its row and column."""
    cell = cells.iloc[position]
    found = f"holds {reprlib.repr(cell)}, {fault}" if cell else "is empty"
    return ValueError(f"row {cells.index[position]}, column {cells.name!r}, {found}")


def to_dates(cells: pd.Series, dayfirst: bool | None = None) -> pd.DatetimeIndex | None:
    """Read dates that share one spelling, or return None if the column does not hold dates."""
    sample = cells.iloc[:: -(-len(cells) // 20)]
    readings = {}
    for spelling in _spellings(sample):
        day, month = spelling.find("%d"), spelling.find("%m")
        is_open = min(day, month) >= 0 and not spelling.startswith("%Y")
        if is_open and dayfirst is not None and dayfirst != (day < month):
            continue
        if _parse(sample, spelling).notna().mean() > 0.5:
            readings[spelling] = _parse(cells, spelling)
    if not readings:
        return None
    whole = {tuple(dates.asi8): dates for dates in readings.values() if not dates.hasnans}
    if not whole:
        row = min(readings.values(), key=lambda dates: dates.isna().sum()).isna().argmax()
        raise bad_cell(cells, row, "which is not a date spelled like the others")
    plausible = [dates for dates in whole.values() if len(whole) == 1 or is_regular(dates)]
    if len(plausible) != 1:
        raise ValueError(
            f"column {cells.name!r} holds dates such as {cells.iloc[-1]!r}, in which the day or "
            "the month could come first: give dayfirst=True or dayfirst=False"
        )
    return plausible[0]


def is_regular(times: pd.Index) -> bool:
    """Whether the times, once sorted, advance by one step: a number, a month or a working day."""
    times = times.sort_values()
    if len(times) < 3 or not times.is_unique:
        return times.is_unique
    if isinstance(times, pd.DatetimeIndex):
        days = times.to_numpy().astype("datetime64[D]")
        if (np.busday_offset(days[:-1], 1, roll="backward") == days[1:]).all():
            return True
    steps = np.diff((times - times[0]) / (times[-1] - times[0]))
    # Months differ and times get rounded, but a missing row doubles a step.
    return bool(steps.max() < 1.5 * steps.min())


def _tidy(cells: Iterable[str]) -> list[str]:
    return [
        _TRUTHS.get(cell.lower()) or _GROUP_SPACE.sub("", cell).replace("\u2212", "-")
        for cell in cells
    ]


def _read(text: list[str], point: str) -> np.ndarray | None:
    """The numbers with `point` as their decimal mark, or None if any cell is not one."""
    group, joined = _GROUP_MARK[point], "".join(text)
    # Most files are plain, and need no pattern for each cell.
    if (group in joined or not _PLAIN.fullmatch(joined)) and not all(map(_FITS[point], text)):
        return None
    if group in joined or "," in joined:
        text = [cell.replace(group, "").replace(",", ".") for cell in text]
    try:
        return np.fromiter(map(float, text), float, len(text))
    except ValueError:
        return None


def _spellings(sample: pd.Series) -> list[str]:
    found = {"ISO8601", "%H:%M", "%H:%M:%S", "%H:%M:%S.%f"}
    found |= {date + time for date in _SHORT_DATES for time in _TIMES}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # It warns when only the other order fits.
        for cell in sample:
            for dayfirst in (False, True):
                found.add(guess_datetime_format(cell, dayfirst=dayfirst) or "ISO8601")
    return sorted(spelling for spelling in found if not spelling.startswith(("%Y-%d", "%Y/%d")))


def _parse(cells: pd.Series, spelling: str) -> pd.DatetimeIndex:
    with contextlib.suppress(ValueError):
        dates = pd.to_datetime(cells, format=spelling, errors="coerce", utc=True)
        return pd.DatetimeIndex(dates).tz_localize(None).as_unit("us")
    return pd.DatetimeIndex([pd.NaT] * len(cells))
