"""What a fit with Student-t errors tells of its tails."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from cultivars.arguments import numbers

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OUTLIER_WEIGHT = 0.5


class HeavyTails:
    """For a result with `nu_draws` and `_mean_weights`, whose model has `nu` and `index`."""

    model: Any
    nu_draws: Any
    _mean_weights: Any

    @property
    def weights(self) -> pd.Series:
        """E[λ_i | y]: near 1 for an ordinary observation, and near 0 for one that is discounted."""
        return pd.Series(self._mean_weights.copy(), index=self.model.index, name="weight")

    def outliers(self, threshold: float = OUTLIER_WEIGHT) -> pd.Series:
        """The weights below `threshold`, lowest first, under their rows' labels."""
        weights = self.weights
        return weights[weights < numbers("threshold", threshold, sign="positive")].sort_values()

    def plot_nu(self, *, truth: float | None = None, ax: Any = None) -> "Figure":
        """The posterior of ν."""
        from cultivars.plots.posteriors import nu

        return nu(self.nu_draws, self.model.nu.support()[1], truth, ax)

    def plot_weights(self, *, threshold: float = OUTLIER_WEIGHT, ax: Any = None) -> "Figure":
        """The weights by observation or date, with the outliers named."""
        from cultivars.plots.residuals import weights

        return weights(self.weights, threshold, ax)
