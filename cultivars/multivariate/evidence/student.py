"""The evidence of a VAR with t errors, by bridge sampling.

A general normal proposal would need more draws to fit than a run has, so each one here has the
posterior's own form. Under a conjugate prior, B and Σ are integrated out, which leaves ν and the
weights. Under independent variances, the weights are integrated out instead.
"""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import digamma, gammaln

from cultivars.bayes.evidence.estimators import Estimate, bridge_ratios, require_enough
from cultivars.kernels.hyper import log_posterior
from cultivars.kernels.tails import stretch
from cultivars.multivariate.inverse_wishart import (
    draw_inverse_wishart,
    fit_inverse_wishart,
    log_inverse_wishart,
    log_normal,
)
from cultivars.multivariate.posterior import prior_df
from cultivars.protocols import Array, Draws

_MOST_DRAWS, _AT_ONCE = 2000, 100


def bridge(result: Any, rng: np.random.Generator) -> Estimate:
    """The proposal is fitted to the first half of each chain, and scored at the second."""
    model, n = result.model, result.n_kept // result.n_chains
    require_enough(n // 2)
    places = np.arange(result.n_kept).reshape(-1, n)
    thin = (result.n_kept - 1) // (2 * _MOST_DRAWS) + 1
    fitted, scored = result._take(places[:, : n // 2 : thin].ravel()), places[:, n // 2 :: thin]

    def log_ratio(point: Draws) -> Array:
        nu = point["nu"]
        return space.log_ratio(point) + model.nu.log_density(nu) - tails.log_density(nu)

    tails = _Nu(model, fitted["nu"])
    space = (_OverWeights if model.terms.conjugate else _OverParameters)(model, fitted)
    parts = np.array_split(scored.ravel(), scored.size // _AT_ONCE + 1)
    posterior = np.concatenate([log_ratio(space.point(result._take(part), rng)) for part in parts])
    proposed = [log_ratio(space.propose(tails.draw(len(part), rng), rng)) for part in parts]
    return bridge_ratios(posterior.reshape(scored.shape), np.concatenate(proposed))


def _sizes(nu: Array, k: int) -> Array:
    """How Σ grows with ν."""
    return np.array([stretch(value, k) for value in nu])


def _log_gamma(x: Array, shape: Array, rate: Array) -> Array:
    return np.sum(shape * np.log(rate * x) - rate * x - np.log(x) - gammaln(shape), axis=1)


class _Nu:
    """A grid's frequencies, each count raised by one; or a log-normal above the lower bound."""

    def __init__(self, model: Any, nu: Array) -> None:
        self._lower, self._grid = model.nu.support()
        if self._grid is None:
            logs = np.log(nu - self._lower)
            self._mean, self._sd = logs.mean(), logs.std()
        else:
            counts = 1 + np.equal.outer(nu, self._grid).sum(axis=0)
            self._shares = counts / counts.sum()

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        if self._grid is None:
            return self._lower + rng.lognormal(self._mean, self._sd, n)
        return rng.choice(self._grid, n, p=self._shares)

    def log_density(self, nu: Array) -> Array:
        if self._grid is not None:
            return np.log(np.equal.outer(nu, self._grid) @ self._shares)
        z = (np.log(nu - self._lower) - self._mean) / self._sd
        return -(z**2) / 2 - np.log(np.sqrt(2 * np.pi) * self._sd * (nu - self._lower))


class _OverWeights:
    """Each weight's Gamma conditional, widened for the uncertainty in its row's distance."""

    def __init__(self, model: Any, draws: Draws) -> None:
        self._model, self._k, self._arrays = model, len(model.names), model._sweep().arrays
        distances = self._distances(draws) * _sizes(draws["nu"], self._k)[:, None]
        self._mean, self._sd = distances.mean(axis=0), distances.std(axis=0)

    def _distances(self, draws: Draws) -> Array:
        return self._model._distances(slice(None), draws)[0]

    def _gamma(self, nu: Array) -> tuple[Array, Array]:
        size, nu = _sizes(nu, self._k)[:, None], nu[:, None]
        total = nu + self._mean / size
        extra = (self._sd / size / total) ** 2
        shape = 1 / (2 / (nu + self._k) + extra)
        mean_log = digamma((nu + self._k) / 2) - np.log(total / 2) + extra / 2
        return shape, np.exp(digamma(shape) - mean_log)

    def point(self, draws: Draws, rng: np.random.Generator) -> Draws:
        nu = draws["nu"][:, None]
        weights = rng.gamma((nu + self._k) / 2, 2 / (nu + self._distances(draws)))
        return {"nu": draws["nu"], "weights": weights}

    def propose(self, nu: Array, rng: np.random.Generator) -> Draws:
        shape, rate = self._gamma(nu)
        return {"nu": nu, "weights": rng.gamma(shape, 1 / rate)}

    def log_ratio(self, point: Draws) -> Array:
        """log p(data, weights | ν), less the proposal's."""
        nu, weights, (rows, model, _) = point["nu"], point["weights"], self._arrays
        work = np.empty_like(model.prior)
        given = [log_posterior(np.empty(0), model, rows.values, row, work) for row in weights]
        half = nu[:, None] / 2
        return given + _log_gamma(weights, half, half) - _log_gamma(weights, *self._gamma(nu))


class _OverParameters:
    """An inverse Wishart whose size follows ν, and a normal with B's mean curvature."""

    def __init__(self, model: Any, draws: Draws) -> None:
        terms, centring, nu = model.terms, model.design.centring, draws["nu"][:, None]
        (m, k), self._model = terms.mean.shape, model
        self._dummies = centring.rows(terms.dummy_x, terms.dummy_y)
        self._scale, self._df = fit_inverse_wishart(draws["sigma"] / self._size(draws["nu"]))
        self._mean = centring.coefficients(draws["beta"]).mean(axis=0)
        distances = model._distances(slice(None), draws)[0]
        weights = (nu + k) / (nu + distances) * (1 - 2 / k * distances / (nu + distances))
        rows = model.design.rows * np.sqrt(weights.mean(axis=0).clip(0))[:, None]
        x = np.vstack([rows, self._dummies])[:, :m]
        precision = np.kron(x.T @ x, np.linalg.inv(draws["sigma"]).mean(axis=0))
        self._root = np.linalg.cholesky(precision + np.diag(1 / terms.variance.ravel()))

    def _size(self, nu: Array) -> Array:
        return _sizes(nu, len(self._model.names))[:, None, None]

    def point(self, draws: Draws, rng: np.random.Generator) -> Draws:
        return draws

    def propose(self, nu: Array, rng: np.random.Generator) -> Draws:
        normal = rng.standard_normal((self._mean.size, len(nu)))
        steps = solve_triangular(self._root, normal, lower=True, trans=1).T
        beta = self._model.design.centring.uncentred(
            self._mean + steps.reshape(-1, *self._mean.shape)
        )
        sigma = draw_inverse_wishart(self._scale, self._df, len(nu), rng) * self._size(nu)
        return {"beta": beta, "sigma": sigma, "nu": nu}

    def log_ratio(self, point: Draws) -> Array:
        """log p(data, dummies, B, Σ | ν), less the proposal's."""
        model, terms, sigma = self._model, self._model.terms, point["sigma"]
        beta, (m, k) = model.design.centring.coefficients(point["beta"]), terms.mean.shape
        errors = self._dummies[:, m:] - self._dummies[:, :m] @ beta
        z = (beta - self._mean).reshape(len(beta), -1) @ self._root
        squares = (beta - terms.mean) ** 2 / terms.variance + np.log(terms.variance)
        return (
            model._log_likelihood(slice(None), point).sum(axis=1)
            + log_normal(sigma, errors.mT @ errors, len(self._dummies))
            + log_inverse_wishart(sigma, np.diag(terms.scales**2), prior_df(k))
            - log_inverse_wishart(sigma, self._scale * self._size(point["nu"]), self._df)
            + (np.sum(z**2, axis=1) - squares.sum(axis=(1, 2))) / 2
            - np.log(np.diag(self._root)).sum()
        )
