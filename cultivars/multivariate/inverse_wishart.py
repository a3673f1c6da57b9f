"""Densities, fits and draws for stacks of covariance matrices, (n, k, k)."""

import numpy as np
from scipy.special import digamma, multigammaln

from cultivars.kernels.variates import draw_inverse_wishart_root
from cultivars.protocols import Array


def log_normal(sigmas: Array, squares: Array, n: float) -> Array:
    """The log density of n independent N(0, Σ) rows whose cross-products are `squares`."""
    trace = np.einsum("...ij,...ji", np.linalg.inv(sigmas), squares)
    return -(n * np.linalg.slogdet(2 * np.pi * sigmas)[1] + trace) / 2


def log_inverse_wishart(sigmas: Array, scale: Array, df: float) -> Array:
    k = sigmas.shape[-1]
    constant = df / 2 * np.linalg.slogdet(scale / 2)[1] - multigammaln(df / 2, k)
    power = df + k + 1
    return constant + log_normal(sigmas, scale, power) + power * k / 2 * np.log(2 * np.pi)


def fit_inverse_wishart(sigmas: Array) -> tuple[Array, float]:
    """The scale and degrees of freedom, by maximum likelihood."""
    from scipy.optimize import brentq

    precisions, k = np.linalg.inv(sigmas), sigmas.shape[-1]
    mean = precisions.mean(axis=0)
    gap = np.linalg.slogdet(precisions)[1].mean() - np.linalg.slogdet(mean)[1]
    df = brentq(
        lambda v: np.sum(digamma((v - np.arange(k)) / 2) - np.log(v / 2)) - gap, k - 0.99, 1e10
    )
    return df * np.linalg.inv(mean), df


def draw_inverse_wishart(scale: Array, df: float, n: int, rng: np.random.Generator) -> Array:
    root = np.linalg.cholesky(scale)
    roots = np.array([draw_inverse_wishart_root(rng, root, df) for _ in range(n)])
    return roots @ roots.mT
