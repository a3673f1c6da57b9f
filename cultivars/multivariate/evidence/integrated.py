"""The density of a VAR's rows given Σ, with independent normal coefficients integrated out."""

from itertools import pairwise

import numpy as np

from cultivars.protocols import Array

_ROUNDING = 1e-12
_NUMBERS_AT_ONCE = 2**16


class Integrated:
    """Call it with (n, k, k) Σ for log N(vec `errors`; 0, Σ ⊗ I + diag_j(X V_j X')).

    The diagonal V_j is s_j² W, which all equations share, plus an excess. Two eigenbases make the
    covariance diagonal but for the excess, and Woodbury's identity adds that. A Minnesota prior has
    one only on own lags, so the matrix to factor has the size of one equation and not of all.

    Args:
        x, errors: (r, m) and (r, k), with r ≤ m.
        variance: (m, k) The diagonals of V_j.
        scales: (k,) s.
    """

    def __init__(self, x: Array, errors: Array, variance: Array, scales: Array) -> None:
        relative = variance / scales**2
        shared = relative.min(axis=1)
        excess = relative.T - shared
        self._equations, regressors = np.nonzero(excess > _ROUNDING * shared)
        basis, singular, _ = np.linalg.svd(x * np.sqrt(shared), full_matrices=False)
        self._scales, self._shared = scales, singular[:, None] ** 2
        self._errors = basis.T @ errors / scales
        self._excess = basis.T @ x[:, regressors] * np.sqrt(excess[self._equations, regressors])
        self._constant = errors.size * np.log(2 * np.pi) + 2 * len(x) * np.log(scales).sum()

    def __call__(self, sigmas: Array) -> Array:
        length = 1 + _NUMBERS_AT_ONCE // (self._errors.size + self._excess.size)
        parts = np.split(sigmas, range(length, len(sigmas), length))
        return np.concatenate([*map(self._log_densities, parts)])

    def _log_densities(self, sigmas: Array) -> Array:
        own, bases = np.linalg.eigh(sigmas / np.outer(self._scales, self._scales))
        variances = self._shared + own[:, None]
        solved = (self._errors @ bases / variances) @ bases.mT
        squares = np.sum(self._errors * solved, axis=(1, 2))
        # A last row turns the factorisation into the solve too. Its diagonal need only be large.
        matrices = self._capacitances(bases, variances)
        matrices[:, -1, :-1] = np.sum(self._excess * solved[..., self._equations], axis=1)
        matrices[:, -1, -1] += 2 * squares
        roots = np.linalg.cholesky(matrices)
        logs = np.log(variances).sum((1, 2)) + 2 * np.log(roots.diagonal(0, 1, 2)[:, :-1]).sum(1)
        return -(squares - np.sum(roots[:, -1, :-1] ** 2, axis=1) + logs + self._constant) / 2

    def _capacitances(self, bases: Array, variances: Array) -> Array:
        """Lower triangles of I + U' A⁻¹ U, for the shared covariance A and the excess U U'."""
        matrices = np.tile(np.eye(len(self._equations) + 1), (len(bases), 1, 1))
        edges = np.searchsorted(self._equations, range(len(self._scales) + 1))
        for j, (first, last) in enumerate(pairwise(edges)):
            precisions = (bases[:, [j]] / variances) @ bases[:, : j + 1].mT
            weighted = precisions[..., self._equations[:last]] * self._excess[:, :last]
            matrices[:, first:last, :last] += self._excess[:, first:last].T @ weighted
        return matrices
