"""The sweep of the factor model y_t = c + Λ f_t + e_t, with stochastic volatility in f and e.

Given the factors the loadings are nearly known, and the other way round. So two kinds of move
change both at once and leave Λ f alone: rescaling a factor with its log variance, the deep
interweaving of Kastner, Frühwirth-Schnatter and Lopes (2017), and adding one factor to another.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cultivars.kernels.compiler import inlined, kernel
from cultivars.kernels.linalg import cholesky, weighted_gram
from cultivars.kernels.sweep import State, Stretch, repeat
from cultivars.kernels.var_sv import inverse_variances
from cultivars.kernels.variates import draw_gaussian, draw_within
from cultivars.kernels.volatility import draw_column
from cultivars.kernels.volatility_parameters import VolatilityPrior, trade_level
from cultivars.protocols import Array

_OF_FACTORS = ("factors", "h_factor", "phi_factor", "sigma_factor")
STATE = ("const", "loadings", "h", "mu", "phi", "sigma", "unrounded", *_OF_FACTORS)


class FactorArrays(NamedTuple):
    """For k series. Loadings are N(0, variances), and c is N(centre, const_variance)."""

    y: Array  # (k, T) less `centre`
    centre: Array
    const_variance: Array
    variances: Array
    zeros: NDArray[np.int64]  # (cells, 2) the date and series of each value rounded to zero
    rounding: Array  # (k,)
    mu_mean: Array
    prior: VolatilityPrior
    factor_prior: VolatilityPrior


@kernel
def _draw_factors(
    rng: np.random.Generator, y: Array, slopes: Array, precisions: Array, own: Array, x: Array
) -> None:
    """Each date's, into rows 1 on of `x` (1 + r, T). `slopes` (k, 1 + r) holds c and Λ."""
    (k, dates), r = y.shape, len(own)
    pairs, weighted = np.empty((k, r * r)), np.empty((k, dates))
    for i in range(k):
        for j in range(r * r):
            pairs[i, j] = slopes[i, 1 + j // r] * slopes[i, 1 + j % r]
        for t in range(dates):
            weighted[i, t] = precisions[i, t] * (y[i, t] - slopes[i, 0])
    grams, shifts = np.dot(precisions.T, pairs).reshape((dates, r, r)), np.dot(weighted.T, slopes)
    for t in range(dates):
        root, shift = grams[t], shifts[t, 1:]
        for j in range(r):
            root[j, j] += own[j, t]
        cholesky(root, root)
        draw_gaussian(rng, root, shift)
        for j in range(r):
            x[1 + j, t] = shift[j]


@kernel
def _draw_slopes(
    rng: np.random.Generator,
    arrays: FactorArrays,
    y: Array,
    x: Array,
    precisions: Array,
    slopes: Array,
) -> None:
    for i in range(len(y)):
        root, row = weighted_gram(x, precisions[i]), slopes[i]
        for j in range(len(x)):
            root[j, j] += 1 / (arrays.variances[i] if j else arrays.const_variance[i])
            total = 0.0
            for t in range(y.shape[1]):
                total += x[j, t] * precisions[i, t] * y[i, t]
            row[j] = total
        cholesky(root, root)
        draw_gaussian(rng, root, row)


@kernel
def _shear(
    rng: np.random.Generator, arrays: FactorArrays, own: Array, x: Array, slopes: Array
) -> None:
    """Add c times factor j, or the constant, to factor i, and take c times i's slopes from j's."""
    for i in range(1, len(x)):
        for j in range(len(x)):
            if i == j:
                continue
            precision = shift = 0.0
            for t in range(x.shape[1]):
                precision += own[i - 1, t] * x[j, t] ** 2
                shift -= own[i - 1, t] * x[j, t] * x[i, t]
            for series in range(len(slopes)):
                variance = arrays.variances[series] if j else arrays.const_variance[series]
                precision += slopes[series, i] ** 2 / variance
                shift += slopes[series, i] * slopes[series, j] / variance
            c = shift / precision + rng.standard_normal() / math.sqrt(precision)
            for t in range(x.shape[1]):
                x[i, t] += c * x[j, t]
            for series in range(len(slopes)):
                slopes[series, j] -= c * slopes[series, i]


@kernel
def _errors(
    rng: np.random.Generator,
    arrays: FactorArrays,
    y: Array,
    fitted: Array,
    precisions: Array,
    unrounded: Array,
) -> Array:
    """The squared errors, once each zero has been drawn again."""
    for cell in range(len(unrounded)):
        t, i = arrays.zeros[cell, 0], arrays.zeros[cell, 1]
        mean, bound = fitted[i, t] - arrays.y[i, t], arrays.rounding[i]
        unrounded[cell] = draw_within(rng, unrounded[cell], mean, precisions[i, t], bound)
        y[i, t] = arrays.y[i, t] + unrounded[cell]
    for i in range(len(y)):
        for t in range(y.shape[1]):
            fitted[i, t] = (y[i, t] - fitted[i, t]) ** 2
    return fitted


@inlined
def factor_sweep(rng: np.random.Generator, state: State, arrays: FactorArrays) -> None:
    """Draw the factors; c and Λ; the zeros; then every log variance, and each factor's scale."""
    (k, dates), r, y = arrays.y.shape, len(state[9]), arrays.y.copy()
    const, loadings, h = state[0], state[1].reshape((k, r)), state[2].reshape((dates, k))
    mu, phi, sigma, unrounded = state[3], state[4], state[5], state[6]
    factors, g = state[7].reshape((dates, r)), state[8].reshape((dates, r))
    for cell in range(len(unrounded)):
        y[arrays.zeros[cell, 1], arrays.zeros[cell, 0]] += unrounded[cell]
    slopes, x, squares = np.empty((k, 1 + r)), np.ones((1 + r, dates)), np.empty(dates)
    for i in range(k):
        for j in range(1 + r):
            slopes[i, j] = loadings[i, j - 1] if j else const[i] - arrays.centre[i]
    precisions, own = inverse_variances(h), inverse_variances(g)
    _draw_factors(rng, y, slopes, precisions, own, x)
    _draw_slopes(rng, arrays, y, x, precisions, slopes)
    _shear(rng, arrays, own, x, slopes)
    errors = _errors(rng, arrays, y, np.dot(slopes, x), precisions, unrounded)
    for i in range(k):
        at = (mu[i], phi[i], sigma[i], 0.0)
        drawn = draw_column(rng, arrays.prior, arrays.mu_mean[i], errors[i], at, h, i)
        const[i], mu[i], phi[i], sigma[i] = (
            arrays.centre[i] + slopes[i, 0],
            drawn[0],
            drawn[1],
            drawn[2],
        )
    for j in range(r):
        for t in range(dates):
            factors[t, j], squares[t] = x[1 + j, t], x[1 + j, t] ** 2
        for i in range(k):
            loadings[i, j] = slopes[i, 1 + j]
        at = (0.0, state[9][j], state[10][j], 0.0)
        drawn = draw_column(rng, arrays.factor_prior, 0.0, squares, at, g, j)
        state[9][j], state[10][j] = drawn[1], drawn[2]
        size = trade_level(rng, drawn, g[:, j], -1.0, loadings[:, j], arrays.variances)
        for t in range(dates):
            factors[t, j] /= size


@kernel
def factor_loop(
    rng: np.random.Generator, state: State, arrays: FactorArrays, out: State, span: Stretch
) -> None:
    repeat(factor_sweep, rng, state, arrays, out, span)
