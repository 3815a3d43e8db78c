"""Turning a column of text, indexed by line number, into numbers or dates without guessing."""

import contextlib
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

_NUMBER = (
    r"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"
)
_GROUP_MARK = {".": ",", ",": "."}
# pandas guesses none of these.
_SHORT_DATES = ("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%b-%y", "%b %Y", "%m/%Y")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def is_numeric(cells: pd.Series) -> bool:
    """Whether most of the column is numbers, so that the rest are mistakes."""
    sample = _tidy(cells.iloc[:: -(-len(cells) // 200)])
    return max(_fits(sample, point).mean() for point in ".,") > 0.5


def to_numbers(cells: pd.Series, separator: str, decimal: str | None = None) -> np.ndarray:
    """Read numbers with a decimal point or comma, and with or without marks between thousands."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', got {decimal!r}")
    if (decimal or ("," if separator == ";" else ".")) == ".":
        with contextlib.suppress(ValueError):  # Most files are plain, and need no patterns.
            numbers = cells.to_numpy().astype(float)
            if np.isfinite(numbers).all():
                return numbers
    text = _tidy(cells)
    fits = {point: _fits(text, point) for point in decimal or ".,"}
    points = [point for point, fit in fits.items() if fit.all()]
    if not points:
        line = max(fits.values(), key=np.sum).idxmin()
        found = f"holds {cells[line]!r}, which is not a number" if cells[line] else "is empty"
        raise ValueError(f"line {line}, column {cells.name!r}, {found}")
    # Files that use the decimal comma are the ones that separate columns with semicolons.
    doubtful = text.str.contains("[.,]" if separator == ";" else ",")
    if len(points) == 2 and doubtful.any():
        line = doubtful.idxmax()
        raise ValueError(
            f"line {line}, column {cells.name!r}, holds {cells[line]!r}, whose mark could set off "
            "decimals or thousands: give decimal='.' or decimal=','"
        )
    text = text.str.replace(_GROUP_MARK[points[0]], "").str.replace(",", ".")
    return text.to_numpy().astype(float)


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
        line = cells.index[min(readings.values(), key=lambda d: d.isna().sum()).isna().argmax()]
        raise ValueError(
            f"line {line}, column {cells.name!r}, holds {cells[line]!r}, which is not a date "
            "spelled like the others"
        )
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


def _tidy(cells: pd.Series) -> pd.Series:
    text = cells.str.replace(r"(?<=\d)[\s'\u2019](?=\d{3})", "", regex=True)
    return text.str.replace("\u2212", "-")


def _fits(text: pd.Series, point: str) -> pd.Series:
    return text.str.fullmatch(_NUMBER.format(point=f"[{point}]", group=f"[{_GROUP_MARK[point]}]"))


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
