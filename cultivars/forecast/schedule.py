"""A backtest's arguments as rows: its data, its origins and its horizons."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from cultivars.arguments import choice, count
from cultivars.data.dates import as_coordinate, is_dated, parse_dates
from cultivars.exceptions import SpecificationError


def in_own_form(data: Any, frame: pd.DataFrame) -> Any:
    """A copy of `frame`, which was read from `data`, as the array, series or frame that it was."""
    if isinstance(data, np.ndarray | list | tuple):
        return frame.to_numpy(copy=True).reshape(-1, *np.shape(data)[1:])
    return (
        frame.iloc[:, 0].rename(data.name).copy() if isinstance(data, pd.Series) else frame.copy()
    )


def checked_horizons(horizons: Any) -> tuple[int, ...]:
    """A number h stands for 1 to h."""
    if not isinstance(horizons, Iterable):
        return tuple(range(1, count("horizons", horizons, maximum=10**6) + 1))
    listed = sorted({count("Each of horizons", horizon) for horizon in horizons})
    if not listed:
        raise SpecificationError("horizons is empty. Give a number, or a list such as [1, 4].")
    return tuple(listed)


def origin_rows(index: pd.Index, start: Any, step: int, longest: int) -> range:
    """From `start` to the last row whose outcome at the `longest` horizon is in the data."""
    first, last = _row_of(index, start), len(index) - longest
    if not 1 <= first <= last:
        hint = ' For a year, pass text, such as "1990".' if isinstance(start, Integral) else ""
        raise SpecificationError(
            f"start={start!r} is row {first} of {len(index)}. It must leave a row before it to fit "
            f"and {longest} from it on to score. Move start, or lower horizons."
            + hint
            * (first >= 1000 and is_dated(index))
        )
    return range(first, last + 1, count("step", step))


def checked_window(scheme: str, window: int | None, first: int) -> int | None:
    """The length of a rolling window, by default that of the first; None if it expands."""
    if choice("scheme", scheme, ("expanding", "rolling")) == "expanding":
        if window is not None:
            raise SpecificationError('window needs scheme="rolling". Add that, or leave it out.')
        return None
    if window is not None and count("window", window) > first:
        raise SpecificationError(
            f"window={window} is longer than the {first} rows before start. Shorten it, or start "
            "later."
        )
    return first if window is None else int(window)


def _row_of(index: pd.Index, start: Any) -> int:
    """A position as it is; for a date, the first row that falls on or after it."""
    if isinstance(start, Integral | float):
        return count("start", start)
    if not is_dated(index):
        raise SpecificationError(f"y has no dates, so start must be a row number, not {start!r}.")
    dates = parse_dates(pd.Index([start]))
    if dates is None or dates.hasnans:
        raise SpecificationError(
            f"start must be a row number or a date such as 1990Q1 or 1990-01-31, not {start!r}."
        )
    moment = as_coordinate(dates)[0]
    if isinstance(index, pd.PeriodIndex):
        return int(np.sum(index < moment.to_period(index.freq)))
    if isinstance(index, pd.DatetimeIndex):
        return int(np.sum(as_coordinate(index) < moment))
    return int(np.sum(index < moment.year))
