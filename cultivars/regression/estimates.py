"""Quick point estimates: where chains start, and whether too many rows fit a line exactly."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from cultivars.data.columns import ROUNDING
from cultivars.kernels.linalg import triangular_factor
from cultivars.protocols import Array

_SAMPLE_ROWS = 2000
_ELEMENTAL_FITS = 60
_ITERATIONS = 25


class Mode(NamedTuple):
    """A peak of the t likelihood. `log_mass` is its height times its width in β."""

    beta: Array
    sigma2: float
    nu: float
    log_mass: float


def t_log_density(squares: Array, sigma2: Array | float, nu: Array | float) -> Array:
    """The log density of t errors with scale σ, from their squares; the arguments broadcast."""
    constant = gammaln((nu + 1) / 2) - gammaln(nu / 2) - np.log(np.pi * nu * sigma2) / 2
    return constant - (nu + 1) / 2 * np.log1p(squares / (nu * sigma2))


class Estimates:
    """Least squares on all rows, and robust fits on at most 2,000 of them.

    The choices of rows use a fixed seed: they are part of the method, not of the sampling.
    """

    def __init__(self, y: Array, x: Array) -> None:
        self._all_y, self._all_x = y, x
        n, m = x.shape
        self.factor = triangular_factor(x, y[:, None])
        sizes = np.linalg.norm(self.factor[:, :m], axis=0)
        sizes[sizes == 0] = 1.0
        u, s, vt = np.linalg.svd(self.factor[:m, :m] / sizes)
        rank = int(np.sum(s > ROUNDING / 10 * s[0]))
        self._basis = vt[:rank].T / s[:rank] / sizes[:, None]
        self.least_squares = self._basis @ (u[:, :rank].T @ self.factor[:m, m])
        rows = np.random.default_rng(0).choice(n, min(n, max(_SAMPLE_ROWS, 5 * m)), replace=False)
        self._y, self._x = y[rows], x[rows]
        self._z = self._x @ self._basis

    @cached_property
    def variance(self) -> float:
        """The least-squares σ²; where nothing is left unexplained, the mean square of y."""
        (n, m), rank = self._all_x.shape, self._basis.shape[1]
        squares = np.sum((self.factor[:, m] - self.factor[:, :m] @ self.least_squares) ** 2)
        if n <= rank or self.exact_rows(self.least_squares) == n:
            return float(np.mean(self._all_y**2)) or 1.0
        return float(squares / (n - rank))

    def exact_rows(self, beta: Array) -> int:
        """How many of all the rows `beta` fits to within rounding."""
        terms = np.median(np.abs(self._x) @ np.abs(beta))
        typical = np.median(np.abs(self._y[self._y != 0])) if self._y.any() else 0.0
        tolerance = ROUNDING / 20 * (np.abs(self._all_y) + terms + typical)
        return int(np.sum(np.abs(self._all_y - self._all_x @ beta) <= tolerance))

    def _reweighted(self, beta: Array, weights: Array) -> Array:
        """Weighted least squares, as a correction to `beta`, which also refines its rounding."""
        root = np.sqrt(weights)
        errors = root * (self._y - self._x @ beta)
        return beta + self._basis @ np.linalg.lstsq(root[:, None] * self._z, errors)[0]

    @cached_property
    def trimmed(self) -> Array:
        """Least trimmed squares on the best half of the rows (Rousseeuw and Van Driessen 2006)."""
        n, rank = self._z.shape
        half, errors = min(n, (n + rank + 1) // 2), self._y - self._x @ self.least_squares
        steps = np.zeros((1, rank))
        if 0 < rank <= 10:  # beyond that, a random few rows are hardly ever free of outliers
            picks = np.random.default_rng(0).integers(n, size=(_ELEMENTAL_FITS, rank))
            steps = np.vstack([steps, np.matvec(np.linalg.pinv(self._z[picks]), errors[picks])])
        worst = np.partition(np.abs(errors - steps @ self._z.T), half - 1)[:, half - 1]
        beta, kept = self.least_squares + self._basis @ steps[worst.argmin()], np.zeros(n)
        for _ in range(_ITERATIONS):
            before, kept = kept, np.zeros(n)
            kept[np.argsort(np.abs(self._y - self._x @ beta))[:half]] = 1.0
            beta = self._reweighted(beta, kept)
            if np.array_equal(before, kept):
                break
        return beta

    def modes(self, nus: Array) -> list[Mode]:
        """The peaks that EM reaches from the least-squares and the trimmed fit, heavier first."""
        n, rank = self._z.shape
        if n <= 2 * rank or 2 * self.exact_rows(self.trimmed) > len(self._all_y):
            return [
                Mode(self.least_squares, self.variance, nus.max(), 0.0)
            ] * 2  # EM would collapse
        found = [self._climb(start, nus) for start in (self.least_squares, self.trimmed)]
        return sorted(found, key=lambda mode: -mode.log_mass)

    def _climb(self, beta: Array, nus: Array) -> Mode:
        squares = (self._y - self._x @ beta) ** 2
        sigma2, height = float(np.median(squares)) * 2 or self.variance, -np.inf
        for _ in range(_ITERATIONS):
            heights = t_log_density(squares, sigma2, nus[:, None]).sum(axis=1)
            nu, gain, height = nus[heights.argmax()], heights.max() - height, heights.max()
            if gain < 0.02:
                break
            weights = 1 / (nu + squares / sigma2)
            beta = self._reweighted(beta, weights)
            squares = (self._y - self._x @ beta) ** 2
            sigma2 = float(weights @ squares / weights.sum())
        return Mode(beta, sigma2, nu, height + self._z.shape[1] / 2 * np.log(sigma2))

    def distance(self, betas: Array, mode: Mode) -> Array:
        """The squared distance from `mode`, in its rough standard errors on the sampled rows."""
        m = len(mode.beta)
        squares = np.sum(((betas - mode.beta) @ self.factor[:m, :m].T) ** 2, axis=-1)
        return squares / mode.sigma2 * len(self._y) / len(self._all_y)
