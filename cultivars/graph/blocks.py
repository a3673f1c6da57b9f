"""Gibbs blocks on a graph: what a model claims, and the updates that honour a claim."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.pytensorf import compile as compile_graph
from pytensor.graph import graph_replace, vectorize_graph
from pytensor.graph.traversal import graph_inputs

from cultivars.exceptions import NumericalError
from cultivars.kernels.sweep import Sweep
from cultivars.protocols import Array, Tensor

type Point = dict[str, Array]
type Options = Mapping[str, Any]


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
        self, outputs: Sequence[Tensor], model: Any, options: Options, *extra: Tensor
    ) -> None:
        values = _values_in(outputs, model)
        self._names = [value.name for value in values]
        self._function = compile_graph(
            [*values, *extra], outputs, on_unused_input="ignore", **options
        )

    def __call__(self, point: Point, *extra: Any) -> list[Array]:
        return self._function(*(point[name] for name in self._names), *extra)


class _Reader(_PointFunction):
    """Evaluates again only when the point has changed or data were replaced.

    PyMC's worker processes overwrite a point's arrays in place, so those are compared by value.
    """

    _last: tuple[list[Array], list[Array]] | None = None

    def _data(self) -> list[Array]:
        return [shared.get_value(borrow=True) for shared in self._function.get_shared()]

    def remember(self, point: Point, values: list[Array]) -> None:
        self._last = [*(np.array(point[name]) for name in self._names), *self._data()], values

    def read(self, point: Point) -> list[Array]:
        sources = [*(np.asarray(point[name]) for name in self._names), *self._data()]
        if self._last and all(map(_same, sources, self._last[0])):
            return self._last[1]
        self.remember(point, values := self(point))
        return values


def _values_in(outputs: Sequence[Tensor], model: Any) -> list[Tensor]:
    used = set(graph_inputs(outputs))
    return [value for value in model.value_vars if value in used]


class BlockUpdate:
    """One sweep of a block, at the values that the rest of the graph has now.

    Compiling takes seconds for each new data set, so NumPy evaluates what seldom runs: inputs that
    no variable moves, and the state of a block that is the whole model. Writing that state to a
    point is then all that is left, and compiling that pays only past some 50,000 draws.
    """

    def __init__(self, block: Block, model: Any, options: Options) -> None:
        variables, state = list(block.variables.values()), {**block.variables, **block.given}
        self._alone = len(variables) == len(model.free_RVs)
        interpreted = {"mode": "FAST_COMPILE", **options}
        options = interpreted if self._alone else options
        inputs = model.replace_rvs_by_values([*map(pt.as_tensor, block.inputs.values())])
        self._inputs = _Reader(inputs, model, options if _values_in(inputs, model) else interpreted)
        self._state = _Reader(model.replace_rvs_by_values([*state.values()]), model, options)
        drawn = {v: pt.tensor(dtype=v.dtype, shape=v.type.shape) for v in variables}
        stored = model.replace_rvs_by_values([_stored(model, v, drawn) for v in variables])
        self._write = _PointFunction(stored, model, options, *drawn.values())
        self._targets = [model.rvs_to_values[variable].name for variable in variables]
        self._types = {name: variable.dtype for name, variable in block.variables.items()}
        self._state_names, self._input_names = list(state), list(block.inputs)
        self._prepare = block.prepare
        self._last: tuple[list[Array], Sweep] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_last": None}

    def __call__(self, rng: np.random.Generator, point: Point) -> Point:
        state = dict(zip(self._state_names, self._state.read(point), strict=True))
        swept = self._sweep(point).step(rng, state)
        drawn = {name: swept[name].astype(kind, copy=False) for name, kind in self._types.items()}
        stored = dict(zip(self._targets, self._write(point, *drawn.values()), strict=True))
        if self._alone:
            self._state.remember(stored, [*(state | drawn).values()])
        return stored

    def _sweep(self, point: Point) -> Sweep:
        inputs = self._inputs.read(point)
        if self._last is None or not all(map(_same, inputs, self._last[0])):
            self._last = inputs, self._prepare(**_regrouped(self._input_names, inputs))
        return self._last[1]


def _same(first: Array, second: Array) -> bool:
    return first is second or (first.shape == second.shape and first.tobytes() == second.tobytes())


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
        self, variable: Tensor, terms: Sequence[Tensor], model: Any, options: Options
    ) -> None:
        value = model.rvs_to_values[variable]
        [grid] = model.replace_rvs_by_values([variable.owner.op.dist_params(variable.owner)[0]])
        element, blank = pt.lscalar("element"), value.type()
        mask = pt.eq(pt.arange(value.size), element).reshape(value.shape)
        candidates = pt.where(mask, pt.shape_padright(grid, value.ndim), value)
        total = graph_replace(pt.add(*(term.sum() for term in terms), 0.0), {value: blank})
        outputs = [candidates, vectorize_graph(total, {blank: candidates})]
        self._name, self._enumerate = value.name, _PointFunction(outputs, model, options, element)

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
