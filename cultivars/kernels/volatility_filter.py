"""The Gaussian model that a log-variance path follows, given its mixture indicators.

    z_t = h_t + N(0, v_t)
    h_(t+1) = μ + φ (h_t - μ) + σρ (lead_t - slope_t h_t) + N(0, σ² (1 - ρ²))

The term in ρ is the return shock, made linear in h_t (Omori et al. 2007). A random walk has φ = 1.
"""

import math
from typing import NamedTuple

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.protocols import Array

type Parameters = tuple[float, float, float, float]
"""μ, φ, σ and ρ."""

LANES = 16
_BANKED_EVERY = 48
_PHI, _PUSH, _NOISE, _MEAN, _LOADING, _VARIANCE, _PRODUCT = range(0, 7 * LANES, LANES)
_LOG_DET, _SQUARES, _CROSS, _PRECISION, _END = range(7 * LANES, 12 * LANES, LANES)


class Linear(NamedTuple):
    z: Array
    v: Array
    lead: Array
    slope: Array
    first_variance: float  # of h_1 around μ; NaN for the stationary one


@kernel
def first_variance(model: Linear, phi: float, sigma: float) -> float:
    return sigma**2 / (1 - phi**2) if math.isnan(model.first_variance) else model.first_variance


@kernel
def log_likelihoods(model: Linear, trials: Array) -> Array:
    """For each row (φ, σ, ρ), a row (c, s, p): the log likelihood of μ is c + s μ - p μ²/2.

    A Kalman pass waits on its own divisions, so a pass over many trials costs little more than
    one. They sit at fixed offsets in one array, which lets the compiler vectorise across them.
    """
    n, w = min(len(trials), LANES), np.zeros(_END)
    for j in range(n):
        phi, sigma, rho = trials[j, 0], trials[j, 1], trials[j, 2]
        w[_PHI + j], w[_PUSH + j], w[_NOISE + j] = phi, sigma * rho, sigma**2 * (1 - rho**2)
        w[_LOADING + j], w[_PRODUCT + j] = 1.0, 1.0
        w[_VARIANCE + j] = first_variance(model, phi, sigma)
    for t in range(len(model.z)):
        z, v, lead, slope = model.z[t], model.v[t], model.lead[t], model.slope[t]
        for j in range(n):
            variance, mean, loading = w[_VARIANCE + j], w[_MEAN + j], w[_LOADING + j]
            inverse, error = 1 / (variance + v), z - mean
            gain, carried = variance * inverse, w[_PHI + j] - w[_PUSH + j] * slope
            w[_PRODUCT + j] *= variance + v
            w[_SQUARES + j] += error * error * inverse
            w[_CROSS + j] += error * loading * inverse
            w[_PRECISION + j] += loading * loading * inverse
            w[_MEAN + j] = carried * (mean + gain * error) + w[_PUSH + j] * lead
            w[_LOADING + j] = carried * loading * (1 - gain) + 1 - w[_PHI + j]
            w[_VARIANCE + j] = carried * carried * v * gain + w[_NOISE + j]
        if t % _BANKED_EVERY == _BANKED_EVERY - 1 or t == len(model.z) - 1:
            for j in range(n):
                w[_LOG_DET + j] += math.log(w[_PRODUCT + j])
                w[_PRODUCT + j] = 1.0
    out = np.empty((n, 3))
    for j in range(n):
        out[j, 0] = -0.5 * (w[_LOG_DET + j] + w[_SQUARES + j])
        out[j, 1], out[j, 2] = w[_CROSS + j], w[_PRECISION + j]
    return out


@kernel
def set_backward_laws(
    model: Linear, parameters: Parameters, h: Array, first: int, last: int, laws: Array
) -> None:
    """Fill `laws` (3, T) with a, b and s of h_t ~ N(a + b h_(t+1), s²), given h[:first].

    This is the Cholesky factor of the path's tridiagonal precision, in a form that keeps its
    digits as σ goes to zero. The variance is carried as a fraction, so that no step waits for a
    division.
    """
    mu, phi, sigma, rho = parameters
    push, noise, drift = sigma * rho, sigma**2 * (1 - rho**2), mu * (1 - phi)
    mean, variance = mu, first_variance(model, phi, sigma)
    if first > 0:
        before = h[first - 1]
        shock = model.lead[first - 1] - model.slope[first - 1] * before
        mean, variance = drift + phi * before + push * shock, noise
    a, b, s = laws[0, first:last], laws[1, first:last], laws[2, first:last]
    z, v, lead, slope = model.z[first:], model.v[first:], model.lead[first:], model.slope[first:]
    above, below = variance, 1.0
    for t in range(len(a)):
        total, carried = above + v[t] * below, phi - push * slope[t]
        gain = above / total
        a[t], s[t] = mean + gain * (z[t] - mean), gain * v[t]  # filtered mean and variance
        mean = drift + carried * a[t] + push * lead[t]
        above, below = carried**2 * v[t] * above + noise * total, total
        if not 1e-100 < below < 1e100:
            above, below = above / below, 1.0
    end = a[-1], 0.0, math.sqrt(s[-1])
    for t in range(len(a)):
        carried = phi - push * slope[t]
        share = s[t] / (carried**2 * s[t] + noise)
        b[t], s[t] = carried * share, math.sqrt(share * noise)
        a[t] -= b[t] * (drift + carried * a[t] + push * lead[t])
    if last == len(h):
        a[-1], b[-1], s[-1] = end
