"""Random variables that are functions of other distributions, with no generator of their own."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point
from pymc.logprob.abstract import _logprob

from cultivars.protocols import Tensor

logp = partial(pm.logp, warn_rvs=False)


class Wrapper(SymbolicRandomVariable):
    """A subclass gives `logp(value, *inputs)`."""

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
