"""Finding the column of a file that labels its rows, and reading the dates in it."""

import re
from typing import Any

import numpy as np
import pandas as pd

from cultivars.data.dates import ISO_DATE, TEXT_DATES, is_dated, parse_dates, time_step
from cultivars.exceptions import DataError

DATE_HEADERS = {"", "date", "observation_date", "time", "year", "quarter", "month", "period"}
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
WORDED_DATE = rf"(?:\d\d?[- ])?{_MONTH}[- ](?:\d\d?, )?\d{{4}}|\d{{4}} {_MONTH}|Q[1-4][- ]\d{{4}}"
DAY_AND_MONTH = r"\d\d?[-/]\d\d?[-/]\d{4}"

_FORMATS = (
    *("%m/%d/%Y", "%d/%m/%Y", "%m-%d-%Y", "%d-%m-%Y", "%d.%m.%Y", "%m/%Y"),
    *("%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
    *("%b %Y", "%b-%Y", "%B %Y", "%Y %b"),
)
_RESPELLINGS = {
    r"^Q([1-4])[- ](\d{4})$": r"\2Q\1",
    r"^(1[89]\d\d|20\d\d)(0[1-9]|1[0-2])$": r"\1-\2",
    r"^(1[89]\d\d|20\d\d)(0[1-9]|1[0-2])([0-3]\d)$": r"\1-\2-\3",
    r"[ T]00:00:00[-+]\d\d:\d\d$": "",  # a day, whose offset changes in summer
}


def labelled(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame`, which is indexed by line, under its dates or other labels, or numbered from 0."""
    if frame.columns[0] == "" and _counts(frame[""]) and not is_dated(pd.Index(frame[""])):
        frame = frame.drop(columns="")  # the row numbers that R and pandas write
    labels = _labels(frame) if frame.shape[1] > 1 else None
    if labels is None:
        return frame.reset_index(drop=True)
    frame = frame.drop(columns=labels.name)
    return frame.set_axis(labels.rename(None) if is_dated(labels) and not labels.name else labels)


def oldest_first(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` in time order, if its labels are distinct dates, or numbers that count down."""
    index = frame.index
    counts_down = index.dtype.kind in "iuf" and index.is_monotonic_decreasing
    return frame.sort_index() if index.is_unique and (is_dated(index) or counts_down) else frame


def _labels(frame: pd.DataFrame) -> pd.Index | None:
    """Dates under a name such as date; else the only dates; else what such a name heads."""
    first = frame.columns[0]
    named = [name for name in frame if name.lower() in DATE_HEADERS]
    strict = [name for name in named if name == first or name.lower() == "date"]
    for name in strict:
        _refuse_strays(frame[name])
    readings = {name: _dates(column, name in named) for name, column in frame.items()}
    found = {name: dates for name, dates in readings.items() if dates is not None}
    for name in [*named, *found]:
        if name in found and (name in named or name == first or len(found) == 1):
            return found[name].rename(name)
    for name in [*strict, first]:
        _refuse_misspelt_date(frame[name])
    for name in named:
        labels = pd.Index(frame[name])
        if not labels.hasnans and (name in strict or is_dated(labels)):
            return labels
    years = pd.Index(frame[first])
    return years if len(years) > 2 and _counts(frame[first]) and is_dated(years) else None


def _counts(column: pd.Series) -> bool:
    return column.dtype.kind == "i" and set(np.diff(column)) in ({1}, {-1}, set())


def _dates(column: pd.Series, named: bool) -> pd.Index | None:
    """The dates, if there is one way to read them. Only a name makes 199001 a date."""
    if column.hasnans or column.dtype.kind in ("fb" if named else "fbiu"):
        return None
    if column.dtype.kind not in "iu" and column.dtype != "str":
        return parse_dates(pd.Index(column))
    text = _respelt(column)
    if text.str.fullmatch(r"\d+").any():  # years stay numbers, so that they can be a regressor
        return None
    if (dates := parse_dates(text)) is not None:
        return dates
    readings = [dates for dates in _readings(text) if not dates.hasnans]
    if readings and not readings[0].equals(readings[-1]):  # 1/2/1990
        readings = list(filter(_even_across_years, readings))
    return readings[0] if readings and readings[0].equals(readings[-1]) else None


def _respelt(column: pd.Series) -> pd.Index:
    text = pd.Index(column.astype("str"))
    for pattern, template in _RESPELLINGS.items():
        text = text.str.replace(pattern, template, regex=True)
    return text


def _readings(text: pd.Index) -> list[Any]:
    """The dates in each format that fits the middle label, with NaT where it does not fit."""
    middle = text[len(text) // 2]
    fitting = [f for f in _FORMATS if pd.notna(pd.to_datetime(middle, format=f, errors="coerce"))]
    return [pd.to_datetime(text, format=form, errors="coerce") for form in fitting]


def _even_across_years(dates: Any) -> bool:
    """The firsts of months are; read the other way, as days of each January, they are not."""
    try:
        time_step(dates.unique().sort_values())
    except DataError:
        return False
    return dates.min().year < dates.max().year


def _refuse_strays(column: pd.Series) -> None:
    """A note, a subtotal or an empty cell, in a column that is mostly dates or numbers."""
    if column.dtype.kind not in "if" or is_dated(pd.Index(column)) or column.name.lower() == "date":
        _require_all(column.astype("str").str.contains(r"\d"), column, "a date or a number")


def _refuse_misspelt_date(column: pd.Series) -> None:
    """Such as 1990Q5 or 30 February."""
    if column.dtype != "str":
        return
    text = _respelt(column.fillna(""))
    fits = [text.str.fullmatch(pattern) for pattern in TEXT_DATES]
    fits += [dates.notna() for dates in _readings(text)]
    if re.fullmatch(ISO_DATE, text[len(text) // 2]):
        fits.append(pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True).notna())
    _require_all(pd.Series(max(fits, key=np.sum), column.index), column, "dates of one form")


def _require_all(fits: pd.Series, column: pd.Series, expected: str) -> None:
    if 0.5 < fits.mean() < 1:
        line, unit = fits.idxmin(), column.index.name
        found = "nothing" if pd.isna(column[line]) else repr(column[line])
        raise DataError(
            f"{unit} {line} has {found} in column {column.name!r}, where other {unit.lower()}s "
            f"have {expected}. Correct it, or delete the {unit.lower()}."
        )
