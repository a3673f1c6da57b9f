"""Exact zeros in returns."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cultivars.arguments import numbers
from cultivars.protocols import Array

_LEAST_TIES = 5


@dataclass(frozen=True, eq=False)
class Rounding:
    """The `cells` (n, 2), by date and series, that stand for any value within `bound` (k,).

    A density that can shrink onto repeated values makes the posterior improper. So zeros are taken
    as rounded, from within half the smallest other size. Where the mean is free and there is no
    zero, as in returns less their mean, the same goes for the most repeated value.
    """

    cells: NDArray[np.int64]
    bound: Array

    @classmethod
    def of(cls, values: Array, bound: Any, free_mean: bool) -> Self:
        tied = np.array([_tied_value(column) if free_mean else 0.0 for column in values.T])
        sizes = np.abs(values - tied)
        if bound is None:
            bound = np.where(sizes > 0, sizes, np.inf).min(axis=0) / 2
        bound = numbers("rounding", bound, len(tied), sign="positive")
        return cls(np.argwhere(sizes == 0).copy(), bound)

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a result says of them."""
        note = f"Exact zeros or ties, taken as rounded: {len(self):,}."
        return (note,) * (len(self) > 0)

    def corrections(self, unrounded: Array, shape: tuple[int, ...]) -> Array:
        """(draws, *shape) Draws (draws, n) of what rounding took away, in their places."""
        out = np.zeros((len(unrounded), *shape))
        out[:, *self.cells.T] = unrounded
        return out


def _tied_value(column: Array) -> float:
    values, counts = np.unique(column, return_counts=True)
    return values[counts.argmax()] if counts.max() >= _LEAST_TIES and column.all() else 0.0
