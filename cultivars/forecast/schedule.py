"""A backtest's arguments as rows: its data, its origins and its horizons."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from cultivars.arguments import choice, count, quoted
from cultivars.data.dates import date_labels, is_dated, row_of
from cultivars.data.table import Table
from cultivars.exceptions import DataError, SpecificationError, warn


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
    first, last = row_of(index, start, "start"), len(index) - longest
    if not 1 <= first <= last:
        hint = ' For a year, pass text, such as "1990".' if isinstance(start, Integral) else ""
        raise SpecificationError(
            f"start={start!r} is row {first} of {len(index)}. It must leave a row before it to fit "
            f"and {longest} from it on to score. Move start, or lower horizons."
            + hint
            * (first >= 1000 and is_dated(index))
        )
    return range(first, last + 1, count("step", step))


def with_known_outcomes(data: Table, origins: range, longest: int) -> list[int]:
    """The `origins` that have no missing value in the rows that they forecast."""
    incomplete = np.isnan(data.values).any(axis=1)
    unknown = [row for row in origins if incomplete[row : row + longest].any()]
    if len(unknown) == len(origins):
        raise DataError("Every origin has a missing outcome, so none can be scored. Start earlier.")
    if unknown:
        warn(
            f"{len(unknown)} of {len(origins)} origins have a missing outcome and are not scored: "
            f"{quoted(date_labels(data.index[unknown]), 5)}."
        )
    return sorted({*origins} - {*unknown})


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
