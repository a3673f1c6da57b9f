"""The evidence of a Gaussian VAR. B is integrated out exactly, so only Σ is simulated.

With dummy rows, the evidence is log p(data, dummies) - log p(dummies).
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from cultivars.bayes.evidence.estimators import (
    LEAST_DRAWS,
    Estimate,
    bridge_ratios,
    from_kernel,
    log_mean_unbounded,
    require_enough,
)
from cultivars.bayes.evidence.fits import Route
from cultivars.kernels.linalg import triangular_factor
from cultivars.multivariate.evidence.integrated import Integrated
from cultivars.multivariate.inverse_wishart import (
    draw_inverse_wishart,
    fit_inverse_wishart,
    log_inverse_wishart,
    log_normal,
)
from cultivars.multivariate.posterior import conjugate_prior, prior_df
from cultivars.protocols import Array

type Joint = Callable[[Array], Array]
"""log p(rows, Σ) at each of (n, k, k) matrices."""

_BRIDGE_DRAWS, _COSTLY_BRIDGE_DRAWS = 1000, 200
_COSTLY_COEFFICIENTS = 600


def _rows(model: Any) -> Array:
    """The centred [X, Y] of the dummy rows, then of the data."""
    design, terms = model.design, model.terms
    return design.centring.rows(
        np.vstack([terms.dummy_x, design.x]), np.vstack([terms.dummy_y, design.y])
    )


def _independent_joint(terms: Any, rows: Array) -> Joint:
    """Once the rows are rotated, only the first r of them depend on B."""
    (m, k), factor = terms.mean.shape, triangular_factor(rows)
    r = min(len(rows), m)
    x, rest = factor[:r, :m], factor[r:, m:]
    explained = Integrated(x, factor[:r, m:] - x @ terms.mean, terms.variance, terms.scales)

    def joint(sigmas: Array) -> Array:
        prior = log_inverse_wishart(sigmas, np.diag(terms.scales**2), prior_df(k))
        return prior + log_normal(sigmas, rest.T @ rest, len(rows) - r) + explained(sigmas)

    return joint


def _joint(model: Any) -> Joint:
    if not model.terms.conjugate:
        return _independent_joint(model.terms, _rows(model))
    prior, n = conjugate_prior(model.terms, model.design.centring), len(model.index)
    posterior = prior.updated(model.design.factor, n)
    before, after = (belief.scale_root.T @ belief.scale_root for belief in (prior, posterior))
    learned = np.log(np.diag(posterior.precision_root) / np.diag(prior.precision_root)).sum()
    return lambda sigmas: (
        log_inverse_wishart(sigmas, before, prior.df)
        + log_normal(sigmas, after - before, n)
        - len(before) * learned
    )


def chib(result: Any, rng: np.random.Generator) -> Estimate:
    """m = p(rows, Σ*) / p(Σ* | rows), the last as the mean of p(Σ* | B, rows) (Chib 1995)."""
    model, rows = result.model, _rows(result.model)
    (m, k), factor = model.terms.mean.shape, triangular_factor(rows)
    basis, offset = model.design.centring.undoing()
    x = factor[:, :m] @ np.linalg.inv(basis)
    chosen, ordinates = np.linalg.inv(np.linalg.inv(result.sigma_draws).mean(axis=0)), []
    for beta in np.array_split(result.beta_draws, result.n_kept // 100 + 1):
        errors = factor[:, m:] - x @ (beta - offset)
        scales = np.diag(model.terms.scales**2) + errors.mT @ errors
        ordinates.append(log_inverse_wishart(chosen, scales, prior_df(k) + len(rows)))
    ordinate = log_mean_unbounded(np.concatenate(ordinates).reshape(result.n_chains, -1))
    return Estimate(float(_joint(model)(chosen[None])[0])).minus(ordinate)


def bridge(result: Any, rng: np.random.Generator) -> Estimate:
    sigmas = result.sigma_draws.reshape(result.n_chains, -1, *result.sigma_draws.shape[1:])
    costly = not result.model.terms.conjugate and result.beta_draws[0].size > _COSTLY_COEFFICIENTS
    size = _COSTLY_BRIDGE_DRAWS if costly else _BRIDGE_DRAWS
    return _bridge_over_sigma(sigmas, _joint(result.model), size, rng)


def _bridge_over_sigma(
    sigmas: Array, joint: Joint, size: int, rng: np.random.Generator
) -> Estimate:
    """Bridge to the inverse Wishart fitted to half of each chain, with `size` draws a side."""
    n_chains, n, k, _ = sigmas.shape
    require_enough(n // 2)
    scale, df = fit_inverse_wishart(sigmas[:, : n // 2].reshape(-1, k, k))

    def log_ratio(points: Array) -> Array:
        return joint(points) - log_inverse_wishart(points, scale, df)

    scored = sigmas[:, n // 2 :: max(1, n // 2 // max(size // n_chains, LEAST_DRAWS))]
    proposed = draw_inverse_wishart(scale, df, size, rng)
    return bridge_ratios(np.array([*map(log_ratio, scored)]), log_ratio(proposed))


def harmonic_mean(result: Any, rng: np.random.Generator) -> Estimate:
    """In the Cholesky factor of Σ, with logs on its diagonal."""
    k, joint = len(result.names), _joint(result.model)
    i, j = np.tril_indices(k)

    def kernel(points: Array) -> Array:
        roots = np.zeros((len(points), k, k))
        roots[:, i, j] = points
        roots[:, range(k), range(k)] = np.exp(logs := points[:, i == j])
        return joint(roots @ roots.mT) + k * np.log(2) + logs @ np.arange(k + 1, 1, -1)

    draws = np.linalg.cholesky(result.sigma_draws)[:, i, j]
    draws[:, i == j] = np.log(draws[:, i == j])
    return from_kernel("mhm", draws.reshape(result.n_chains, -1, len(i)), kernel, rng)


def less_dummies(route: Route, result: Any, rng: np.random.Generator) -> Estimate:
    """p(dummies) is bridged from draws of the prior, which is the posterior after those rows."""
    model, estimate = result.model, route(result, rng)
    if not model.n_dummy:
        return estimate
    sigmas = model.prior_draws(2 * _BRIDGE_DRAWS, seed=rng)["sigma"][None]
    joint = _independent_joint(model.terms, _rows(model)[: model.n_dummy])
    return estimate.minus(_bridge_over_sigma(sigmas, joint, _BRIDGE_DRAWS, rng))
