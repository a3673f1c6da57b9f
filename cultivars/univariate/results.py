"""The results of the univariate models."""

import numpy as np

from cultivars.bayes.states import StateResult
from cultivars.forecast.densities import unit_log_density
from cultivars.kernels.ucsv import NOISE, TREND
from cultivars.protocols import Array, Draws
from cultivars.univariate.simulation import const_of, returns, variances_and_shocks


class SVPosterior(StateResult):
    """Draws of `mu`, `phi`, `sigma` and `h`, and of `const`, `nu` and `rho` where they apply."""

    @property
    def n_zeros(self) -> int:
        """How many observations were taken as rounded."""
        return len(self.model.rounding)

    def _ahead(self, draws: Draws, steps: int, rng: np.random.Generator) -> tuple[Array, Array]:
        h, error = draws["h"][:, -1], self.model._errors([-1], draws)[:, 0]
        return variances_and_shocks(draws, steps, rng, (h, error * np.exp(-h / 2)))

    def _simulate(self, draws: Draws, steps: int, rng: np.random.Generator) -> Array:
        return returns(draws, *self._ahead(draws, steps, rng))

    def _log_densities(
        self, draws: Draws, outcomes: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        h = self._ahead(draws, len(outcomes), rng)[0]
        errors = outcomes[:, 0] - const_of(draws)
        logs = unit_log_density(errors**2 * np.exp(-h), h / 2, 1, draws.get("nu"))
        return logs[..., None], logs


class UCSVPosterior(StateResult):
    """Draws of `trend` (draws, T), `h` (draws, T, 2) and, if estimated, `sigma` (draws, 2)."""

    default_path = "trend"
    _replicates_on_paths = True

    def _variances(self, draws: Draws, steps: int, rng: np.random.Generator) -> Array:
        normal = rng.standard_normal((len(draws["h"]), steps, 2))
        return np.exp(draws["h"][:, -1:] + self.model._sigma(draws) * normal.cumsum(axis=1))

    def _simulate(self, draws: Draws, steps: int, rng: np.random.Generator) -> Array:
        errors = np.sqrt(self._variances(draws, steps, rng))
        errors *= rng.standard_normal(errors.shape)
        trend = draws["trend"][:, -1:] + errors[..., TREND].cumsum(axis=1)
        return (trend + errors[..., NOISE])[..., None]

    def _log_densities(
        self, draws: Draws, outcomes: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        parts = self._variances(draws, len(outcomes), rng)
        variances = parts[..., TREND].cumsum(axis=1) + parts[..., NOISE]
        squares = (outcomes[:, 0] - draws["trend"][:, -1:]) ** 2
        logs = unit_log_density(squares / variances, np.log(variances) / 2, 1)
        return logs[..., None], logs
