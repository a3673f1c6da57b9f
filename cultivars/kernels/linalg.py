"""Small dense linear algebra: loops for use inside kernels, and a QR for tall data."""

import math

import numpy as np
from scipy.linalg import lapack

from cultivars.exceptions import NumericalError
from cultivars.kernels.compiler import kernel
from cultivars.protocols import Array

_QR_ROWS = 4096
NOT_POSITIVE_DEFINITE = (
    "A covariance matrix is not positive definite to machine precision. "
    "Drop a column that the others nearly determine, or use a tighter prior."
)


def triangular_factor(*columns: Array) -> Array:
    """The square upper-triangular R with R'R = Z'Z, where Z is `columns` side by side.

    Found by QR, a block of rows at a time: Z is never copied, nor its condition number squared.
    """
    width = sum(block.shape[1] for block in columns)
    factor = np.empty((0, width))
    for first in range(0, len(columns[0]), _QR_ROWS):
        rows = np.hstack([block[first : first + _QR_ROWS] for block in columns])
        factor = np.linalg.qr(np.vstack([factor, rows]), mode="r")
    return np.vstack([_positive(factor), np.zeros((width - len(factor), width))])


def extended_factor(factor: Array, rows: Array) -> Array:
    """That of a square `factor` over `rows`, which skips their zeros. Both are overwritten."""
    width = len(factor)
    triangle = width if len(rows) == width and not np.tril(rows, -1).any() else 0
    return _positive(lapack.dtpqrt(triangle, min(width, 32), factor, rows, True, True)[0])


def _positive(factor: Array) -> Array:
    return np.multiply(factor, np.where(np.diag(factor) < 0, -1.0, 1.0)[:, None], order="C")


@kernel
def absorb(factor: Array, columns: Array, dense: int) -> None:
    """Update the triangular factor of some rows for more, by Householder reflections.

    `columns` (width, rows) holds the new rows transposed, and is overwritten. Those after the
    first `dense` must form an upper triangle, whose zeros are then skipped.
    """
    width, rows = columns.shape
    for j in range(width):
        length, column, square = min(rows, dense + j + 1), columns[j], 0.0
        for i in range(length):
            square += column[i] * column[i]
        if square == 0:
            continue
        diagonal = math.sqrt(factor[j, j] ** 2 + square)
        lead = factor[j, j] + diagonal
        factor[j, j], scale = diagonal, 1 / (lead * diagonal)
        for c in range(j + 1, width):
            other, total = columns[c], lead * factor[j, c]
            for i in range(length):
                total += column[i] * other[i]
            total *= scale
            factor[j, c] = total * lead - factor[j, c]
            for i in range(length):
                other[i] -= total * column[i]


@kernel
def cholesky(matrix: Array, lower: Array) -> None:
    """Write the Cholesky factor of the leading block of `matrix` into the triangle of `lower`."""
    for i in range(len(lower)):
        for j in range(i + 1):
            rest = matrix[i, j]
            for c in range(j):
                rest -= lower[i, c] * lower[j, c]
            if i > j:
                lower[i, j] = rest / lower[j, j]
            elif rest > 0:
                lower[i, i] = math.sqrt(rest)
            else:
                raise NumericalError(NOT_POSITIVE_DEFINITE)


@kernel
def solve_lower(lower: Array, vector: Array) -> None:
    """Overwrite `vector` with L⁻¹ vector."""
    for i in range(len(vector)):
        rest = vector[i]
        for j in range(i):
            rest -= lower[i, j] * vector[j]
        vector[i] = rest / lower[i, i]


@kernel
def solve_transposed(lower: Array, vector: Array) -> None:
    """Overwrite `vector` with L⁻ᵀ vector."""
    for i in range(len(vector) - 1, -1, -1):
        solved = vector[i] / lower[i, i]
        vector[i] = solved
        for j in range(i):
            vector[j] -= lower[i, j] * solved


@kernel
def multiply(matrix: Array, vector: Array, out: Array) -> None:
    """out = matrix @ vector."""
    for i in range(matrix.shape[0]):
        total = 0.0
        for j in range(matrix.shape[1]):
            total += matrix[i, j] * vector[j]
        out[i] = total


@kernel
def row_products(matrix: Array, out: Array) -> None:
    """out = matrix @ matrix.T, exactly symmetric."""
    for i in range(len(matrix)):
        for j in range(i + 1):
            total = 0.0
            for c in range(matrix.shape[1]):
                total += matrix[i, c] * matrix[j, c]
            out[i, j] = out[j, i] = total


@kernel
def inverse_from_root(lower: Array) -> Array:
    """(L L')⁻¹."""
    columns, inverse = np.eye(len(lower)), np.empty(lower.shape)
    for column in columns:
        solve_lower(lower, column)
    row_products(columns, inverse)
    return inverse


@kernel
def invert(matrix: Array) -> Array:
    """The inverse of a positive definite matrix."""
    lower = np.empty(matrix.shape)
    cholesky(matrix, lower)
    return inverse_from_root(lower)


@kernel
def sum_of_squares(values: Array) -> float:
    total = 0.0
    for value in values:
        total += value * value
    return total


@kernel
def sum_of_logs(values: Array) -> float:
    """From products that are banked before they can overflow."""
    total, product = 0.0, 1.0
    for i in range(len(values)):
        product *= values[i]
        if not 1e-100 < product < 1e100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@kernel
def sum_log1p(values: Array, slope: float) -> float:
    """Σ log(1 + slope · values), from products that are banked before they can overflow."""
    total, product = 0.0, 1.0
    for value in values:
        product *= 1 + slope * value
        if product > 1e100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@kernel
def weighted_gram(columns: Array, weights: Array) -> Array:
    """columns diag(weights) columns', for regressors held as the rows of `columns`."""
    scaled = np.empty(columns.shape)
    for r in range(len(columns)):
        out, column = scaled[r], columns[r]
        for t in range(len(weights)):
            out[t] = weights[t] * column[t]
    return np.dot(scaled, columns.T)
