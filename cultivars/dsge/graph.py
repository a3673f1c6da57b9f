"""A DSGE model as a PyMC graph, whose likelihood is a call to the compiled filter."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Interval
from pymc.logprob.abstract import _logprob
from pytensor.gradient import grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import generate_fallback_impl, numba_funcify
from pytensor.raise_op import Assert

from cultivars.dsge.likelihood import Likelihood
from cultivars.dsge.priors import ParameterPrior
from cultivars.graph.blocks import Block
from cultivars.graph.declaration import Declaration
from cultivars.graph.distributions import SymbolicRV
from cultivars.kernels.threads import serial_blas
from cultivars.protocols import Array, Tensor

_SEEDS = 2**31


@dataclass(frozen=True)
class Calls:
    """What the graph asks of the model."""

    likelihood: Likelihood
    particles: int

    def terms(self, theta: Array, y: Array, seed: Array) -> Array:
        rng = np.random.default_rng(int(seed)) if self.particles else None
        return self.likelihood.on(y).terms(theta, self.particles, rng)

    def gradient(self, theta: Array, y: Array) -> Array:
        return self.likelihood.on(y).with_gradient(theta)[1]

    def admitted(self, theta: Array) -> Array:
        """0 where the model has a solution, and NaN elsewhere."""
        return np.array(np.nan if self.likelihood.statuses(theta[None])[0] else 0.0)

    def simulate(self, theta: Array, rows: Array, seed: Array) -> Array:
        if np.isnan(self.admitted(theta)):
            return np.full((int(rows), self.likelihood.sample.y.shape[1]), np.nan)
        return self.likelihood.solved(theta).path(int(rows), np.random.default_rng(int(seed)))


class Call(Op):
    """One of `Calls`, with a result of `ndim` dimensions."""

    def __init__(self, calls: Calls, method: str, ndim: int) -> None:
        self.calls, self.method, self.ndim = calls, method, ndim

    def make_node(self, *inputs: Tensor) -> Any:
        return Apply(self, [*map(pt.as_tensor, inputs)], [pt.tensor(shape=(None,) * self.ndim)])

    def perform(self, node: Any, inputs: list[Array], outputs: list[list[Any]]) -> None:
        with serial_blas:
            outputs[0][0] = getattr(self.calls, self.method)(*inputs)

    def pullback(
        self, inputs: list[Tensor], outputs: Any, cotangents: list[Tensor]
    ) -> list[Tensor]:
        slopes = [grad_not_implemented(self, i, value) for i, value in enumerate(inputs)]
        if self.method == "terms" and not self.calls.particles:
            weights = cotangents[0]
            check = Assert("A DSGE likelihood has a gradient only if its rows have equal weights.")
            weight = check(weights[0], pt.all(pt.eq(weights, weights[0])))
            slopes[0] = weight * Call(self.calls, "gradient", 1)(*inputs[:2])
        return slopes


@numba_funcify.register(Call)
def _call_from_numba(op: Call, node: Any, **options: Any) -> Callable[..., Any]:
    with warnings.catch_warnings(action="ignore"):  # of slow Python, but the work is compiled
        return generate_fallback_impl(op, node, **options)


class PerturbationRV(SymbolicRV):
    """Rows of data, given θ. Its log density is that of each row given those before."""

    name = "perturbation"
    extended_signature = "[rng],[size],(d),(),()->[rng],(t,k)"
    _print_name = ("DSGE", "\\operatorname{DSGE}")
    calls: Calls

    @classmethod
    def of(cls, calls: Calls, theta: Tensor, rows: Tensor, seed: Tensor) -> Tensor:
        return type(cls.__name__, (cls,), {"calls": calls}).rv_op(theta, rows, seed)  # type: ignore[attr-defined]

    @classmethod
    def draw(
        cls, rng: Any, size: Any, theta: Tensor, rows: Tensor, _: Tensor
    ) -> tuple[Any, Tensor]:
        rng, seed = pt.random.integers(0, _SEEDS, rng=rng, return_next_rng=True)
        return rng, Call(cls.calls, "simulate", 2)(theta, rows, seed)

    def admitted(self, node: Any) -> Tensor:
        """NaN outside the region to which the model confines its prior."""
        return Call(self.calls, "admitted", 0)(node.inputs[2])


@_logprob.register(PerturbationRV)
def _perturbation_logp(op: PerturbationRV, values: Any, *inputs: Tensor, **_: Any) -> Tensor:
    return Call(op.calls, "terms", 1)(inputs[2], values[0], inputs[4])


def declare(
    graph: Declaration,
    calls: Calls,
    priors: Mapping[str, Any],
    starts: Mapping[str, float],
    y: Array,
    prepare: Callable[..., Any] | None,
) -> None:
    """With `prepare`, which makes the sweep from the data, the parameters are one block."""
    theta = {name: _parameter(graph, name, prior, starts) for name, prior in priors.items()}
    data = graph.data("y_data", np.nan_to_num(y), "time", "series")
    data.set_value(np.array(y))  # pm.Data refuses NaN, which the filter skips
    seed = pm.DiscreteUniform("particle_seed", 0, _SEEDS) if calls.particles else 0
    rows = PerturbationRV.of(calls, pt.stack([*theta.values()]), data.shape[0], seed)
    observed = graph.observe(rows, data)
    if prepare:
        Block(theta, [observed], {"y_data": data}, prepare).claim()


def _parameter(graph: Declaration, name: str, prior: Any, starts: Mapping[str, float]) -> Tensor:
    if not isinstance(prior, ParameterPrior):
        return graph.named(name, prior)
    bounds = [bound if math.isfinite(bound) else None for bound in prior.bounds]
    transform = None if bounds == [None, None] else Interval(*bounds)
    return graph.variable(name, prior.dist(), transform, [starts[name]])
