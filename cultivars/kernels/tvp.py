"""The sweep of a VAR whose parameters drift (Primiceri 2005).

The order is that of Del Negro and Primiceri (2015): B, then A, then the log variances from fresh
indicators. With constant volatility, Σ takes the place of the last two.
"""

import math
from typing import NamedTuple

import numpy as np

from cultivars.kernels.compiler import inlined, kernel
from cultivars.kernels.drift import (
    DriftPrior,
    draw_amount,
    draw_step_covariance,
    draw_walk,
)
from cultivars.kernels.drift_volatility import draw_all_paths, draw_each_path
from cultivars.kernels.linalg import cholesky, solve_lower
from cultivars.kernels.rows import shift_constant
from cultivars.kernels.sweep import State, Stretch, repeat
from cultivars.kernels.var_sv import unit_lower
from cultivars.kernels.variates import draw_covariance
from cultivars.protocols import Array

STATE = ("beta", "beta_drift", "sigma", "impact", "impact_drift", "h", "h_drift", "drift")
COEFFICIENTS, VOLATILITY, IMPACT = range(3)


class TVPArrays(NamedTuple):
    """For T dates, m regressors and k series."""

    x: Array  # (T, m) centred
    y: Array  # (T, k) centred
    origin: Array
    level: Array
    beta: DriftPrior  # of B's elements, row by row
    impact: DriftPrior  # block diagonal, by the rows of A; each block has df one above its size
    h: DriftPrior
    sigma_scale: Array  # Σ ~ IW(sigma_scale, k + 2)
    amounts: Array  # each κ or, where the state has them, the sds of their priors


@kernel
def _whitening(state: State, dates: int, k: int) -> Array:
    """(T, k, k) What turns each date's errors into standard normal shocks."""
    out, pairs, root = np.zeros((dates, k, k)), k * (k - 1) // 2, np.empty((k, k))
    matrix = np.eye(k)
    if len(state[2]):
        cholesky(state[2].reshape((k, k)), root)
        for j in range(k):
            solve_lower(root, matrix[j])
        matrix = matrix.T.copy()
    for t in range(dates):
        if len(state[5]):
            matrix = unit_lower(state[3][t * pairs : (t + 1) * pairs], k)
        for i in range(k):
            scale = math.exp(-0.5 * state[5][t * k + i]) if len(state[5]) else 1.0
            for j in range(i + 1):
                out[t, i, j] = scale * matrix[i, j]
    return out


@kernel
def _draw_coefficients(
    rng: np.random.Generator, state: State, arrays: TVPArrays, amounts: Array
) -> Array:
    """Draw the path of B and its Q. Returns the errors (T, k)."""
    (dates, m), k, learned = arrays.x.shape, arrays.y.shape[1], len(state[7]) > 0
    whitening, q = _whitening(state, dates, k), state[1].reshape((m * k, m * k))
    loadings, targets = np.empty((dates, k, m * k)), np.zeros((dates, k))
    for t in range(dates):
        for i in range(k):
            for j in range(k):
                targets[t, i] += whitening[t, i, j] * arrays.y[t, j]
                for r in range(m):
                    loadings[t, i, r * k + j] = whitening[t, i, j] * arrays.x[t, r]
    sd = arrays.amounts[COEFFICIENTS] if learned else math.nan
    path, amount = draw_walk(rng, arrays.beta, amounts[COEFFICIENTS], sd, loadings, targets, q)
    trace = draw_step_covariance(rng, arrays.beta, amount, path, q)
    if learned:
        amounts[COEFFICIENTS] = draw_amount(rng, sd, m * k * arrays.beta.df, trace)
    beta, errors = state[0].reshape((dates, m, k)), arrays.y.copy()
    for t in range(dates):
        for r in range(m):
            for j in range(k):
                beta[t, r, j] = path[t, r * k + j]
                errors[t, j] -= arrays.x[t, r] * beta[t, r, j]
        shift_constant(beta[t], arrays.origin, arrays.level, -1.0)
    return errors


@kernel
def _draw_impact(
    rng: np.random.Generator, state: State, arrays: TVPArrays, amounts: Array, errors: Array
) -> Array:
    """Draw each row of A and its block of Q. Returns the shocks A e (T, k)."""
    (dates, k), whole, pairs = errors.shape, arrays.impact, len(arrays.impact.mean)
    impact, drift = state[3].reshape((dates, pairs)), state[4].reshape((pairs, pairs))
    shocks, power, trace = errors.copy(), 0.0, 0.0
    for i in range(1, k):
        a, b = i * (i - 1) // 2, i * (i + 1) // 2
        first, scale = whole.first[a:b, a:b].copy(), whole.scale[a:b, a:b].copy()
        prior, q = DriftPrior(whole.mean[a:b], first, scale, i + 1.0), drift[a:b, a:b].copy()
        loadings, targets = np.empty((dates, 1, i)), np.empty((dates, 1))
        for t in range(dates):
            inverse_sd = math.exp(-0.5 * state[5][t * k + i])
            targets[t, 0] = inverse_sd * errors[t, i]
            for j in range(i):
                loadings[t, 0, j] = -inverse_sd * errors[t, j]
        path = draw_walk(rng, prior, amounts[IMPACT], math.nan, loadings, targets, q)[0]
        trace += draw_step_covariance(rng, prior, amounts[IMPACT], path, q)
        power += i * prior.df
        for j in range(i):
            for other in range(i):
                drift[a + j, a + other] = q[j, other]
            for t in range(dates):
                impact[t, a + j] = path[t, j]
                shocks[t, i] += path[t, j] * errors[t, j]
    if len(state[7]) > IMPACT:
        amounts[IMPACT] = draw_amount(rng, arrays.amounts[IMPACT], power, trace)
    return shocks


@inlined
def tvp_sweep(rng: np.random.Generator, state: State, arrays: TVPArrays) -> None:
    """Update every path, the covariances of their steps, and the amounts of drift."""
    amounts = state[7] if len(state[7]) else arrays.amounts
    errors = _draw_coefficients(rng, state, arrays, amounts)
    dates, k = errors.shape
    if len(state[2]):
        squares = np.dot(errors.T, errors) + arrays.sigma_scale
        draw_covariance(rng, squares, k + 2.0 + dates, state[2].reshape((k, k)))
        return
    shocks = _draw_impact(rng, state, arrays, amounts, errors)
    h, q = state[5].reshape((dates, k)), state[6].reshape((k, k))
    draw_each_path(rng, arrays.h, amounts[VOLATILITY], shocks, q, h)
    draw_step_covariance(rng, arrays.h, amounts[VOLATILITY], h, q)
    draw_all_paths(rng, arrays.h, amounts[VOLATILITY], shocks, q, h)
    trace = draw_step_covariance(rng, arrays.h, amounts[VOLATILITY], h, q)
    if len(state[7]):
        amounts[VOLATILITY] = draw_amount(rng, arrays.amounts[VOLATILITY], k * arrays.h.df, trace)


@kernel
def tvp_loop(
    rng: np.random.Generator, state: State, arrays: TVPArrays, out: State, span: Stretch
) -> None:
    repeat(tvp_sweep, rng, state, arrays, out, span)
