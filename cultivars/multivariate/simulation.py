"""Running a VAR forward from draws of its parameters."""

from collections.abc import Mapping

import numpy as np

from cultivars.arguments import require_memory
from cultivars.kernels.paths import correlate, propagate
from cultivars.kernels.threads import serial_blas
from cultivars.kernels.variates import fill_normal
from cultivars.multivariate.design import Design
from cultivars.protocols import Array

_SQUARINGS = 12


def simulate(
    design: Design,
    first_row: int,
    known: Array,
    draws: Mapping[str, Array],
    shock_sd: Array | None,
    rng: np.random.Generator,
) -> Array:
    """(draws, steps, k) One path a draw, from the scored row `first_row` on.

    Args:
        known: (steps, m) The regressors, but for the lags.
        shock_sd: (draws, steps, 1 or k) The size of the shocks, if it is not 1.
    """
    beta = draws["beta"]
    shape = (len(beta), len(known), beta.shape[2])
    require_memory(
        2 * shape[0] * shape[1] * shape[2], "The paths", "Ask for fewer or shorter ones."
    )
    paths, lags = np.empty(shape), design.lags_at(first_row, draws)
    fill_normal(rng, paths.reshape(-1))
    if shock_sd is not None:
        paths *= shock_sd
    correlate(paths, _read_only(draws["sigma"]))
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
