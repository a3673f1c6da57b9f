"""The result of the factor model."""

import numpy as np
import pandas as pd

from cultivars.bayes.states import StateResult
from cultivars.forecast.densities import normal_log_densities
from cultivars.multivariate.covariances import VaryingCovariance
from cultivars.multivariate.factor.simulation import new_paths, new_series
from cultivars.protocols import Array, Draws
from cultivars.sampling.judging import Quantity


class FactorSVResult(VaryingCovariance, StateResult):
    """Draws of `loadings` (draws, k, factors), `factors`, and the log variances with their laws."""

    @property
    def loadings(self) -> pd.DataFrame:
        """The posterior mean, with a row a series."""
        return pd.DataFrame(self.loadings_draws.mean(0), list(self.names), self._coords["factor"])

    @property
    def n_zeros(self) -> int:
        """How many observations were taken as rounded."""
        return len(self.model.rounding)

    def _roots(self, draws: Draws, dates: slice) -> Array:
        own = np.exp(draws["h"][:, dates, None] / 2) * np.eye(len(self.names))
        return np.concatenate([self._common(draws, dates), own], axis=-1)

    def _common(self, draws: Draws, dates: slice) -> Array:
        return draws["loadings"][:, None] * np.exp(draws["h_factor"][:, dates, None] / 2)

    def _covariances(self, draws: Draws, dates: slice) -> Array:
        common, diagonal = self._common(draws, dates), range(len(self.names))
        covariances = common @ common.mT.copy()
        covariances[..., diagonal, diagonal] += np.exp(draws["h"][:, dates])
        return covariances

    def _volatility(self, dates: slice) -> Array:
        common = np.exp(self.h_factor_draws[:, dates]) @ self.loadings_draws.mT**2
        return np.sqrt(common + np.exp(self.h_draws[:, dates]))

    def _judged(self) -> dict[str, Quantity]:
        """The last date's covariance stands for the loadings, which depend on the labelling."""
        values = self._at(None).reshape(self.n_chains, -1, *[len(self.names)] * 2)
        return super()._judged() | {"covariance": Quantity.of(values, [self.names] * 2)}

    def _simulate(self, draws: Draws, steps: int, rng: np.random.Generator) -> Array:
        return new_series(new_paths(draws, steps, rng, after=True), rng)

    def _log_densities(
        self, draws: Draws, outcomes: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        covariances = self._covariances(
            new_paths(draws, len(outcomes), rng, after=True), slice(None)
        )
        errors = outcomes - draws["const"][:, None]
        return normal_log_densities(errors, np.linalg.cholesky(covariances))
