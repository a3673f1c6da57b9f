"""What drifting parameters need in a graph: block-diagonal covariances, and uncentred walks.

A walk's states (T, n) are those of centred data. `basis` (n, n) turns them into the parameters
for the data as given, which are then shaped like `offset` and added to it. It is the identity plus
a matrix whose square is zero, so its inverse is 2I - basis, and its Jacobian is 1.
"""

from collections.abc import Iterator, Sequence

import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from cultivars.graph.distributions import log_det
from cultivars.graph.transforms import WhitenedCovariance
from cultivars.graph.wrappers import Wrapper, logp
from cultivars.protocols import Tensor


def _parameters(states: Tensor, basis: Tensor, offset: Tensor) -> Tensor:
    return offset + (states @ basis.T).reshape((-1, *offset.type.shape))


def _states(parameters: Tensor, basis: Tensor, offset: Tensor) -> Tensor:
    flat = (parameters - offset).reshape((-1, basis.type.shape[0]))
    return flat + flat @ (pt.eye(basis.type.shape[0]) - basis).T


class MappedRV(Wrapper):
    _print_name = ("Walk", "\\operatorname{Walk}")

    def logp(self, value: Tensor, states: Tensor, basis: Tensor, offset: Tensor) -> Tensor:
        return logp(states, _states(value, basis, offset))


def mapped(states: Tensor, basis: Tensor, offset: Tensor) -> Tensor:
    """The parameters, from the distribution of the states."""
    return MappedRV.around(_parameters, 1 + offset.ndim, states, basis, offset)


class CorrelatedSteps(Transform):
    """u (T, n) holds the first state and then each step, standardised by their roots."""

    name = "whitened"

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        *_, mean, first, root, basis, offset = inputs
        steps = pt.concatenate([mean + value[:1] @ first.T, value[1:] @ root.T])
        return _parameters(steps.cumsum(axis=0), basis, offset)

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        *_, mean, first, root, basis, offset = inputs
        states = _states(value, basis, offset)
        parts = (first, states[:1] - mean), (root, states[1:] - states[:-1])
        return pt.concatenate([pt.linalg.solve_triangular(r, x.T, lower=True).T for r, x in parts])

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        *_, first, root, _, _ = inputs
        return (log_det(first) + (value.shape[0] - 1) * log_det(root)) / 2


def _slices(sizes: Sequence[int]) -> Iterator[slice]:
    return (slice(sum(sizes[:i]), sum(sizes[: i + 1])) for i in range(len(sizes)))


class BlockDiagonalRV(Wrapper):
    _print_name = ("BlockDiagonal", "\\operatorname{BlockDiagonal}")

    def logp(self, value: Tensor, *blocks: Tensor) -> Tensor:
        places = _slices([block.type.shape[0] for block in blocks])
        return pt.add(*(logp(d, value[b, b]) for d, b in zip(blocks, places, strict=True)), 0.0)


def block_diagonal(*blocks: Tensor) -> Tensor:
    """A matrix with independent blocks on its diagonal."""
    return (
        blocks[0] if len(blocks) == 1 else BlockDiagonalRV.around(pt.linalg.block_diag, 2, *blocks)
    )


class BlockCovariance(Transform):
    """`WhitenedCovariance` for each block, given the root of the start."""

    name = "whitened"

    def __init__(self, sizes: Sequence[int]) -> None:
        packed = _slices([n * (n + 1) // 2 for n in sizes])
        self._parts = list(zip(map(WhitenedCovariance, sizes), _slices(sizes), packed, strict=True))

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        root = inputs[-1]
        blocks = [part.backward(value[p], root[b, b], 1.0) for part, b, p in self._parts]
        return pt.linalg.block_diag(*blocks) if blocks[1:] else blocks[0]

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        root = inputs[-1]
        return pt.concatenate(
            [part.forward(value[b, b], root[b, b], 1.0) for part, b, _ in self._parts]
        )

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        root = inputs[-1]
        return pt.add(
            *(part.log_jac_det(value[p], root[b, b], 1.0) for part, b, p in self._parts), 0.0
        )
