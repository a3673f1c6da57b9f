"""The log-variance block: errors e_t ~ N(0, exp h_t), with h an AR(1) or a random walk.

Indicators (`mixture`) give a Gaussian stand-in for the model (`volatility_filter`), which serves
as a proposal. Each move is then accepted by the ratio of exact to stand-in density, so the chain
has the exact posterior (Kim, Shephard and Chib 1998).

1. φ, σ and ρ move with h and μ integrated out. The path follows, keeping its standardised
   distance from its conditional mean. It then changes little, so long samples accept this too.
2. The path is drawn again in blocks of random length.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cultivars.kernels.compiler import kernel
from cultivars.kernels.mixture import MEANS, VARIANCES, draw_indicators, probability
from cultivars.kernels.volatility_filter import (
    Linear,
    Parameters,
    set_backward_laws,
)
from cultivars.kernels.volatility_parameters import VolatilityPrior, propose_parameters
from cultivars.protocols import Array

_SHORTEST_BLOCK = 40


class Observed(NamedTuple):
    """`errors` drive the leverage, and are empty without it. `logs` shape only the proposal."""

    squares: Array
    errors: Array
    logs: Array
    indicators: NDArray[np.uint8]


@kernel
def linearised(data: Observed, first_variance: float) -> Linear:
    n = len(data.logs)
    z, v, lead, slope = np.empty(n), np.empty(n), np.zeros(n), np.zeros(n)
    for t in range(n):
        z[t], v[t] = data.logs[t] - MEANS[data.indicators[t]], VARIANCES[data.indicators[t]]
    for t in range(len(data.errors)):
        slope[t] = 0.5 * data.errors[t] * math.exp(v[t] / 8 - z[t] / 2)
        lead[t] = slope[t] * (2 + z[t])
    return Linear(z, v, lead, slope, first_variance)


@kernel
def set_weights(
    data: Observed, model: Linear, at: Parameters, h: Array, first: int, last: int, out: Array
) -> None:
    """Each date's exact over stand-in density, times q(s | h): it is exp(out[0]) · out[1]."""
    mu, phi, sigma, rho = at
    for t in range(np.uint64(first), np.uint64(last)):
        misfit = (model.z[t] - h[t]) ** 2 / model.v[t]
        out[0, t] = 0.5 * (misfit - h[t] - data.squares[t] * math.exp(-h[t]))
        out[1, t] = probability(data.logs[t] - h[t], data.indicators[t])
    for t in range(first, min(last, len(data.errors) - 1)):
        step = (h[t + 1] - mu - phi * (h[t] - mu)) / sigma
        exact = step - rho * data.errors[t] * math.exp(-0.5 * h[t])
        linear = step - rho * (model.lead[t] - model.slope[t] * h[t])
        out[0, t] += 0.5 * (linear**2 - exact**2) / (1 - rho**2)


@kernel
def accept(rng: np.random.Generator, trial: Array, weights: Array, first: int, last: int) -> bool:
    """Decide by the weights of these dates, and keep the trial's if it wins."""
    total = 0.0
    for start in range(first, last, 32):
        product = 1.0
        for t in range(np.uint64(start), np.uint64(min(start + 32, last))):
            total += trial[0, t] - weights[0, t]
            product *= trial[1, t] / weights[1, t]
        total += math.log(product)
    if not math.log(1 - rng.random()) < total:
        return False
    for t in range(np.uint64(first), np.uint64(last)):
        weights[0, t], weights[1, t] = trial[0, t], trial[1, t]
    return True


@kernel
def _carry_path(model: Linear, before: Parameters, after: Parameters, h: Array, out: Array) -> None:
    """The path that has, under `after`, the standardised shocks that `h` has under `before`."""
    old, new = np.empty((3, len(h))), np.empty((3, len(h)))
    set_backward_laws(model, before, h, 0, len(h), old)
    set_backward_laws(model, after, h, 0, len(h), new)
    was = now = 0.0
    for back in range(len(h)):
        t = np.uint64(len(h) - 1 - back)
        shock = (h[t] - old[0, t] - old[1, t] * was) / old[2, t]
        was, now = h[t], new[0, t] + new[2, t] * shock + new[1, t] * now
        out[t] = now


@kernel
def _redraw_in_blocks(
    rng: np.random.Generator,
    data: Observed,
    model: Linear,
    at: Parameters,
    h: Array,
    weights: Array,
) -> None:
    n = len(h)
    laws, trial, trial_weights = np.empty((3, n)), h.copy(), np.empty((2, n))
    length = int(_SHORTEST_BLOCK * (2 * n / _SHORTEST_BLOCK + 1) ** rng.random())
    for start in range(-int(length * rng.random()), n, length):
        first, last = max(start, 0), min(start + length, n)
        set_backward_laws(model, at, h, first, last, laws)
        later = h[last] if last < n else 0.0
        for back in range(last - first):
            t = np.uint64(last - 1 - back)
            later = laws[0, t] + laws[2, t] * rng.standard_normal() + laws[1, t] * later
            trial[t] = later
        touched = max(first - 1, 0)  # the step into the block
        set_weights(data, model, at, trial, touched, last, trial_weights)
        kept, other = (
            (trial, h) if accept(rng, trial_weights, weights, touched, last) else (h, trial)
        )
        for t in range(np.uint64(first), np.uint64(last)):  # type: ignore[assignment]
            other[t] = kept[t]


@kernel
def update_volatility(
    rng: np.random.Generator,
    prior: VolatilityPrior,
    mu_mean: float,
    data: Observed,
    at: Parameters,
    h: Array,
) -> Parameters:
    """Both moves, given the indicators."""
    n, model = len(h), linearised(data, prior.first_variance)
    weights, current = np.empty((2, n)), at
    set_weights(data, model, at, h, 0, n, weights)
    if not math.isnan(prior.shape):
        proposed = propose_parameters(rng, prior, mu_mean, model, at)
        trial, trial_weights = np.empty(n), np.empty((2, n))
        _carry_path(model, at, proposed, h, trial)
        set_weights(data, model, proposed, trial, 0, n, trial_weights)
        if accept(rng, trial_weights, weights, 0, n):
            current = proposed
            for t in range(n):
                h[t] = trial[t]
    _redraw_in_blocks(rng, data, model, current, h, weights)
    return current


@kernel
def log_squares(squares: Array) -> Array:
    """Held above a floor far below the mean, so that an error of zero gives a usable proposal."""
    logs, floor = np.empty_like(squares), 0.0
    for square in squares:
        floor += 1e-13 * square / len(squares)
    for t in range(len(squares)):
        logs[t] = math.log(max(squares[t], floor))
    return logs


@kernel
def draw_volatility(
    rng: np.random.Generator,
    prior: VolatilityPrior,
    mu_mean: float,
    squares: Array,
    errors: Array,
    at: Parameters,
    h: Array,
) -> Parameters:
    """Update `h`, and return the new parameters.

    The indicators are drawn here and dropped, so they always belong to the present errors
    (Del Negro and Primiceri 2015). Under t errors, `squares` are times their weights.
    """
    logs = log_squares(squares)
    data = Observed(squares, errors, logs, draw_indicators(rng, logs, h))
    return update_volatility(rng, prior, mu_mean, data, at, h)


@kernel
def draw_column(
    rng: np.random.Generator,
    prior: VolatilityPrior,
    mu_mean: float,
    squares: Array,
    at: Parameters,
    paths: Array,
    j: int,
) -> Parameters:
    """`draw_volatility` for column j of `paths` (T, k), without leverage."""
    h = np.empty(len(paths))
    for t in range(len(h)):
        h[t] = paths[t, j]
    drawn = draw_volatility(rng, prior, mu_mean, squares, h[:0], at, h)
    for t in range(len(h)):
        paths[t, j] = h[t]
    return drawn
