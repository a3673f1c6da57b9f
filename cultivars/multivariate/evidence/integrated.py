"""The density of a VAR's rows given Σ, with independent normal coefficients integrated out."""

from itertools import pairwise

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from cultivars.protocols import Array

_ROUNDING = 1e-12


class Integrated:
    """Call it with Σ for log N(vec `errors`; 0, Σ ⊗ I + diag_j(X V_j X')), with V_j diagonal.

    V_j is s_j² W, which all equations share, plus an excess. Two eigenbases make the covariance
    diagonal but for the excess, and Woodbury's identity adds that. A Minnesota prior has one only
    on own lags, so the matrix to factor has the size of one equation and not of all.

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

    def __call__(self, sigma: Array) -> float:
        own, basis = np.linalg.eigh(sigma / np.outer(self._scales, self._scales))
        variances = self._shared + own
        solved = (self._errors @ basis / variances) @ basis.T
        root = cholesky(self._capacitance(basis, variances), lower=True, check_finite=False)
        pull = np.vecdot(self._excess.T, solved.T[self._equations])
        z = solve_triangular(root, pull, lower=True, check_finite=False)
        log_determinant = np.log(variances).sum() + 2 * np.log(np.diag(root)).sum()
        return -(np.vdot(self._errors, solved) - z @ z + log_determinant + self._constant) / 2

    def _capacitance(self, basis: Array, variances: Array) -> Array:
        """The lower triangle of I + U' A⁻¹ U, for the shared covariance A and the excess U U'."""
        matrix = np.eye(len(self._equations))
        edges = np.searchsorted(self._equations, range(len(basis) + 1))
        for j, (first, last) in enumerate(pairwise(edges)):
            precisions = (basis[j] / variances) @ basis[: j + 1].T
            weighted = precisions[:, self._equations[:last]] * self._excess[:, :last]
            matrix[first:last, :last] += self._excess[:, first:last].T @ weighted
        return matrix
