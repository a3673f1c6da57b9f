"""Running a VAR forward from draws of its parameters."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cultivars.kernels.paths import correlate, propagate
from cultivars.kernels.threads import serial_blas
from cultivars.kernels.variates import fill_normal
from cultivars.multivariate.design import Design
from cultivars.protocols import Array

_SQUARINGS = 12


class Shocks(NamedTuple):
    """Errors L (sd · z) / √λ for standard normal z, where L is the Cholesky factor of `sigma`.

    `sd` is (draws, dates, 1 or k), or None for 1. Under t errors with `nu` degrees of freedom,
    `weights` holds draws of λ, (draws, dates, 1).
    """

    sigma: Array
    sd: Array | None = None
    weights: Array | None = None
    nu: Array | None = None

    def with_tails(self, nu: Array | None, dates: int, rng: np.random.Generator) -> "Shocks":
        if nu is None:
            return self
        weights = rng.chisquare(nu[:, None, None], (len(nu), dates, 1)) / nu[:, None, None]
        return self._replace(weights=weights, nu=nu)

    @property
    def sizes(self) -> Array | None:
        """sd / √λ."""
        if self.weights is None:
            return self.sd
        return (1 if self.sd is None else self.sd) / np.sqrt(self.weights)


def simulate(
    design: Design,
    first_row: int,
    known: Array,
    draws: Mapping[str, Array],
    shocks: Shocks,
    rng: np.random.Generator,
) -> Array:
    """(draws, steps, k) One path a draw, from the scored row `first_row` on.

    `known` (steps, m) holds the regressors, but for the lags.
    """
    beta, lags = draws["beta"], design.lags_at(first_row, draws)
    paths = np.empty((len(beta), len(known), beta.shape[2]))
    fill_normal(rng, paths.reshape(-1))
    if (sizes := shocks.sizes) is not None:
        paths *= sizes
    correlate(paths, _read_only(shocks.sigma))
    propagate(paths, _read_only(beta), known, _read_only(lags), design.lag_rows.start)
    return paths


def _read_only(array: Array) -> Array:
    """As a result's draws are, so that numba compiles each kernel once."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def explosive_share(lags: Array) -> float:
    """The share of lag coefficients (draws, k p, k) that have a root outside the unit circle."""
    size, k = lags.shape[1:]
    companion, explosive = np.eye(size, k=-k), 0
    with serial_blas, np.errstate(over="ignore", invalid="ignore"):
        for coefficients in lags:
            companion[:k] = coefficients.T
            explosive += _is_explosive(companion)
    return explosive / len(lags)


def _is_explosive(companion: Array) -> bool:
    """A high power of a large matrix usually settles it, and costs far less than eigenvalues."""
    power = companion
    for _ in range(_SQUARINGS if len(companion) > 12 else 0):
        power = power @ power
        if abs(power.trace()) > len(power):  # the sum of the roots' powers
            return True
        if np.vdot(power, power) < 1:  # bounds the largest one's
            return False
    return bool(np.abs(np.linalg.eigvals(companion)).max() > 1)
