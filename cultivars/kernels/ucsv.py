"""The sweep of the local level model with stochastic volatility (Stock and Watson 2007)."""

import math
from typing import NamedTuple

import numpy as np

from cultivars.kernels.compiler import inlined, kernel
from cultivars.kernels.states import Factored, Walk, draw_path, factored
from cultivars.kernels.sweep import State, Stretch, repeat
from cultivars.kernels.volatility import draw_column
from cultivars.kernels.volatility_parameters import VolatilityPrior, log_prior
from cultivars.protocols import Array

STATE = ("initial_trend", "trend", "h", "sigma")
NOISE, TREND = 0, 1
_BUMPS = 4


class UCSVArrays(NamedTuple):
    y: Array
    trend_mean: float
    trend_variance: float
    h_mean: float
    prior: VolatilityPrior
    sigma: float  # if it is not drawn


@kernel
def _trend_model(arrays: UCSVArrays, h: Array) -> Walk:
    """The trend less its prior mean, from the date before the sample."""
    loadings, targets = np.zeros((len(h) + 1, 1, 1)), np.zeros((len(h) + 1, 1))
    for t in range(len(h)):
        loadings[t + 1, 0, 0] = math.exp(-0.5 * h[t, NOISE])
        targets[t + 1, 0] = loadings[t + 1, 0, 0] * (arrays.y[t] - arrays.trend_mean)
    return Walk(loadings, targets, np.full((1, 1), 1 / arrays.trend_variance))


@kernel
def _given(walk: Walk, g: Array) -> Factored:
    steps = np.empty(len(g))
    for t in range(len(g)):
        steps[t] = math.exp(-g[t])
    return factored(walk, steps)


@kernel
def _log_walk(g: Array, arrays: UCSVArrays, sigma: float) -> float:
    total = (g[0] - arrays.h_mean) ** 2 / arrays.prior.first_variance
    for t in range(1, len(g)):
        total += ((g[t] - g[t - 1]) / sigma) ** 2
    return -0.5 * total


@kernel
def _move_trend_variance(
    rng: np.random.Generator, arrays: UCSVArrays, walk: Walk, h: Array, sigmas: Array
) -> Factored:
    """Bend the trend's log variance, and stretch it with its σ, with the trend integrated out.

    The trend's steps pin that path down far more than the data do, so alone they move it slowly.
    """
    g, trial = h[:, TREND].copy(), np.empty(len(h))
    current = _given(walk, g)
    for move in range(_BUMPS + (len(sigmas) > 0)):
        sigma = sigmas[TREND] if len(sigmas) else arrays.sigma
        centre, factor = int(len(g) * rng.random()), 1.0
        if move < _BUMPS:
            reach = len(g) * math.exp(1 - 3 * rng.random())
            height = min(0.8, sigma * math.sqrt(reach)) * rng.standard_normal()
            for t in range(len(g)):
                trial[t] = g[t] + height * max(0.0, 1 - abs(t - centre) / reach)
            gain = _log_walk(trial, arrays, sigma) - _log_walk(g, arrays, sigma)
        else:
            factor = math.exp(0.3 * rng.standard_normal())
            for t in range(len(g)):
                trial[t] = g[centre] + factor * (g[t] - g[centre])
            gain = _log_walk(trial, arrays, factor * sigma) - _log_walk(g, arrays, sigma)
            gain += log_prior(arrays.prior, 1.0, factor * sigma, 0.0)
            gain -= log_prior(arrays.prior, 1.0, sigma, 0.0)
        other = _given(walk, trial)
        if math.log(1 - rng.random()) < gain + other.log_likelihood - current.log_likelihood:
            current, g, trial = other, trial, g
            if move == _BUMPS:
                sigmas[TREND] *= factor
    for t in range(len(g)):
        h[t, TREND] = g[t]
    return current


@inlined
def ucsv_sweep(rng: np.random.Generator, state: State, arrays: UCSVArrays) -> None:
    """Draw the trend, then the log variances of the noise and of the trend's steps."""
    initial, trend, h, sigmas = state[0], state[1], state[2].reshape((-1, 2)), state[3]
    path = draw_path(rng, _move_trend_variance(rng, arrays, _trend_model(arrays, h), h, sigmas))
    initial[0], squares = arrays.trend_mean + path[0, 0], np.empty((2, len(h)))
    for t in range(len(h)):
        trend[t] = arrays.trend_mean + path[t + 1, 0]
        squares[NOISE, t] = (arrays.y[t] - arrays.trend_mean - path[t + 1, 0]) ** 2
        squares[TREND, t] = (path[t + 1, 0] - path[t, 0]) ** 2
    for j in range(2):
        at = (arrays.h_mean, 1.0, sigmas[j] if len(sigmas) else arrays.sigma, 0.0)
        drawn = draw_column(rng, arrays.prior, arrays.h_mean, squares[j], at, h, j)
        if len(sigmas):
            sigmas[j] = drawn[2]


@kernel
def ucsv_loop(
    rng: np.random.Generator, state: State, arrays: UCSVArrays, out: State, span: Stretch
) -> None:
    repeat(ucsv_sweep, rng, state, arrays, out, span)
