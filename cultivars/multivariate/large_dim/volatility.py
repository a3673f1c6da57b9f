"""The Bayesian VAR with stochastic volatility."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cultivars.arguments import numbers
from cultivars.bayes.priors import ContinuousNu, NuGrid
from cultivars.bayes.priors import volatility as priors
from cultivars.bayes.tails import HeavyTails
from cultivars.exceptions import SpecificationError
from cultivars.multivariate.covariances import (
    inverse_unit_lower,
    order_note,
    pair_labels,
    unit_lower,
)
from cultivars.multivariate.volatile import VolatileResult, VolatileVAR
from cultivars.protocols import Array, Draws, Tensor, VARPrior
from cultivars.sampling.definition import Dims


class BVARSVResult(VolatileResult, HeavyTails):
    """Draws of `beta`, `impact`, and each shock's `mu`, `phi`, `sigma_h` and path `h`."""

    @cached_property
    def _mean_weights(self) -> Array:
        if self.model.nu is None:
            raise SpecificationError('Only errors="t" gives the dates weights.')
        self._require_whole_paths("A weight for each date")

        def expected(draws: Draws) -> Array:
            nu, distances = draws["nu"][:, None], self.model._distances(slice(None), draws)[0]
            return (nu + len(self.names)) / (nu + distances * nu / (nu - 2))

        return self._over_draws(expected, self.observed.size)


class BVARSV(VolatileVAR[BVARSVResult]):
    """A VAR whose Cholesky shocks each have stochastic volatility (Cogley and Sargent 2005).

        y_t = B' x_t + e_t,    A e_t = exp(h_t/2) ε_t,    h_(t+1) = μ + φ (h_t - μ) + σ_h η_t

    A is unit lower triangular; `impact` holds the rest of it, each N(0, v s_i²/s_j²) a priori.
    μ_j ~ N(log s_j², 10).

    Args:
        errors: "normal", or "t" for a multivariate t of unit variance, with the prior `nu`.
        prior_phi, prior_sigma2: As in `SV`.
        prior_impact: That v. A smaller one shrinks the errors' correlations toward zero.

    The other arguments are those of `VAR`. The prior is `IndependentNormalWishartPrior()`, the
    default, or an adaptive one; only its coefficients' part applies.
    """

    result_type = BVARSVResult

    def __init__(
        self,
        y: Any,
        *,
        order: int,
        prior: VARPrior | None = None,
        trend: str = "c",
        exog: Any = None,
        names: Sequence[str] | None = None,
        errors: str = "normal",
        nu: ContinuousNu | NuGrid | float | None = None,
        prior_phi: Sequence[Tensor] = (20, 1.5),
        prior_sigma2: Sequence[Tensor] = (0.5, 0.5),
        prior_impact: float = 10.0,
    ) -> None:
        self._nu = priors.unit_variance_nu(errors, nu)
        self.settings = {"errors": errors, "nu": self.nu}
        self.settings |= {"prior_phi": prior_phi, "prior_sigma2": prior_sigma2}
        self.settings["prior_impact"] = prior_impact
        super().__init__(y, order=order, prior=prior, trend=trend, exog=exog, names=names)

    @property
    def notes(self) -> tuple[str, ...]:
        return order_note(self.names)

    def __repr__(self) -> str:
        return super().__repr__() + (f", t errors, nu {self.nu.label}" if self.nu else "")

    def _level_terms(self, scales: Array) -> dict[str, Tensor]:
        i, j = np.tril_indices(len(scales), -1)
        size = numbers("prior_impact", self.settings["prior_impact"], sign="positive")
        variance = size * (scales[i] / scales[j]) ** 2
        return {
            "mu_mean": 2 * np.log(scales),
            "mu_variance": priors.MU_VARIANCE,
            "impact_variance": variance,
        }

    def _error_variables(self) -> Dims:
        variables: Dims = {"impact": ("pair",)} if len(self.names) > 1 else {}
        variables |= dict.fromkeys(("mu", "phi", "sigma_h"), ("series",))
        return variables | ({"nu": ()} if self.nu else {}) | {"h": ("time", "series")}

    def _labels(self) -> dict[str, Any]:
        return super()._labels() | ({"pair": pair_labels(self.names)} if self.names[1:] else {})

    @cached_property
    def _rough_shocks(self) -> dict[str, Array]:
        centre, _, right, _ = self._rough
        a = np.linalg.inv(right / np.diag(right))
        h = priors.rough_log_variances((self.design.y - self.design.x @ centre) @ a.T)
        return {"impact": a[np.tril_indices(len(a), -1)], "h": h}

    def _free(self, draws: Draws) -> Array:
        return draws.get("impact", draws["mu"][:, :0])

    def _unmixing(self, draws: Draws) -> Array:
        return unit_lower(self._free(draws), len(self.names))

    def _mixing(self, draws: Draws) -> Array:
        return inverse_unit_lower(self._free(draws), len(self.names))

    def _draw_mixing(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        sd = np.sqrt(self._volatility["impact_variance"])
        return {"impact": rng.normal(0, sd, (n, len(sd)))}
