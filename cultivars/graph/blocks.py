"""Gibbs blocks on a graph: what a model claims, and the updates that honour a claim."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.pytensorf import compile as compile_graph
from pytensor.graph import graph_replace, vectorize_graph

from cultivars.exceptions import NumericalError
from cultivars.kernels.sweep import Sweep
from cultivars.protocols import Array, Tensor

type Point = dict[str, Array]


@dataclass(frozen=True, eq=False)
class Block:
    """A claim that a sweep draws `variables` from their full conditional.

    It holds only while no term of the log density depends on them but their own and `terms`.

    Attributes:
        variables: The random variables, under the sweep's names for them.
        terms: The observed variables and potentials that the sweep accounts for.
        inputs: The arguments of `prepare`, as expressions in the rest of the graph.
        prepare: Builds the sweep from the current values of `inputs`. It must pickle.
        given: Expressions that the sweep reads from its state and leaves alone. Unlike `inputs`,
            they can change at every draw without the sweep being built again.
    """

    variables: Mapping[str, Tensor]
    terms: Sequence[Tensor]
    inputs: Mapping[str, Tensor]
    prepare: Callable[..., Sweep]
    given: Mapping[str, Tensor] = field(default_factory=dict)

    def claim(self) -> None:
        """Offer the block to `Gibbs`, which prefers those offered earlier."""
        for variable in self.variables.values():
            variable.tag.gibbs_blocks = (*claims_on(variable), self)


def grouped(**groups: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Inputs that reach `prepare` as one mapping for each of `groups`."""
    return {f"{name}.{key}": v for name, group in groups.items() for key, v in group.items()}


def _regrouped(names: Sequence[str], values: Sequence[Array]) -> dict[str, Any]:
    inputs: dict[str, Any] = {}
    for name, value in zip(names, values, strict=True):
        group, _, key = name.rpartition(".")
        (inputs.setdefault(group, {}) if group else inputs)[key] = value
    return inputs


def claims_on(variable: Tensor) -> tuple[Block, ...]:
    """The blocks that draw `variable`. A copy of a model may have been rewired, so it has none."""
    blocks = getattr(variable.tag, "gibbs_blocks", ())
    return tuple(block for block in blocks if variable in set(block.variables.values()))


class _PointFunction:
    """Expressions in a model's value variables, compiled to take a point."""

    def __init__(
        self, model: Any, outputs: Sequence[Tensor], options: Mapping[str, Any], *extra: Tensor
    ) -> None:
        self._names = [value.name for value in model.value_vars]
        inputs = [*model.value_vars, *extra]
        self._function = compile_graph(inputs, outputs, on_unused_input="ignore", **options)

    def __call__(self, point: Point, *extra: Any) -> list[Array]:
        return self._function(*(point[name] for name in self._names), *extra)


class BlockUpdate:
    """One sweep of a block, at the values that the rest of the graph has now."""

    def __init__(self, block: Block, model: Any, options: Mapping[str, Any]) -> None:
        variables, state = list(block.variables.values()), {**block.variables, **block.given}
        wanted = [*state.values(), *map(pt.as_tensor, block.inputs.values())]
        self._read = _PointFunction(model, model.replace_rvs_by_values(wanted), options)
        drawn = {v: pt.tensor(dtype=v.dtype, shape=v.type.shape) for v in variables}
        stored = model.replace_rvs_by_values([_stored(model, v, drawn) for v in variables])
        self._write = _PointFunction(model, stored, options, *drawn.values())
        self._targets = [model.rvs_to_values[variable].name for variable in variables]
        self._types = {name: variable.dtype for name, variable in block.variables.items()}
        self._state, self._inputs = list(state), list(block.inputs)
        self._prepare = block.prepare
        self._last: tuple[list[Array], Sweep] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_last": None}

    def __call__(self, rng: np.random.Generator, point: Point) -> Point:
        values = self._read(point)
        state, inputs = values[: len(self._state)], values[len(self._state) :]
        if self._last is None or not all(map(_same, inputs, self._last[0])):
            self._last = inputs, self._prepare(**_regrouped(self._inputs, inputs))
        drawn = self._last[1].step(rng, dict(zip(self._state, state, strict=True)))
        stored = self._write(point, *(drawn[name].astype(t) for name, t in self._types.items()))
        return dict(zip(self._targets, stored, strict=True))


def _same(first: Array, second: Array) -> bool:
    return first.shape == second.shape and first.tobytes() == second.tobytes()


def _stored(model: Any, variable: Tensor, drawn: Mapping[Tensor, Tensor]) -> Tensor:
    """The new value of `variable` as a point holds it. Its transform may depend on the others."""
    transform = model.rvs_to_transforms[variable]
    if transform is None:
        return drawn[variable].copy()
    stored = transform.forward(drawn[variable], *variable.owner.inputs)
    return graph_replace(stored, dict(drawn), strict=False)


class GridUpdate:
    """An exact draw of each element of a grid variable, over all the terms that depend on it."""

    def __init__(
        self, variable: Tensor, terms: Sequence[Tensor], model: Any, options: Mapping[str, Any]
    ) -> None:
        value = model.rvs_to_values[variable]
        [grid] = model.replace_rvs_by_values([variable.owner.op.dist_params(variable.owner)[0]])
        element, blank = pt.lscalar("element"), value.type()
        mask = pt.eq(pt.arange(value.size), element).reshape(value.shape)
        candidates = pt.where(mask, pt.shape_padright(grid, value.ndim), value)
        total = graph_replace(pt.add(*(term.sum() for term in terms), 0.0), {value: blank})
        outputs = [candidates, vectorize_graph(total, {blank: candidates})]
        self._name, self._enumerate = value.name, _PointFunction(model, outputs, options, element)

    def __call__(self, rng: np.random.Generator, point: Point) -> Point:
        point = dict(point)
        for element in range(np.size(point[self._name])):
            candidates, logp = self._enumerate(point, element)
            if not np.isfinite(logp.max()):
                raise NumericalError(
                    f"The log density is not finite over the grid of {self._name!r}. Check that "
                    "every grid value is valid in each term that uses it."
                )
            point[self._name] = np.array(candidates[np.argmax(logp + rng.gumbel(size=len(logp)))])
        return {self._name: point[self._name]}
