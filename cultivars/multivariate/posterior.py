"""The Gaussian VAR's posterior from numbers, for the compiled loop and the PyMC step alike."""

import numpy as np

from cultivars.arguments import require_memory
from cultivars.bayes.priors.composition import Terms
from cultivars.kernels.conjugate import NormalInverseWishart, exact_arrays, exact_loop
from cultivars.kernels.independent import independent_arrays, independent_loop
from cultivars.kernels.linalg import triangular_factor
from cultivars.kernels.sweep import Sweep
from cultivars.multivariate.design import Centring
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


def var_sweep(factor: Array, nobs: int, terms: Terms, centring: Centring) -> Sweep:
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


def sweep_from_graph(x: Array, y: Array, origin: Array, level: Array, **terms: Array) -> Sweep:
    """`var_sweep` for the values that a graph holds now."""
    centring = Centring(origin, level)
    return var_sweep(triangular_factor(centring.rows(x, y)), len(y), Terms(**terms), centring)
