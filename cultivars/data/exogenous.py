"""Lining exogenous regressors and other series up with a sample and with its forecast."""

from typing import Any

import numpy as np
import pandas as pd

from cultivars.arguments import quoted
from cultivars.data.dates import (
    as_coordinate,
    as_periods,
    date_labels,
    future_index,
    is_dated,
    time_order,
    with_skipped_dates,
)
from cultivars.data.table import Table, as_frame, as_table, matching_columns
from cultivars.exceptions import DataError, SpecificationError
from cultivars.protocols import Array


def aligned_exog(exog: Any, y: Any, skip: int = 0) -> pd.DataFrame:
    """The rows of `exog` that go with those of `y` in time order, less the first `skip`."""
    index, rows = time_order(as_frame(y, "y").index, "y")
    frame = as_frame(exog, "exog")
    if len(frame) == len(index) and not has_dates(frame):
        frame = with_skipped_dates(frame.iloc[rows].set_axis(index), "y").reset_index(drop=True)
    index = with_skipped_dates(pd.DataFrame(index=index), "y").index
    return _rows_for(frame, index, skip, "rows of y")


def sample_exog(exog: Any, y: Any, order: int) -> Table:
    """`exog` for the scored rows. The presample's rows are not used, so they may be missing."""
    return exog if isinstance(exog, Table) else as_table(aligned_exog(exog, y, order), "exog")


def future_exog(exog: Any, sample: Table | None, index: pd.Index, steps: int) -> Array:
    """(steps, columns of `sample`): the path that follows `index`."""
    if sample is None:
        if exog is not None:
            raise SpecificationError("This model has no exogenous regressors. Leave exog out.")
        return np.empty((steps, 0))
    if exog is None:
        raise SpecificationError(
            f"A forecast needs the future of {quoted(sample.names)}: pass exog= with a row for "
            f"each of the {steps} steps."
        )
    frame = matching_columns(exog, sample.names, "exog")
    return as_table(_rows_for(frame, future_index(index, steps), 0, "steps"), "exog").values


def on_scored_rows(series: Any, index: pd.Index, nobs: int, what: str) -> Array:
    """(nobs,) One series on the last rows of `index`, by date or position; NaN if absent."""
    frame = as_frame(series, what)
    if frame.shape[1] == 1 and has_dates(frame) and is_dated(index):
        return by_date(frame, index[-nobs:], what)
    if frame.shape not in ((nobs, 1), (len(index), 1)):
        raise DataError(
            f"{what} has shape {frame.shape}. Give one dated series, or a value for each of the "
            f"{len(index)} rows or the {nobs} scored ones."
        )
    return as_table(frame, what, missing=True).values[-nobs:, 0]


def by_date(frame: pd.DataFrame, wanted: pd.Index, what: str) -> Array:
    """The values of a dated column at `wanted`, with NaN where it has none."""
    if not is_dated(wanted):
        raise DataError(f"{what} has dates, and y has none. Pass its values in order.")
    dates, rows = time_order(frame.index, what)
    own, periods = _years_as_periods(dates), _years_as_periods(as_periods(wanted))
    if all(isinstance(x, pd.PeriodIndex) for x in (own, periods)) and own.dtype != periods.dtype:
        raise _other_frequency(what)
    values = np.append(as_table(frame.iloc[rows], what, missing=True).values, np.nan)
    return values[_matches(dates, wanted, what)]


def has_dates(frame: pd.DataFrame) -> bool:
    return frame.index.dtype.kind not in "iuf" or is_dated(frame.index)


def _rows_for(frame: pd.DataFrame, index: pd.Index, skip: int, noun: str) -> pd.DataFrame:
    """The rows for `index[skip:]`: by date if both sides have dates, else by position."""
    wanted = index[skip:]
    if has_dates(frame):
        dates, rows = time_order(frame.index, "exog")
        if is_dated(index):
            return frame.iloc[rows].iloc[_places(dates, wanted)].set_axis(wanted)
        if not isinstance(rows, slice):
            raise DataError("exog is not in date order, and y has no dates. Sort both by date.")
    if len(frame) != len(index):
        raise DataError(f"exog has {len(frame)} rows, not one for each of the {len(index)} {noun}.")
    return frame.iloc[skip:].set_axis(wanted)


def _years_as_periods(index: pd.Index) -> pd.Index:
    return pd.PeriodIndex(index.astype(str), freq="Y") if index.dtype.kind in "iu" else index


def _matches(dates: pd.Index, wanted: pd.Index, what: str) -> Any:
    """Where `wanted` sits in `dates`, or -1. Beside periods, a day stands for the one it is in."""
    sides = [_years_as_periods(x) for x in (dates, wanted)]
    if periods := [side.freq for side in sides if isinstance(side, pd.PeriodIndex)]:
        sides = [pd.DatetimeIndex(as_coordinate(side)).to_period(periods[-1]) for side in sides]
    have, want = sides
    if not (have.is_unique and want.is_unique):
        raise _other_frequency(what)
    return have.get_indexer(want)


def _other_frequency(what: str) -> DataError:
    return DataError(f"{what} and y have different frequencies. Resample {what} to that of y.")


def _places(dates: pd.Index, wanted: pd.Index) -> Any:
    places = _matches(dates, wanted, "exog")
    if (places < 0).any():
        raise DataError(
            f"exog has no row for {date_labels(wanted[places < 0])[0]}. Give it the same kind of "
            "dates as y, including any that y skips, or pass an array."
        )
    if len(places) > 1 and np.median(np.diff(places)) > 1:
        raise _other_frequency("exog")
    return places
