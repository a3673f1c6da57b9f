"""The scales of adaptive priors, under which a standardised coefficient is θ ~ N(0, v).

    horseshoe           v = τ²λ²,    λ ~ C⁺(0, 1),            τ ~ C⁺(0, scale)
    Normal-Gamma        v = τ²λ²,    λ² ~ Gamma(shape, shape),  τ ~ C⁺(0, scale)
    Dirichlet-Laplace   v = ψλ²,     λ ~ Gamma(shape, 1/2),     ψ ~ Exponential(1/2)
    spike and slab      v = λ²,      λ = slab with probability π, and else spike

Each local scale λ is updated with its coefficient integrated out, so it leaves zero as easily as
it goes there. ψ and the choice of spike or slab live within one sweep.
"""

import math
from typing import NamedTuple

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.kernels.linalg import sum_log1p
from cultivars.kernels.variates import draw_gamma, fill_gamma, slice_step
from cultivars.protocols import Array

HORSESHOE, NORMAL_GAMMA, DIRICHLET_LAPLACE, SPIKE_AND_SLAB = range(4)
SMALLEST_SCALE = 1e-100
"""A smaller λ is held at this, so that its square is still a number."""

_STEP = 1.5


class Shrinkage(NamedTuple):
    """`kind`, with those of the numbers that it has. `inclusion` is π, if that is not drawn."""

    kind: int
    scale: float = math.nan
    shape: float = math.nan
    spike: float = math.nan
    slab: float = math.nan
    inclusion: float = math.nan


@kernel
def fill_from_prior(rng: np.random.Generator, prior: Shrinkage, out: Array) -> None:
    """Local scales from their prior; for the spike and slab, uniform draws."""
    if prior.kind in (NORMAL_GAMMA, DIRICHLET_LAPLACE):
        fill_gamma(rng, prior.shape, out)
    for i in range(len(out)):
        if prior.kind == HORSESHOE:
            out[i] = abs(rng.standard_normal() / rng.standard_normal())
        elif prior.kind == SPIKE_AND_SLAB:
            out[i] = rng.random()
        else:
            scale = math.sqrt(out[i] / prior.shape) if prior.kind == NORMAL_GAMMA else 2 * out[i]
            out[i] = max(scale, SMALLEST_SCALE)


@kernel
def log_prior_ratio(prior: Shrinkage, local: float, step: float) -> float:
    """The rise in the density of log λ as it moves by `step`."""
    trial = local * math.exp(step)
    if prior.kind == HORSESHOE:
        return step - math.log((1 + trial**2) / (1 + local**2))
    if prior.kind == NORMAL_GAMMA:
        return prior.shape * (2 * step - trial**2 + local**2)
    return prior.shape * step - 0.5 * (trial - local)


@kernel
def likelihood_ratio(trial: float, current: float, precision: float, shift: float) -> float:
    """Of two prior variances for a θ whose likelihood is exp(shift θ - precision θ²/2)."""
    after, before = 1 / (1 + precision * trial), 1 / (1 + precision * current)
    return math.sqrt(after / before) * math.exp(0.5 * shift**2 * (trial * after - current * before))


@kernel
def laplace_mixing(ratio: float, normal: float, uniform: float) -> float:
    """ψ given |θ|/λ: the reciprocal of an inverse Gaussian (Michael, Schucany and Haas 1976)."""
    half = 0.5 * normal**2
    larger = ratio + half + math.sqrt(half * (half + 2 * ratio))
    return larger if uniform * (larger + ratio) <= larger else ratio**2 / larger


@kernel
def draw_local(
    rng: np.random.Generator,
    prior: Shrinkage,
    overall: float,
    local: float,
    trial: float,
    theta: float,
    precision: float,
    shift: float,
) -> tuple[float, float]:
    """The next λ and v, given τ or π (`overall`), a `trial` from the prior, and θ's likelihood."""
    if prior.kind == SPIKE_AND_SLAB:
        ratio = likelihood_ratio(prior.spike**2, prior.slab**2, precision, shift)
        local = prior.slab if trial * (overall + (1 - overall) * ratio) < overall else prior.spike
        return local, local**2
    factor = trial_factor = overall**2
    if prior.kind == DIRICHLET_LAPLACE:
        factor = laplace_mixing(abs(theta) / local, rng.standard_normal(), rng.random())
        trial_factor = 2 * rng.standard_exponential()
    if rng.random() < likelihood_ratio(
        trial_factor * trial**2, factor * local**2, precision, shift
    ):
        local, factor = trial, trial_factor
    if shift**2 > 4 * precision:  # the prior seldom proposes what a clear signal needs
        step = _STEP * rng.standard_normal()
        trial = max(local * math.exp(step), SMALLEST_SCALE)
        ratio = likelihood_ratio(factor * trial**2, factor * local**2, precision, shift)
        if rng.random() < ratio * math.exp(log_prior_ratio(prior, local, step)):
            local = trial
    return local, factor * local**2


@kernel
def log_density_of_global(x: float, given: tuple[Array, int, Shrinkage]) -> float:
    """Of x = log τ, given the n values of τ²λ² or, under the Normal-Gamma prior, their sum."""
    squares, n, prior = given
    precision = math.exp(-2 * x)
    own = x - math.log1p(1 / (precision * prior.scale**2))
    if prior.kind == HORSESHOE:
        return own - n * x - sum_log1p(squares, precision)
    return own - prior.shape * (2 * n * x + precision * squares[0])


@kernel
def draw_overall(rng: np.random.Generator, prior: Shrinkage, overall: Array, local: Array) -> None:
    """Update π given the flags, or τ with each product τλ held (Yu and Meng 2011)."""
    n = len(local)
    if prior.kind == SPIKE_AND_SLAB:
        included = 0
        for scale in local:
            included += scale == prior.slab
        share = draw_gamma(rng, 1.0 + included)
        overall[0] = share / (share + draw_gamma(rng, 1.0 + n - included))
        return
    squares, before = np.zeros(n), overall[0]
    for i in range(n):
        squares[i if prior.kind == HORSESHOE else 0] += (before * local[i]) ** 2
    x, width, given = math.log(before), 4 / math.sqrt(n), (squares, n, prior)
    overall[0] = math.exp(slice_step(log_density_of_global, rng, x, width, given))
    for i in range(n):
        local[i] *= before / overall[0]
