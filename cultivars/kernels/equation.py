"""Drawing one equation's coefficients, which are independent normal given their scales.

The likelihood comes as a precision matrix, `weight * gram`, and as `slope`, its gradient at the
present coefficients. Those are held as `deviation`s from their prior mean. Each update keeps
`slope` up to date.
"""

import math
from typing import NamedTuple

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.kernels.linalg import cholesky
from cultivars.kernels.shrinkage import Shrinkage, draw_local, fill_from_prior
from cultivars.kernels.variates import draw_gaussian
from cultivars.protocols import Array

_INFORMED = 2.0


class CoefficientPrior(NamedTuple):
    """Under shrinkage, `sd` on the lag rows is the unit in which θ is measured."""

    mean: Array  # (k, m)
    sd: Array  # (k, m)
    first_lag: int
    n_shrunk: int  # 0 without shrinkage
    shrinkage: Shrinkage


@kernel
def draw_jointly(
    rng: np.random.Generator,
    gram: Array,
    weight: float,
    variances: Array,
    least: float,
    slope: Array,
    deviation: Array,
) -> None:
    """Draw the coefficients whose data precision is at least `least` times their prior's."""
    chosen, size = np.empty(len(slope), np.uint64), 0
    for r in range(len(slope)):
        chosen[size] = r
        size += weight * gram[r, r] * variances[r] >= least
    root, change = np.empty((size, size)), np.empty(size)
    for i in range(size):
        r = chosen[i]
        for j in range(i + 1):
            root[i, j] = weight * gram[r, chosen[j]]
        root[i, i] += 1 / variances[r]
        change[i] = slope[r] - deviation[r] / variances[r]
    cholesky(root, root)
    draw_gaussian(rng, root, change)
    for i in range(size):
        r, step = chosen[i], weight * change[i]
        deviation[r] += change[i]
        for c in range(len(slope)):
            slope[c] -= step * gram[r, c]


@kernel
def draw_equation(
    rng: np.random.Generator,
    prior: CoefficientPrior,
    j: int,
    overall: Array,
    local: Array,
    gram: Array,
    weight: float,
    slope: Array,
    deviation: Array,
) -> None:
    """Update equation j, and its column of `local` (shrunk rows, k).

    Under shrinkage, each scale moves with its coefficient, one at a time. That mixes well for
    those that the prior holds near zero, so only the others are then drawn jointly.
    """
    m, sd, shrinkage = len(slope), prior.sd[j], prior.shrinkage
    variances, trials = np.empty(m), np.empty(prior.n_shrunk)
    fill_from_prior(rng, shrinkage, trials)
    level = overall[0] if len(overall) else shrinkage.inclusion
    for r in range(m):
        variances[r] = sd[r] ** 2
        if prior.n_shrunk == 0:
            continue
        precision, theta = weight * gram[r, r] * sd[r] ** 2, deviation[r] / sd[r]
        shift, v, row = slope[r] * sd[r] + precision * theta, 1.0, r - prior.first_lag
        if 0 <= row < prior.n_shrunk:
            local[row, j], v = draw_local(
                rng, shrinkage, level, local[row, j], trials[row], theta, precision, shift
            )
        variances[r] *= v
        v /= 1 + precision * v
        drawn = sd[r] * (v * shift + math.sqrt(v) * rng.standard_normal())
        step, deviation[r] = weight * (drawn - deviation[r]), drawn
        for c in range(m):
            slope[c] -= step * gram[r, c]
    least = _INFORMED if prior.n_shrunk else 0.0
    draw_jointly(rng, gram, weight, variances, least, slope, deviation)
