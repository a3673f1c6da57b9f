"""The data that candidates are fitted to."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np

from cultivars.data.screening import resting_series
from cultivars.data.table import Table
from cultivars.exceptions import DataError
from cultivars.multivariate.design import Design
from cultivars.multivariate.design.seasons import seasonal_series
from cultivars.multivariate.selection import longest_order

_MOST_WORK = 128_000  # a row costs a sweep k (k p)² products: this allows 4 lags of 20 series
_LEAST_PAIRS = 3


@dataclass(frozen=True, eq=False)
class Sample:
    """`exog` starts at the second row of `y`, the first that any order scores."""

    y: Table
    exog: Table | None

    @classmethod
    def checked(cls, y: Any, exog: Any) -> Self:
        design = Design.checked(y, 1, "c", exog, None)
        seen = ~np.isnan(design.data.values)
        for name, pairs in zip(design.data.names, np.sum(seen[1:] & seen[:-1], 0), strict=True):
            if pairs < _LEAST_PAIRS:
                raise DataError(
                    f"AutoBVAR needs {_LEAST_PAIRS + 1} values in a row, and column {name!r} of y "
                    "has too few. Supply more, or leave it out. If it is observed less often than "
                    "the others, resample them to its frequency."
                )
        return cls(design.data, design.exog)

    def __len__(self) -> int:
        return len(self.y)

    def rows(self, first: int, stop: int | None = None) -> Self:
        stop = len(self) if stop is None else stop
        exog = self.exog and self.exog.rows(slice(first, stop - 1))
        return type(self)(self.y.rows(slice(first, stop)), exog)

    def last(self, n_rows: int | None) -> Self:
        """The last `n_rows` rows, or all."""
        return self.rows(max(0, len(self) - (n_rows or len(self))))

    def without_exog_at_rest(self, rows: slice) -> Self:
        """Without the regressors that rest in these `rows` of `y`, as a later event's does."""
        if self.exog is None:
            return self
        moves = np.ptp(self.exog.values[rows.start - 1 : rows.stop - 1], axis=0) > 0
        names = tuple(compress(self.exog.names, moves))
        exog = Table(self.exog.values[:, moves], names, self.exog.index)
        return type(self)(self.y, exog if names else None)

    @cached_property
    def seasonal(self) -> tuple[str, ...]:
        """The series with a pattern that `exog` does not already give."""
        try:
            if found := seasonal_series(self.y):
                Design.checked(self.y, 1, "cs", self.exog, None)
        except DataError:
            return ()
        return found

    @cached_property
    def resting(self) -> tuple[str, ...]:
        return resting_series(self.y)

    @property
    def trend(self) -> str:
        return "cs" if self.seasonal else "c"

    @property
    def lengths(self) -> dict[str, int]:
        """How many values each series has."""
        return dict(zip(self.y.names, np.sum(~np.isnan(self.y.values), axis=0), strict=True))

    def design(self, order: int, series: tuple[str, ...] | None = None, trend: str = "c") -> Design:
        """The regression with `order` lags, of the series in the order given."""
        names = series or self.y.names
        y = Table(self.y.values[:, [*map(self.y.names.index, names)]], names, self.y.index)
        return Design(y, order, trend, self.exog and self.exog.rows(slice(order - 1, None)))

    def widest_design(self, trend: str = "c") -> Design:
        """With as many lags as the shortest series and the number of series allow."""
        n_rows = min(self.lengths.values())
        affordable = max(1, math.isqrt(_MOST_WORK // len(self.y.names) ** 3))
        return self.design(min(longest_order(self.y.index, n_rows), affordable), trend=trend)
