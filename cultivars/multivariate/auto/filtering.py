"""One-step densities of the rows that follow a fit, without fitting again.

Each draw keeps its parameters, while its log variances h learn from the rows as they come. They
are held as independent normal variables, whose moments are updated by quadrature over each h and
over the weight λ that the series share under t errors.
"""

from typing import Any

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import log_softmax, logsumexp

from cultivars.forecast.densities import unit_log_density
from cultivars.multivariate.design import Design
from cultivars.protocols import Array

_NODES, _MASSES = hermegauss(7)
_MASSES /= _MASSES.sum()
_LOG_LAMBDA = np.linspace(-9, 2, 34)
_MOST_DRAWS = 40


def later_log_densities(fit: Any, design: Design, rows: slice) -> Array:
    """(rows,) log p(y_t | earlier rows), at `rows`, which follow `fit`; NaN beside a gap."""
    draws = fit._take(slice(None, None, -(-fit.n_kept // _MOST_DRAWS)))
    errors = design.y[rows] - design.x[rows] @ draws["beta"]
    complete = ~design.gaps.touched(len(design.y))[rows]
    if "h" in draws:
        logs = _filtered(errors @ fit.model._unmixing(draws).mT, complete, draws)
    else:
        logs = _constant(errors, draws)
    return np.where(complete, logsumexp(logs, axis=0) - np.log(len(logs)), np.nan)


def _constant(errors: Array, draws: dict[str, Array]) -> Array:
    nu = draws.get("nu")
    covariance = draws["sigma"] * (1 if nu is None else (nu / (nu - 2))[:, None, None])
    root = np.linalg.cholesky(covariance)
    distances = np.sum((errors @ np.linalg.inv(root).mT) ** 2, axis=-1)
    return unit_log_density(distances, np.linalg.slogdet(root)[1][:, None], errors.shape[2], nu)


def _filtered(shocks: Array, complete: Any, draws: dict[str, Array]) -> Array:
    """(draws, rows), from orthogonal `shocks` (draws, rows, k)."""
    mu, phi, sigma, nu = draws["mu"], draws["phi"], draws["sigma_h"], draws["nu"][:, None]
    log_prior = log_softmax(nu / 2 * (_LOG_LAMBDA - np.exp(_LOG_LAMBDA)), axis=1)
    precisions = np.exp(_LOG_LAMBDA) * nu / (nu - 2)
    mean, variance, logs = draws["h"][:, -1], np.zeros_like(mu), np.zeros(shocks.shape[:2])
    for t in range(len(complete)):
        mean, variance = mu + phi * (mean - mu), phi**2 * variance + sigma**2
        if complete[t]:
            logs[:, t], mean, variance = _update(
                shocks[:, t], mean, variance, precisions, log_prior
            )
    return logs


def _update(
    shocks: Array, mean: Array, variance: Array, precisions: Array, log_prior: Array
) -> tuple[Array, Array, Array]:
    """The log density of one row (draws, k), and then the moments of h.

    The axes of the quadrature are (node of h, draw, series, node of λ).
    """
    h = (mean + np.sqrt(variance) * _NODES[:, None, None])[..., None]
    logs = -(h + shocks[..., None] ** 2 * np.exp(-h) * precisions[:, None]) / 2
    top = logs.max(axis=0)
    masses = np.exp(logs - top) * _MASSES[:, None, None, None]
    totals = masses.sum(axis=0)
    joint = log_prior + np.sum(
        np.log(totals) + top + np.log(precisions / (2 * np.pi))[:, None] / 2, axis=1
    )
    density = logsumexp(joint, axis=1)
    shares = np.vecdot(masses, np.exp(joint - density[:, None])[:, None] / totals)
    mean = np.sum(shares * h[..., 0], axis=0)
    return density, mean, np.sum(shares * (h[..., 0] - mean) ** 2, axis=0)
