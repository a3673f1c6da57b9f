"""The rows of a VAR that change from sweep to sweep, because they have gaps or drawn weights.

A sweep works on centred data. Its state holds B for the data as given, whose constant differs.
"""

from typing import NamedTuple

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.kernels.gaps import Gaps, draw_gaps
from cultivars.kernels.linalg import cholesky, solve_lower, sum_of_squares
from cultivars.kernels.tails import TailPrior, draw_marginal_scale, draw_nu, draw_weights
from cultivars.protocols import Array


class Rows(NamedTuple):
    """For m regressors and k series. The error of a row with weight w is N(0, Σ/w)."""

    values: Array  # (rows, m + k) centred [X, Y]
    origin: Array  # (m,) what centring takes from X
    level: Array  # (k,) and from Y
    gaps: Gaps
    tails: TailPrior  # its `b` depends on the state, and is filled in at each sweep


@kernel
def shift_constant(beta: Array, origin: Array, level: Array, sign: float) -> None:
    """Turn B into that for centred data if `sign` is 1, and back if it is -1."""
    for j in range(len(level)):
        total = -level[j]
        for r in range(len(origin)):
            total += origin[r] * beta[r, j]
        beta[0, j] += sign * total


@kernel
def error_map(beta: Array) -> Array:
    """[-B; I], which turns a row of [X, Y] into its error."""
    m, k = beta.shape
    out = np.zeros((m + k, k))
    for j in range(k):
        out[m + j, j] = 1.0
        for r in range(m):
            out[r, j] = -beta[r, j]
    return out


@kernel
def shock_map(beta: Array, sigma: Array) -> Array:
    """[-B; I] L⁻ᵀ with L L' = Σ, which turns a row into independent shocks of unit variance."""
    root, out = np.empty_like(sigma), error_map(beta)
    cholesky(sigma, root)
    for r in range(len(out)):
        solve_lower(root, out[r])
    return out


@kernel
def draw_t_weights(
    rng: np.random.Generator,
    values: Array,
    prior_rows: Array,
    to_shocks: Array,
    tails: TailPrior,
    nu: Array,
    weights: Array,
) -> None:
    """Update ν and the overall size of Σ, then draw the weights. Σ must be drawn next."""
    shocks, squares = np.dot(values, to_shocks), np.empty(len(values))
    for row in range(len(values)):
        squares[row] = sum_of_squares(shocks[row])
    b = 0.5 * sum_of_squares(np.dot(prior_rows, to_shocks).ravel())
    grid, offsets, shape, rate, lower, a, _, k = tails
    prior = TailPrior(grid, offsets, shape, rate, lower, a, b, k)
    nu[0], size = draw_nu(rng, squares, nu[0], 1.0, prior)
    size = draw_marginal_scale(rng, squares, nu[0], size, prior)
    draw_weights(rng, squares, nu[0], size, k, weights)


@kernel
def redraw_missing(
    rng: np.random.Generator,
    gaps: Gaps,
    values: Array,
    to_shocks: Array,
    weights: Array,
    missing: Array,
) -> None:
    """`draw_gaps`, for shocks that share their row's weight."""
    precisions = np.empty((len(values), to_shocks.shape[1]))
    for row in range(len(values)):
        for j in range(to_shocks.shape[1]):
            precisions[row, j] = weights[row]
    draw_gaps(rng, gaps, values, to_shocks, precisions, missing)
