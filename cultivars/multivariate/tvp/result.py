"""The results of the time-varying VARs."""

from typing import Any

import numpy as np
import pandas as pd

from cultivars.arguments import generator
from cultivars.bayes.states import Draws, StateResult
from cultivars.forecast.densities import normal_log_densities
from cultivars.multivariate.covariances import VaryingCovariance
from cultivars.multivariate.predictive import forecast_root
from cultivars.multivariate.simulation import explosive_share
from cultivars.multivariate.tvp.simulation import covariances_ahead, propagated
from cultivars.protocols import Array, Seed
from cultivars.sampling.result import Quantity


class TVPVARResult(VaryingCovariance, StateResult):
    """Draws of `beta` (draws, dates, regressors, k), its steps' covariance, and `sigma`."""

    default_path = "beta"

    @property
    def order(self) -> int:
        return self.model.order

    def coefficients(self, at: Any = None) -> pd.DataFrame:
        """The posterior mean of `beta` at one date, by default the last."""
        mean = self.beta_draws[:, self._place(at)].mean(axis=0)
        return pd.DataFrame(mean, list(self.model.design.regressors), list(self.names))

    def explosive_share(
        self, n_draws: int | None = None, *, seed: Seed = None, at: Any = None
    ) -> float:
        """The share of draws with a root outside the unit circle at a date, by default the last."""
        beta = self.beta_draws if n_draws is None else self._some(n_draws, generator(seed))["beta"]
        return explosive_share(beta[:, self._place(at), 1:])

    def posterior_replications(self, n_replications: int = 200, *, seed: Seed = None) -> Array:
        self._require_whole_paths("A posterior predictive check")
        return super().posterior_replications(n_replications, seed=seed)

    def _roots(self, draws: Draws, dates: slice) -> Array:
        return self.model._roots(draws, dates)

    def _judged(self) -> dict[str, Quantity]:
        """The covariance of B's steps is judged by its diagonal."""
        judged, diagonal = super()._judged(), np.einsum("...ii->...i", self._values["beta_drift"])
        return judged | {"beta_drift": Quantity.of(diagonal, [self._coords["state"]])}

    def _ahead(
        self, draws: Draws, steps: int, rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """The next regressors, then B and the errors' roots at each step."""
        future, design = self.model._future(draws, steps, rng), self.model.design
        return (
            design.future_regressors(1, None)[0],
            future["beta"],
            self._roots(future, slice(None)),
        )

    def _simulate(self, draws: Draws, steps: int, rng: np.random.Generator) -> Array:
        first, beta, roots = self._ahead(draws, steps, rng)
        return propagated(first, beta, np.matvec(roots, rng.standard_normal(roots.shape[:3])))

    def _log_densities(
        self, draws: Draws, outcomes: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        first, beta, roots = self._ahead(draws, len(outcomes), rng)
        errors = outcomes - propagated(first, beta, np.zeros(roots.shape[:3]))
        totals = [forecast_root(c, step) for step, c in enumerate(covariances_ahead(beta, roots))]
        return normal_log_densities(errors, np.stack(totals, axis=1))


class TVPVARSVResult(TVPVARResult):
    """As `TVPVARResult`, with the paths `impact` and `h` in place of `sigma`."""

    default_path = "volatility"
