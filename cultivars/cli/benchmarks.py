"""Simple forecasters for a backtest to beat. Each treats the series as unrelated."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cultivars.arguments import generator
from cultivars.cli import models
from cultivars.data.table import Table, as_table
from cultivars.forecast.densities import student_log_density
from cultivars.protocols import Array, Seed

_DRAWS = 2000


class RandomWalk:
    """No change is expected. Steps are normal, with their variance integrated out under 1/σ².

    A change across a gap of n periods has n times the variance.
    """

    def __init__(self, rows: pd.DataFrame) -> None:
        seen = [column.dropna() for _, column in rows.reset_index(drop=True).items()]
        self._last = np.array([values.iloc[-1] for values in seen])
        self._stale = np.array([len(rows) - 1 - values.index[-1] for values in seen])
        self._df = np.array([len(values) - 1 for values in seen])
        self._variance = np.array([np.mean(np.diff(v) ** 2 / np.diff(v.index)) for v in seen])

    def forecast_paths(self, steps: int = 8, *, seed: Seed = None) -> Array:
        rng, k = generator(seed), len(self._last)
        sd = np.sqrt(self._variance * self._df / rng.chisquare(self._df, (_DRAWS, 1, k)))
        changes = rng.standard_normal((_DRAWS, steps, k))
        changes[:, 0] *= np.sqrt(1 + self._stale)
        return self._last + sd * changes.cumsum(axis=1)

    def log_predictive(self, realized: Array, *, seed: Seed = None) -> tuple[Array, Array]:
        variance = self._variance * np.add.outer(np.arange(1, len(realized) + 1), self._stale)
        distances = (realized - self._last) ** 2 / variance
        each = student_log_density(distances, np.log(variance) / 2, 1, self._df)
        return each, each.sum(axis=1)


class Separately:
    """A fit for each series."""

    def __init__(self, fits: Sequence[Any]) -> None:
        self._fits = fits

    def forecast_paths(self, steps: int = 8, *, seed: Seed = None) -> Array:
        rng = generator(seed)
        return np.dstack([fit.forecast_paths(steps, seed=rng) for fit in self._fits])

    def log_predictive(self, realized: Array, *, seed: Seed = None) -> tuple[Array, Array]:
        rng, pairs = generator(seed), zip(self._fits, realized.T, strict=True)
        each = np.hstack([fit.log_predictive(y[:, None], seed=rng)[0] for fit, y in pairs])
        return each, each.sum(axis=1)


def autoregressions(data: Table) -> Callable[..., Separately]:
    """Like `models.refitter`, for a conjugate autoregression of each series with its own lags."""
    refitters = {
        name: models.refitter("conjugate", as_table(y, "y", dated=True, missing=True), None)
        for name, y in data.to_frame().items()
    }
    return lambda rows, seed: Separately([fit(rows[y], seed) for y, fit in refitters.items()])
