"""Tidy frames and figures of responses and decompositions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cultivars.forecast.quantiles import BANDS, TABLE_QUANTILES, band_levels
from cultivars.sampling.quantiles import quantiles_of
from cultivars.structural.schemes import places
from cultivars.structural.tables import tidy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DRAWS_FOR_MEANS, _NUMBERS_FOR_MEANS = (30, 500), 4 * 10**7


class Figures:
    """For a result with shocks. Further keywords go to the method that gives the draws."""

    nobs: Any
    names: Any
    shock_names: Any
    identified: Any
    irf: Any
    fevd: Any
    shocks: Any
    historical_decomposition: Any

    def _pooled(self, draws: Any) -> Any:
        """With the unidentified shocks' parts summed, as "other"."""
        first, last = len(self.identified), len(self.shock_names)
        if first == last:
            return draws
        import xarray as xr

        other = draws[..., first:last].sum("shock", skipna=False)
        other = other.expand_dims(shock=["other"], axis=-1)
        return xr.concat([draws[..., :first], other, draws[..., last:]], "shock")

    def irf_frame(
        self, horizon: int = 20, *, quantiles: Sequence[float] = TABLE_QUANTILES, **options: Any
    ) -> pd.DataFrame:
        """A row for each horizon, response and identified shock, with the mean and quantiles."""
        return tidy(self.irf(horizon, **{"shocks": self.identified} | options), quantiles)

    def fevd_frame(
        self, horizon: int = 20, *, quantiles: Sequence[float] = TABLE_QUANTILES, **options: Any
    ) -> pd.DataFrame:
        """The like for variance shares."""
        return tidy(self._pooled(self.fevd(horizon, **options)), quantiles)

    def historical_decomposition_frame(
        self, *, quantiles: Sequence[float] = TABLE_QUANTILES, **options: Any
    ) -> pd.DataFrame:
        """The like for contributions by date."""
        return tidy(self._pooled(self.historical_decomposition(**options)), quantiles)

    def shocks_frame(
        self, *, quantiles: Sequence[float] = TABLE_QUANTILES, **options: Any
    ) -> pd.DataFrame:
        """The like for the identified shocks by date."""
        return tidy(self.shocks(**options)[..., : len(self.identified)], quantiles)

    def _chosen(self, draws: Any, responses: Any) -> Any:
        wanted = self.names if responses is None else responses
        return draws.isel(response=places("responses", wanted, draws["response"].data.tolist()))

    def plot_irf(
        self,
        horizon: int = 20,
        *,
        responses: Any = None,
        bands: Sequence[float] = BANDS,
        **options: Any,
    ) -> "Figure":
        """A panel for each response and identified shock, with central `bands`."""
        from cultivars.plots.structural import responses as grid

        draws = self._chosen(self.irf(horizon, **{"shocks": self.identified} | options), responses)
        widths, levels = band_levels(bands)
        return grid(
            quantiles_of(draws.data, levels), widths, draws["response"].data, draws["shock"].data
        )

    def plot_fevd(self, horizon: int = 20, *, responses: Any = None, **options: Any) -> "Figure":
        """A panel a series, with the mean shares stacked."""
        from cultivars.plots.structural import stacked

        means = self.fevd(horizon, **options).mean("draw", skipna=False)
        return stacked(self._chosen(self._pooled(means), responses))

    def plot_historical_decomposition(self, *, responses: Any = None) -> "Figure":
        """A panel a series: its gap from the baseline, with the mean contributions stacked.

        The means are of 500 draws or, with many series, of as few as 30.
        """
        from cultivars.plots.structural import stacked

        affordable = _NUMBERS_FOR_MEANS // (self.nobs * len(self.names) * len(self.shock_names))
        draws = self.historical_decomposition(n_draws=int(np.clip(affordable, *_DRAWS_FOR_MEANS)))
        means = self._pooled(draws.mean("draw", skipna=False))
        return stacked(self._chosen(means, responses)[..., :-1], total="data less baseline")

    def plot_shocks(self, *, bands: Sequence[float] = BANDS) -> "Figure":
        """A panel for each identified shock, with central `bands`."""
        from cultivars.plots.paths import paths

        draws, (widths, levels) = self.shocks()[..., : len(self.identified)], band_levels(bands)
        return paths(
            draws.indexes["time"], list(self.identified), quantiles_of(draws.data, levels), widths
        )
