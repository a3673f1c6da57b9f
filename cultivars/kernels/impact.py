"""Blocks for an unrestricted matrix A, where A e_t has independent elements N(0, exp h_t).

Its elements are independent N(0, variances) a priori, by series, and each path h has mean zero.
"""

import math

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.kernels.linalg import (
    cholesky,
    multiply,
    solve_lower,
    solve_transposed,
    sum_of_squares,
    weighted_gram,
)
from cultivars.kernels.normals import fill_normal
from cultivars.kernels.variates import draw_gamma, slice_step
from cultivars.protocols import Array


@kernel
def _draw_row(rng: np.random.Generator, precision: Array, dates: int, a: Array, i: int) -> None:
    """From |det A|^dates exp(-a' precision a / 2), keeping the determinant's sign.

    The determinant is linear in the row. Once that is whitened, its component along the direction
    that changes the determinant is a chi variable, and the rest is normal (Waggoner and Zha 2003).
    """
    root, normal, along = np.empty_like(a), np.empty(len(a)), np.linalg.inv(a)[:, i].copy()
    cholesky(precision, root)
    solve_lower(root, along)
    fill_normal(rng, normal)
    length = math.sqrt(sum_of_squares(along))
    change = math.sqrt(2 * draw_gamma(rng, 0.5 * (dates + 1))) - np.dot(along, normal) / length
    for j in range(len(a)):
        a[i, j] = normal[j] + change * along[j] / length
    solve_transposed(root, a[i])


@kernel
def _log_density_of_angle(angle: float, given: tuple[float, float]) -> float:
    return given[0] * math.cos(2 * angle) + given[1] * math.sin(2 * angle)


@kernel
def _turn(rng: np.random.Generator, contrast: Array, first: Array, second: Array) -> None:
    """Rotate two rows together. `contrast` is the first one's precision less the second's."""
    left, right = np.empty(len(first)), np.empty(len(first))
    multiply(contrast, first, left)
    multiply(contrast, second, right)
    given = (0.25 * (np.dot(second, right) - np.dot(first, left)), -0.5 * np.dot(first, right))
    angle = slice_step(_log_density_of_angle, rng, 0.0, 1.0, given)
    cos, sin = math.cos(angle), math.sin(angle)
    for j in range(len(first)):
        first[j], second[j] = cos * first[j] + sin * second[j], cos * second[j] - sin * first[j]


@kernel
def draw_unrestricted(
    rng: np.random.Generator, errors: Array, precisions: Array, variances: Array, a: Array
) -> None:
    """Update `a` a row at a time, and then turn each pair of rows, which single rows cannot."""
    k, dates = errors.shape
    grams = [weighted_gram(errors, weights) for weights in precisions]
    for i in range(k):
        for j in range(k):
            grams[i][j, j] += 1 / variances[j]
        _draw_row(rng, grams[i], dates, a, i)
    for i in range(k):
        for j in range(i):
            _turn(rng, grams[i] - grams[j], a[i], a[j])
