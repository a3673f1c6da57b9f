"""The evidence of a conjugate VAR, integrated over its few hyperparameters."""

from functools import partial
from typing import Any

import numpy as np

from cultivars.bayes.evidence.estimators import Estimate, from_kernel, log_mean_unbounded
from cultivars.bayes.evidence.fits import Route
from cultivars.forecast.densities import student_log_densities
from cultivars.multivariate.hyper import log_kernel
from cultivars.protocols import Array

_DRAWS, _PILOT_DRAWS, _DF = 4000, 500, 5.0


def importance(model: Any, rng: np.random.Generator) -> Estimate:
    """From a t that starts at the mode, and is moved to the moments that a pilot sample finds."""
    arrays = model._sweep().arrays
    density, (centre, root) = log_kernel(arrays.model, arrays.rows.values), arrays.proposal

    def sample(n: int, centre: Array, root: Array) -> tuple[Array, Array]:
        spread = np.sqrt(_DF / rng.chisquare(_DF, (n, 1)))
        steps = spread * rng.standard_normal((n, len(centre))) @ root.T
        logs = np.array([*map(density, centre + steps)])
        return centre + steps, logs - student_log_densities(steps, root, _DF)[1]

    points, logs = sample(_PILOT_DRAWS, centre, root)
    weights = np.exp(logs - logs.max())
    covariance = (np.cov(points.T, aweights=weights, ddof=0) + root @ root.T) / 2
    _, logs = sample(_DRAWS, np.average(points, 0, weights), np.linalg.cholesky(covariance))
    return log_mean_unbounded(logs[None])


def _from_draws(method: str, result: Any, rng: np.random.Generator) -> Estimate:
    arrays = result.model._sweep().arrays
    density = log_kernel(arrays.model, arrays.rows.values)
    theta = result.model._hyperprior.theta(result._parameters)
    draws = theta.reshape(result.n_chains, -1, theta.shape[1])
    return from_kernel(method, draws, lambda points: np.array([*map(density, points)]), rng)


ROUTES: dict[str, Route] = {
    "importance": lambda result, rng: importance(result.model, rng),
    "bridge": partial(_from_draws, "bridge"),
    "mhm": partial(_from_draws, "mhm"),
}
