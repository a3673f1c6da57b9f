"""Quantiles of predictive draws, and the tables and charts that are made of them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cultivars.arguments import count, probabilities
from cultivars.data.dates import future_index
from cultivars.data.table import Table
from cultivars.protocols import Array, Seed
from cultivars.sampling.quantiles import quantiles_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLE_QUANTILES = (0.05, 0.16, 0.5, 0.84, 0.95)
MOST_STEPS = 10_000
BANDS = (0.68, 0.9)


def quantile_names(levels: Sequence[float]) -> list[str]:
    """q05, q50, q97.5 and so on."""
    return [f"q{100 * level:02g}" for level in probabilities("quantiles", levels)]


def band_levels(bands: Sequence[float]) -> tuple[list[float], list[float]]:
    """Central bands from the widest in; and their ends and the median, in rising order."""
    widths = np.sort(probabilities("bands", bands))[::-1]
    return list(widths), [*(0.5 - widths / 2), 0.5, *(0.5 + widths[::-1] / 2)]


class Forecasts(ABC):
    """The summaries of `forecast_paths`, for a result that knows the data that it continues."""

    @property
    @abstractmethod
    def history(self) -> Table:
        """The series, up to the date from which forecasts start."""

    @abstractmethod
    def forecast_paths(self, steps: int = 8, *, seed: Seed = None, exog: Any = None) -> Array:
        """Joint predictive draws, (draws, steps, k)."""

    def _steps(self, steps: int | None) -> int:
        """How far to forecast: unless a scenario sets it, 8 steps by default."""
        return 8 if steps is None else steps

    def forecast(
        self,
        steps: int | None = None,
        *,
        seed: Seed = None,
        exog: Any = None,
        quantiles: Sequence[float] = (0.16, 0.5, 0.84),
    ) -> Array:
        """Predictive quantiles, (steps, k, quantiles)."""
        paths = self.forecast_paths(self._steps(steps), seed=seed, exog=exog)
        return quantiles_of(paths, quantiles)

    def forecast_frame(
        self,
        steps: int | None = None,
        *,
        seed: Seed = None,
        exog: Any = None,
        quantiles: Sequence[float] = TABLE_QUANTILES,
    ) -> pd.DataFrame:
        """Predictive quantiles with a row a date, and columns (series, quantile)."""
        values = self.forecast(steps, seed=seed, exog=exog, quantiles=quantiles)
        columns = pd.MultiIndex.from_product(
            [self.history.names, quantile_names(quantiles)], names=["series", "quantile"]
        )
        dates = future_index(self.history.index, len(values)).rename("date")
        return pd.DataFrame(values.reshape(len(values), -1), index=dates, columns=columns)

    def plot_forecast(
        self,
        steps: int | None = None,
        *,
        seed: Seed = None,
        exog: Any = None,
        bands: Sequence[float] = BANDS,
        history: int = 40,
    ) -> "Figure":
        """A fan chart with central `bands`, after the last `history` observations."""
        from cultivars.plots.fan import fan

        (widths, levels), rows = band_levels(bands), slice(-count("history", history), None)
        values = self.forecast(steps, seed=seed, exog=exog, quantiles=levels)
        dates, past = future_index(self.history.index, len(values)), self._smoothed(levels)[rows]
        return fan(self.history.rows(rows), dates, values, widths, past)

    def _smoothed(self, levels: Sequence[float]) -> Array:
        """(rows, k, levels) Quantiles of `history`, which differ only where it is missing."""
        return np.repeat(self.history.values[..., None], len(levels), axis=2)
