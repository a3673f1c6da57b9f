"""What a model writes its graph with."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.abstract import MeasurableOp
from pytensor.graph import graph_replace
from pytensor.graph.traversal import toposort

from cultivars.arguments import is_symbolic
from cultivars.exceptions import SpecificationError
from cultivars.graph.wrappers import started
from cultivars.protocols import Array, Tensor


class Declaration:
    """Adds one cultivars model to the `pm.Model` that is in context.

    PyMC prefixes a nested model's variables but not its dimensions, so those are prefixed here.
    In a `reusable` graph every number is a named shared variable, so that one compiled NUTS
    serves all data of the same structure. Users' graphs hold constants instead: PyMC would take
    an unregistered shared variable for changed data, and redraw what depends on it.
    """

    def __init__(
        self, coords: Mapping[str, Any], variables: Sequence[str], reusable: bool = False
    ) -> None:
        self.model = pm.modelcontext(None)
        self._reusable = reusable
        self._n_shared = 0
        self._adopted: dict[Tensor, Tensor] = {}
        self._reserved = {*variables, *coords}
        self._require_free_names(coords)
        for dim, labels in coords.items():
            self.model.add_coord(*self.dims(dim), None if reusable else labels, length=len(labels))

    def _require_free_names(self, coords: Mapping[str, Any]) -> None:
        root = self.model.root  # a nested model lists only its own variables
        names = map(self.model.name_for, sorted(self._reserved))
        taken = [name for name in names if name in root.named_vars]
        for dim, labels in zip(self.dims(*coords), coords.values(), strict=True):
            if dim in root.coords and root.coords[dim] != tuple(labels):
                taken.append(dim)
        if taken:
            raise SpecificationError(
                f"The PyMC model already has something named {taken[0]!r}. Give this model a "
                'prefix of its own: build("name").'
            )

    def dims(self, *names: str) -> tuple[str, ...]:
        """The graph's names for the model's dimensions."""
        return tuple(map(self.model.name_for, names))

    def data(self, name: str, values: Array, *dims: str) -> Tensor:
        """A `pm.Data` container."""
        return pm.Data(name, values, dims=self.dims(*dims))

    def numbers(self, value: Tensor) -> Tensor:
        """A prior's numbers, or its PyMC expression, as a tensor of this graph."""
        if is_symbolic(value):
            return self._adopt(value)
        array = np.array(value, dtype=float)
        if not self._reusable or array.size == 0:
            return pt.as_tensor(array)
        self._n_shared += 1
        return pytensor.shared(array, name=f"number {self._n_shared}", shape=array.shape)

    def group(self, values: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """`numbers`, for each of `values`."""
        return {name: self.numbers(value) for name, value in values.items()}

    def observe(self, rows: Tensor, data: Tensor) -> Tensor:
        """`y`, from its distribution (time, series)."""
        return self.model.register_rv(rows, "y", observed=data, dims=self.dims("time", "series"))

    def variable(
        self, name: str, dist: Tensor, transform: Any, rough: Sequence[Any], *dims: str
    ) -> Tensor:
        """A free variable. `rough` is its start, then the numbers of its whitening `transform`."""
        rv = started(dist, *map(self.numbers, rough))
        return self.model.register_rv(rv, name, dims=self.dims(*dims), default_transform=transform)

    def named(self, name: str, expression: Tensor) -> Tensor:
        """The variable `name`, from a user's distribution of that name or any other expression."""
        self._reserved.discard(name)
        adopted = self._adopt(expression)
        is_itself = adopted.name == self.model.name_for(name)
        return adopted if is_itself else pm.Deterministic(name, adopted)

    def _adopt(self, expression: Tensor) -> Tensor:
        """Register a copy of each named random variable that is not yet part of the graph."""
        known = {*self.model.root.basic_RVs, *self._adopted}
        for node in toposort([expression], blockers=known):
            for rv in node.outputs:
                if rv.name and isinstance(node.op, MeasurableOp) and rv not in known:
                    rewired = graph_replace(rv, self._adopted, strict=False)
                    copy = change_dist_size(rewired, (), expand=True)
                    self._adopted[rv] = self._register(copy, rv.name.split("::")[-1])
        return graph_replace(expression, self._adopted, strict=False)

    def _register(self, rv: Tensor, name: str) -> Tensor:
        if name in self._reserved or self.model.name_for(name) in self.model.root.named_vars:
            raise SpecificationError(
                f"The graph already uses the name {name!r}. Give the prior's variable another."
            )
        return self.model.register_rv(rv, name)


def is_random(expression: Tensor) -> bool:
    """Whether `expression` depends on a random variable."""
    return any(isinstance(node.op, MeasurableOp) for node in toposort([expression]))
