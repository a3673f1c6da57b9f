"""Running a VAR forward with other coefficients and covariances at each date."""

from collections.abc import Iterator

import numpy as np

from cultivars.protocols import Array
from cultivars.structural.responses import dense, respond


def walks(start: Array, covariance: Array, dates: int, rng: np.random.Generator) -> Array:
    """(draws, dates, n) Random walks that follow `start` (draws, n)."""
    steps = rng.standard_normal((len(start), dates, start.shape[1]))
    return start[:, None] + (steps @ np.linalg.cholesky(covariance).mT).cumsum(axis=1)


def propagated(first: Array, beta: Array, errors: Array) -> Array:
    """(draws, dates, k) From the first date's regressors (m,) and B (draws, dates, m, k)."""
    inputs = (errors + beta[:, :, 0])[..., None]
    return respond(beta[:, :, 1:], dense(inputs), first[None, 1:])[..., 0]


def covariances_ahead(beta: Array, roots: Array) -> Iterator[Array]:
    """Each date's forecast covariance (draws, k, k), given B and the errors' roots by date."""
    n, dates, m, k = beta.shape
    state = np.zeros((n, m - 1, m - 1))  # of the lags
    for t in range(dates):
        across = state @ beta[:, t, 1:]
        newest = beta[:, t, 1:].mT @ across + roots[:, t] @ roots[:, t].mT
        state = np.block([[newest, across.mT[..., :-k]], [across[:, :-k], state[:, :-k, :-k]]])
        yield newest
