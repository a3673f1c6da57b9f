"""Reading dates, checking that they are evenly spaced, and continuing them."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from cultivars.arguments import count
from cultivars.exceptions import DataError, SpecificationError

TEXT_DATES = {
    r"(\d{4})[-: ]?[Qq]([1-4])": (r"\1Q\2", "Q"),
    r"(\d{4})[-Mm](0?[1-9]|1[0-2])": (r"\1-\2", "M"),
    r"([12]\d{3})": (r"\1", "Y"),
}
ISO_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?([ T].+)?"
_PLAUSIBLE_YEARS = 1600, 2200
_LONGEST_MARKET_CLOSURE = pd.Timedelta(days=11)
_UNDATED = "To treat the rows as consecutive periods regardless, pass them without their dates."


def parse_dates(labels: pd.Index) -> pd.Index | None:
    """Dates from date objects or text (1990Q1, 1990-01, 1990M01, 1990, 1990-01-31), or None."""
    if isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex):
        return labels
    if labels.inferred_type in ("date", "datetime"):
        return pd.DatetimeIndex(labels)
    if labels.inferred_type != "string" or labels.hasnans:
        return None
    text = labels.str.strip()
    try:
        for pattern, (template, frequency) in TEXT_DATES.items():
            if text.str.fullmatch(pattern).all():
                return pd.PeriodIndex(
                    text.str.replace(pattern, template, regex=True), freq=frequency
                )
        if text.str.fullmatch(ISO_DATE).all():
            return pd.to_datetime(text, format="ISO8601")
    except ValueError:
        pass
    return None


def with_date_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Move the dates to the index, if the rows are merely numbered and one column holds dates."""
    if frame.index.dtype.kind != "i" or frame.index.name is not None:
        return frame
    found = {
        j: dates
        for j, dtype in enumerate(frame.dtypes)
        if dtype.kind not in "fiubc"
        and not pd.to_numeric(frame.iloc[:1, j].astype(str), errors="coerce").notna().any()
        and (dates := parse_dates(pd.Index(frame.iloc[:, j]))) is not None
    }
    if len(found) != 1:
        return frame
    [(column, dates)] = found.items()
    return frame.iloc[:, np.arange(frame.shape[1]) != column].set_axis(dates)


def is_dated(index: pd.Index) -> bool:
    """Whether `index` holds dates or calendar years, rather than row numbers."""
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        return True
    if index.dtype.kind not in "iuf":
        return False
    earliest, latest = (1, 9999) if str(index.name).lower() == "year" else _PLAUSIBLE_YEARS
    return bool(index.min() >= earliest and index.max() <= latest)


def time_order(labels: pd.Index, what: str) -> tuple[pd.Index, Any]:
    """The labels from oldest to newest, and the rows in that order. Repeated dates are refused.

    Row numbers are not dates: if they are out of order, their user has sorted the rows on purpose.
    """
    index = _as_time(labels, what)
    if index.has_duplicates:
        raise DataError(
            f"{what} has more than one row for {date_labels(index[index.duplicated()])[0]}. "
            f"Keep one row a period. {_UNDATED}"
        )
    if index.is_monotonic_increasing:
        return index, slice(None)
    if is_dated(index):
        return index.sort_values(), index.argsort()
    if index.is_monotonic_decreasing:  # mirrored, so that a skipped number keeps its place
        return index[0] + index[-1] - index, slice(None)
    time_step(index.sort_values(), what)  # among shuffled numbers, a gap has no place
    return index.sort_values(), slice(None)


def in_time_order(frame: pd.DataFrame, what: str) -> pd.DataFrame:
    """`frame` from its oldest row to its newest."""
    index, rows = time_order(frame.index, what)
    return frame.iloc[rows].set_axis(index)


def time_step(index: Any, what: str = "y") -> Any:
    """What to add to one label of a sorted `index` to reach the next. Gaps are refused."""
    step, strides = _spacing(index, what)
    if np.any(strides > 1):
        raise _skip_error(index, int(np.argmax(strides > 1)), what)
    return step


def with_skipped_dates(frame: pd.DataFrame, what: str) -> pd.DataFrame:
    """`frame`, which is in time order, with an empty row for each date that its index skips."""
    index, (step, strides) = frame.index, _spacing(frame.index, what)
    if not np.any(strides > 1):
        return frame
    if np.median(strides) > 1.5 or strides.sum() > 2 * len(index):  # not a regular index at all
        raise _skip_error(index, int(np.argmax(strides > 1)), what)
    skipped = [
        index[row] + step * ahead
        for row in np.flatnonzero(strides > 1).tolist()
        for ahead in range(1, strides[row])
    ]
    return frame.reindex(
        index.append(pd.Index(skipped, index.dtype, name=index.name)).sort_values()
    )


def _spacing(index: Any, what: str) -> tuple[Any, Any]:
    """The step of a sorted `index`, and how many of them lead from each label to the next."""
    if len(index) < 2:
        return getattr(index, "freq", 1), 1
    if not isinstance(index, pd.DatetimeIndex):
        positions = index.asi8 if isinstance(index, pd.PeriodIndex) else index.to_numpy()
        return _strides(index, positions, what)
    if frequency := index.freq or pd.DatetimeIndex(index, freq="infer").freq:
        return frequency, 1
    gaps = index[1:] - index[:-1]
    if gaps.min() >= pd.Timedelta(days=26):
        months, strides = _strides(index, (12 * index.year + index.month).to_numpy(), what)
        month_ends = index.is_month_end.all()
        return pd.offsets.MonthEnd(months) if month_ends else pd.DateOffset(months=months), strides
    trading_days = gaps.min().round("D") == pd.Timedelta(days=1) and (index.day_of_week < 5).all()
    if trading_days and gaps.max() <= _LONGEST_MARKET_CLOSURE:
        return pd.offsets.BusinessDay(), 1
    if trading_days:
        raise _skip_error(index, int(gaps.argmax()), what)
    return gaps.min(), _strides(index, (index - index[0]).total_seconds().to_numpy(), what)[1]


def as_periods(index: pd.Index) -> pd.Index:
    """Monthly, quarterly or yearly dates as their periods, so that any day finds its row."""
    if not isinstance(index, pd.DatetimeIndex) or len(index) < 2:
        return index
    months = np.diff(12 * index.year + index.month).min()
    frequency = {1: "M", 3: "Q", 12: "Y"}.get(months)
    return index.tz_localize(None).to_period(frequency) if frequency else index


def row_of(index: pd.Index, when: Any, name: str) -> int:
    """The setting `name`: a position as it is; for a date, the first row on or after it."""
    if isinstance(when, Integral | float):
        return count(name, when)
    if not is_dated(index):
        raise SpecificationError(f"y has no dates, so {name} must be a row number, not {when!r}.")
    dates = parse_dates(pd.Index([when]))
    if dates is None or dates.hasnans:
        raise SpecificationError(
            f"{name} must be a row number or a date such as 1990Q1 or 1990-01-31, not {when!r}."
        )
    moment = as_coordinate(dates)[0]
    if isinstance(index, pd.PeriodIndex):
        return int(np.sum(index < moment.to_period(index.freq)))
    if isinstance(index, pd.DatetimeIndex):
        return int(np.sum(as_coordinate(index) < moment))
    return int(np.sum(index < moment.year))


def future_index(index: pd.Index, steps: int) -> pd.Index:
    """The `steps` labels that follow `index`."""
    step = time_step(index)
    return pd.Index([index[-1] + step * ahead for ahead in range(1, steps + 1)], name=index.name)


def date_labels(index: pd.Index) -> list[str]:
    """Row labels as text, without the time of day where there is none."""
    if isinstance(index, pd.MultiIndex):
        return [", ".join(map(str, label)) for label in index]
    return [str(label) for label in index.astype(str)]


def as_coordinate(index: pd.Index) -> pd.Index:
    """Row labels in a form that netCDF and matplotlib accept; periods become their first days."""
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    if isinstance(index, pd.DatetimeIndex):
        local = index.tz_localize(None)  # repeats an hour when the clocks go back
        return index.tz_convert(None) if index.tz and local.has_duplicates else local
    return index if index.dtype.kind in "iuf" else pd.Index(date_labels(index), dtype=object)


def _as_time(index: Any, what: str) -> pd.Index:
    if isinstance(index, pd.MultiIndex) or index.hasnans:
        raise DataError(f"{what} needs one date on every row. {_UNDATED}")
    if index.dtype.kind == "f" and is_dated(index):  # 1953.25 is 1953Q2
        for per_year, frequency in ((1, "Y"), (4, "Q"), (12, "M")):
            periods = (index.to_numpy() - 1970) * per_year
            if np.abs(periods - periods.round()).max() < 0.05:
                ordinals = periods.round().astype(int)
                return pd.PeriodIndex.from_ordinals(ordinals, freq=frequency, name=index.name)
    if index.dtype.kind in "iuf":
        return index
    dates = parse_dates(index)
    if dates is None:
        odd = next((x for x in index if parse_dates(pd.Index([x])) is None), index[0])
        raise DataError(
            f"The rows of {what} are labelled with {odd!r}, which is not a date written like all "
            f"the others as 1990Q1, 1990-01, 1990M01, 1990 or 1990-01-31. {_UNDATED}"
        )
    daily = isinstance(dates, pd.PeriodIndex) and dates.freqstr in ("D", "B")
    return as_coordinate(dates) if daily else dates


def _strides(index: pd.Index, positions: Any, what: str) -> tuple[Any, Any]:
    gaps = np.diff(positions)
    strides = gaps / gaps.min()
    if (uneven := np.abs(strides - strides.round()) > 1e-6).any():
        odd = gaps != np.median(gaps) if uneven.mean() > 0.5 else uneven
        raise _skip_error(index, int(np.argmax(odd)), what)
    return gaps.min().item(), strides.round().astype(int)


def _skip_error(index: pd.Index, row: int, what: str) -> DataError:
    before, after = date_labels(index[row : row + 2])
    return DataError(
        f"{what} skips from {before} to {after}, so lags would reach across the gap. Supply the "
        f"rows between, or pass only the rows on one side. {_UNDATED}"
    )
