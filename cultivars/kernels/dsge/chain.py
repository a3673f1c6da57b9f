"""Metropolis on a DSGE posterior, guided by a mixture of t's that was fitted to it.

A move is a jump, which is a draw from the mixture, or a local step. At first order that step is
Hamiltonian (Neal 2011). With particles there is no gradient, and it is a Crank-Nicolson step; their
estimate is unbiased, so the chain keeps the exact posterior (Andrieu and Roberts 2009).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cultivars.kernels.compiler import inlined, kernel
from cultivars.kernels.dsge.equations import Equations
from cultivars.kernels.dsge.kalman import Sample, kalman_terms
from cultivars.kernels.dsge.particles import particle_terms
from cultivars.kernels.dsge.posterior import Priors, constrain, unconstrain, with_gradient
from cultivars.kernels.dsge.status import REASONS, SOLVED
from cultivars.kernels.linalg import multiply, sum_of_squares
from cultivars.kernels.normals import fill_normal
from cultivars.kernels.proposal import (
    Proposal,
    draw_proposal,
    log_components,
    log_proposal,
    normal_step,
    squared_distance,
)
from cultivars.kernels.sweep import State, Stretch, repeat
from cultivars.kernels.variates import draw_gamma, draw_index
from cultivars.protocols import Array

STATE = ("theta", "tally", "point")
TALLY = (*REASONS, "lp", "trials", "jumps", "accepted_jumps", "accepted_steps")
"""How many trials had each status; the log posterior of `point`; and counts of moves."""

TRAJECTORY = 1.6
"""In posterior sds. After a quarter turn, a normal's position is independent of its start."""

_LOG_DENSITY, _TRIALS, _JUMPS, _ACCEPTED_JUMPS, _ACCEPTED_STEPS = range(len(REASONS), len(TALLY))
_MOST_LEAPS = 40


class Chain(NamedTuple):
    model: Equations
    sample: Sample
    priors: Priors
    particles: int
    proposal: Proposal
    jump_share: float
    step: float  # the typical length of a leap or of a Crank-Nicolson step, in posterior sds
    moves: int  # in one iteration


@kernel
def _jump_ratio(point: Array, trial: Array, proposal: Proposal) -> float:
    return log_proposal(point, proposal) - log_proposal(trial, proposal)


@kernel
def _crank_nicolson(rng: np.random.Generator, point: Array, chain: Chain) -> tuple[Array, float]:
    """A trial and its log Hastings ratio, by a move that is reversible under the mixture."""
    proposal, step = chain.proposal, min(1.0, chain.step * math.exp(0.5 * rng.standard_normal()))
    j = draw_index(rng, log_components(point, proposal))
    rate = 0.5 * (proposal.df + squared_distance(point, proposal, j))
    spread = step * math.sqrt(rate / draw_gamma(rng, 0.5 * (proposal.df + len(point))))
    trial, kept = normal_step(rng, proposal, j), math.sqrt(1 - step**2)
    for i in range(len(point)):
        centre = proposal.centres[j, i]
        trial[i] = centre + kept * (point[i] - centre) + spread * trial[i]
    return trial, _jump_ratio(point, trial, proposal)


@inlined
def _hamiltonian(rng: np.random.Generator, point: Array, chain: Chain) -> tuple[Array, float]:
    """The like by leapfrog, in the scale of one component. It coasts where nothing solves."""
    root = chain.proposal.roots[draw_index(rng, np.log(chain.proposal.shares))]
    step = chain.step * math.exp(0.35 * rng.standard_normal())
    leaps = min(int(TRAJECTORY / step + rng.random()) or 1, _MOST_LEAPS)
    trial, momentum, velocity = point.copy(), np.empty(len(point)), np.empty(len(point))
    fill_normal(rng, momentum)
    before = sum_of_squares(momentum)
    for leap in range(leaps + 1):
        multiply(root, momentum, velocity)
        for i in range(len(point)):
            trial[i] += velocity[i] * (step if 0 < leap < leaps else step / 2)
        if leap < leaps:
            gradient = with_gradient(chain.model, chain.sample, chain.priors, trial)[1]
            for i in range(len(point)):
                for j in range(i + 1):
                    momentum[j] += step * gradient[i] * root[i, j]
    return trial, (before - sum_of_squares(momentum)) / 2


@inlined
def _metropolis(
    terms_at: Any, step: Any, rng: np.random.Generator, state: State, chain: Chain
) -> None:
    theta, tally, point = state
    fresh = tally[_LOG_DENSITY] == 0  # a new state holds only theta, and its move 0 is to that
    for move in range(0 if fresh else 1, chain.moves + 1):
        jumps, counts = rng.random() < chain.jump_share, move > 0
        if not counts:
            trial, ratio = unconstrain(chain.priors, theta), 0.0
        elif jumps:
            trial = draw_proposal(rng, chain.proposal)
            ratio = _jump_ratio(point, trial, chain.proposal)
        else:
            trial, ratio = step(rng, point, chain)
        parameters, _, density = constrain(chain.priors, trial)
        if density > -math.inf:
            status, terms = terms_at(rng, chain, parameters)
            density = density + terms.sum() if status == SOLVED else -math.inf
            tally[status] += counts
        tally[_TRIALS] += counts
        tally[_JUMPS] += counts and jumps
        if not counts or density - tally[_LOG_DENSITY] + ratio > -rng.standard_exponential():
            tally[_ACCEPTED_JUMPS if jumps else _ACCEPTED_STEPS] += counts
            tally[_LOG_DENSITY] = density
            for i in range(len(point)):
                point[i], theta[i] = trial[i], parameters[chain.priors.estimated[i]]


@inlined
def _kalman(rng: np.random.Generator, chain: Chain, parameters: Array) -> tuple[int, Array]:
    return kalman_terms(chain.model, chain.sample, parameters)


@inlined
def _particles(rng: np.random.Generator, chain: Chain, parameters: Array) -> tuple[int, Array]:
    return particle_terms(rng, chain.model, chain.sample, parameters, chain.particles)


@inlined
def _kalman_move(rng: np.random.Generator, state: State, chain: Chain) -> None:
    _metropolis(_kalman, _hamiltonian, rng, state, chain)


@inlined
def _particle_move(rng: np.random.Generator, state: State, chain: Chain) -> None:
    _metropolis(_particles, _crank_nicolson, rng, state, chain)


@kernel
def kalman_loop(
    rng: np.random.Generator, state: State, chain: Chain, out: State, span: Stretch
) -> None:
    repeat(_kalman_move, rng, state, chain, out, span)


@kernel
def particle_loop(
    rng: np.random.Generator, state: State, chain: Chain, out: State, span: Stretch
) -> None:
    repeat(_particle_move, rng, state, chain, out, span)
