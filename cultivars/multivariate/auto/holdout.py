"""Scoring candidates on the last rows of the sample."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, product

import numpy as np

from cultivars.exceptions import DataError, NumericalError
from cultivars.multivariate.auto.candidates import Candidate
from cultivars.multivariate.auto.filtering import later_log_densities
from cultivars.multivariate.auto.sample import Sample
from cultivars.protocols import Array

MOST_HELD_OUT, REFITS = 60, 4
_ITERATIONS, _BURN = 130, 50


def held_out_scores(sample: Sample, candidates: Sequence[Candidate]) -> Array:
    """(rows, candidates) Joint one-step log densities, each from a fit to earlier rows.

    Rows beside a gap are left out. So are those whose earlier rows some candidate cannot be fitted
    to, unless it has under half as many scores as another: its column is then NaN.
    """
    n_held = min(MOST_HELD_OUT, len(sample) // 2)
    origins = np.unique(np.linspace(len(sample) - n_held, len(sample), REFITS + 1).astype(int))
    jobs = product(candidates, pairwise(origins.tolist()))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        blocks = list(pool.map(lambda job: _score(sample, job[0], *job[1]), jobs))
    scores = np.concatenate(blocks).reshape(len(candidates), n_held).T
    counts = np.isfinite(scores).sum(axis=0)
    rivals = 2 * counts >= counts.max()
    return np.where(rivals, scores, np.nan)[np.isfinite(scores[:, rivals]).all(axis=1)]


def _score(sample: Sample, candidate: Candidate, first: int, stop: int) -> Array:
    """The seed is fixed, so that the data alone decide the choice."""
    start = max(0, first - (candidate.window or first))
    try:
        if start + candidate.order < first:
            sample = sample.without_exog_at_rest(slice(start + candidate.order, first))
        model = candidate.model(sample.rows(0, first))
        fit = model.fit(_ITERATIONS, n_burn=_BURN, sampler="gibbs", seed=first, progress=False)
    except (DataError, NumericalError):  # such as a series that had not yet begun
        return np.full(stop - first, np.nan)
    rows = slice(first - candidate.order, stop - candidate.order)
    return later_log_densities(
        fit, sample.design(candidate.order, candidate.series, candidate.trend), rows
    )
