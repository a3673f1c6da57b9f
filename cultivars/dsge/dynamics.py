"""What follows from a decision rule whose last rows are the states: paths and moments."""

import numpy as np

from cultivars.kernels.dsge.kalman import stationary_covariance
from cultivars.kernels.dsge.moments import second_order_covariances, second_order_mean
from cultivars.kernels.dsge.particles import semidefinite_root, stationary_start
from cultivars.kernels.dsge.rule import Rule, simulate
from cultivars.protocols import Array

type States = tuple[Array, Array]
"""Their first-order and second-order parts, each (s,)."""


def linear(rule: Rule) -> Rule:
    return rule._replace(quadratic=rule.quadratic[:, :0].copy(), risk=0 * rule.risk)


def n_shown(rule: Rule) -> int:
    """How many rows come before the states."""
    return len(rule.steady) - rule.lagged.shape[1]


def from_rest(rule: Rule, shocks: Array) -> Array:
    """(T, k, N) Deviations under `shocks` (T, shocks, N), from the steady state."""
    rest = np.zeros((rule.lagged.shape[1], shocks.shape[2]))
    return simulate(rule, rest, rest, np.ascontiguousarray(shocks))


def responses(rule: Rule, horizon: int) -> Array:
    """(horizon + 1, k, shocks) The effects of one sd more of each shock.

    Under pruning, this is also the mean effect over the stationary distribution.
    """
    n = rule.impact.shape[1]
    shocks = np.zeros((horizon + 1, n, n + 1))
    shocks[0, :, :n] = np.eye(n)
    paths = from_rest(rule, shocks)
    return paths[..., :n] - paths[..., n:]


def draw_normal(mean: Array, covariance: Array, rng: np.random.Generator) -> States:
    """First-order states."""
    return mean + semidefinite_root(covariance) @ rng.standard_normal(len(mean)), 0 * mean


def draw_stationary(rule: Rule, rng: np.random.Generator) -> States:
    """Normal states with the stationary means and covariances; with a unit root, at rest."""
    covariance = stationary_covariance(rule)
    if not rule.quadratic.size or np.isnan(covariance).any():
        return draw_normal(np.zeros(len(covariance)), np.nan_to_num(covariance), rng)
    mean, root = stationary_start(rule, covariance)
    first, second = np.split(mean[:, 0] + root @ rng.standard_normal(len(root)), 2)
    return first, second


def draw_path(rule: Rule, start: States, steps: int, rng: np.random.Generator) -> Array:
    """(steps, k) Levels."""
    shocks = rng.standard_normal((steps, rule.impact.shape[1], 1))
    deviations = simulate(rule, start[0].reshape(-1, 1), start[1].reshape(-1, 1), shocks)
    return rule.steady[: n_shown(rule)] + deviations[..., 0]


def predictive(rule: Rule, mean: Array, covariance: Array, steps: int) -> tuple[Array, Array]:
    """At first order, the means (steps, k) and covariances that follow such normal states."""
    k, fresh = n_shown(rule), rule.impact @ rule.impact.T
    means, covariances = np.empty((steps, k)), np.empty((steps, k, k))
    for step in range(steps):
        mean, covariance = rule.lagged @ mean, rule.lagged @ covariance @ rule.lagged.T + fresh
        means[step], covariances[step] = mean[:k], covariance[:k, :k]
        mean, covariance = mean[k:], covariance[k:, k:]
    return rule.steady[:k] + means, covariances


def moments(rule: Rule, lags: int) -> tuple[Array, Array]:
    """The stationary mean (k,), and Cov(y_t, y_(t-j)) for j = 0 to `lags`, (lags + 1, k, k)."""
    k, states = n_shown(rule), stationary_covariance(rule)
    first = [rule.lagged @ states @ rule.lagged.T + rule.impact @ rule.impact.T]
    for _ in range(lags):
        first.append(rule.lagged @ first[-1][k:])
    mean, covariances = rule.steady.copy(), np.array(first)
    if rule.quadratic.size:
        mean += second_order_mean(rule, states)[:, 0]
        covariances += second_order_covariances(rule, states, lags)
    return mean[:k], covariances[:, :k, :k]
