"""What a fit under an adaptive prior tells of which coefficients matter."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from cultivars.bayes.priors import SpikeAndSlabPrior
from cultivars.exceptions import SpecificationError
from cultivars.protocols import Array, Draws

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Sparsity:
    """For a `VARResult`. Each table has a row a lag regressor, and a column an equation."""

    model: Any
    _parameters: Any
    _over_draws: Any

    def inclusion_probabilities(self) -> pd.DataFrame:
        """Under `SpikeAndSlabPrior`, the probability that each coefficient is in the slab."""
        model = self.model
        if not isinstance(model.adaptive, SpikeAndSlabPrior):
            raise SpecificationError(
                f"Only SpikeAndSlabPrior has inclusion probabilities, not {model.prior_label}. "
                "The other adaptive priors have shrinkage_scales()."
            )
        if model._has_symbolic_prior():
            raise SpecificationError(
                "Inclusion probabilities need a prior whose fields are numbers. Leave inclusion "
                "out to learn it."
            )
        lags, numbers = model.design.lag_rows, model._shrinkage
        mean, variance = model.terms.mean[lags], model.terms.variance[lags]
        contrast = (numbers["spike"] ** -2 - numbers["slab"] ** -2) / (2 * variance)

        def given(draws: Draws) -> Array:
            odds = logit({**draws, **numbers}["inclusion"]) + np.log(
                numbers["spike"] / numbers["slab"]
            )
            return expit(
                np.reshape(odds, (-1, 1, 1)) + contrast * (draws["beta"][:, lags] - mean) ** 2
            )

        return self._by_lag(self._over_draws(given, mean.size))

    def shrinkage_scales(self) -> pd.DataFrame:
        """The posterior median of each standardised coefficient's prior scale: τλ, or φτ."""
        draws = self._parameters
        if "local_scale" not in draws:
            raise SpecificationError(
                f"{self.model.prior_label} has no local scales. They belong to HorseshoePrior, "
                "NormalGammaPrior and DirichletLaplacePrior; SpikeAndSlabPrior has "
                "inclusion_probabilities()."
            )
        overall = np.reshape(draws.get("global_scale", 1.0), (-1, 1))
        rows = draws["local_scale"].swapaxes(0, 1)
        return self._by_lag(np.array([np.median(overall * row, axis=0) for row in rows]))

    def plot_shrinkage(self, *, ax: Any = None) -> "Figure":
        """A heat map of the inclusion probabilities or the shrinkage scales."""
        from cultivars.plots.posteriors import coefficient_map

        if isinstance(self.model.adaptive, SpikeAndSlabPrior):
            return coefficient_map(
                self.inclusion_probabilities(), "inclusion probability", False, ax
            )
        return coefficient_map(self.shrinkage_scales(), "prior scale", True, ax)

    def _by_lag(self, values: Array) -> pd.DataFrame:
        lagged = pd.Index(self.model.coords["lagged"], name="regressor")
        return pd.DataFrame(values, lagged, pd.Index(self.model.names, name="equation"))
