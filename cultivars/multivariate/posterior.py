"""The posterior of a Gaussian VAR with a fixed prior and complete data."""

from typing import NamedTuple

import numpy as np

from cultivars.arguments import require_memory
from cultivars.bayes.priors.composition import Terms
from cultivars.kernels.conjugate import NormalInverseWishart, exact_arrays, exact_loop
from cultivars.kernels.independent import independent_arrays, independent_loop
from cultivars.kernels.linalg import triangular_factor
from cultivars.kernels.sweep import Sweep
from cultivars.multivariate.design import Centring, Design
from cultivars.protocols import Array


def prior_df(k: int) -> int:
    """The fewest whole degrees of freedom at which Σ has a prior mean; that mean is diag s²."""
    return k + 2


def conjugate_prior(terms: Terms, centring: Centring) -> NormalInverseWishart:
    """The prior on centred coefficients, dummy rows included.

    Independent variances are replaced by the nearest Σ ⊗ Ω, which serves for starting values.
    """
    omega = terms.variance
    if not terms.conjugate:
        omega = np.exp(np.log(omega / terms.scales**2).mean(axis=1))
    df = prior_df(len(terms.scales))
    base = NormalInverseWishart(terms.mean, np.diag(omega**-0.5), np.diag(terms.scales), df)
    return base.updated(centring.rows(terms.dummy_x, terms.dummy_y), len(terms.dummy_y))


def log_evidence(factor: Array, nobs: int, terms: Terms, centring: Centring) -> float:
    """log p(data, dummies) - log p(dummies), under a conjugate prior."""
    prior = conjugate_prior(terms, centring)
    return prior.updated(factor, nobs).log_normaliser() - prior.log_normaliser()


def fixed_sweep(factor: Array, nobs: int, terms: Terms, centring: Centring) -> Sweep:
    """Exact draws under a conjugate prior, and Gibbs under an independent one."""
    m, k = terms.mean.shape
    shapes: dict[str, tuple[int, ...]] = {"beta": (m, k), "sigma": (k, k)}
    if terms.conjugate:
        posterior = conjugate_prior(terms, centring).updated(factor, nobs)
        return Sweep(exact_loop, exact_arrays(posterior, *centring.undoing()), shapes, exact=True)
    require_memory(6 * k * m * m, "The Gibbs sampler's tables", "Use BVAR, or fewer lags.")
    dummies = centring.rows(terms.dummy_x, terms.dummy_y)
    arrays = independent_arrays(
        triangular_factor(np.vstack([factor, dummies])) if len(dummies) else factor,
        terms.mean,
        terms.variance,
        np.diag(terms.scales**2),
        prior_df(k) + nobs + len(dummies),
        *centring.undoing(),
    )
    return Sweep(independent_loop, arrays, shapes)


class Rough(NamedTuple):
    """With Z standard normal, centre + left Z right' is close to the posterior of B."""

    centre: Array
    left: Array
    right: Array
    centred_variance: Array  # (m,) of each row of B for centred data, over Σ


def rough_posterior(design: Design, terms: Terms, robust: bool) -> Rough:
    """The nearest conjugate posterior; if `robust`, without the rows that hold an outlier."""
    factor, nobs = design.factor, len(design.y)
    if robust:
        outlying = np.isnan(design.ordinary) & ~np.isnan(design.data.values)
        rows = design.rows[~outlying[design.order :].any(axis=1)]
        factor, nobs = triangular_factor(rows), len(rows)
    posterior = conjugate_prior(terms, design.centring).updated(factor, nobs)
    (basis, offset), root = design.centring.undoing(), posterior.coefficient_root()
    right = posterior.scale_root.T / np.sqrt(posterior.df)
    return Rough(offset + basis @ posterior.mean, basis @ root, right, (root**2).sum(axis=1))
