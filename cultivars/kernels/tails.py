"""Blocks for Student-t errors: the degrees of freedom ν, the scale σ², and the weights λ.

    e_i | λ_i ~ N(0, σ² I/λ_i) in k dimensions,    λ_i ~ Gamma(ν/2, ν/2)        (Geweke 1993)

ν is drawn with the weights integrated out, and σ² moves with it along σ² = τ² (ν/(ν+k))^(2/k),
the curve on which ν and τ² are orthogonal in the sense of Cox and Reid (1987). In (ν, log σ²) the
move is a shear, so it needs no Jacobian. Throughout, σ² has prior density ∝ σ^(-2a-2) exp(-b/σ²),
and `squares` holds each |e_i|².
"""

import math
from typing import NamedTuple

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.kernels.linalg import sum_log1p
from cultivars.kernels.variates import draw_gamma, draw_index, fill_gamma, slice_step
from cultivars.protocols import Array

_SLICE_WIDTH = 2.0


class TailPrior(NamedTuple):
    """The priors of ν and σ². With an empty grid, ν is Gamma(shape, rate) cut below at `lower`.

    With neither a grid nor `lower`, ν is held where it is.
    """

    grid: Array
    offsets: Array
    shape: float
    rate: float
    lower: float
    a: float
    b: float
    k: int


def tail_prior(
    n: int,
    a: float,
    b: float,
    grid: Array | None = None,
    weights: Array | None = None,
    shape: float = math.nan,
    rate: float = math.nan,
    lower: float = math.nan,
    k: int = 1,
) -> TailPrior:
    """The prior for `n` errors, with each grid point's fixed terms worked out."""
    grid = np.array([] if grid is None else grid, dtype=float, ndmin=1)
    offsets = np.array([_offset(nu, n, float(a), k) for nu in grid], dtype=float)
    if weights is not None:
        offsets += np.log(weights)
    return TailPrior(grid, offsets, float(shape), float(rate), float(lower), float(a), float(b), k)


@kernel
def stretch(nu: float, k: int) -> float:
    """σ²/τ² on the curve."""
    return (nu / (nu + 1)) ** 2 if k == 1 else (nu / (nu + k)) ** (2 / k)


@kernel
def _offset(nu: float, n: int, a: float, k: int) -> float:
    """The terms of `log_density_on_curve` that do not depend on the errors or on τ²."""
    constant = math.lgamma(0.5 * (nu + k)) - math.lgamma(0.5 * nu) - 0.5 * k * math.log(nu)
    return n * constant - (0.5 * n * k + a) * math.log(stretch(nu, k))


@kernel
def log_density_on_curve(
    squares: Array, tau2: float, nus: Array, offsets: Array, b: float, k: int
) -> Array:
    """log p(ν, log σ² | errors) up to a constant, at each of `nus`.

    One log of a product stands for many logs; the product is banked before it can overflow.
    """
    size = len(nus)
    slopes, products, out = np.empty(size), np.empty(size), np.empty(size)
    steepest = 0.0
    for g in range(size):
        precision = 1 / (tau2 * stretch(nus[g], k))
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
            out[g] -= 0.5 * (nus[g] + k) * math.log(products[g])
    return out


@kernel
def log_density_of_excess(x: float, given: tuple[Array, float, TailPrior]) -> float:
    """`log_density_on_curve` as a density of x = log(ν - lower), given (squares, τ², prior)."""
    squares, tau2, prior = given
    point = np.empty(2)
    nu = point[0] = prior.lower + math.exp(x)
    if nu == prior.lower:  # lost in rounding, so a chain could never leave
        return -math.inf
    log_prior = (prior.shape - 1) * math.log(nu) - prior.rate * nu + x
    point[1] = log_prior + _offset(nu, len(squares), prior.a, prior.k)
    return log_density_on_curve(squares, tau2, point[:1], point[1:], prior.b, prior.k)[0]


@kernel
def draw_nu(
    rng: np.random.Generator, squares: Array, nu: float, sigma2: float, prior: TailPrior
) -> tuple[float, float]:
    """Move (ν, σ²) along their curve, with the weights integrated out."""
    grid, k = prior.grid, prior.k
    if len(grid) == 1:
        return grid[0], sigma2
    tau2 = sigma2 / stretch(nu, k)
    if len(grid):
        nu = grid[
            draw_index(rng, log_density_on_curve(squares, tau2, grid, prior.offsets, prior.b, k))
        ]
    elif not math.isnan(prior.lower):
        x, given = math.log(nu - prior.lower), (squares, tau2, prior)
        nu = prior.lower + math.exp(slice_step(log_density_of_excess, rng, x, _SLICE_WIDTH, given))
    return nu, tau2 * stretch(nu, k)


@kernel
def log_density_of_scale(x: float, given: tuple[Array, float, TailPrior]) -> float:
    """Of x = log σ² with the weights integrated out, given (squares, ν, prior)."""
    squares, nu, prior = given
    precision, power = math.exp(-x), prior.a + 0.5 * len(squares) * prior.k
    misfit = 0.5 * (nu + prior.k) * sum_log1p(squares, precision / nu)
    return -power * x - prior.b * precision - misfit


@kernel
def draw_marginal_scale(
    rng: np.random.Generator, squares: Array, nu: float, sigma2: float, prior: TailPrior
) -> float:
    """Update σ² with the weights integrated out."""
    x, width, given = math.log(sigma2), 3 / math.sqrt(len(squares)), (squares, nu, prior)
    return math.exp(slice_step(log_density_of_scale, rng, x, width, given))


@kernel
def draw_weights(
    rng: np.random.Generator, squares: Array, nu: float, sigma2: float, k: int, weights: Array
) -> None:
    """λ_i ~ Gamma((ν + k)/2, (ν + |e_i|²/σ²)/2)."""
    fill_gamma(rng, 0.5 * (nu + k), weights)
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
    sigma2 = (prior.b + 0.5 * weighted) / draw_gamma(rng, prior.a + 0.5 * n * prior.k)
    shape = 0.5 * n * nu - prior.a
    if shape > 1:
        # The conditional is this Gamma times exp(-b/σ²), which the acceptance step supplies.
        proposal = draw_gamma(rng, shape) * sigma2 / (0.5 * nu * total)
        if math.log(1 - rng.random()) <= prior.b * (1 / sigma2 - 1 / proposal):
            return proposal, 1 / sigma2
    return sigma2, 1 / sigma2


@kernel
def propose_unit_nu(
    rng: np.random.Generator, squares: Array, nu: float, prior: TailPrior
) -> tuple[float, float]:
    """For errors of unit variance: a trial ν, and the rise in their log variance that goes with it.

    `prior` must be flat in that rise, with a = b = 0. The caller accepts by the true prior's ratio.
    """
    trial, sigma2 = draw_nu(rng, squares, nu, (nu - 2) / nu, prior)
    return trial, 0.0 if trial == nu else math.log(sigma2 * trial / (trial - 2))


@kernel
def draw_unit_precisions(
    rng: np.random.Generator, squares: Array, nu: float, rise: float, k: int
) -> Array:
    """The weights over (ν - 2)/ν, once the log variance has risen by `rise`."""
    precisions = np.empty(len(squares))
    draw_weights(rng, squares, nu, math.exp(rise) * (nu - 2) / nu, k, precisions)
    for i in range(len(precisions)):
        precisions[i] *= nu / (nu - 2)
    return precisions
