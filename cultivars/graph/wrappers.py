"""Random variables that are functions of other distributions, with no generator of their own."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point
from pymc.logprob.abstract import _logprob

from cultivars.protocols import Tensor

logp = partial(pm.logp, warn_rvs=False)


class Wrapper(SymbolicRandomVariable):
    """A subclass gives `logp(value, *inputs)`."""

    _print_name = ("Transformed", "\\operatorname{Transformed}")

    @classmethod
    def around(cls, draw: Callable[..., Tensor], ndim_supp: int, *inputs: Tensor) -> Tensor:
        """The variable `draw(*inputs)`."""
        inputs = tuple(map(pt.as_tensor, inputs))
        blanks = [value.type() for value in inputs]
        return cls(inputs=blanks, outputs=[draw(*blanks)], ndim_supp=ndim_supp)(*inputs)

    def update(self, node: Any) -> dict[Any, Any]:
        return {}


@_logprob.register(Wrapper)
def _wrapper_logp(op: Any, values: Any, *inputs: Tensor, **_: Any) -> Tensor:
    return op.logp(values[0], *inputs)


class StartedRV(Wrapper):
    """A distribution unchanged but for where chains start.

    An `initval` would do the same, but PyMC cannot copy a model that has one, which would rule
    out `pm.compute_log_likelihood`, `pm.do` and more.
    """

    def logp(self, value: Tensor, dist: Tensor, *_: Tensor) -> Tensor:
        return logp(dist, value)


def started(dist: Tensor, start: Tensor, *extra: Tensor) -> Tensor:
    """`dist`, with `start` as its initial value. `extra` inputs are there for its transform."""
    op = dist.owner.op
    rv = StartedRV.around(lambda dist, *_: dist.copy(), op.ndim_supp, dist, start, *extra)
    rv.owner.op._print_name = op._print_name
    return rv


@_support_point.register(StartedRV)
def _started_point(op: StartedRV, rv: Tensor, dist: Tensor, start: Tensor, *_: Tensor) -> Tensor:
    return start


class RowsRV(Wrapper):
    """Rows mean + scale · errors, whose density is taken at the observed values plus `correction`.

    Observed data cannot depend on a variable. So a missing cell holds a placeholder, and the
    correction leads from that to its draw.
    """

    _print_name = ("Rows", "\\operatorname{Rows}")

    def logp(self, value: Tensor, *inputs: Tensor) -> Tensor:
        errors, mean, scale, correction = inputs
        density = logp(errors, (value + correction - mean) / scale[:, None])
        return density - value.shape[1] * pt.log(scale)


def scaled_rows(errors: Tensor, mean: Tensor, scale: Tensor, correction: Tensor) -> Tensor:
    """A `RowsRV`, from a distribution of rows (T, k) and a scale for each (T,)."""

    def draw(errors: Tensor, mean: Tensor, scale: Tensor, _: Tensor) -> Tensor:
        return mean + scale[:, None] * errors

    return RowsRV.around(draw, 1, errors, mean, scale, correction)


class StructuralRV(Wrapper):
    """Rows whose errors e have A e = exp(h/2) · shocks. `correction` is as in `RowsRV`."""

    _print_name = ("StructuralRows", "\\operatorname{StructuralRows}")

    def logp(self, value: Tensor, *inputs: Tensor) -> Tensor:
        shocks, mean, a, h, correction = inputs
        mixed = (a * (value + correction - mean)[:, None]).sum(-1)
        return (
            logp(shocks, mixed * pt.exp(-h / 2)) - h.sum(-1) / 2 + pt.log(pt.abs(pt.linalg.det(a)))
        )


def structural_rows(
    shocks: Tensor, mean: Tensor, a: Tensor, h: Tensor, correction: Tensor
) -> Tensor:
    """A `StructuralRV`, with one A for all dates or one for each."""

    def draw(shocks: Tensor, mean: Tensor, a: Tensor, h: Tensor, _: Tensor) -> Tensor:
        return mean + pt.linalg.solve(a, pt.exp(h / 2) * shocks, b_ndim=1)

    return StructuralRV.around(draw, 1, shocks, mean, a, h, correction)


def unit_lower(free: Tensor, k: int) -> Tensor:
    """(..., k, k) Matrices with `free`, if it is not None, below a unit diagonal."""
    places = np.zeros((k * (k - 1) // 2, k, k))
    places[range(len(places)), *np.tril_indices(k, -1)] = 1
    return np.eye(k) if free is None else np.eye(k) + pt.tensordot(free, places, 1)


class StretchedRV(Wrapper):
    def logp(self, value: Tensor, dist: Tensor) -> Tensor:
        return logp(dist, (value + 1) / 2) - np.log(2)


def stretched(dist: Tensor) -> Tensor:
    """2x - 1."""
    return StretchedRV.around(lambda x: 2 * x - 1, 0, dist)


class SquareRootRV(Wrapper):
    def logp(self, value: Tensor, dist: Tensor) -> Tensor:
        return pt.switch(value > 0, logp(dist, value**2) + pt.log(2 * value), -np.inf)


def square_root(dist: Tensor) -> Tensor:
    """√x."""
    return SquareRootRV.around(pt.sqrt, 0, dist)


class WalkRV(Wrapper):
    _print_name = ("Walk", "\\operatorname{Walk}")

    def logp(self, value: Tensor, first: Tensor, steps: Tensor) -> Tensor:
        return logp(first, value[0]).sum() + logp(steps, value[1:] - value[:-1]).sum()


def walk(first: Tensor, steps: Tensor) -> Tensor:
    """A random walk along the first axis, from the distributions of its start and its steps."""

    def draw(first: Tensor, steps: Tensor) -> Tensor:
        return pt.concatenate([first[None], steps]).cumsum(axis=0)

    return WalkRV.around(draw, steps.ndim, first, steps)
