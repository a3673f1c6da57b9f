"""Running a VAR forward with other coefficients and covariances at each date."""

from collections.abc import Iterator

import numpy as np

from cultivars.protocols import Array


def walks(start: Array, covariance: Array, dates: int, rng: np.random.Generator) -> Array:
    """(draws, dates, n) Random walks that follow `start` (draws, n)."""
    steps = rng.standard_normal((len(start), dates, start.shape[1]))
    return start[:, None] + (steps @ np.linalg.cholesky(covariance).mT).cumsum(axis=1)


def propagated(first: Array, beta: Array, errors: Array) -> Array:
    """(draws, dates, k) From the first date's regressors (m,) and B (draws, dates, m, k)."""
    (n, dates, k), paths = errors.shape, np.empty_like(errors)
    x = np.tile(first, (n, 1))
    for t in range(dates):
        paths[:, t] = np.vecmat(x, beta[:, t]) + errors[:, t]
        x[:, 1:] = np.hstack([paths[:, t], x[:, 1:-k]])
    return paths


def covariances_ahead(beta: Array, roots: Array) -> Iterator[Array]:
    """Each date's forecast covariance (draws, k, k), given B and the errors' roots by date."""
    n, dates, m, k = beta.shape
    state = np.zeros((n, m - 1, m - 1))  # of the lags
    for t in range(dates):
        across = state @ beta[:, t, 1:]
        newest = beta[:, t, 1:].mT @ across + roots[:, t] @ roots[:, t].mT
        state = np.block([[newest, across.mT[..., :-k]], [across[:, :-k], state[:, :-k, :-k]]])
        yield newest
