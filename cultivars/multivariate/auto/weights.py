"""Mixture weights from a few dozen held-out scores.

Plain stacking follows the noise in so few, and forecasts worse than equal weights. So the weights
are the mode under a Dirichlet prior, which is worth so many rows for each candidate.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from cultivars.protocols import Array

FAVOURED_ROWS, OTHER_ROWS = 8.0, 2.0
LEAST_SHARE = 0.02
_EM_STEPS = 200


def mixture_weights(scores: Array, favoured: NDArray[np.bool_]) -> Array:
    """For log densities (rows, candidates), with a prior that leans to those `favoured`.

    A candidate gets none if its scores are NaN, or if it accounts for under 2% of the rows.
    """
    prior = np.where(favoured, FAVOURED_ROWS, OTHER_ROWS) * ~np.isnan(scores).any(axis=0)
    density = softmax(np.nan_to_num(scores, nan=-np.inf), axis=1)
    prior *= _rows_explained(density, prior) >= LEAST_SHARE * len(scores)
    weights = prior + _rows_explained(density, prior)
    return weights / weights.sum()


def _rows_explained(density: Array, prior: Array) -> Array:
    """How many rows each candidate accounts for at the mode, by EM."""
    rows = np.zeros_like(prior)
    for _ in range(_EM_STEPS):
        weights = prior + rows
        rows = weights * (density.T @ (1 / (density @ weights)))
    return rows
