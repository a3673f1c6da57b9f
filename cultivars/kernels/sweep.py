"""A Gibbs sweep, and the loop that repeats it.

A transition is a kernel `(rng, state, arrays)` that updates `state`, a tuple with one flat array
for each variable. `fit()` repeats it in compiled code; the PyMC step runs one iteration a draw.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cultivars.kernels.compiler import inlined, kernel
from cultivars.protocols import Array

type State = tuple[Array, ...]


class Stretch(NamedTuple):
    """Iterations `first` to `last` - 1, counted from the end of burn-in; every `thin`th is kept.

    Of a path whose rows in `out` are too short to hold it, `dates` are kept.
    """

    first: int
    last: int
    thin: int
    dates: NDArray[np.int64] = np.empty(0, np.int64)


@kernel
def _keep(value: Array, row: Array, dates: NDArray[np.int64]) -> None:
    if row.size in (0, value.size):
        for i in range(row.size):
            row[i] = value[i]
        return
    width = row.size // len(dates)
    for i in range(row.size):
        row[i] = value[dates[i // width] * width + i % width]


@inlined
def repeat(
    transition: Any, rng: np.random.Generator, state: State, arrays: Any, out: State, span: Stretch
) -> None:
    """Apply `transition` over `span`, copying kept states to the rows of `out`."""
    for iteration in range(span.first, span.last):
        transition(rng, state, arrays)
        if iteration >= 0 and iteration % span.thin == 0:
            for variable in range(len(state)):
                _keep(state[variable], out[variable][iteration // span.thin], span.dates)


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

    @classmethod
    def over(
        cls,
        loop: Callable[..., None],
        arrays: Any,
        names: Sequence[str],
        shapes: Mapping[str, tuple[int, ...]],
        **hidden: tuple[int, ...],
    ) -> Self:
        """The sweep whose state is `names`, for a model that has only `shapes` of them."""
        state = {name: {**hidden, **shapes}.get(name, (0,)) for name in names}
        return cls(loop, arrays, state, hidden=hidden.keys() - shapes.keys())

    def with_dates(self, paths: Collection[str], n_dates: int) -> Self:
        """For allocating and unpacking draws that keep only so many dates of `paths`."""
        shapes = {n: (n_dates, *s[1:]) if n in paths else s for n, s in self.shapes.items()}
        return replace(self, shapes=shapes)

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
