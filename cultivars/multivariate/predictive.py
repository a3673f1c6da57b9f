"""The density that a Gaussian VAR gives to what came after its sample.

Given B and Σ, the row h steps ahead is normal. Its mean is the path without shocks, and its
covariance is the sum of Ψ_j Σ Ψ_j' over j < h, with Ψ_j the moving-average matrices. The predictive
density is the posterior mean of that normal density, so no future shock is simulated.
"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import logsumexp

from cultivars.arguments import generator
from cultivars.exceptions import NumericalError, SpecificationError
from cultivars.forecast.densities import normal_log_densities, student_log_densities
from cultivars.forecast.outcomes import outcomes_after
from cultivars.kernels.threads import serial_blas
from cultivars.multivariate.posterior import conjugate_prior
from cultivars.protocols import Array, Seed

if TYPE_CHECKING:
    from cultivars.multivariate.result import VARResult

_CHUNK = 2**17  # coefficients at a time: they stay in the processor's cache from step to step


def log_predictive(
    result: "VARResult", realized: Any, seed: Seed, exog: Any
) -> tuple[Array, Array]:
    """For outcomes (steps, k): each one's log density (steps, k), and each row's (steps,).

    The first step of a conjugate fit is exact. Nothing is drawn, so `seed` changes nothing.
    """
    generator(seed)
    design = result.model.design
    outcomes = outcomes_after(design.data, realized)
    known = design.future_regressors(len(outcomes), exog)
    each, joint = np.empty(outcomes.shape), np.empty(len(outcomes))
    first = int(_is_conjugate(result))
    with serial_blas:
        if first:
            each[0], joint[0] = _exact(result.model, known[0], outcomes[0])
        if first < len(outcomes):
            each[first:], joint[first:] = _averaged(result, known, outcomes, first)
    return each, joint


def _is_conjugate(result: "VARResult") -> bool:
    """Whether the draws come from a Normal-inverse-Wishart posterior that is known in full."""
    try:
        terms = result.model.terms
    except SpecificationError:  # a loaded fit, whose prior held a PyMC variable
        return False
    return not result.run.extended and not terms.symbolic and terms.conjugate


def _exact(model: Any, x: Array, y: Array) -> tuple[Array, Array]:
    """y ~ t(x'B̄, (1 + x'P⁻¹x) S / ν, ν), with ν = df - k + 1 (Kadiyala and Karlsson 1997)."""
    design = model.design
    posterior = conjugate_prior(model.terms, design.centring).updated(design.factor, len(design.y))
    x, y = np.split(design.centring.rows(x[None], y[None])[0], [len(x)])
    nu = posterior.df - len(y) + 1
    inflation = 1 + np.sum((x @ posterior.coefficient_root()) ** 2)
    root = posterior.scale_root.T * np.sqrt(inflation / nu)
    return student_log_densities(y - x @ posterior.mean, root, nu)


def _averaged(
    result: "VARResult", known: Array, outcomes: Array, first: int
) -> tuple[Array, Array]:
    """The log of the mean over draws of the conditional densities, from step `first` on."""
    beta, sigma, lags = result.beta_draws, result.sigma_draws, result.model.design.lag_rows
    totals = np.full((len(outcomes), outcomes.shape[1] + 1), -np.inf)
    length = max(1, _CHUNK // beta[0].size)
    for start in range(0, len(beta), length):
        part = slice(start, start + length)
        for step, (mean, covariance) in enumerate(_moments(beta[part], sigma[part], known, lags)):
            if step >= first:
                logs = normal_log_densities(outcomes[step] - mean, _root(covariance, step))
                totals[step] = np.logaddexp(totals[step], logsumexp(np.column_stack(logs), axis=0))
    means = totals[first:] - math.log(len(beta))
    return means[:, :-1], means[:, -1]


def _moments(beta: Array, sigma: Array, known: Array, lags: slice) -> Iterator[tuple[Array, Array]]:
    """Each step's conditional mean (draws, k) and covariance (draws, k, k).

    One recursion serves both. Row 0 of `state` holds the lags of the mean, and the other rows
    those of the responses to k orthogonal shocks.
    """
    n, _, k = beta.shape
    fixed = np.delete(known, lags, axis=1) @ np.delete(beta, lags, axis=1)
    state = np.zeros((n, k + 1, k * len(known) + lags.stop - lags.start))
    newest, width = k * len(known), lags.stop - lags.start
    state[:, 0, newest:] = known[0, lags]
    covariance = np.zeros((n, k, k))
    for step in range(len(known)):
        row = state[:, :, newest : newest + width] @ beta[:, lags]
        row[:, 0] += fixed[:, step]
        if step == 0:
            row[:, 1:] = np.linalg.cholesky(sigma).mT
        newest -= k
        state[:, :, newest : newest + k] = row
        covariance += row[:, 1:].mT @ row[:, 1:]
        yield row[:, 0], covariance


def _root(covariance: Array, step: int) -> Array:
    try:
        return np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        raise NumericalError(
            f"Explosive draws make the covariance at step {step + 1} singular to rounding. "
            "Score fewer steps."
        ) from None
