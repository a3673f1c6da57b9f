"""What follows from a decision rule whose last rows are the states: paths and moments."""

import numpy as np

from cultivars.kernels.dsge.kalman import stationary_covariance
from cultivars.kernels.dsge.matrices import congruent, stein, tensor_stein
from cultivars.kernels.dsge.particles import second_order_mean, semidefinite_root
from cultivars.kernels.dsge.rule import Rule, simulate
from cultivars.protocols import Array

type Start = tuple[Array, Array, Array]
"""The states' first-order mean (s,) and covariance, and their second-order part (s,)."""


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


def stationary_start(rule: Rule) -> Start:
    covariance = stationary_covariance(rule)
    return np.zeros(len(covariance)), covariance, second_order_mean(rule, covariance)[:, 0]


def draw_path(rule: Rule, start: Start, steps: int, rng: np.random.Generator) -> Array:
    """(steps, k) Levels, from states that are distributed as `start`."""
    mean, covariance, second = start
    first = mean + semidefinite_root(covariance) @ rng.standard_normal(len(mean))
    shocks = rng.standard_normal((steps, rule.impact.shape[1], 1))
    deviations = simulate(rule, first.reshape(-1, 1), second.reshape(-1, 1), shocks)
    return rule.steady[: n_shown(rule)] + deviations[..., 0]


def predictive(rule: Rule, start: Start, steps: int) -> tuple[Array, Array]:
    """At first order, the means (steps, k) and covariances (steps, k, k) that follow `start`."""
    (mean, covariance, _), k, fresh = start, n_shown(rule), rule.impact @ rule.impact.T
    means, covariances = np.empty((steps, k)), np.empty((steps, k, k))
    for step in range(steps):
        mean, covariance = rule.lagged @ mean, rule.lagged @ covariance @ rule.lagged.T + fresh
        means[step], covariances[step] = mean[:k], covariance[:k, :k]
        mean, covariance = mean[k:], covariance[k:, k:]
    return rule.steady[:k] + means, covariances


def moments(rule: Rule, lags: int) -> tuple[Array, Array]:
    """The stationary mean (k,), and Cov(y_t, y_(t-j)) for j = 0 to `lags`, (lags + 1, k, k).

    The two parts of a pruned solution are uncorrelated, since the first is linear in normal
    shocks and the second quadratic (Andreasen, Fernández-Villaverde and Rubio-Ramírez 2018).
    """
    k, (_, states, second) = n_shown(rule), stationary_start(rule)
    mean, covariance = rule.steady.copy(), rule.lagged @ states @ rule.lagged.T
    covariances = [covariance + rule.impact @ rule.impact.T]
    for _ in range(lags):
        covariances.append(rule.lagged @ covariances[-1][k:])
    if not rule.quadratic.size:
        return mean[:k], np.array(covariances)[:, :k, :k]
    inputs = np.eye(len(states) + rule.impact.shape[1])
    inputs[: len(states), : len(states)] = states
    mean += rule.lagged @ second + rule.quadratic @ inputs.ravel() + rule.risk
    return mean[:k], np.add(covariances, _second_order_covariances(rule, inputs, lags))[:, :k, :k]


def _second_order_covariances(rule: Rule, inputs: Array, lags: int) -> list[Array]:
    """Of the second-order part, given the covariance `inputs` of w."""
    s, k, lagged = rule.lagged.shape[1], n_shown(rule), rule.lagged
    transition, onward = lagged[k:], np.hstack([lagged, rule.impact])[k:].T.copy()
    on_states = congruent(rule.quadratic, np.eye(len(inputs), s))
    with_inputs = 2 * congruent(rule.quadratic, inputs)  # Cov(quadratic term, w ⊗ w)
    fresh = congruent(with_inputs, onward)
    held = tensor_stein(transition, fresh[k:], transition.T.copy())
    with_squares = lagged @ congruent(held, transition.T.copy()) + fresh  # with the new s ⊗ s
    cross = lagged @ held @ on_states.T
    added = with_inputs @ rule.quadratic.T + cross + cross.T
    covariances = [
        lagged @ stein(transition, added[k:, k:].copy(), transition.T.copy()) @ lagged.T + added
    ]
    for _ in range(lags):
        covariances.append(lagged @ covariances[-1][k:] + on_states @ with_squares.T)
        with_squares = congruent(with_squares, transition.T.copy())
    return covariances
