"""The rows that a command works on."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cultivars.arguments import choice
from cultivars.data.dates import as_coordinate, date_labels, is_dated, parse_dates
from cultivars.data.examples import EXAMPLES, load_example
from cultivars.data.files import read_table
from cultivars.data.labels import DAY_AND_MONTH
from cultivars.data.numerals import as_numbers
from cultivars.exceptions import DataError, SpecificationError

DATE_FORMS = "1990, 1990Q1, 1990-01 or 1990-01-31"


@dataclass(frozen=True)
class Source:
    """A file or a bundled example, and the first and last dates wanted."""

    file: Path | None
    example: str | None
    start: str | None
    end: str | None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.file is None and self.example is None:
            raise SpecificationError("Give a CSV file, or try --example us_macro.")
        if self.file is not None and self.example is not None:
            raise SpecificationError("Give either a file or --example, not both.")
        if self.file is None and self.sheet is not None:
            raise SpecificationError("An example has no sheets. Leave out --sheet.")

    @property
    def name(self) -> str:
        return self.file.name if self.file else str(self.example)

    def read(self, *, time_series: bool = True) -> pd.DataFrame:
        """The rows from `start` to `end`. Rows without labels are numbered from 1."""
        if self.file:
            frame = read_table(self.file, sheet=self.sheet, time_series=time_series)
        else:
            frame = load_example(choice("--example", self.example, EXAMPLES))
        if isinstance(frame.index, pd.RangeIndex) and frame.index.name is None:
            frame.index += 1
        if self.start is None and self.end is None:
            return frame
        kept = frame[self._within(frame.index)]
        if kept.empty:
            raise DataError(
                f"No rows lie within --start and --end. The data run {span(frame.index)}."
            )
        # Text in the rows that were left out no longer makes a column text.
        return kept.apply(lambda column: as_numbers(column) if column.dtype == "str" else column)

    def _within(self, index: pd.Index) -> np.ndarray:
        require_dates(index)
        keep = np.ones(len(index), dtype=bool)
        if self.start is not None:
            places, first, _ = _comparable(index, "--start", self.start)
            keep &= places >= first
        if self.end is not None:
            places, _, last = _comparable(index, "--end", self.end)
            keep &= places <= last
        return keep


def span(index: pd.Index) -> str:
    """The first and last labels, for a sentence."""
    ordered = index if index.dtype == "str" else index.sort_values()
    return f"from {place(ordered[:1])} to {date_labels(ordered[-1:])[0]}"


def place(index: pd.Index) -> str:
    """The first label, for a sentence: 1990Q1, row 7 or time 2.5."""
    label = date_labels(index[:1])[0]
    if index.dtype.kind in "iuf" and not (index.name and is_dated(index)):
        return f"{index.name or 'row'} {label}"
    return label


def require_dates(index: pd.Index) -> None:
    """Refuse labels that cannot be put in order."""
    if index.dtype != "str":
        return
    odd = next((label for label in index if parse_dates(pd.Index([label])) is None), None)
    if odd is None:
        fault = "mixes forms of date"
    elif re.fullmatch(DAY_AND_MONTH, odd):
        fault = f"holds {odd!r}, an ambiguous date: the day or the month may come first"
    else:
        fault = f"holds {odd!r}, an ambiguous or unknown form of date"
    raise DataError(
        f"The date column {fault}. Write every date in the same form, one of {DATE_FORMS}."
    )


def require_complete(frame: pd.DataFrame, other_remedy: str) -> None:
    """Refuse missing values, and name the options that keep the longest complete stretch."""
    counts = frame.isna().sum()
    if not counts.any():
        return
    name, n_missing = counts.idxmax(), counts.max()
    if n_missing == len(frame):
        raise DataError(f"Column {name!r} has no values. Fill it in, or {other_remedy}.")
    missing = frame.index[frame[name].isna()]
    where = f"at {place(missing)}" if n_missing == 1 else f"in {n_missing:,} rows, {span(missing)}"
    options = _complete_stretch(frame)
    remedy = f"Add {options} to use only complete rows" if options else "Delete the incomplete rows"
    raise DataError(
        f"Column {name!r} is missing {where}. {remedy}, fill in the values, or {other_remedy}."
    )


def _complete_stretch(frame: pd.DataFrame) -> str:
    """The --start and --end of the longest run of dates without a missing value, if any."""
    complete = frame.notna().all(axis=1).groupby(level=0).all()
    if frame.index.dtype == "str" or not complete.any():
        return ""
    runs = (~complete).cumsum()[complete]
    longest = runs.index[runs == runs.mode().iloc[-1]]
    first, last = map(shlex.quote, date_labels(longest[[0, -1]]))
    start = f"--start {first}" if longest[0] != complete.index[0] else ""
    end = f"--end {last}" if longest[-1] != complete.index[-1] else ""
    return f"{start} {end}".strip()


def _comparable(index: pd.Index, option: str, text: str) -> tuple[pd.Index, object, object]:
    """Where each row starts, and where the period `text` starts and ends, on one scale."""
    dates = parse_dates(pd.Index([text])) if is_dated(index) else None
    if dates is not None:
        if isinstance(dates, pd.DatetimeIndex):
            dates = as_coordinate(dates).to_period("s" if ":" in text else "D")
        return _starts(index), dates[0].start_time, dates[0].end_time
    if index.dtype.kind in "iuf" and np.isfinite(number := pd.to_numeric(text, errors="coerce")):
        return index, number, number
    expected = f"a date such as {DATE_FORMS}" if is_dated(index) else "a number"
    raise SpecificationError(
        f"{option} must be {expected}, not {text!r}. The data run {span(index)}."
    )


def _starts(index: pd.Index) -> pd.Index:
    if index.dtype.kind in "iuf":  # years, such as 1953.25
        months = np.floor((index.to_numpy() - 1970) * 12 + 0.05).astype(int)
        index = pd.PeriodIndex.from_ordinals(months, freq="M")
    return as_coordinate(index)
