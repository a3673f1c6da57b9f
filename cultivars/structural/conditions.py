"""A scenario's paths, as a table of steps by series."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cultivars.data.dates import date_labels, future_index
from cultivars.data.exogenous import by_date, has_dates
from cultivars.data.table import Table, as_frame, as_table
from cultivars.exceptions import DataError, SpecificationError
from cultivars.protocols import Array
from cultivars.structural.schemes import places


def cell_table(what: str, paths: Any, history: Table, steps: int) -> Array:
    """(steps, k), with NaN where nothing is said. `paths` maps names to paths, or is a frame."""
    if not isinstance(paths, Mapping):
        if not hasattr(paths, "columns"):
            raise SpecificationError(f'{what} must be like {{"series": [1.5, 1.5]}}, or a frame.')
        paths = dict(as_frame(paths, what).items())
    table, dates = np.full((steps, len(history.names)), np.nan), future_index(history.index, steps)
    for j, (name, path) in zip(places(what, paths, history.names), paths.items(), strict=True):
        table[:, j] = _path(f"{what}[{name!r}]", path, dates)
    return table


def _path(what: str, path: Any, dates: pd.Index) -> Array:
    """One number for all steps, one for each, or some by their dates or steps."""
    if isinstance(path, Mapping):
        path = pd.Series(path)
    frame = as_frame([path] * len(dates) if np.ndim(path) == 0 else path, what)
    frame = frame.T if frame.shape[1] > len(frame) else frame
    values = as_table(frame, "the scenario", names=[what], missing=True).values
    if not frame.index.equals(pd.RangeIndex(len(frame))):
        placed = by_date(frame, dates, what) if has_dates(frame) else _by_step(frame, dates)
        if np.count_nonzero(~np.isnan(placed)) < np.count_nonzero(~np.isnan(values)):
            first, last = date_labels(dates[[0, -1]])
            raise DataError(
                f"{what} has dates outside the forecast, {first} to {last} or steps 1 to "
                f"{len(dates)}. Correct them, or ask for more steps."
            )
        return placed
    if values.shape != (len(dates), 1):
        raise DataError(
            f"{what} has {values.size} values for {len(dates)} steps. Give one for each, with NaN "
            "where the series is free."
        )
    return values[:, 0]


def _by_step(frame: pd.DataFrame, dates: pd.Index) -> Array:
    """By the forecast's own row numbers if those are the labels, and else by steps from 1."""
    labels = dates if frame.index.isin(dates).all() else range(1, len(dates) + 1)
    return frame.iloc[:, 0].astype(float).reindex(labels).to_numpy()
