"""Gaussian draws from a banded precision matrix, in time linear in its size (Rue 2001).

A band is (size, width + 1): row i holds P[i, i], P[i + 1, i], ..., P[i + width, i].
Indices are unsigned where that spares the compiler a test for negative ones.
"""

import math

import numpy as np

from cultivars.exceptions import NumericalError
from cultivars.kernels.compiler import kernel
from cultivars.kernels.linalg import NOT_POSITIVE_DEFINITE
from cultivars.protocols import Array

_ONE = np.uint64(1)


@kernel
def band_cholesky(band: Array) -> None:
    """Overwrite the band of P with that of its Cholesky factor, L."""
    size, column = np.uint64(len(band)), np.empty(band.shape[1])
    for i in range(size):
        if not band[i, 0] > 0:
            raise NumericalError(NOT_POSITIVE_DEFINITE)
        reach, scale = min(np.uint64(len(column)), size - i), 1 / math.sqrt(band[i, 0])
        for d in range(reach):
            band[i, d] = column[d] = scale * band[i, d]
        for d in range(_ONE, reach):
            lead = column[d]
            for e in range(reach - d):
                band[i + d, e] -= lead * column[d + e]


@kernel
def band_solve_lower(root: Array, vector: Array) -> None:
    """Overwrite `vector` with L⁻¹ vector."""
    size = np.uint64(len(root))
    for i in range(size):
        vector[i] = solved = vector[i] / root[i, 0]
        for d in range(_ONE, min(np.uint64(root.shape[1]), size - i)):
            vector[i + d] -= root[i, d] * solved


@kernel
def band_solve_transposed(root: Array, vector: Array) -> None:
    """Overwrite `vector` with L⁻ᵀ vector."""
    size = np.uint64(len(root))
    for back in range(size):
        i = size - _ONE - back
        rest = vector[i]
        for d in range(_ONE, min(np.uint64(root.shape[1]), size - i)):
            rest -= root[i, d] * vector[i + d]
        vector[i] = rest / root[i, 0]


@kernel
def draw_banded(rng: np.random.Generator, band: Array, shift: Array) -> None:
    """Overwrite `shift` with a draw from N(P⁻¹ shift, P⁻¹), and `band` with L."""
    band_cholesky(band)
    band_solve_lower(band, shift)
    for i in range(len(shift)):
        shift[i] += rng.standard_normal()
    band_solve_transposed(band, shift)
