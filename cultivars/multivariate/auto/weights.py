"""Mixture weights from a few dozen held-out scores.

Plain stacking follows the noise in so few, and forecasts worse than equal weights. So the weights
are the mode under a Dirichlet prior. That is worth a few rows for each candidate, and less for one
that the scores clearly reject.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from cultivars.protocols import Array

FAVOURED_ROWS, OTHER_ROWS = 8.0, 2.0
LEAST_WEIGHT = 0.02
_TOLERATED_Z = 3.0
_EM_STEPS = 200


def mixture_weights(scores: Array, favoured: NDArray[np.bool_]) -> Array:
    """For log densities (rows, candidates), with a prior that leans to those `favoured`.

    A candidate gets none if its scores are NaN, or if it would get under `LEAST_WEIGHT`.
    """
    prior = np.where(favoured, FAVOURED_ROWS, OTHER_ROWS) * ~np.isnan(scores).any(axis=0)
    density = softmax(np.nan_to_num(scores, nan=-np.inf), axis=1)
    weights = posterior_mode(density, prior * _credit(density, prior))
    weights[weights < LEAST_WEIGHT] = 0
    return weights / weights.sum()


def _credit(density: Array, prior: Array) -> Array:
    """1, or less if moving weight from the prior's mixture to a candidate clearly loses score."""
    if len(density) < 2:
        return np.ones_like(prior)
    slopes = density / np.average(density, axis=1, weights=prior)[:, None] - 1
    z = np.sqrt(len(slopes)) * slopes.mean(axis=0) / (slopes.std(axis=0, ddof=1) + 1e-9)
    return np.exp(-((np.minimum(z, 0) / _TOLERATED_Z) ** 2) / 2)


def posterior_mode(density: Array, prior: Array) -> Array:
    """The w that maximises Σ_t log(density_t · w) + prior · log w, by EM."""
    weights = prior
    for _ in range(_EM_STEPS):
        weights = prior + weights * (density.T @ (1 / (density @ weights)))
    return weights / weights.sum()
