"""Small matrix equations. Loops stand in for NumPy's slicing, which is slow to compile."""

import math

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.kernels.dsge.tape import Indices
from cultivars.protocols import Array

SMALL_PRODUCT = 250
"""Up to so many multiplications, a loop is quicker than a call to BLAS."""

_SMALLEST_PIVOT = 1e-13
_MOST_DOUBLINGS = 25  # enough for a root of 0.999999


@kernel
def block(matrix: Array, rows: Indices, first: int, width: int) -> Array:
    """matrix[rows, first : first + width]."""
    out = np.empty((len(rows), width))
    for i in range(len(rows)):
        for j in range(width):
            out[i, j] = matrix[rows[i], first + j]
    return out


@kernel
def columns(matrix: Array, first: int, width: int) -> Array:
    return block(matrix, np.arange(len(matrix)), first, width)


@kernel
def transposed(matrix: Array) -> Array:
    out = np.empty((matrix.shape[1], matrix.shape[0]))
    for i in range(len(out)):
        for j in range(len(matrix)):
            out[i, j] = matrix[j, i]
    return out


@kernel
def add(out: Array, matrix: Array, scale: float) -> Array:
    """out += scale · matrix."""
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] += scale * matrix[i, j]
    return out


@kernel
def scaled(matrix: Array, scale: float) -> Array:
    return add(np.zeros(matrix.shape), matrix, scale)


@kernel
def product(left: Array, right: Array) -> Array:
    if left.size * right.shape[1] > SMALL_PRODUCT:
        return np.dot(left, right)
    out = np.empty((len(left), right.shape[1]))
    for i in range(len(left)):
        for j in range(right.shape[1]):
            total = 0.0
            for c in range(len(right)):
                total += left[i, c] * right[c, j]
            out[i, j] = total
    return out


@kernel
def magnitude(matrix: Array) -> float:
    """The sum of absolute values, which is NaN if any is."""
    total = 0.0
    for i in range(matrix.shape[0]):
        for j in range(matrix.shape[1]):
            total += abs(matrix[i, j])
    return total


@kernel
def _equilibrated(matrix: Array, right: Array) -> tuple[Array, Array]:
    """[matrix, right] with each row of `matrix` of size 1; and the size of each column."""
    n, width = right.shape
    both, sizes = np.empty((n, n + width)), np.zeros(n)
    for i in range(n):
        size = 0.0
        for j in range(n):
            size += abs(matrix[i, j])
        scale = math.ldexp(1.0, -math.frexp(size)[1])  # a power of two, so nothing is rounded
        for j in range(n):
            both[i, j] = matrix[i, j] * scale
            sizes[j] = max(sizes[j], abs(both[i, j]))
        for j in range(width):
            both[i, n + j] = right[i, j] * scale
    return both, sizes


@kernel
def solve_partly(matrix: Array, right: Array) -> tuple[Array, int]:
    """An x with matrix x = right, which is zero where it is not determined; and the rank.

    Gauss-Jordan elimination that skips zeros.
    """
    (both, sizes), n = _equilibrated(matrix, right), len(matrix)
    out, pivots, rank = np.zeros(right.shape), np.empty(n, np.int64), 0
    for j in range(n):
        best = rank
        for i in range(rank + 1, n):
            if abs(both[i, j]) > abs(both[best, j]):
                best = i
        if not abs(both[best, j]) > _SMALLEST_PIVOT * sizes[j]:
            continue
        inverse = 1 / both[best, j]
        for c in range(both.shape[1]):
            both[best, c], both[rank, c] = both[rank, c], both[best, c] * inverse
        for i in range(n):
            factor = both[i, j]
            if i != rank and factor != 0:
                for c in range(both.shape[1]):
                    both[i, c] -= factor * both[rank, c]
        pivots[rank] = j
        rank += 1
    for i in range(rank):
        for c in range(right.shape[1]):
            out[pivots[i], c] = both[i, n + c]
    return out, rank


@kernel
def solve(matrix: Array, right: Array) -> Array:
    """matrix⁻¹ right, or NaN if it is singular."""
    out, rank = solve_partly(matrix, right)
    return out if rank == len(matrix) else scaled(out, math.nan)


@kernel
def stein(left: Array, constant: Array, right: Array) -> Array:
    """The X with X = constant + left X right, by doubling; NaN if that sum diverges."""
    total = scaled(constant, 1.0)
    for _ in range(_MOST_DOUBLINGS):
        add(total, product(product(left, total), right), 1.0)
        left, right = product(left, left), product(right, right)
        if magnitude(left) * magnitude(right) < 1e-14:
            return total
    return scaled(total, math.nan)


@kernel
def congruent(forms: Array, inner: Array) -> Array:
    """inner' F inner for each row F of `forms`, a flattened square matrix."""
    (n, width), outer = inner.shape, transposed(inner)
    right = product(forms.reshape(len(forms) * n, n), inner).reshape(len(forms), n, width)
    out = np.zeros((len(forms), width, width))
    for i in range(len(forms)):
        add(out[i], product(outer, right[i]), 1.0)
    return out.reshape(len(forms), width * width)


@kernel
def tensor_stein(left: Array, constant: Array, inner: Array) -> Array:
    """The X with X = constant + left X (inner ⊗ inner), by doubling."""
    total = scaled(constant, 1.0)
    for _ in range(_MOST_DOUBLINGS):
        add(total, product(left, congruent(total, inner)), 1.0)
        left, inner = product(left, left), product(inner, inner)
        if magnitude(left) * magnitude(inner) ** 2 < 1e-14:
            return total
    return scaled(total, math.nan)
