"""The prior and the first-order posterior, with each bounded parameter mapped to the real line."""

import math
from typing import NamedTuple

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.kernels.dsge.equations import Equations
from cultivars.kernels.dsge.kalman import Sample
from cultivars.kernels.dsge.score import kalman_score
from cultivars.kernels.dsge.tape import Indices, run
from cultivars.protocols import Array


class Priors(NamedTuple):
    """The d estimated parameters. `code` reads the first d slots, and writes slot d."""

    parameters: Array  # the values of all, estimated or not
    estimated: Indices
    lower: Array
    upper: Array
    code: Indices
    slots: Array


@kernel
def log_prior(priors: Priors, theta: Array) -> float:
    slots = priors.slots.copy()
    for i, value in enumerate(theta):
        if not priors.lower[i] < value < priors.upper[i]:
            return -math.inf
        slots[i] = value
    run(priors.code, slots)
    return slots[len(theta)]


@kernel
def constrain(priors: Priors, point: Array) -> tuple[Array, Array, float]:
    """All the parameters at `point`, the slope of each estimated one, and its log prior density."""
    parameters, theta = priors.parameters.copy(), np.empty(len(point))
    slopes, log_jacobian = np.empty(len(point)), 0.0
    for i, x in enumerate(point):
        low, high = priors.lower[i], priors.upper[i]
        if math.isfinite(low) and math.isfinite(high):
            share = 1 / (1 + math.exp(-x))
            value, slope = low + (high - low) * share, (high - low) * share / (1 + math.exp(x))
        elif math.isfinite(low):
            value, slope = low + math.exp(x), math.exp(x)
        elif math.isfinite(high):
            value, slope = high - math.exp(-x), math.exp(-x)
        else:
            value, slope = x, 1.0
        log_jacobian += math.log(slope)
        theta[i] = parameters[priors.estimated[i]] = value
        slopes[i] = slope
    density = log_prior(priors, theta) + log_jacobian
    return parameters, slopes, density if math.isfinite(density) else -math.inf


@kernel
def _prior_slopes(priors: Priors, point: Array) -> Array:
    """The gradient of that density, by central differences."""
    slopes, moved = np.empty(len(point)), point.copy()
    for i, x in enumerate(point):
        step = 1e-6 * max(abs(x), 1e-2)
        moved[i] = x + step
        above = constrain(priors, moved)[2]
        moved[i] = x - step
        slopes[i], moved[i] = (above - constrain(priors, moved)[2]) / (2 * step), x
    return slopes


@kernel
def unconstrain(priors: Priors, theta: Array) -> Array:
    """The point at which the estimated parameters are `theta`."""
    point = np.zeros(len(theta))
    for i, value in enumerate(theta):
        low, high = priors.lower[i], priors.upper[i]
        point[i] = 0.0 if math.isfinite(low) or math.isfinite(high) else value
        point[i] += math.log(value - low) if math.isfinite(low) else 0.0
        point[i] -= math.log(high - value) if math.isfinite(high) else 0.0
    return point


@kernel
def with_gradient(
    model: Equations, sample: Sample, priors: Priors, point: Array
) -> tuple[float, Array]:
    """The log posterior of `point` and its gradient; or -inf and zeros."""
    parameters, slopes, density = constrain(priors, point)
    if density == -math.inf:
        return density, np.zeros(len(point))
    value, gradient = kalman_score(model, sample, parameters, priors.estimated)
    for i, slope in enumerate(_prior_slopes(priors, point)):
        total = slope + slopes[i] * gradient[i]
        gradient[i] = total if math.isfinite(total + value) else 0.0
    return density + value, gradient
