"""Simulating a time-varying VAR: its paths, and its series given them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cultivars.kernels.drift import DriftPrior
from cultivars.multivariate.covariances import inverse_unit_lower
from cultivars.multivariate.design import Centring
from cultivars.multivariate.inverse_wishart import draw_inverse_wishart
from cultivars.protocols import Array, Draws
from cultivars.structural.responses import dense, respond


def walks(start: Array, covariance: Array, dates: int, rng: np.random.Generator) -> Array:
    """(draws, dates, n) Random walks that follow `start` (draws, n)."""
    steps = rng.standard_normal((len(start), dates, start.shape[1]))
    return start[:, None] + (steps @ np.linalg.cholesky(covariance).mT).cumsum(axis=1)


def draw_prior_walk(
    prior: DriftPrior, amounts: Array, dates: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """A path (draws, dates, n) and the covariance of its steps, for each κ in `amounts`."""
    n = len(amounts)
    q = amounts[:, None, None] ** 2 * draw_inverse_wishart(prior.scale, prior.df, n, rng)
    normal = rng.standard_normal((len(prior.mean), n))
    first = prior.mean + np.linalg.solve(np.linalg.cholesky(prior.first).T, normal).T
    return np.concatenate([first[:, None], walks(first, q, dates - 1, rng)], axis=1), q


def uncentred(centring: Centring, states: Array) -> Array:
    """(..., m, k) B for the data as given, from centred states (..., m k)."""
    return centring.uncentred(states.reshape(*states.shape[:-1], -1, len(centring.level)))


def continued(
    draws: Draws, centring: Centring, steps: int, rng: np.random.Generator
) -> dict[str, Array]:
    """`draws`, with paths that follow theirs."""
    future = dict(draws)
    for name in filter(draws.__contains__, ("beta", "h", "impact")):
        q = draws[f"{name}_drift"]
        change = walks(np.zeros(q.shape[:2]), q, steps, rng)
        if name == "beta":
            change = centring.undoing()[0] @ change.reshape(len(q), steps, *draws[name].shape[2:])
        future[name] = draws[name][:, -1:] + change
    return future


def error_roots(draws: Draws, dates: Any = slice(None)) -> Array:
    """(draws, dates, k, k) The Cholesky factors of the errors' covariances."""
    *shape, _, k = draws["beta"][:, dates].shape
    if "sigma" in draws:
        return np.broadcast_to(np.linalg.cholesky(draws["sigma"])[:, None], (*shape, k, k))
    free = draws["impact"][:, dates] if k > 1 else np.empty((*shape, 0))
    return inverse_unit_lower(free, k) * np.exp(draws["h"][:, dates, None] / 2)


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
