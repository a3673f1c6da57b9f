"""Forecasts that simulate a model's latent states forward."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.special import logsumexp

from cultivars.arguments import count, generator, require_memory
from cultivars.bayes.paths import PathResult
from cultivars.data.exogenous import future_exog
from cultivars.data.table import Table
from cultivars.exceptions import NumericalError
from cultivars.forecast.outcomes import outcomes_after
from cultivars.forecast.quantiles import MOST_STEPS, Forecasts
from cultivars.kernels.threads import serial_blas
from cultivars.protocols import Array, Draws, Seed
from cultivars.sampling.result import Result

_NUMBERS_AT_ONCE = 2**21


class SimulatedForecasts(Result, Forecasts):
    """A result whose model holds its series as `data`."""

    @property
    def history(self) -> Table:
        return self.model.data

    @abstractmethod
    def _simulate(self, draws: Draws, steps: int, rng: np.random.Generator) -> Array:
        """(draws, steps, k) The states, and then the series."""

    @abstractmethod
    def _log_densities(
        self, draws: Draws, outcomes: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Given simulated states: each outcome's (draws, steps, k), and each row's."""

    def _parts(self, steps: int, exog: Any) -> Any:
        future_exog(exog, None, self.history.index, steps)  # refuses any
        largest = max(math.prod(shape[1:]) for shape in self.model.shapes.values())
        return self._in_parts(max(1, _NUMBERS_AT_ONCE // (steps * largest * len(self.names))))

    def forecast_paths(self, steps: int = 8, *, seed: Seed = None, exog: Any = None) -> Array:
        """One simulated future for each posterior draw, (draws, steps, k)."""
        steps, rng = count("steps", steps, maximum=MOST_STEPS), generator(seed)
        size = 2 * self.n_kept * steps * len(self.names)
        require_memory(size, "The paths", "Ask for fewer or shorter ones.")
        with serial_blas, np.errstate(over="ignore", invalid="ignore"):
            paths = np.concatenate(
                [self._simulate(d, steps, rng) for d in self._parts(steps, exog)]
            )
        if not np.isfinite(paths).all():
            raise NumericalError(f"Explosive draws overflow within {steps} steps. Use fewer steps.")
        return paths

    def log_predictive(
        self, realized: Any, *, seed: Seed = None, exog: Any = None
    ) -> tuple[Array, Array]:
        """For outcomes (steps, k): each one's log density (steps, k), and each row's (steps,).

        It is the mean over draws of the exact density given simulated states.
        """
        outcomes, rng = outcomes_after(self.history, realized), generator(seed)
        with serial_blas:
            parts = [
                self._log_densities(d, outcomes, rng) for d in self._parts(len(outcomes), exog)
            ]
        each, joint = (logsumexp(np.concatenate(logs), axis=0) for logs in zip(*parts, strict=True))
        return each - math.log(self.n_kept), joint - math.log(self.n_kept)


class StateResult(PathResult, SimulatedForecasts):
    """The result of a `SeriesModel`."""
