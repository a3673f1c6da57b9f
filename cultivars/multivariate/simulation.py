"""Running a VAR forward from draws of its parameters."""

import numpy as np

from cultivars.arguments import require_memory
from cultivars.kernels.paths import correlate, propagate
from cultivars.kernels.threads import serial_blas
from cultivars.kernels.variates import fill_normal
from cultivars.multivariate.design import Design
from cultivars.protocols import Array


def simulate(
    design: Design, known: Array, beta: Array, sigma: Array, rng: np.random.Generator
) -> Array:
    """(draws, steps, k) One path a draw. `known` (steps, m) gives the lags at the first step."""
    shape = (len(beta), len(known), beta.shape[2])
    require_memory(
        2 * shape[0] * shape[1] * shape[2], "The paths", "Ask for fewer or shorter ones."
    )
    paths, lags = np.empty(shape), design.lag_rows
    fill_normal(rng, paths.reshape(-1))
    correlate(paths, _read_only(sigma))
    propagate(paths, _read_only(beta), known, lags.start, lags.stop - lags.start)
    return paths


def _read_only(array: Array) -> Array:
    """As a result's draws are, so that numba compiles each kernel once."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def explosive_share(design: Design, beta: Array) -> float:
    """The share of draws whose companion matrix has a root outside the unit circle."""
    lags = beta[:, design.lag_rows]
    size, k = lags.shape[1:]
    companion, radii = np.eye(size, k=-k), np.empty(len(beta))
    with serial_blas:
        for draw, coefficients in enumerate(lags):
            companion[:k] = coefficients.T
            radii[draw] = np.abs(np.linalg.eigvals(companion)).max()
    return float(np.mean(radii > 1))
