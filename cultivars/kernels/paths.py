"""Simulating a VAR forward."""

import numpy as np
from numpy.typing import NDArray

from cultivars.kernels.compiler import kernel
from cultivars.kernels.linalg import cholesky, multiply
from cultivars.kernels.threads import serial_blas
from cultivars.protocols import Array

_SQUARINGS = 20
_LEAST_TO_SQUARE = 13
_SWAMPED = 1e9  # close roots make a power so large that rounding would decide its trace


@kernel
def correlate(shocks: Array, sigma: Array) -> None:
    """Give standard normal `shocks` (draws, steps, k) each draw's covariance, in place."""
    n_draws, steps, k = shocks.shape
    root = np.empty((k, k))
    for d in range(n_draws):
        cholesky(sigma[d], root)
        for step in range(steps):
            for i in range(k - 1, -1, -1):
                total = 0.0
                for j in range(i + 1):
                    total += root[i, j] * shocks[d, step, j]
                shocks[d, step, i] = total


@kernel
def propagate(paths: Array, beta: Array, known: Array, lags: Array, first_lag: int) -> None:
    """Turn shocks (draws, steps, k) into paths, in place: y_t = x_t' beta + shock_t.

    Args:
        beta: (draws, m, k).
        known: (steps, m) The regressors. Its lag columns, from `first_lag` on, are not read.
        lags: (draws, k p) Those columns at the first step; one row serves all draws.
    """
    n_draws, steps, k = paths.shape
    m, n_lags = known.shape[1], lags.shape[1]
    regressors, equations, mean = np.empty(m), np.empty((k, m)), np.empty(k)
    for d in range(n_draws):
        for r in range(n_lags):
            regressors[first_lag + r] = lags[min(d, len(lags) - 1), r]
        for r in range(m):
            for j in range(k):
                equations[j, r] = beta[d, r, j]
        for step in range(steps):
            for r in range(first_lag):
                regressors[r] = known[step, r]
            for r in range(first_lag + n_lags, m):
                regressors[r] = known[step, r]
            multiply(equations, regressors, mean)
            for r in range(first_lag + n_lags - 1, first_lag + k - 1, -1):
                regressors[r] = regressors[r - k]
            for j in range(k):
                paths[d, step, j] += mean[j]
                regressors[first_lag + j] = paths[d, step, j]


def autoregress(before: Array, phi: Array, steps: Array) -> Array:
    """Overwrite `steps` (draws, dates, ...) with x_t = phi x_(t-1) + step_t."""
    for step in steps.swapaxes(0, 1):
        step += phi * before
        before = step
    return steps


def is_explosive(lags: Array) -> NDArray[np.bool_]:
    """Whether each draw of lag coefficients (draws, k p, k) has a root outside the unit circle."""
    with serial_blas, np.errstate(over="ignore", invalid="ignore"):
        return np.array([_explodes(coefficients.T.copy()) for coefficients in lags], dtype=bool)


def _explodes(top: Array) -> bool:
    """A high power of a large companion matrix usually settles it, far sooner than eigenvalues."""
    k, size = top.shape
    power = companion = np.vstack([top, np.eye(size - k, size)])
    for _ in range(_SQUARINGS if size >= _LEAST_TO_SQUARE else 0):
        power = _squared(power, top)
        if abs(power.trace()) > size:  # the sum of the roots' powers
            return True
        if (squares := np.vdot(power, power)) < 1:  # bounds the largest one's
            return False
        if squares > _SWAMPED:
            break
    return bool(np.abs(np.linalg.eigvals(companion)).max() > 1)


def _squared(power: Array, top: Array) -> Array:
    """In a power of a companion matrix, each block of k rows is the next times the companion."""
    k, square = len(top), np.empty_like(power)
    blocks = square.reshape(-1, *top.shape)
    np.matmul(power[-k:], power, out=blocks[-1])
    for block, below in zip(blocks[-2::-1], blocks[:0:-1], strict=True):
        np.matmul(below[:, :k], top, out=block)
        block[:, :-k] += below[:, k:]
    return square
