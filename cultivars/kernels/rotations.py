"""Random rotations under zero and sign restrictions (Arias, Rubio-Ramírez and Waggoner 2018)."""

import math

import numpy as np
from numpy.typing import NDArray

from cultivars.kernels.compiler import kernel
from cultivars.kernels.linalg import sum_of_squares
from cultivars.protocols import Array


@kernel
def _orthonormalise(basis: Array, row: int) -> float:
    """Make `row` a unit vector at right angles to those before it. Returns its length then."""
    vector = basis[row]
    for _ in range(2):  # the second pass mends the first one's rounding
        for earlier in range(row):
            shared = 0.0
            for i in range(len(vector)):
                shared += basis[earlier, i] * vector[i]
            for i in range(len(vector)):
                vector[i] -= shared * basis[earlier, i]
    length = math.sqrt(sum_of_squares(vector))
    for i in range(len(vector)):
        vector[i] /= length
    return length


@kernel
def try_rotations(
    rng: np.random.Generator, rows: Array, bounds: NDArray[np.int64], out: Array
) -> Array:
    """One try for each draw. The rows of `out[d]` become the columns of its rotation.

    Column j must be at right angles to rows[d, bounds[j, 0] : bounds[j, 1]], and have positive
    products with those from there to bounds[j, 2], or be turned round to have them. Returns the
    log density of the zeros, given the columns before each: -inf where a sign fails.
    """
    n, _, k = rows.shape
    densities, basis = np.zeros(n), np.empty((k, k))
    for d in range(n):
        for j in range(k):
            zeros, signs, last = bounds[j, 0], bounds[j, 1], bounds[j, 2]
            free = j + signs - zeros
            for r in range(zeros, signs):
                for i in range(k):
                    basis[j + r - zeros, i] = rows[d, r, i]
                densities[d] -= math.log(_orthonormalise(basis, j + r - zeros))
            for i in range(k):
                basis[free, i] = rng.standard_normal()
            _orthonormalise(basis, free)
            positive = 0
            for r in range(signs, last):
                product = 0.0
                for i in range(k):
                    product += rows[d, r, i] * basis[free, i]
                positive += (product > 0) - (product < 0)
            if abs(positive) < last - signs:
                densities[d] = -math.inf
                break
            for i in range(k):
                out[d, j, i] = basis[j, i] = -basis[free, i] if positive < 0 else basis[free, i]
    return densities
