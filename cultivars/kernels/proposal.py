"""A mixture of multivariate t's, as a Metropolis proposal for parameters on the real line."""

import math
from typing import NamedTuple

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.kernels.linalg import multiply, solve_lower, sum_of_squares
from cultivars.kernels.normals import fill_normal
from cultivars.kernels.variates import draw_gamma, draw_index
from cultivars.protocols import Array

_WALK_SHARE = 0.1


class Proposal(NamedTuple):
    centres: Array  # (components, size)
    roots: Array  # (components, size, size) Cholesky factors of the scale matrices
    shares: Array
    df: float = 6.0


@kernel
def squared_distance(theta: Array, proposal: Proposal, j: int) -> float:
    """From the centre of component j, in its own scale."""
    distance = np.empty(len(theta))
    for i in range(len(theta)):
        distance[i] = theta[i] - proposal.centres[j, i]
    solve_lower(proposal.roots[j], distance)
    return sum_of_squares(distance)


@kernel
def log_components(theta: Array, proposal: Proposal) -> Array:
    """The log of each component's share times its density."""
    size, df, logs = len(theta), proposal.df, np.empty(len(proposal.shares))
    constant = math.lgamma(0.5 * (df + size)) - math.lgamma(0.5 * df)
    for j in range(len(logs)):
        logs[j] = constant - 0.5 * size * math.log(math.pi * df) + math.log(proposal.shares[j])
        logs[j] -= 0.5 * (df + size) * math.log1p(squared_distance(theta, proposal, j) / df)
        for i in range(size):
            logs[j] -= math.log(proposal.roots[j, i, i])
    return logs


@kernel
def log_proposal(theta: Array, proposal: Proposal) -> float:
    """The mixture's density."""
    total = -math.inf
    for log in log_components(theta, proposal):
        total = np.logaddexp(total, log)
    return total


@kernel
def normal_step(rng: np.random.Generator, proposal: Proposal, j: int) -> Array:
    """A normal draw with the shape of component j."""
    normal, step = np.empty(proposal.centres.shape[1]), np.empty(proposal.centres.shape[1])
    fill_normal(rng, normal)
    multiply(proposal.roots[j], normal, step)
    return step


@kernel
def draw_proposal(rng: np.random.Generator, proposal: Proposal) -> Array:
    """One draw from the mixture."""
    j = draw_index(rng, np.log(proposal.shares))
    theta = normal_step(rng, proposal, j)
    spread = math.sqrt(0.5 * proposal.df / draw_gamma(rng, 0.5 * proposal.df))
    for i in range(len(theta)):
        theta[i] = proposal.centres[j, i] + spread * theta[i]
    return theta


@kernel
def propose(rng: np.random.Generator, theta: Array, proposal: Proposal) -> tuple[Array, float]:
    """A trial and its log Hastings ratio. Now and then it is a step, which frees a stuck chain."""
    if rng.random() < _WALK_SHARE:
        trial = normal_step(rng, proposal, draw_index(rng, np.log(proposal.shares)))
        for i in range(len(theta)):
            trial[i] = theta[i] + 2.4 / math.sqrt(len(theta)) * trial[i]
        return trial, 0.0
    trial = draw_proposal(rng, proposal)
    return trial, log_proposal(theta, proposal) - log_proposal(trial, proposal)
