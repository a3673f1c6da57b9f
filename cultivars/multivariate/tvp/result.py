"""The results of the time-varying VARs."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cultivars.arguments import generator
from cultivars.bayes.states import StateResult
from cultivars.data.exogenous import future_exog
from cultivars.forecast.densities import normal_log_densities
from cultivars.kernels.paths import is_explosive
from cultivars.multivariate.covariances import VaryingCovariance
from cultivars.multivariate.predictive import forecast_root
from cultivars.multivariate.tvp.simulation import (
    continued,
    covariances_ahead,
    error_roots,
    propagated,
    walks,
)
from cultivars.protocols import Array, Draws, Dynamics, Seed, Sizes
from cultivars.sampling.judging import Quantity
from cultivars.structural import Identifiable

_ALIKE = 0.98


class TVPVARResult(VaryingCovariance, StateResult, Identifiable):
    """Draws of `beta` (draws, dates, regressors, k), its steps' covariance, and `sigma`."""

    default_path = "beta"
    changes_over_time = True
    _replicates_on_paths = True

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
        return float(is_explosive(beta[:, self._place(at), 1:]).mean())

    def _roots(self, draws: Draws, dates: slice) -> Array:
        return error_roots(draws, dates)

    def _judged(self) -> dict[str, Quantity]:
        """The covariance of B's steps is judged by its diagonal."""
        judged, diagonal = super()._judged(), np.einsum("...ii->...i", self._values["beta_drift"])
        return judged | {"beta_drift": Quantity.of(diagonal, [self._coords["state"]])}

    def dynamics_at(self, at: Any = None) -> tuple[Array, Array]:
        """The lag coefficients, and the Cholesky factor of the errors' covariance."""
        return self.beta_draws[:, self._place(at), 1:], self._root_at(at)

    def sample_dynamics(self, draws: Any) -> Dynamics:
        """See `protocols.VARDynamics`."""
        self._require_whole_paths("Dating the shocks")
        beta, model = (own := self._take(draws))["beta"], self.model
        roots, errors = error_roots(own), model.y - np.vecmat(model.x, beta)
        return Dynamics(beta[:, :, 1:], roots, beta[:, :, 0], model.x[:1, 1:], errors)

    def future_dynamics(
        self, draws: Any, steps: int, rng: np.random.Generator, exog: Any = None
    ) -> tuple[Dynamics, Sizes]:
        """See `protocols.VARDynamics`."""
        future_exog(exog, None, self.history.index, steps)  # refuses any
        own, design = self._take(draws), self.model.design
        future, sizes = continued(own, design.centring, steps, rng), Sizes()
        if "h" in own:
            sizes = Sizes(
                own["h"][:, -1:], partial(walks, 0 * own["h"][:, -1], own["h_drift"], steps)
            )
            future["h"] = 0 * future["h"]
        beta, start = future["beta"], design.future_regressors(1, None)[:, 1:]
        return Dynamics(beta[:, :, 1:], error_roots(future), beta[:, :, 0], start), sizes

    def _ahead(
        self, draws: Draws, steps: int, rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """The next regressors, then B and the errors' roots at each step."""
        design = self.model.design
        future = continued(draws, design.centring, steps, rng)
        return design.future_regressors(1, None)[0], future["beta"], error_roots(future)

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

    @property
    def notes(self) -> tuple[str, ...]:
        note = (
            "The volatilities move as one, as a tight prior on their drift makes them. Compare "
            'with drift="learned".'
        )
        paths = self.h_draws.mean(axis=0).T
        alike = min(paths.shape) > 1 and np.abs(np.corrcoef(paths)).min() > _ALIKE
        return super().notes + (note,) * bool(alike and not self.model.drift.learned)
