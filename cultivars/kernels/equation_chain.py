"""The sweep of a VAR with independent coefficients whose scales, weights or gaps are drawn."""

import math
from typing import NamedTuple

import numpy as np

from cultivars.kernels.compiler import inlined, kernel
from cultivars.kernels.equation import CoefficientPrior, draw_equation
from cultivars.kernels.gaps import completed
from cultivars.kernels.rows import (
    Rows,
    draw_t_weights,
    error_map,
    redraw_missing,
    shift_constant,
    shock_map,
)
from cultivars.kernels.shrinkage import draw_overall
from cultivars.kernels.sweep import State, Stretch, repeat
from cultivars.kernels.variates import draw_covariance
from cultivars.protocols import Array

STATE = ("beta", "sigma", "missing", "nu", "local_scale", "global_scale", "inclusion")


class EquationChain(NamedTuple):
    rows: Rows
    prior: CoefficientPrior
    fixed: Array  # (m + k, m + k) the factor of Σ's prior scale, and of rows that never change
    gram: Array  # its cross-products
    df: float  # of Σ given B


@kernel
def _add_into(total: Array, part: Array) -> None:
    for i in range(total.shape[0]):
        for j in range(total.shape[1]):
            total[i, j] += part[i, j]


@kernel
def cross_products(
    arrays: EquationChain, values: Array, weights: Array, beta: Array
) -> tuple[Array, Array, Array]:
    """Z'Z, E'Z and E'E over all weighted rows Z = [X, Y]. E comes from Z, never from Z'Z."""
    to_errors = error_map(beta)
    errors = np.dot(arrays.fixed, to_errors)
    gram, slopes, squares = arrays.gram, np.dot(errors.T, arrays.fixed), np.dot(errors.T, errors)
    if len(values):
        scaled, gram = np.empty_like(values), gram.copy()
        for row in range(len(values)):
            for c in range(values.shape[1]):
                scaled[row, c] = math.sqrt(weights[row]) * values[row, c]
        errors = np.dot(scaled, to_errors)
        _add_into(gram, np.dot(scaled.T, scaled))
        _add_into(slopes, np.dot(errors.T, scaled))
        _add_into(squares, np.dot(errors.T, errors))
    return gram, slopes, squares


@inlined
def equation_sweep(rng: np.random.Generator, state: State, arrays: EquationChain) -> None:
    """Draw ν and the weights; Σ; each equation given the others; τ or π; the missing values."""
    rows, prior, (k, m) = arrays.rows, arrays.prior, arrays.prior.mean.shape
    beta, sigma = state[0].reshape((m, k)), state[1].reshape((k, k))
    missing, nu, local = state[2], state[3], state[4].reshape((prior.n_shrunk, k))
    overall = state[5] if len(state[5]) else state[6]
    values, weights = completed(rows.values, rows.gaps, missing), np.ones(len(rows.values))
    shift_constant(beta, rows.origin, rows.level, 1.0)
    if len(nu):
        draw_t_weights(rng, values, arrays.fixed, shock_map(beta, sigma), rows.tails, nu, weights)
    gram, slopes, squares = cross_products(arrays, values, weights, beta)
    precision = draw_covariance(rng, squares, arrays.df, sigma)
    slope, deviation = np.empty(m), np.empty(m)
    for j in range(k):
        for r in range(m):
            slopes[j, r] *= precision[j, j]
            slope[r], deviation[r] = slopes[j, r], beta[r, j] - prior.mean[j, r]
        for other in range(k):
            for r in range(m if other != j else 0):
                slope[r] += precision[j, other] * slopes[other, r]
        for r in range(m):
            slopes[j, r] -= slope[r]  # leaves the others' share, negated, which will not change
        draw_equation(rng, prior, j, overall, local, gram, precision[j, j], slope, deviation)
        for r in range(m):
            slopes[j, r] = (slopes[j, r] + slope[r]) / precision[j, j]
            beta[r, j] = prior.mean[j, r] + deviation[r]
    if len(overall):
        draw_overall(rng, prior.shrinkage, overall, state[4])
    if len(missing):
        redraw_missing(rng, rows.gaps, values, shock_map(beta, sigma), weights, missing)
    shift_constant(beta, rows.origin, rows.level, -1.0)


@kernel
def equation_loop(
    rng: np.random.Generator, state: State, arrays: EquationChain, out: State, span: Stretch
) -> None:
    repeat(equation_sweep, rng, state, arrays, out, span)
