"""Gaussian draws from a banded precision matrix, in time linear in its size (Rue 2001).

A band is (size, width + 1): row i holds P[i, i - width], ..., P[i, i], so the diagonal comes last.
"""

import math

import numpy as np

from cultivars.exceptions import NumericalError
from cultivars.kernels.compiler import kernel
from cultivars.kernels.linalg import NOT_POSITIVE_DEFINITE
from cultivars.protocols import Array


@kernel
def band_cholesky(band: Array) -> None:
    """Overwrite the band of P with that of its Cholesky factor, L."""
    width = band.shape[1] - 1
    for i in range(len(band)):
        first = max(0, width - i)
        own = band[i, first:]
        for c in range(len(own)):
            other, rest = band[i - width + first + c, width - c :], own[c]
            for earlier in range(c):
                rest -= own[earlier] * other[earlier]
            if c < len(own) - 1:
                own[c] = rest / other[c]
            elif rest > 0:
                own[c] = math.sqrt(rest)
            else:
                raise NumericalError(NOT_POSITIVE_DEFINITE)


@kernel
def band_solve_lower(root: Array, vector: Array) -> None:
    """Overwrite `vector` with L⁻¹ vector."""
    width = root.shape[1] - 1
    for i in range(len(root)):
        reach = min(i, width)
        own, solved, rest = root[i, width - reach :], vector[i - reach :], vector[i]
        for c in range(reach):
            rest -= own[c] * solved[c]
        vector[i] = rest / own[reach]


@kernel
def band_solve_transposed(root: Array, vector: Array) -> None:
    """Overwrite `vector` with L⁻ᵀ vector."""
    width = root.shape[1] - 1
    for i in range(len(root) - 1, -1, -1):
        reach = min(i, width)
        own, earlier = root[i, width - reach :], vector[i - reach :]
        vector[i] = solved = vector[i] / own[reach]
        for c in range(reach):
            earlier[c] -= own[c] * solved


@kernel
def draw_banded(rng: np.random.Generator, band: Array, shift: Array) -> None:
    """Overwrite `shift` with a draw from N(P⁻¹ shift, P⁻¹), and `band` with L."""
    band_cholesky(band)
    band_solve_lower(band, shift)
    for i in range(len(shift)):
        shift[i] += rng.standard_normal()
    band_solve_transposed(band, shift)
