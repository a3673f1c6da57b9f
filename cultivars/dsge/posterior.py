"""The posterior, with each bounded parameter mapped to the real line."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy

from cultivars.dsge.likelihood import Likelihood
from cultivars.dsge.priors import ParameterPrior
from cultivars.dsge.program import Program
from cultivars.kernels.dsge.posterior import Priors, constrain, unconstrain, with_gradient
from cultivars.protocols import Array


class Posterior:
    """A point is θ on the real line. Densities are of points, so they include the Jacobian."""

    def __init__(self, likelihood: Likelihood, priors: Mapping[str, ParameterPrior]) -> None:
        self.likelihood, self.records = likelihood, priors
        program = Program([*priors, "log prior"])
        terms = (prior.log_density(sympy.Symbol(name)) for name, prior in priors.items())
        program.assign("log prior", sympy.Add(*terms))
        lower, upper = np.array([prior.bounds for prior in priors.values()]).T.copy()
        self.priors = Priors(
            likelihood.system.calibration,
            likelihood.estimated,
            lower,
            upper,
            program.section(),
            np.array(program.slots),
        )

    def quantiles(self, levels: Array) -> Array:
        """(n, d) Each prior's quantiles at its column of `levels`."""
        pairs = zip(self.records.values(), levels.T, strict=True)
        return np.column_stack([prior.quantile(column) for prior, column in pairs])

    def draw_prior(self, n: int, rng: np.random.Generator) -> Array:
        """(n, d) θ, whether or not the model has a solution there."""
        return self.quantiles(rng.random((n, len(self.records))))

    def point(self, theta: Array) -> Array:
        return unconstrain(self.priors, np.array(theta))

    def theta(self, point: Array) -> Array:
        return constrain(self.priors, point)[0][self.priors.estimated]

    def log_density(self, point: Array, particles: int = 0, rng: Any = None) -> float:
        parameters, _, log_prior = constrain(self.priors, point)
        if log_prior == -math.inf:
            return log_prior
        status, terms = self.likelihood.filter(parameters, particles, rng)
        return -math.inf if status else log_prior + terms.sum()

    def with_gradient(self, point: Array) -> tuple[float, Array]:
        model, sample = self.likelihood.system.equations, self.likelihood.sample
        return with_gradient(model, sample, self.priors, point)

    def covariance(self, point: Array) -> Array:
        """A guess at the spread around `point`, which exists even where the likelihood is flat.

        It inverts the outer product of the rows' scores plus the prior's precision.
        """
        levels = np.outer([0.16, 0.84], np.ones(len(point)))
        low, high = map(self.point, self.quantiles(levels))
        sds, slopes = np.nan_to_num((high - low) / 2, posinf=1e3), constrain(self.priors, point)[1]
        scores = (
            self.likelihood.scores(self.theta(point), 1e-5 * slopes * sds.clip(max=1))
            * slopes
            * sds
        )
        return np.linalg.inv(scores.T @ scores + np.eye(len(point))) * np.outer(sds, sds)
