"""What a DSGE model gives at one set of parameters."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from cultivars.arguments import count, generator
from cultivars.data.table import Table
from cultivars.dsge.likelihood import Likelihood, Solved
from cultivars.dsge.solution import Solution
from cultivars.dsge.system import System
from cultivars.exceptions import SpecificationError
from cultivars.kernels.dsge.posterior import log_prior
from cultivars.protocols import Seed

_PARTICLES_FOR_ONE_VALUE = 10_000


class Smoothed(NamedTuple):
    """Means given all the data, by date. Shocks are in their own units."""

    states: pd.DataFrame
    shocks: pd.DataFrame
    measurement_errors: pd.DataFrame


class Evaluations:
    """For `PerturbationDSGE`. `parameters` is a mapping of changes to the calibration."""

    system: System
    data: Table
    order: int
    priors: dict[str, Any]
    _likelihood: Likelihood
    _posterior: Any

    def solve(self, parameters: Mapping[str, float] | None = None) -> Solution:
        """The decision rule, with its responses, simulations and moments."""
        return Solution(self.system, self.system.values(parameters))

    def log_likelihood(
        self,
        parameters: Mapping[str, float] | None = None,
        *,
        particles: int | None = None,
        seed: Seed = None,
    ) -> float:
        """log p(data), from stationary states.

        It is exact at first order. At second it is an estimate, by default from 10,000 particles.
        """
        self._require("data")
        values, rng = self.system.values(parameters), None
        if n := self._checked(particles) or (self.order == 2) * _PARTICLES_FOR_ONE_VALUE:
            rng = generator(seed)
        status, terms = self._likelihood.filter(values, n, rng)
        self.system.require(status, values)
        return float(terms.sum())

    def _checked(self, particles: int | None) -> int | None:
        if particles is not None and self.order == 1:
            raise SpecificationError(f"particles={particles} needs a model with order=2.")
        return None if particles is None else count("particles", particles, 2, 10**7)

    def log_prior(self, parameters: Mapping[str, float] | None = None) -> float:
        """The sum of the priors' log densities, which is not renormalised."""
        theta = self.system.values(parameters)[self._likelihood.estimated]
        return log_prior(self._posterior.priors, theta)

    def log_posterior(self, parameters: Mapping[str, float] | None = None) -> float:
        """The sum of those two at first order, and -inf where there is no likelihood."""
        self._require("data")
        self._require_first_order("An exact log posterior")
        values = self.system.values(parameters)
        status, terms = self._likelihood.filter(values)
        prior = log_prior(self._posterior.priors, values[self._likelihood.estimated])
        return -math.inf if status else prior + float(terms.sum())

    def smooth(self, parameters: Mapping[str, float] | None = None) -> Smoothed:
        """Every variable and shock, given all the data."""
        self._require("data")
        self._require_first_order("Smoothing")
        solved = Solved(self._likelihood, self.system.values(parameters))
        before, shocks = solved.smoothed()
        states = pd.DataFrame(
            solved.levels(before, shocks), self.data.index, list(self.system.variables)
        )
        errors = (self.data.to_frame() - states[list(self.data.names)]).fillna(0.0)
        return Smoothed(
            states,
            pd.DataFrame(shocks * solved.shock_sds, self.data.index, list(self.system.shocks)),
            errors.loc[:, solved.error_sds > 0],
        )

    def _require(self, *parts: str) -> None:
        for part in parts:
            if not (self.data.names if part == "data" else self.priors):
                raise SpecificationError(f"This needs {part}. Create the model with {part}=.")

    def _require_first_order(self, what: str) -> None:
        if self.order == 2:
            raise SpecificationError(
                f"{what} needs the Kalman filter. Create the model with order=1."
            )
