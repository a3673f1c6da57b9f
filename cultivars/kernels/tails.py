"""Blocks for Student-t errors: the degrees of freedom ν, the scale σ², and the weights λ.

    e_i | λ_i ~ N(0, σ²/λ_i),    λ_i ~ Gamma(ν/2, ν/2)        (Geweke 1993)

ν is drawn with the weights integrated out, and σ² moves with it along σ² = τ² (ν/(ν+1))², the
curve on which ν and τ² are orthogonal in the sense of Cox and Reid (1987). In (ν, log σ²) the
move is a shear, so it needs no Jacobian. Throughout, σ² has prior density ∝ σ^(-2a-2) exp(-b/σ²).
"""

import math
from typing import NamedTuple

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.kernels.variates import draw_gamma, draw_index, fill_gamma
from cultivars.protocols import Array

_SLICE_WIDTH = 2.0
_SLICE_STEPS = 50


class TailPrior(NamedTuple):
    """The priors of ν and σ². With an empty grid, ν is Gamma(shape, rate) cut below at `lower`."""

    grid: Array
    offsets: Array
    shape: float
    rate: float
    lower: float
    a: float
    b: float


def tail_prior(
    n: int,
    a: float,
    b: float,
    grid: Array | None = None,
    weights: Array | None = None,
    shape: float = math.nan,
    rate: float = math.nan,
    lower: float = math.nan,
) -> TailPrior:
    """The prior for `n` errors, with each grid point's fixed terms worked out."""
    grid = np.array([] if grid is None else grid, dtype=float, ndmin=1)
    offsets = np.array([_offset(nu, n, float(a)) for nu in grid], dtype=float)
    if weights is not None:
        offsets += np.log(weights)
    return TailPrior(grid, offsets, float(shape), float(rate), float(lower), float(a), float(b))


@kernel
def _stretch(nu: float) -> float:
    return (nu / (nu + 1)) ** 2


@kernel
def _offset(nu: float, n: int, a: float) -> float:
    """The terms of `log_density_on_curve` that do not depend on the errors or on τ²."""
    constant = math.lgamma(0.5 * (nu + 1)) - math.lgamma(0.5 * nu) - 0.5 * math.log(nu)
    return n * constant - (0.5 * n + a) * math.log(_stretch(nu))


@kernel
def log_density_on_curve(
    squares: Array, tau2: float, nus: Array, offsets: Array, b: float
) -> Array:
    """log p(ν, log σ² | errors) up to a constant, at each of `nus`, for squared errors `squares`.

    One log of a product stands for many logs; the product is banked before it can overflow.
    """
    size = len(nus)
    slopes, products, out = np.empty(size), np.empty(size), np.empty(size)
    steepest = 0.0
    for g in range(size):
        precision = 1 / (tau2 * _stretch(nus[g]))
        slopes[g], out[g] = precision / nus[g], offsets[g] - b * precision
        steepest = max(steepest, slopes[g])
    i = 0
    while i < len(squares):
        bound = 1.0
        for g in range(size):
            products[g] = 1.0
        while i < len(squares) and bound < 1e150:
            square = squares[i]
            bound *= 1 + steepest * square
            for g in range(size):
                products[g] *= 1 + slopes[g] * square
            i += 1
        for g in range(size):
            out[g] -= 0.5 * (nus[g] + 1) * math.log(products[g])
    return out


@kernel
def log_density_of_excess(x: float, squares: Array, tau2: float, prior: TailPrior) -> float:
    """`log_density_on_curve` for a continuous ν, as a density of x = log(ν - lower)."""
    point = np.empty(2)
    nu = point[0] = prior.lower + math.exp(x)
    if nu == prior.lower:  # lost in rounding, so a chain could never leave
        return -math.inf
    log_prior = (prior.shape - 1) * math.log(nu) - prior.rate * nu + x
    point[1] = log_prior + _offset(nu, len(squares), prior.a)
    return log_density_on_curve(squares, tau2, point[:1], point[1:], prior.b)[0]


@kernel
def _slice_nu(
    rng: np.random.Generator, squares: Array, nu: float, tau2: float, prior: TailPrior
) -> float:
    """A slice-sampling update by stepping out and shrinking (Neal 2003)."""
    x = math.log(nu - prior.lower)
    height = log_density_of_excess(x, squares, tau2, prior) + math.log(1 - rng.random())
    left = x - _SLICE_WIDTH * rng.random()
    right = left + _SLICE_WIDTH
    steps_left = int(_SLICE_STEPS * rng.random())
    for _ in range(steps_left):
        if not log_density_of_excess(left, squares, tau2, prior) > height:
            break
        left -= _SLICE_WIDTH
    for _ in range(_SLICE_STEPS - 1 - steps_left):
        if not log_density_of_excess(right, squares, tau2, prior) > height:
            break
        right += _SLICE_WIDTH
    while right - left > 1e-12:
        trial = left + (right - left) * rng.random()
        if log_density_of_excess(trial, squares, tau2, prior) >= height:
            return prior.lower + math.exp(trial)
        left, right = (trial, right) if trial < x else (left, trial)
    return nu


@kernel
def draw_nu(
    rng: np.random.Generator, squares: Array, nu: float, sigma2: float, prior: TailPrior
) -> tuple[float, float]:
    """Move (ν, σ²) along their curve, with the weights integrated out."""
    if len(prior.grid) == 1:
        return prior.grid[0], sigma2
    tau2 = sigma2 / _stretch(nu)
    if len(prior.grid) == 0:
        nu = _slice_nu(rng, squares, nu, tau2, prior)
    else:
        log_density = log_density_on_curve(squares, tau2, prior.grid, prior.offsets, prior.b)
        nu = prior.grid[draw_index(rng, log_density)]
    return nu, tau2 * _stretch(nu)


@kernel
def draw_weights(
    rng: np.random.Generator, squares: Array, nu: float, sigma2: float, weights: Array
) -> None:
    """λ_i ~ Gamma((ν + 1)/2, (ν + e_i²/σ²)/2)."""
    fill_gamma(rng, 0.5 * (nu + 1), weights)
    for i in range(len(weights)):
        weights[i] *= 2 * sigma2 / (nu * sigma2 + squares[i])


@kernel
def draw_scale(
    rng: np.random.Generator, squares: Array, nu: float, weights: Array, prior: TailPrior
) -> tuple[float, float]:
    """Draw σ² given the weights, then again given the precisions λ_i/σ² (Yu and Meng 2011).

    Returns σ², and the factor that turns `weights` into those precisions.
    """
    n, total, weighted = len(squares), 0.0, 0.0
    for i in range(n):
        total += weights[i]
        weighted += weights[i] * squares[i]
    sigma2 = (prior.b + 0.5 * weighted) / draw_gamma(rng, prior.a + 0.5 * n)
    shape = 0.5 * n * nu - prior.a
    if shape > 1:
        # The conditional is this Gamma times exp(-b/σ²), which the acceptance step supplies.
        proposal = draw_gamma(rng, shape) * sigma2 / (0.5 * nu * total)
        if math.log(1 - rng.random()) <= prior.b * (1 / sigma2 - 1 / proposal):
            return proposal, 1 / sigma2
    return sigma2, 1 / sigma2
