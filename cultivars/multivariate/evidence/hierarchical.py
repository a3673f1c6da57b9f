"""The evidence of a conjugate VAR, integrated over its few hyperparameters."""

from functools import partial
from typing import Any

import numpy as np

from cultivars.bayes.evidence.estimators import Estimate, from_kernel, log_mean_unbounded
from cultivars.bayes.evidence.fits import Route
from cultivars.kernels.proposal import Proposal, draw_proposal, log_proposal
from cultivars.multivariate.hyper import log_kernel
from cultivars.protocols import Array

_DRAWS, _PILOT_DRAWS, _PILOTS = 4000, 500, 2
_COSTLY_COLUMNS = 150  # of [X, Y]; past this, a quarter of those draws


def importance(model: Any, rng: np.random.Generator) -> Estimate:
    """From the sampler's proposal, joined by t's with the moments that pilot samples find."""
    arrays = model._sweep().arrays
    density, proposal = log_kernel(arrays.model, arrays.rows.values), arrays.proposal

    def sample(n: int) -> tuple[Array, Array]:
        n //= 4 if len(arrays.model.prior) > _COSTLY_COLUMNS else 1
        points = np.array([draw_proposal(rng, proposal) for _ in range(n)])
        return points, np.array([density(x) - log_proposal(x, proposal) for x in points])

    for _ in range(_PILOTS):
        points, logs = sample(_PILOT_DRAWS)
        weights, (centres, roots, shares, _) = np.exp(logs - logs.max()), proposal
        covariance = np.cov(points.T, aweights=weights, ddof=0) + roots[0] @ roots[0].T / 4
        proposal = Proposal(
            np.vstack([centres, np.average(points, 0, weights)]),
            np.vstack([roots, [np.linalg.cholesky(covariance)]]),
            np.append(0.6 * shares, 0.4),
        )
    return log_mean_unbounded(sample(_DRAWS)[1][None])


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
