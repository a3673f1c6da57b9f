"""A Gibbs sweep, and the loop that repeats it.

A transition is a kernel `(rng, state, arrays)` that updates `state`, a tuple with one flat array
for each variable. `fit()` repeats it in compiled code; the PyMC step runs one iteration a draw.
"""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cultivars.kernels.compiler import inlined
from cultivars.protocols import Array

type State = tuple[Array, ...]


class Stretch(NamedTuple):
    """Iterations `first` to `last` - 1, counted from the end of burn-in; every `thin`th is kept."""

    first: int
    last: int
    thin: int


@inlined
def repeat(
    transition: Any, rng: np.random.Generator, state: State, arrays: Any, out: State, span: Stretch
) -> None:
    """Apply `transition` over `span`, copying kept states to the rows of `out`."""
    for iteration in range(span.first, span.last):
        transition(rng, state, arrays)
        if iteration >= 0 and iteration % span.thin == 0:
            for variable in range(len(state)):
                value, row = state[variable], out[variable][iteration // span.thin]
                for i in range(row.size):
                    row[i] = value[i]


@dataclass(frozen=True, eq=False)
class Sweep:
    """A compiled loop with the arrays that it reads.

    Attributes:
        loop: A kernel `(rng, state, arrays, out, span)` that calls `repeat` on its transition.
        arrays: The named tuple of data and prior numbers.
        shapes: The variables, in the order of the state. One that a model lacks has shape (0,).
        exact: Whether each iteration is an independent draw from the posterior.
        hidden: The parts of the state that are not kept.
    """

    loop: Callable[..., None]
    arrays: Any
    shapes: Mapping[str, tuple[int, ...]]
    exact: bool = False
    hidden: Collection[str] = ()

    @property
    def widths(self) -> list[int]:
        """How many numbers are kept of each variable."""
        return [math.prod(s) * (name not in self.hidden) for name, s in self.shapes.items()]

    def pack(self, values: Mapping[str, Any]) -> State:
        """A state from named values; variables that are left out start at zero."""
        return tuple(
            np.full(shape, 0.0 if 0 in shape else values.get(name, 0.0), dtype=float).ravel()
            for name, shape in self.shapes.items()
        )

    def allocate(self, *leading: int) -> State:
        """Room for `leading` states."""
        return tuple(np.empty((*leading, width)) for width in self.widths)

    def unpack(self, flat: State) -> dict[str, Array]:
        """Named, shaped views of a state or of stored states."""
        return {
            name: array.reshape(array.shape[:-1] + shape)
            for (name, shape), array in zip(self.shapes.items(), flat, strict=True)
            if name not in self.hidden and 0 not in shape
        }

    def step(
        self, rng: np.random.Generator, values: Mapping[str, Any], n: int = 1
    ) -> dict[str, Array]:
        """`n` transitions from `values`."""
        state = self.pack(values)
        self.loop(rng, state, self.arrays, self.allocate(0), Stretch(-n, 0, 1))
        return self.unpack(state)
