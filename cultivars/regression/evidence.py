"""The evidence of a regression. ν is summed out: over its grid, or by quadrature if continuous.

The scale is x = log τ², where τ is σ under normal errors and σ (ν + 1)/ν under t errors, which is
nearly independent of ν. The reference prior is taken as exactly 1/σ².
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import gammaincc, logsumexp

from cultivars.bayes.evidence.estimators import (
    Estimate,
    from_kernel,
    log_mean_unbounded,
    require_enough,
)
from cultivars.bayes.evidence.fits import Route, fit_evidence
from cultivars.bayes.evidence.record import MarginalLikelihoodSelection, fingerprint_of
from cultivars.kernels.student import student_arrays, weighted_cross_products
from cultivars.kernels.tails import draw_weights, log_density_on_curve, tail_prior
from cultivars.protocols import Array, Draws, Seed

_NUMBERS_AT_ONCE = 2**18
_NODES = np.linspace(-15, 15, 151)  # in posterior sds; the trapezoid rule is exact to rounding


def regression_evidence(result: Any, method: str | None, seed: Seed) -> MarginalLikelihoodSelection:
    model = result.model
    record = fit_evidence(result, method, seed, _routes, result.label)
    return record if model.prior else replace(record, improper=fingerprint_of(model.X))


def _routes(model: Any) -> dict[str, Route]:
    exact = model.prior is None and "nu" not in model.variables
    routes: dict[str, Route] = {"analytic": _analytic} if exact else {}
    return (
        routes | {"chib": _chib} | {name: partial(_simulated, name) for name in ("bridge", "mhm")}
    )


def _analytic(result: Any, rng: np.random.Generator) -> Estimate:
    n, m = result.model.X.shape
    logs = np.log(np.diag(result.model._estimates.factor))
    half = (n - m) / 2
    return Estimate(
        float(math.lgamma(half) - half * (math.log(math.pi) + 2 * logs[m]) - logs[:m].sum())
    )


class _Joint:
    """log p(y, β, x), with the draws of x and the tail prior that it sums over."""

    def __init__(self, result: Any) -> None:
        require_enough(result.n_kept // result.n_chains)
        self.model, (_, _, self.a, self.b) = result.model, result.model.terms.values()
        self.student = "nu" in self.model.variables
        grid = _nu_nodes(self.model.nu.terms(), result.nu_draws) if self.student else ()
        self.tails = tail_prior(result.nobs, self.a, self.b, *grid)
        stretch = (1 + 1 / result.nu_draws) ** 2 if self.student else 1.0
        self.draws = np.log(result.sigma2_draws * stretch)

    def __call__(self, beta: Array, xs: Array) -> Array:
        squares, a, b = self.model._squared_errors(slice(None), beta), self.a, self.b
        n, tails = len(squares), self.tails
        if self.student:
            terms = [
                log_density_on_curve(squares, t, tails.grid, tails.offsets, b, 1)
                for t in np.exp(xs)
            ]
            fit = np.logaddexp.reduce(terms, axis=1) - n / 2 * math.log(math.pi)
        else:
            fit = -(squares.sum() / 2 + b) * np.exp(-xs) - n / 2 * math.log(2 * math.pi)
        return fit - (n / 2 + a) * xs + self._log_prior(beta)

    def _log_prior(self, beta: Array) -> float:
        """That of β, with the constant of σ²'s."""
        if self.model.prior is None:
            return 0.0
        mean, sd, a, b = self.model.terms.values()
        normal = -np.sum(((beta - mean) / sd) ** 2 + np.log(2 * np.pi * sd**2)) / 2
        return normal + a * math.log(b) - math.lgamma(a)


def _nu_nodes(prior: dict[str, Any], draws: Array) -> tuple[Array, Array]:
    """Values of ν, with their prior probabilities."""
    if "grid" in prior:
        return prior["grid"], prior["weights"] / prior["weights"].sum()
    shape, rate, lower = prior.values()
    excess = np.log(draws - lower)
    nodes = excess.mean() + excess.std() * _NODES
    nus = lower + np.exp(nodes)
    log_density = (
        shape * math.log(rate) - math.lgamma(shape) + (shape - 1) * np.log(nus) - rate * nus
    )
    weights = np.exp(log_density + nodes) * (nodes[1] - nodes[0]) / gammaincc(shape, rate * lower)
    return nus[weights > 0], weights[weights > 0]


def _simulated(method: str, result: Any, rng: np.random.Generator) -> Estimate:
    joint = _Joint(result)

    def kernel(points: Array) -> Array:
        return np.concatenate([joint(point[:-1], point[-1:]) for point in points])

    draws = np.column_stack([result.beta_draws, joint.draws])
    return from_kernel(method, draws.reshape(result.n_chains, -1, draws.shape[1]), kernel, rng)


def _chib(result: Any, rng: np.random.Generator) -> Estimate:
    """m = p(y, β*) / p(β* | y) (Chib 1995). A quadrature takes the place of a reduced run."""
    joint, chosen = _Joint(result), result.beta_draws.mean(axis=0)
    xs = joint.draws.mean() + joint.draws.std() * _NODES
    xs += xs[joint(chosen, xs).argmax()] - joint.draws.mean()  # β* fits better than a draw does
    marginal = logsumexp(joint(chosen, xs)) + math.log(xs[1] - xs[0])
    ordinates = _ordinates(result, joint, chosen, rng)
    return Estimate(float(marginal)).minus(
        log_mean_unbounded(ordinates.reshape(result.n_chains, -1))
    )


def _ordinates(result: Any, joint: _Joint, chosen: Array, rng: np.random.Generator) -> Array:
    """log p(β* | λ, σ², y) at each draw, with weights λ drawn to go with it."""
    model, m = result.model, len(chosen)
    prior, scale = (model.terms["mean"], model.terms["sd"]), math.sqrt(result.sigma2_draws.mean())
    arrays = student_arrays(model.y, model.X, *prior, joint.tails, chosen, scale)
    weights = np.ones(result.nobs)
    unweighted = weighted_cross_products(arrays.data, weights)

    def weighted(squares: Array, nu: float, sigma2: float) -> Array:
        draw_weights(rng, squares, nu, sigma2, 1, weights)
        return weighted_cross_products(arrays.data, weights)

    def ordinates(draws: Draws) -> Array:
        products = unweighted
        if joint.student:
            squares = model._squared_errors(slice(None), draws["beta"])
            products = np.array([*map(weighted, squares, draws["nu"], draws["sigma2"])])
        # β* is at zero, so the last row of each factor starts with its standardised distance.
        augmented = products / draws["sigma2"][:, None, None] + arrays.prior
        augmented[:, m, m] = 2 * augmented[:, m, m] + 1  # unused, and kept clear of rounding
        roots = np.linalg.cholesky(augmented)
        logs = np.log(roots[:, range(m), range(m)]).sum(axis=1)
        return logs - np.sum(roots[:, m, :m] ** 2, axis=1) / 2

    parts = result._in_parts(1 + _NUMBERS_AT_ONCE // (result.nobs + m * m))
    constant = np.log(np.diag(arrays.inverse_basis)).sum() - m / 2 * math.log(2 * math.pi)
    return np.concatenate([*map(ordinates, parts)]) + constant
