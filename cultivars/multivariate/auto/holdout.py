"""Scoring candidates on the last rows of the sample, and weighing them by those scores."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, product

import numpy as np
from scipy.special import softmax

from cultivars.exceptions import DataError
from cultivars.multivariate.auto.candidates import Candidate
from cultivars.multivariate.auto.filtering import later_log_densities
from cultivars.multivariate.auto.sample import Sample
from cultivars.protocols import Array

MOST_HELD_OUT, REFITS = 60, 4
LEAST_WEIGHT = 0.05
_ITERATIONS, _BURN = 130, 50
_PRIOR_ROWS = 1.0
_EM_STEPS = 500


def held_out_scores(sample: Sample, candidates: Sequence[Candidate]) -> Array:
    """(rows, candidates) Joint one-step log densities, each from a fit to earlier rows.

    NaN marks a row beside a gap, and one whose earlier rows a candidate cannot be fitted to.
    """
    n_held = min(MOST_HELD_OUT, len(sample) // 2)
    origins = np.unique(np.linspace(len(sample) - n_held, len(sample), REFITS + 1).astype(int))
    jobs = product(candidates, pairwise(origins.tolist()))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        blocks = list(pool.map(lambda job: _score(sample, job[0], *job[1]), jobs))
    return np.concatenate(blocks).reshape(len(candidates), n_held).T


def _score(sample: Sample, candidate: Candidate, first: int, stop: int) -> Array:
    """The seed is fixed, so that the data alone decide the choice."""
    try:
        model = candidate.model(sample.rows(0, first))
        fit = model.fit(_ITERATIONS, n_burn=_BURN, sampler="gibbs", seed=first, progress=False)
    except DataError:  # such as a series that had not yet begun
        return np.full(stop - first, np.nan)
    later = sample.rows(first - candidate.order, stop).design(candidate.order, candidate.series)
    return later_log_densities(fit, later)


def shrunk_weights(log_density: Array) -> Array:
    """Stacking weights for scores (rows, candidates), drawn toward equal ones.

    They are the mode under a Dirichlet prior that is worth one row a candidate. Those below
    `LEAST_WEIGHT` are then dropped.
    """
    density, weights = softmax(log_density, axis=1), np.ones(log_density.shape[1])
    for _ in range(_EM_STEPS):
        weights = _PRIOR_ROWS + weights * (density.T @ (1 / (density @ weights)))
    weights[weights < LEAST_WEIGHT * weights.sum()] = 0
    return weights / weights.sum()
