"""Fan charts of any predictive draws."""

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cultivars.arguments import count
from cultivars.data.table import Table, as_table
from cultivars.exceptions import DataError, SpecificationError
from cultivars.forecast.outcomes import as_draws, history_of, simulated
from cultivars.forecast.quantiles import Forecasts
from cultivars.protocols import Array, Seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def fan_chart(
    result_or_paths: Any,
    steps: int | None = None,
    *,
    bands: Sequence[float] = (0.5, 0.68, 0.9),
    history: Any = 40,
    names: Sequence[str] | None = None,
    seed: Seed = None,
    exog: Any = None,
) -> "Figure":
    """A panel a series, with nested central `bands` around the median.

    Args:
        result_or_paths: Anything with `forecast_paths`; or (draws, steps, k) or (draws, steps).
        steps: By default 8 for a result, and all that the draws have.
        history: How many of a result's last observations to show; or the observations themselves,
            whose names and dates label the chart.
        names: Names for the series, in place of those of the history.
        seed, exog: For a result's `forecast_paths`.
    """
    paths = _paths(result_or_paths, steps, seed, exog)
    counted = history is None or isinstance(history, Integral)
    past = (
        history_of(result_or_paths)
        if counted
        else as_table(history, "history", dated=True, missing=True)
    )
    combines = hasattr(result_or_paths, "results")  # then its `names` are those of its models
    own_names = None if combines else getattr(result_or_paths, "names", None)
    past = past or _no_history(paths.shape[2], own_names)
    if len(past.names) != paths.shape[2]:
        raise DataError(
            f"history has {len(past.names)} series, but the paths have {paths.shape[2]}."
        )
    if names is not None:
        past = Table(past.values, as_table(paths[0] * 0, "paths", names=names).names, past.index)
    shown = history if isinstance(history, Integral) else len(past)
    return _Drawn(paths, past).plot_forecast(paths.shape[1], bands=bands, history=int(shown))


def _paths(source: Any, steps: int | None, seed: Seed, exog: Any) -> Array:
    if hasattr(source, "forecast_paths"):
        return simulated(
            source,
            count("steps", getattr(source, "steps", 8) if steps is None else steps),
            seed,
            exog,
        )
    if exog is not None:
        raise SpecificationError("Paths that are already drawn take no exog. Leave it out.")
    draws = as_draws(source)
    paths = draws.reshape(*draws.shape, *[1] * (3 - draws.ndim))
    return paths if steps is None else paths[:, : count("steps", steps, maximum=paths.shape[1])]


def _no_history(k: int, names: Any) -> Table:
    """One unobserved row at time 0, so that the axis counts steps."""
    labels = as_table(np.zeros((1, k)), "y", names=names).names
    return Table(np.full((1, k), np.nan), labels, pd.RangeIndex(1))


class _Drawn(Forecasts):
    """Paths that are already drawn, with the data that they continue."""

    def __init__(self, paths: Array, history: Table) -> None:
        self._paths, self._history = paths, history

    @property
    def history(self) -> Table:
        return self._history

    def forecast_paths(self, steps: int = 8, *, seed: Seed = None, exog: Any = None) -> Array:
        return self._paths
