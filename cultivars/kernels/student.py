"""The Gibbs sweep of the Student-t regression y = X β + e (Geweke 1993).

The sweep works on γ, where β = centre + basis γ and X basis has orthonormal columns, so that
weighted cross-products stay well conditioned whatever the units and levels of X.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from cultivars.exceptions import NumericalError
from cultivars.kernels.compiler import kernel
from cultivars.kernels.linalg import cholesky, multiply, triangular_factor
from cultivars.kernels.sweep import State, Stretch, repeat
from cultivars.kernels.tails import TailPrior, draw_nu, draw_scale, draw_weights
from cultivars.kernels.variates import draw_gaussian
from cultivars.protocols import Array

_BLOCK_ROWS = 512


class StudentArrays(NamedTuple):
    """For n rows and m regressors."""

    data: Array  # (n, m + 1) [X basis, y - X centre]
    centre: Array  # (m,)
    basis: Array  # (m, m)
    inverse_basis: Array  # (m, m)
    prior: Array  # (m + 1, m + 1) cross-products of the prior, written as rows of `data`
    tails: TailPrior
    smallest_scale: float  # below this, σ² is rounding error


def student_arrays(
    y: Array, x: Array, mean: Array, sd: Array, tails: TailPrior, centre: Array, scale: float
) -> StudentArrays:
    """What `student_loop` needs, for β ~ N(mean, sd²); an infinite `sd` is a flat prior.

    `centre` and `scale` are rough values of β and σ. They affect rounding only.
    """
    n, m = x.shape
    inverse_basis = triangular_factor(np.vstack([triangular_factor(x), np.diag(scale / sd)]))
    basis = np.ascontiguousarray(solve_triangular(inverse_basis, np.eye(m)))
    data = np.empty((n, m + 1))
    np.matmul(x, basis, out=data[:, :m])
    data[:, m] = y - x @ centre
    rows = np.column_stack([basis, mean - centre]) / sd[:, None]
    smallest = float(1e-16 * np.median(np.abs(y[:: n // 1000 + 1])) + 1e-30 * scale) ** 2
    return StudentArrays(
        data, centre.copy(), basis, inverse_basis.copy(), rows.T @ rows, tails, smallest
    )


@kernel
def weighted_cross_products(data: Array, weights: Array) -> Array:
    """data' diag(weights) data, in blocks of rows that stay in cache."""
    n, width = data.shape
    total, scaled = np.zeros((width, width)), np.empty((min(n, _BLOCK_ROWS), width))
    for first in range(0, n, _BLOCK_ROWS):
        block = data[first : first + _BLOCK_ROWS]
        for i in range(len(block)):
            for j in range(width):
                scaled[i, j] = weights[first + i] * block[i, j]
        product = np.dot(block.T, scaled[: len(block)])
        for i in range(width):
            for j in range(width):
                total[i, j] += product[i, j]
    return total


@kernel
def _squared_errors(arrays: StudentArrays, beta: Array) -> Array:
    m = len(beta)
    deviation, gamma = np.empty(m), np.empty(m + 1)
    for j in range(m):
        deviation[j] = beta[j] - arrays.centre[j]
    multiply(arrays.inverse_basis, deviation, gamma)
    gamma[m] = -1.0
    squares = np.dot(arrays.data, gamma)
    for i in range(len(squares)):
        squares[i] *= squares[i]
    return squares


@kernel
def draw_coefficients(
    rng: np.random.Generator, arrays: StudentArrays, weights: Array, factor: float, beta: Array
) -> None:
    """Draw β given the error precisions, `factor * weights`."""
    m = len(beta)
    products, root, gamma = (
        weighted_cross_products(arrays.data, weights),
        np.empty((m, m)),
        beta.copy(),
    )
    for i in range(m):
        gamma[i] = factor * products[i, m] + arrays.prior[i, m]
        for j in range(m):
            root[i, j] = factor * products[i, j] + arrays.prior[i, j]
    cholesky(root, root)
    draw_gaussian(rng, root, gamma)
    multiply(arrays.basis, gamma, beta)
    for j in range(m):
        beta[j] += arrays.centre[j]


@kernel
def student_sweep(rng: np.random.Generator, state: State, arrays: StudentArrays) -> None:
    """Update (β, σ², ν). The weights are drawn after ν and dropped at the end."""
    beta, sigma2, nu = state
    squares = _squared_errors(arrays, beta)
    nu[0], sigma2[0] = draw_nu(rng, squares, nu[0], sigma2[0], arrays.tails)
    weights = np.empty(len(squares))
    draw_weights(rng, squares, nu[0], sigma2[0], 1, weights)
    sigma2[0], factor = draw_scale(rng, squares, nu[0], weights, arrays.tails)
    if not sigma2[0] > arrays.smallest_scale:
        raise NumericalError(
            "sigma2 collapsed to zero: too many rows fit a line exactly, so the posterior is "
            "improper. Use a proper prior, prior=RegressionPrior(scale=...)."
        )
    draw_coefficients(rng, arrays, weights, factor, beta)


@kernel
def student_loop(
    rng: np.random.Generator, state: State, arrays: StudentArrays, out: State, span: Stretch
) -> None:
    repeat(student_sweep, rng, state, arrays, out, span)
