"""The density that a VAR gives to what came after its sample.

Given the parameters and the size of each future shock, the row h steps ahead is normal. Its mean
is the path without shocks, and its covariance sums the moving-average responses to them. The
predictive density is the posterior mean of that normal density, so no shock itself is simulated.

Under t errors, the mean of the h weights is integrated out as well, given their ratios. That
leaves a t density with hν degrees of freedom, which is exact at the first step.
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
from cultivars.multivariate.design import Design
from cultivars.multivariate.posterior import conjugate_prior
from cultivars.protocols import Array, Seed
from cultivars.structural.responses import respond

if TYPE_CHECKING:
    from cultivars.multivariate.result import VARResult

_CHUNK = 2**17  # coefficients at a time: they stay in the processor's cache from step to step


def log_predictive(
    result: "VARResult", realized: Any, seed: Seed, exog: Any
) -> tuple[Array, Array]:
    """For outcomes (steps, k): each one's log density (steps, k), and each row's (steps,).

    The first step of a conjugate fit is exact.
    """
    rng, design = generator(seed), result.model.design
    outcomes = outcomes_after(design.data, realized)
    known = design.future_regressors(len(outcomes), exog)
    each, joint = np.empty(outcomes.shape), np.empty(len(outcomes))
    first = int(_is_conjugate(result))
    with serial_blas:
        if first:
            each[0], joint[0] = _exact(result.model, known[0], outcomes[0])
        if first < len(outcomes):
            each[first:], joint[first:] = _averaged(result, known, outcomes, first, rng)
    return each, joint


def _is_conjugate(result: "VARResult") -> bool:
    """Whether the draws come from a Normal-inverse-Wishart posterior that is known in full."""
    try:
        terms = result.model.terms
    except SpecificationError:  # a loaded fit, whose prior held a PyMC variable
        return False
    plain = not result.run.extended and result.model.variables.keys() == {"beta", "sigma"}
    return plain and not terms.symbolic and terms.conjugate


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
    result: "VARResult", known: Array, outcomes: Array, first: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The log of the mean over draws of the conditional densities, from step `first` on."""
    model, rows = result.model, range(result.nobs, result.nobs + len(outcomes))
    totals = np.full((len(outcomes), outcomes.shape[1] + 1), -np.inf)
    for draws in result._in_parts(max(1, _CHUNK // result.beta_draws[0].size)):
        shocks, lags = model._shocks(draws, rows), model.design.lags_at(rows.start, draws)
        sd, weights = shocks.drawn_sizes(len(rows), rng)
        moments = _moments(draws["beta"], shocks.root, sd, known, lags, model.design)
        for step, (mean, covariance) in enumerate(moments):
            if step < first:
                continue
            errors, root = outcomes[step] - mean, forecast_root(covariance, step)
            if weights is not None:
                root *= np.sqrt(weights[:, : step + 1].mean(axis=1, keepdims=True))
                logs = student_log_densities(errors, root, (step + 1) * draws["nu"])
            else:
                logs = normal_log_densities(errors, root)
            totals[step] = np.logaddexp(totals[step], logsumexp(np.column_stack(logs), axis=0))
    means = totals[first:] - math.log(result.n_kept)
    return means[:, :-1], means[:, -1]


def _moments(
    beta: Array, root: Array, sd: Array | None, known: Array, start: Array, design: Design
) -> Iterator[tuple[Array, Array]]:
    """Each step's conditional mean (draws, k) and covariance (draws, k, k)."""
    n, _, k = beta.shape
    paths = np.zeros((n, len(known), k, k + 1))  # the responses to k shocks, then the mean
    paths[:, 0, :, :k], paths[..., k] = root, design.constants(known, beta)
    respond(beta[:, None, design.lag_rows], paths, start)
    responses, covariance = paths[..., :k], np.zeros((n, k, k))
    for step in range(len(known)):
        if sd is None:
            covariance += responses[:, step] @ responses[:, step].mT
        else:
            scaled = responses[:, : step + 1] * sd[:, step::-1, None]
            scaled = scaled.swapaxes(1, 2).reshape(n, k, -1)
            covariance = scaled @ scaled.mT
        yield paths[:, step, :, k], covariance


def forecast_root(covariance: Array, step: int) -> Array:
    """Its Cholesky factor."""
    try:
        return np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        raise NumericalError(
            f"Explosive draws make the covariance at step {step + 1} singular to rounding. "
            "Score fewer steps."
        ) from None
