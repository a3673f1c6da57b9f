"""Hyperparameters θ that rescale the rows of a conjugate VAR, with B and Σ integrated out.

θ holds, on the real line and where the model has them:

    log tightness, which divides the rows of the coefficients' prior;
    the log of a divisor for each group of dummy rows (Giannone, Lenza and Primiceri 2015);
    log(s - 1) for three dates and logit ρ, which give a volatility break its path of error
    scales: s₀, s₁, then 1 + (s₂ - 1) ρ^(j - 2) at j dates after it (Lenza and Primiceri 2022).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cultivars.kernels.compiler import kernel
from cultivars.kernels.conjugate import log_normaliser
from cultivars.kernels.linalg import absorb
from cultivars.protocols import Array


class Hierarchy(NamedTuple):
    """A conjugate prior and the rows that never change, as rows of width n = m + k."""

    prior: Array  # (n, n) triangular: m rows for B at tightness 1, then k for Σ
    dummies: Array  # (d, n)
    groups: NDArray[np.int64]  # (d,) the place in θ of each one's divisor; -1 for none
    fixed: Array  # (n, n) the triangular factor of the rows that never change
    since_break: NDArray[np.int64]  # (changing rows,) negative before the break
    gammas: Array  # (g, 2) shape and rate of each Gamma hyperprior
    betas: Array  # (4 or 0, 2) Beta parameters of 1 - 1/s and of ρ
    k: int
    prior_df: float  # of Σ, with the dummy rows
    nobs: int


@kernel
def break_scale(sizes: Array, decay: float, since: int) -> float:
    """The error scale `since` dates after the break, from s - 1 at its first three."""
    if since < 0:
        return 1.0
    return 1 + sizes[min(since, 2)] * decay ** max(since - 2, 0)


@kernel
def set_break_weights(theta: Array, model: Hierarchy, weights: Array) -> None:
    """Each changing row's weight, if there is a break."""
    if len(model.betas):
        sizes, decay = np.empty(3), 1 / (1 + math.exp(-theta[-1]))
        for j in range(3):
            sizes[j] = math.exp(theta[j - 4])
        for row in range(len(weights)):
            weights[row] = 1 / break_scale(sizes, decay, model.since_break[row]) ** 2


@kernel
def log_hyperprior(theta: Array, model: Hierarchy) -> float:
    """The density of θ, Jacobians included."""
    total = 0.0
    for i in range(len(model.gammas)):
        shape, rate = model.gammas[i, 0], model.gammas[i, 1]
        total += shape * (theta[i] + math.log(rate)) - rate * math.exp(theta[i])
        total -= math.lgamma(shape)
    for i in range(len(model.betas)):
        a, b, x = model.betas[i, 0], model.betas[i, 1], theta[i - 4]
        total += a * x - (a + b) * math.log1p(math.exp(x))
        total += math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
    return total


@kernel
def set_prior_factor(theta: Array, model: Hierarchy, factor: Array) -> None:
    """The triangular factor of the prior at θ, dummy rows included."""
    d, n = model.dummies.shape
    for r in range(n):
        scale = math.exp(-theta[0]) if len(model.gammas) and r < n - model.k else 1.0
        for c in range(n):
            factor[r, c] = scale * model.prior[r, c]
    columns = np.empty((n, d))
    for row in range(d):
        scale = math.exp(-theta[model.groups[row]]) if model.groups[row] >= 0 else 1.0
        for c in range(n):
            columns[c, row] = scale * model.dummies[row, c]
    absorb(factor, columns, d)


@kernel
def log_posterior(
    theta: Array, model: Hierarchy, values: Array, weights: Array, factor: Array
) -> float:
    """log p(data, θ). Leaves the triangular factor of the posterior of B and Σ in `factor`."""
    changing, n = values.shape
    set_prior_factor(theta, model, factor)
    set_break_weights(theta, model, weights)
    total = log_hyperprior(theta, model) - log_normaliser(factor, model.k, model.prior_df)
    fixed = min(n, model.nobs - changing)
    columns = np.empty((n, changing + fixed))
    for row in range(changing):
        scale = math.sqrt(weights[row])
        total += model.k * math.log(scale)
        for c in range(n):
            columns[c, row] = scale * values[row, c]
    for row in range(fixed):
        for c in range(n):
            columns[c, changing + row] = model.fixed[row, c]
    absorb(factor, columns, changing)
    total += log_normaliser(factor, model.k, model.prior_df + model.nobs)
    return -math.inf if math.isnan(total) else total
