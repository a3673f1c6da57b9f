"""The parameters of a log-variance path: their prior, and moves of them for `volatility`."""

import math
from typing import NamedTuple

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.kernels.variates import draw_opposite, slice_step
from cultivars.kernels.volatility_filter import LANES, Linear, Parameters, log_likelihoods
from cultivars.protocols import Array

_WIDTH, _SHEAR = 9.5, 0.7


class VolatilityPrior(NamedTuple):
    """NaN in `phi_a`, `shape` or `rho_a` holds that parameter fixed."""

    mu_variance: float  # around a mean that each call gives; 0 fixes μ
    first_variance: float = math.nan  # of h_1 around μ; NaN for the stationary one
    phi_a: float = math.nan  # (φ + 1)/2 ~ Beta(phi_a, phi_b)
    phi_b: float = math.nan
    shape: float = math.nan  # p(σ²) ∝ (σ²)^(shape - 1) exp(-rate σ² - scale/σ²)
    rate: float = 0.0
    scale: float = 0.0
    rho_a: float = math.nan  # (ρ + 1)/2 ~ Beta(rho_a, rho_b)
    rho_b: float = math.nan


@kernel
def log_prior(prior: VolatilityPrior, phi: float, sigma: float, rho: float) -> float:
    """As a density of atanh φ, log σ and atanh ρ."""
    total = 2 * prior.shape * math.log(sigma) - prior.rate * sigma**2 - prior.scale / sigma**2
    if not math.isnan(prior.phi_a):
        total += prior.phi_a * math.log1p(phi) + prior.phi_b * math.log1p(-phi)
    if not math.isnan(prior.rho_a):
        total += prior.rho_a * math.log1p(rho) + prior.rho_b * math.log1p(-rho)
    return total


@kernel
def _jump(
    rng: np.random.Generator, prior: VolatilityPrior, width: float, start: Array, out: Array
) -> None:
    """A symmetric step from (φ, σ, ρ). φ tends to fall as σ rises, as it does in a posterior."""
    step = width * rng.standard_normal()
    out[0], out[1], out[2] = start[0], start[1] * math.exp(step), start[2]
    if not math.isnan(prior.phi_a):
        out[0] = math.tanh(math.atanh(start[0]) + width * rng.standard_normal() - _SHEAR * step)
    if not math.isnan(prior.rho_a):
        out[2] = math.tanh(math.atanh(start[2]) + 0.6 * width * rng.standard_normal())


@kernel
def propose_parameters(
    rng: np.random.Generator, prior: VolatilityPrior, mu_mean: float, model: Linear, at: Parameters
) -> Parameters:
    """Choose among trials around a point near the present one, and it too (Tjelmeland 2004)."""
    trials, centre, scores = np.empty((LANES, 3)), np.empty(3), np.empty(LANES)
    trials[0, 0], trials[0, 1], trials[0, 2] = at[1], at[2], at[3]
    width = _WIDTH / math.sqrt(len(model.z) + 30) * math.exp(2 * rng.random() - 1)
    _jump(rng, prior, width, trials[0], centre)
    for j in range(1, LANES):
        _jump(rng, prior, width, centre, trials[j])
    likelihoods, variance = log_likelihoods(model, trials), prior.mu_variance
    for j in range(LANES):
        constant, shift, precision = likelihoods[j, 0], likelihoods[j, 1], likelihoods[j, 2]
        score = constant + mu_mean * (shift - 0.5 * precision * mu_mean)
        shift, spread = shift - precision * mu_mean, 1 + variance * precision
        score += 0.5 * (shift**2 * variance / spread - math.log(spread))
        score += log_prior(prior, trials[j, 0], trials[j, 1], trials[j, 2])
        scores[j] = -math.inf if math.isnan(score) else score
        likelihoods[j, 1], likelihoods[j, 2] = shift, variance / spread
    j = draw_opposite(rng, scores, trials[:, 1])
    shift, spread = likelihoods[j, 1], likelihoods[j, 2]
    mu = mu_mean + spread * shift + math.sqrt(spread) * rng.standard_normal()
    return mu, trials[j, 0], trials[j, 1], trials[j, 2]


@kernel
def _log_density_of_level(level: float, given: tuple[float, float, float]) -> float:
    shift, precision, squares = given
    return level * (shift - 0.5 * precision * level) - 0.5 * squares * math.exp(level)


@kernel
def trade_level(
    rng: np.random.Generator, at: Parameters, h: Array, sign: float, sized: Array, variances: Array
) -> float:
    """Add `sign` times a level to a path of mean zero, and multiply `sized` by exp(level/2).

    Those coefficients are N(0, `variances`) a priori, and the two changes together leave the
    likelihood as it is (Liu and Wu 1999). Returns the multiplier.
    """
    _, phi, sigma, _ = at
    precision, shift = (1 - phi**2) + (len(h) - 1) * (1 - phi) ** 2, (1 - phi**2) * h[0]
    for t in range(1, len(h)):
        shift += (1 - phi) * (h[t] - phi * h[t - 1])
    squares = 0.0
    for i in range(len(sized)):
        squares += sized[i] ** 2 / variances[i]
    given = (0.5 * len(sized) - sign * shift / sigma**2, precision / sigma**2, squares)
    level = slice_step(_log_density_of_level, rng, 0.0, 1.0, given)
    for t in range(len(h)):
        h[t] += sign * level
    for i in range(len(sized)):
        sized[i] *= math.exp(0.5 * level)
    return math.exp(0.5 * level)
