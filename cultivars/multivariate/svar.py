"""The structural VAR that is identified by its shocks' changing volatility."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cultivars.bayes.priors import volatility as priors
from cultivars.multivariate.relabelling import matched_columns, relabelled
from cultivars.multivariate.volatile import VolatileResult, VolatileVAR
from cultivars.protocols import Array, Draws, Tensor, VARPrior
from cultivars.sampling.definition import Dims
from cultivars.structural.schemes import Own, Scheme

_STRUCTURAL_SD, _IDENTIFIED_WITHIN = 5.0, 25.0


class StochasticVolatilitySVARResult(VolatileResult):
    """Draws of `beta`, `structural`, and each shock's `phi`, `sigma_h` and path `h`.

    `identify()` and `irf()` use the model's own shocks.
    """

    @property
    def impact_draws(self) -> Array:
        """(draws, series, shock) The effect of each shock, at its usual size, on impact."""
        return self.model._mixing(self._parameters)

    def _default_scheme(self) -> Scheme:
        return Own(tuple(self._coords["shock"]))

    def identification(self) -> pd.DataFrame:
        """Whether volatility identifies each shock.

        A draw's shock is a combination of the errors. `angle` is the 90% quantile, in degrees, of
        its angle to the posterior mean's, so its cosine is the two shocks' correlation. A shock
        whose volatility moves like another's can be turned into that one, up to the 45 degrees at
        which they would swap labels. `identified` is an angle below 25. `volatility_ratio` is the
        shock's largest sd over its smallest, along the mean path.
        """
        impact = self.impact_draws
        weights = np.linalg.cholesky(np.mean(impact @ impact.mT, axis=0)).T @ self.structural_draws
        weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        mean = weights.mean(axis=0)
        cosines = np.sum(weights * mean, axis=1) / np.linalg.norm(mean, axis=0)
        angle = np.degrees(np.arccos(np.quantile(cosines, 0.1, axis=0).clip(-1, 1)))
        ratio = np.exp(np.ptp(self.h_draws.mean(axis=0), axis=0) / 2)
        columns = {
            "angle": angle,
            "identified": angle < _IDENTIFIED_WITHIN,
            "volatility_ratio": ratio,
        }
        return pd.DataFrame(columns, pd.Index(self._coords["shock"], name="shock"))


class StochasticVolatilitySVAR(VolatileVAR[StochasticVolatilitySVARResult]):
    """A VAR with an unrestricted impact matrix (Lütkepohl, Shang, Uzeda and Woźniak 2024).

        y_t = B' x_t + e_t,    A₀' e_t = exp(h_t/2) ε_t,    h_(t+1) = φ h_t + σ_h η_t

    `structural` is A₀ (series, shock), with elements N(0, (5/s_i)²) a priori. Nothing depends on
    the order of the columns. The shocks' signs and order are settled after sampling. The arguments
    are those of `BVARSV`, without t errors.
    """

    result_type = StochasticVolatilitySVARResult

    def __init__(
        self,
        y: Any,
        *,
        order: int,
        prior: VARPrior | None = None,
        trend: str = "c",
        exog: Any = None,
        names: Sequence[str] | None = None,
        prior_phi: Sequence[Tensor] = (20, 1.5),
        prior_sigma2: Sequence[Tensor] = (0.5, 0.5),
    ) -> None:
        self.settings = {"prior_phi": prior_phi, "prior_sigma2": prior_sigma2}
        super().__init__(y, order=order, prior=prior, trend=trend, exog=exog, names=names)

    def _level_terms(self, scales: Array) -> dict[str, Tensor]:
        variance = (_STRUCTURAL_SD / scales) ** 2
        return {"mu_mean": 0 * scales, "mu_variance": 0.0, "impact_variance": variance}

    def _error_variables(self) -> Dims:
        paths: Dims = {"structural": ("series", "shock"), "h": ("time", "shock")}
        return paths | dict.fromkeys(("phi", "sigma_h"), ("shock",))

    def _labels(self) -> dict[str, Any]:
        return super()._labels() | {"shock": [f"shock {j + 1}" for j in range(len(self.names))]}

    def _unmixing(self, draws: Draws) -> Array:
        return draws["structural"].mT

    def _mixing(self, draws: Draws) -> Array:
        return np.linalg.inv(self._unmixing(draws))

    @cached_property
    def _rough_shocks(self) -> dict[str, Array]:
        """By the symmetric root of the errors' correlations, which ignores their order."""
        centre, _, right, _ = self._rough
        sd = np.linalg.norm(right, axis=1, keepdims=True)
        axes, sizes, _ = np.linalg.svd(right / sd)
        structural = axes / sizes @ axes.T / sd
        h = priors.rough_log_variances((self.design.y - self.design.x @ centre) @ structural)
        return {"structural": structural, "h": h}

    def _draw_mixing(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        sd, k = np.sqrt(self._volatility["impact_variance"]), len(self.names)
        return {"structural": rng.normal(0, sd[:, None], (n, k, k))}

    def _identified(self, values: dict[str, Array]) -> dict[str, Array]:
        order, signs = matched_columns(self._mixing(values) / self.context.scales[:, None])
        unsigned = {name: relabelled(values[name], order) for name in ("h", "phi", "sigma_h")}
        return values | unsigned | {"structural": relabelled(values["structural"], order, signs)}
