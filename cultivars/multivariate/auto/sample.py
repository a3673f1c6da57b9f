"""The data that candidates are fitted to."""

from dataclasses import dataclass
from typing import Any, Self

from cultivars.data.table import Table
from cultivars.multivariate.design import Design


@dataclass(frozen=True, eq=False)
class Sample:
    """`exog` starts at the second row of `y`, the first that any order scores."""

    y: Table
    exog: Table | None

    @classmethod
    def checked(cls, y: Any, exog: Any) -> Self:
        design = Design.checked(y, 1, "c", exog, None)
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

    def design(self, order: int, series: tuple[str, ...] | None = None) -> Design:
        """The regression with `order` lags, of the series in the order given."""
        names = series or self.y.names
        y = Table(self.y.values[:, [*map(self.y.names.index, names)]], names, self.y.index)
        return Design(y, order, "c", self.exog and self.exog.rows(slice(order - 1, None)))
