"""The sweep of a VAR with stochastic volatility: A e_t has independent elements N(0, exp h_t).

A is unit lower triangular, or else the transpose of `structural`. Arrays of errors, shocks and
precisions here are (k, T).
"""

import math
from typing import NamedTuple

import numpy as np

from cultivars.kernels.compiler import inlined, kernel
from cultivars.kernels.equation import CoefficientPrior, draw_equation
from cultivars.kernels.gaps import completed, draw_gaps
from cultivars.kernels.impact import draw_unrestricted
from cultivars.kernels.linalg import cholesky, weighted_gram
from cultivars.kernels.rows import Rows, error_map, shift_constant
from cultivars.kernels.shrinkage import draw_overall
from cultivars.kernels.sweep import State, Stretch, repeat
from cultivars.kernels.tails import draw_unit_precisions, propose_unit_nu
from cultivars.kernels.variates import draw_gaussian
from cultivars.kernels.volatility import draw_column
from cultivars.kernels.volatility_parameters import VolatilityPrior, trade_level
from cultivars.protocols import Array

_PASSES = 3
_SCALES = ("local_scale", "global_scale", "inclusion")
STATE = ("beta", "impact", "h", "mu", "phi", "sigma_h", "nu", "missing", *_SCALES, "structural")


class VolatileVAR(NamedTuple):
    rows: Rows
    prior: CoefficientPrior
    impact_variance: Array  # of each free element of A, row by row; if unrestricted, by column
    mu_mean: Array
    volatility: VolatilityPrior


@kernel
def unit_lower(free: Array, k: int) -> Array:
    """A, from its free elements."""
    matrix = np.eye(k)
    for i in range(k):
        for j in range(i):
            matrix[i, j] = free[i * (i - 1) // 2 + j]
    return matrix


@kernel
def inverse_variances(h: Array) -> Array:
    """exp(-h), transposed."""
    out = np.empty((h.shape[1], len(h)))
    for j in range(h.shape[1]):
        for t in range(len(h)):
            out[j, t] = math.exp(-h[t, j])
    return out


@kernel
def _draw_tails(
    rng: np.random.Generator, arrays: VolatileVAR, shocks: Array, precisions: Array, state: State
) -> Array:
    """Move ν with the level of every path, then draw the dates' weights into `precisions`."""
    h, mu, nu, squares = state[2], state[3], state[6], np.zeros(shocks.shape[1])
    for j in range(len(mu)):
        for t in range(len(squares)):
            squares[t] += precisions[j, t] * shocks[j, t] ** 2
    (trial, rise), gain = propose_unit_nu(rng, squares, nu[0], arrays.rows.tails), 0.0
    for j in range(len(mu)):
        gain -= rise * (mu[j] - arrays.mu_mean[j] + 0.5 * rise) / arrays.volatility.mu_variance
    if math.log(1 - rng.random()) < gain:
        nu[0] = trial
    else:
        rise = 0.0
    for levels in (h, mu):
        for i in range(len(levels)):
            levels[i] += rise
    weights, shrink = draw_unit_precisions(rng, squares, nu[0], rise, len(mu)), math.exp(-rise)
    for j in range(len(mu)):
        for t in range(len(squares)):
            precisions[j, t] *= shrink * weights[t]
    return weights


@kernel
def equation_weights(a: Array, precisions: Array) -> Array:
    """(k, T) Each error's precision given the others.

    Error j enters shocks j to k, not j alone (Carriero, Chan, Clark and Marcellino 2022).
    """
    return np.dot((a * a).T, precisions)


@kernel
def equation_slopes(a: Array, precisions: Array, shocks: Array, j: int) -> Array:
    """(T,) The slope of each date's log density in the mean of equation j."""
    slopes = np.zeros(shocks.shape[1])
    for i in range(len(a)):
        entry, weights, own = a[i, j], precisions[i], shocks[i]
        for t in range(len(slopes) if entry else 0):
            slopes[t] += entry * weights[t] * own[t]
    return slopes


@kernel
def _draw_coefficients(
    rng: np.random.Generator,
    prior: CoefficientPrior,
    values: Array,
    a: Array,
    precisions: Array,
    shocks: Array,
    state: State,
) -> None:
    """Under shrinkage the cross-products cost more than the draws, so they serve for several."""
    k, m = prior.mean.shape
    beta, local = state[0].reshape((m, k)), state[8].reshape((prior.n_shrunk, k))
    overall = state[9] if len(state[9]) else state[10]
    x, deviation, change = values.T.copy()[:m], np.empty(m), np.empty(m)
    grams = [weighted_gram(x, weights) for weights in equation_weights(a, precisions)]
    for _ in range(_PASSES if prior.n_shrunk else 1):
        for j in range(k):
            for r in range(m):
                deviation[r] = beta[r, j] - prior.mean[j, r]
            slope = np.dot(x, equation_slopes(a, precisions, shocks, j))
            draw_equation(rng, prior, j, overall, local, grams[j], 1.0, slope, deviation)
            for r in range(m):
                change[r] = prior.mean[j, r] + deviation[r] - beta[r, j]
                beta[r, j] = prior.mean[j, r] + deviation[r]
            moved = np.dot(change, x)
            for i in range(k):
                entry, own = a[i, j], shocks[i]
                for t in range(len(moved) if entry else 0):
                    own[t] -= entry * moved[t]
        if len(overall):
            draw_overall(rng, prior.shrinkage, overall, state[8])


@kernel
def _draw_impact(
    rng: np.random.Generator, errors: Array, precisions: Array, variances: Array, free: Array
) -> None:
    """Row i of A is minus the regression of error i on those before it."""
    for i in range(1, len(errors)):
        first, root = i * (i - 1) // 2, np.empty((i, i))
        products, row = weighted_gram(errors[: i + 1], precisions[i]), free[first : first + i]
        for j in range(i):
            products[j, j] += 1 / variances[first + j]
            row[j] = -products[i, j]
        cholesky(products, root)
        draw_gaussian(rng, root, row)


@inlined
def var_sv_sweep(rng: np.random.Generator, state: State, arrays: VolatileVAR) -> None:
    """Draw ν and the weights; B by equation; the missing values; A; and the volatilities."""
    rows, (k, m) = arrays.rows, arrays.prior.mean.shape
    beta, impact, h = state[0].reshape((m, k)), state[1], state[2].reshape((-1, k))
    mu, phi, sigma, nu, missing = state[3], state[4], state[5], state[6], state[7]
    shift_constant(beta, rows.origin, rows.level, 1.0)
    values, structural = completed(rows.values, rows.gaps, missing), state[11].reshape((-1, k))
    a = structural.T.copy() if len(structural) else unit_lower(impact, k)
    shocks, precisions = np.dot(np.dot(a, error_map(beta).T), values.T), inverse_variances(h)
    weights = _draw_tails(rng, arrays, shocks, precisions, state) if len(nu) else np.ones(len(h))
    _draw_coefficients(rng, arrays.prior, values, a, precisions, shocks, state)
    if len(missing):
        draw_gaps(
            rng, rows.gaps, values, np.dot(error_map(beta), a.T), precisions.T.copy(), missing
        )
    errors = np.dot(error_map(beta).T, completed(rows.values, rows.gaps, missing).T)
    if len(structural):
        draw_unrestricted(rng, errors, precisions, arrays.impact_variance, a)
    else:
        _draw_impact(rng, errors, precisions, arrays.impact_variance, impact)
        a = unit_lower(impact, k)
    squares = np.dot(a, errors)
    for j in range(k):
        for t in range(len(h)):
            squares[j, t] *= squares[j, t] * weights[t]
        at = (mu[j] if len(mu) else 0.0, phi[j], sigma[j], 0.0)
        drawn = draw_column(rng, arrays.volatility, arrays.mu_mean[j], squares[j], at, h, j)
        phi[j], sigma[j] = drawn[1], drawn[2]
        if len(mu):
            mu[j] = drawn[0]
        else:
            trade_level(rng, drawn, h[:, j], 1.0, a[j], arrays.impact_variance)
            for i in range(k):
                structural[i, j] = a[j, i]
    shift_constant(beta, rows.origin, rows.level, -1.0)


@kernel
def var_sv_loop(
    rng: np.random.Generator, state: State, arrays: VolatileVAR, out: State, span: Stretch
) -> None:
    repeat(var_sv_sweep, rng, state, arrays, out, span)
