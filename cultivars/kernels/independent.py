"""Gibbs sampling of Y = X B + E with independent normal coefficients and Σ ~ IW(S, df).

The data enter through the triangular factor of [X, Y], so a sweep does not depend on the number
of rows. Given Σ and the other equations, equation j is a regression with error precision
w = (Σ⁻¹)_jj. With D_j its prior variances and X D_j^½ = U diag(s) V', the coordinates
g = V' D_j^-½ (b_j - prior mean) are independent with precisions 1 + w s², whatever w is. One
singular value decomposition an equation therefore replaces a Cholesky factorisation a draw.
"""

import math
from typing import NamedTuple

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.kernels.linalg import multiply, row_products
from cultivars.kernels.sweep import State, Stretch, repeat
from cultivars.kernels.variates import draw_covariance
from cultivars.protocols import Array


class IndependentArrays(NamedTuple):
    """For m regressors and k equations; the leading axis of all but `design` is the equation."""

    design: Array  # (m, m) reduced X
    prior_mean: Array  # (k, m)
    prior_residual: Array  # (k, m) reduced Y - X prior_mean
    left: Array  # (k, m, m) U'
    singular: Array  # (k, m) s
    right: Array  # (k, m, m) from g to coefficients
    scale: Array  # (k, k) S plus the squares that no B can explain
    df: float


def independent_arrays(
    factor: Array,
    mean: Array,
    variance: Array,
    scale: Array,
    df: float,
    basis: Array,
    offset: Array,
) -> IndependentArrays:
    """What `independent_loop` needs to draw `offset + basis @ B` and Σ.

    Args:
        factor: The triangular factor of [X, Y].
        mean, variance: (m, k) The prior on B.
        scale, df: The prior scale of Σ, and its degrees of freedom plus the number of rows.
    """
    m = len(mean)
    design, unexplained = factor[:m, :m], factor[m:, m:]
    sd = np.sqrt(variance.T)
    u, singular, vt = np.linalg.svd(design * sd[:, None, :])
    parts = (
        design @ np.linalg.inv(basis),
        (offset + basis @ mean).T,
        (factor[:m, m:] - design @ mean).T,
        u.mT,
        singular,
        basis @ (sd[:, :, None] * vt.mT),
        scale + unexplained.T @ unexplained,
    )
    return IndependentArrays._make([*map(np.ascontiguousarray, parts), float(df)])


@kernel
def _set_residual(arrays: IndependentArrays, j: int, deviation: Array, residual: Array) -> None:
    """Equation j's reduced residual, from its coefficients minus their prior mean."""
    multiply(arrays.design, deviation, residual)
    for r in range(len(residual)):
        residual[r] = arrays.prior_residual[j, r] - residual[r]


@kernel
def independent_sweep(rng: np.random.Generator, state: State, arrays: IndependentArrays) -> None:
    """Draw Σ | B, then each column of B given Σ and the other columns."""
    k, m = arrays.prior_mean.shape
    beta = state[0].reshape((m, k))
    residuals, work, rotated = np.empty((k, m)), np.empty(m), np.empty(m)
    for j in range(k):
        for r in range(m):
            work[r] = beta[r, j] - arrays.prior_mean[j, r]
        _set_residual(arrays, j, work, residuals[j])
    scale = np.empty((k, k))
    row_products(residuals, scale)
    for i in range(k):
        for j in range(k):
            scale[i, j] += arrays.scale[i, j]
    precision = draw_covariance(rng, scale, arrays.df, state[1].reshape((k, k)))
    for j in range(k):
        for r in range(m):
            work[r] = precision[j, j] * arrays.prior_residual[j, r]
        for other in range(k):
            if other != j:
                for r in range(m):
                    work[r] += precision[j, other] * residuals[other, r]
        multiply(arrays.left[j], work, rotated)
        for r in range(m):
            s = arrays.singular[j, r]
            sd = 1 / math.sqrt(1 + precision[j, j] * s * s)
            rotated[r] = sd * (sd * s * rotated[r] + rng.standard_normal())
        multiply(arrays.right[j], rotated, work)
        for r in range(m):
            beta[r, j] = arrays.prior_mean[j, r] + work[r]
        _set_residual(arrays, j, work, residuals[j])


@kernel
def independent_loop(
    rng: np.random.Generator, state: State, arrays: IndependentArrays, out: State, span: Stretch
) -> None:
    repeat(independent_sweep, rng, state, arrays, out, span)
