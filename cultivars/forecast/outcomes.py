"""Checking what a score is made of: predictive draws, and the outcomes that they predict."""

from typing import Any

import numpy as np
import pandas as pd

from cultivars.data.dates import as_coordinate, date_labels, future_index, is_dated, time_step
from cultivars.data.table import Table, as_table, matching_columns
from cultivars.exceptions import DataError, SpecificationError
from cultivars.protocols import Array, Seed


def outcomes_after(history: Table, realized: Any) -> Array:
    """(steps, k) The rows that follow `history`. Names and dates, where given, must agree."""
    if np.ndim(realized) == 0 or (np.ndim(realized) == 1 and len(history.names) > 1):
        realized = realized.to_frame().T if hasattr(realized, "iloc") else np.atleast_2d(realized)
    table = as_table(matching_columns(realized, history.names, "realized"), "realized", dated=True)
    if is_dated(table.index) and is_dated(history.index):
        # A market may be closed on the next few days, so trading days need only come later.
        grace = 7 if time_step(history.index) == pd.offsets.BusinessDay() else 1
        due = future_index(history.index, grace)
        if as_coordinate(table.index)[0] not in as_coordinate(due):
            raise DataError(
                f"realized starts at {date_labels(table.index)[0]}, but the first step after the "
                f"sample is {date_labels(due)[0]}. Pass the rows from that date on, or an array."
            )
    return table.values


def history_of(result: Any) -> Table | None:
    """The data that `result` continues, if it keeps them."""
    try:
        history = getattr(result, "history", None)
    except SpecificationError:  # a combination of forecasters that keep none
        return None
    return history if isinstance(history, Table) else None


def simulated(result: Any, steps: int, seed: Seed, exog: Any) -> Array:
    """(draws, steps, k) The checked paths of anything that has `forecast_paths`."""
    paths = as_draws(result.forecast_paths(steps, seed=seed, **given(exog)))
    if paths.ndim != 3 or paths.shape[1] != steps:
        raise DataError(
            f"forecast_paths({steps}) gave shape {paths.shape}; it must be (draws, {steps}, k)."
        )
    return paths


def given(exog: Any) -> dict[str, Any]:
    """The keyword `exog`, for only those forecasters that need to know it."""
    return {} if exog is None else {"exog": exog}


def as_draws(paths: Any) -> Array:
    """At least two finite draws, along the first of up to three axes."""
    draws = finite("paths", paths)
    if not 1 <= draws.ndim <= 3 or len(draws) < 2 or draws.size == 0:
        raise DataError(
            f"paths has shape {draws.shape}; it must be (draws, steps, series), with at least "
            "two draws."
        )
    return draws


def finite(what: str, values: Any) -> Array:
    """`values` as an array of finite numbers."""
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise DataError(f"{what} must be an array of numbers, not {values!r:.80}.") from None
    if not np.isfinite(array).all():
        first = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        raise DataError(f"{what} is missing or infinite at {first}. Only finite values will do.")
    return array
