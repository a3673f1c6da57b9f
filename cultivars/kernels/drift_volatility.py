"""Log variances (T, k) that drift together, as a random walk with correlated steps."""

import math

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.kernels.drift import DriftPrior, draw_walk
from cultivars.kernels.linalg import invert
from cultivars.kernels.mixture import draw_indicators
from cultivars.kernels.volatility import (
    Observed,
    accept,
    draw_column,
    linearised,
    log_squares,
    set_weights,
)
from cultivars.kernels.volatility_parameters import VolatilityPrior
from cultivars.protocols import Array


@kernel
def draw_all_paths(
    rng: np.random.Generator, prior: DriftPrior, amount: float, shocks: Array, q: Array, h: Array
) -> None:
    """Propose Q and all of `h` from the Gaussian stand-in, and accept by the exact density.

    This is the move that mixes when the paths are highly correlated. Draw Q next.
    """
    (dates, k), flat, none = h.shape, h.ravel(), np.empty(0)
    squares, logs, column = np.empty(h.size), np.empty(h.size), np.empty(dates)
    for j in range(k):
        for t in range(dates):
            squares[t * k + j] = column[t] = shocks[t, j] ** 2
        for t, value in enumerate(log_squares(column)):
            logs[t * k + j] = value
    data = Observed(squares, none, logs, draw_indicators(rng, logs, flat))
    model, at = linearised(data, math.nan), (0.0, 1.0, 1.0, 0.0)
    loadings, targets = np.zeros((dates, k, k)), np.empty((dates, k))
    for t in range(dates):
        for j in range(k):
            loadings[t, j, j] = model.v[t * k + j] ** -0.5
            targets[t, j] = loadings[t, j, j] * model.z[t * k + j]
    trial = draw_walk(rng, prior, amount, math.nan, loadings, targets, q)[0].ravel()
    before, after = np.empty((2, h.size)), np.empty((2, h.size))
    set_weights(data, model, at, flat, 0, h.size, before)
    set_weights(data, model, at, trial, 0, h.size, after)
    if accept(rng, after, before, 0, h.size):
        for i in range(h.size):
            flat[i] = trial[i]


@kernel
def draw_each_path(
    rng: np.random.Generator, prior: DriftPrior, amount: float, shocks: Array, q: Array, h: Array
) -> None:
    """Update one path at a time, in blocks, which works at any length. Draw Q next.

    Given the others, one path is a random walk plus its regression on theirs. The variance of
    that walk has an inverse-Gamma prior, and moves with the path. `first` must be diagonal.
    """
    (dates, k), precision = h.shape, invert(q)
    others, squares = np.empty(dates), np.empty(dates)
    for j in range(k):
        contrast, before = precision[j] / precision[j, j], precision[j, j]
        for t in range(dates):
            others[t] = 0.0
            for i in range(k):
                others[t] -= contrast[i] * (h[t, i] - h[0, i]) * (i != j)
        for t in range(dates):
            h[t, j], squares[t] = h[t, j] - others[t], shocks[t, j] ** 2 * math.exp(-others[t])
        scale = 0.5 * amount**2 * np.dot(contrast, np.dot(prior.scale, contrast))
        shape, nan = -0.5 * (prior.df + k - 1), math.nan
        own = VolatilityPrior(0.0, 1 / prior.first[j, j], nan, nan, shape, 0.0, scale, nan, nan)
        at = (prior.mean[j], 1.0, before**-0.5, 0.0)
        after = draw_column(rng, own, prior.mean[j], squares, at, h, j)[2] ** -2
        for t in range(dates):
            h[t, j] += others[t]
        for a in range(k):
            for b in range(k):
                precision[a, b] += (after - before) * contrast[a] * contrast[b]
