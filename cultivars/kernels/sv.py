"""The sweep of the univariate stochastic volatility model, y_t = c + exp(h_t/2) ε_t."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cultivars.kernels.compiler import inlined, kernel
from cultivars.kernels.sweep import State, Stretch, repeat
from cultivars.kernels.tails import TailPrior, draw_unit_precisions, propose_unit_nu
from cultivars.kernels.variates import draw_within
from cultivars.kernels.volatility import draw_volatility
from cultivars.kernels.volatility_filter import Parameters
from cultivars.kernels.volatility_parameters import VolatilityPrior
from cultivars.protocols import Array

STATE = ("mu", "phi", "sigma", "rho", "nu", "const", "unrounded", "h")


class SVArrays(NamedTuple):
    y: Array
    zeros: NDArray[np.int64]  # the dates at which y was rounded to zero
    rounding: float  # from within this distance
    mu_mean: float
    prior: VolatilityPrior
    const_mean: float
    const_variance: float
    tails: TailPrior


@kernel
def _innovation(h: Array, t: int, at: Parameters) -> float:
    mu, phi, sigma, _ = at
    return (h[t + 1] - mu - phi * (h[t] - mu)) / sigma


@kernel
def _draw_tails(
    rng: np.random.Generator, arrays: SVArrays, errors: Array, at: Parameters, nu: Array, h: Array
) -> tuple[Array, float]:
    """Move ν with the level of h, then draw the errors' precisions. Returns those, and μ."""
    shocks, squares, rho = np.empty_like(h), np.empty_like(h), at[3]
    for t in range(len(h)):
        shocks[t] = errors[t] * math.exp(-0.5 * h[t])
        squares[t] = shocks[t] ** 2
    trial, rise = propose_unit_nu(rng, squares, nu[0], arrays.tails)
    gain = -rise * (at[0] - arrays.mu_mean + 0.5 * rise) / arrays.prior.mu_variance
    shrink = math.exp(-0.5 * rise)
    for t in range(len(h) - 1 if rho else 0):
        step, push = _innovation(h, t, at), rho * shocks[t]
        gain += 0.5 * ((step - push) ** 2 - (step - shrink * push) ** 2) / (1 - rho**2)
    if not math.log(1 - rng.random()) < gain:
        return draw_unit_precisions(rng, squares, nu[0], 0.0, 1), at[0]
    nu[0] = trial
    for t in range(len(h)):
        h[t] += rise
    return draw_unit_precisions(rng, squares, trial, rise, 1), at[0] + rise


@kernel
def error_likelihoods(weights: Array, at: Parameters, h: Array) -> tuple[Array, Array]:
    """Each error's mean and precision, given the weights and the whole path."""
    means, precisions, rho = np.zeros(len(h)), np.empty(len(h)), at[3]
    for t in range(len(h)):
        inverse_sd, total = math.exp(-0.5 * h[t]), weights[t]
        if rho != 0 and t < len(h) - 1:
            total += rho**2 / (1 - rho**2)
            means[t] = rho * _innovation(h, t, at) / ((1 - rho**2) * total * inverse_sd)
        precisions[t] = total * inverse_sd**2
    return means, precisions


@kernel
def _draw_location(
    rng: np.random.Generator,
    arrays: SVArrays,
    likelihoods: tuple[Array, Array],
    const: Array,
    unrounded: Array,
    errors: Array,
) -> None:
    """Draw c, then what each zero was before rounding, and keep `errors` up to date."""
    (means, precisions), level = likelihoods, 0.0
    if len(const):
        precision = 1 / arrays.const_variance
        shift = precision * (arrays.const_mean - const[0])
        for t in range(len(errors)):
            precision += precisions[t]
            shift += precisions[t] * (errors[t] - means[t])
        change = shift / precision + rng.standard_normal() / math.sqrt(precision)
        const[0] += change
        level = const[0]
        for t in range(len(errors)):
            errors[t] -= change
    for i in range(len(unrounded)):
        t = arrays.zeros[i]
        rounded = arrays.y[t] - level
        unrounded[i] = draw_within(
            rng, unrounded[i], means[t] - rounded, precisions[t], arrays.rounding
        )
        errors[t] = rounded + unrounded[i]


@inlined
def sv_sweep(rng: np.random.Generator, state: State, arrays: SVArrays) -> None:
    """Draw ν and the weights; the mean and the rounded zeros; then the path and its parameters."""
    mu, phi, sigma, rho, nu, const, unrounded, h = state
    errors, level = arrays.y.copy(), const[0] if len(const) else 0.0
    for i in range(len(unrounded)):
        errors[arrays.zeros[i]] += unrounded[i]
    for t in range(len(h)):
        errors[t] -= level
    leverage, squares = rho[0] if len(rho) else 0.0, np.ones(len(h))
    if len(nu):
        squares, mu[0] = _draw_tails(
            rng, arrays, errors, (mu[0], phi[0], sigma[0], leverage), nu, h
        )
    at = (mu[0], phi[0], sigma[0], leverage)
    if len(const) or len(unrounded):
        _draw_location(rng, arrays, error_likelihoods(squares, at, h), const, unrounded, errors)
    for t in range(len(h)):
        squares[t] *= errors[t] ** 2
    driving = errors if len(rho) else errors[:0]
    drawn = draw_volatility(rng, arrays.prior, arrays.mu_mean, squares, driving, at, h)
    mu[0], phi[0], sigma[0] = drawn[0], drawn[1], drawn[2]
    if len(rho):
        rho[0] = drawn[3]


@kernel
def sv_loop(
    rng: np.random.Generator, state: State, arrays: SVArrays, out: State, span: Stretch
) -> None:
    repeat(sv_sweep, rng, state, arrays, out, span)
