"""Fitting a mixture of multivariate t's to a chain's draws, by EM (Peel and McLachlan 2000)."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import softmax

from cultivars.kernels.proposal import Proposal
from cultivars.protocols import Array

_ITERATIONS = 8
_LEAST_SHARE = 0.01
_MOST_COMPONENTS = 6
_DRAWS_FOR_A_COMPONENT = 25  # effective ones, for each dimension


def refitted(proposal: Proposal, points: Array, effective: float) -> Proposal:
    """For `points` worth `effective` independent ones, with one more component if they suffice."""
    supported = effective / (_DRAWS_FOR_A_COMPONENT * points.shape[1])
    if len(proposal.shares) + 1 <= min(supported, _MOST_COMPONENTS):
        proposal = _split(proposal, points)
    earlier = proposal
    for _ in range(_ITERATIONS):
        proposal = _improved(proposal, earlier, points, effective)
    kept = proposal.shares > _LEAST_SHARE
    shares = proposal.shares[kept] / proposal.shares[kept].sum()
    return Proposal(proposal.centres[kept], proposal.roots[kept], shares, proposal.df)


def _expectations(proposal: Proposal, points: Array) -> tuple[Array, Array, Array]:
    """For each component and point: its standardised value, membership and precision."""
    d, df = points.shape[1], proposal.df
    parts = zip(proposal.centres, proposal.roots, strict=True)
    z = np.array(
        [solve_triangular(root, (points - centre).T, lower=True) for centre, root in parts]
    )
    distances = np.einsum("jin,jin->jn", z, z)
    heights = np.log(proposal.shares + 1e-300) - np.log(proposal.roots.diagonal(0, 1, 2)).sum(
        axis=1
    )
    members = softmax(heights[:, None] - (df + d) / 2 * np.log1p(distances / df), axis=0)
    return z, members, (df + d) / (df + distances)


def _improved(proposal: Proposal, earlier: Proposal, points: Array, effective: float) -> Proposal:
    """One step, in which each `earlier` component counts for 2d draws."""
    (n, d), (_, members, precisions) = points.shape, _expectations(proposal, points)
    centres, roots = np.empty_like(proposal.centres), np.empty_like(proposal.roots)
    for j, weights in enumerate(members * precisions * effective / n):
        centres[j] = (weights @ points + earlier.centres[j]) / (weights.sum() + 1)
        gaps = points - centres[j]
        scatter = gaps.T * weights @ gaps + 2 * d * earlier.roots[j] @ earlier.roots[j].T
        roots[j] = np.linalg.cholesky(scatter / (weights.sum() + 2 * d))
    return Proposal(centres, roots, members.mean(axis=1), proposal.df)


def _split(proposal: Proposal, points: Array) -> Proposal:
    """The largest component becomes two, along the direction in which its points are skewed."""
    j, (z, members, _) = int(proposal.shares.argmax()), _expectations(proposal, points)
    skew = z[j] ** 3 @ members[j]
    shift = 0.5 * proposal.roots[j] @ skew / np.linalg.norm(skew)
    picks = [*range(len(proposal.shares)), j]
    centres, shares = proposal.centres[picks], proposal.shares[picks]
    centres[[j, -1]] += [shift, -shift]
    shares[[j, -1]] /= 2
    return Proposal(centres, proposal.roots[picks], shares, proposal.df)
