"""Models of complete, dated series."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

from cultivars.data.screening import require_informative
from cultivars.data.table import Table, as_table
from cultivars.exceptions import DataError
from cultivars.protocols import Array
from cultivars.sampling.model import Model
from cultivars.sampling.result import Result

_LEAST_ROWS = 4


class SeriesModel[R: Result](Model[R]):
    """Holds complete, evenly spaced `data`. `settings` are the arguments after `y`."""

    observed_dims: ClassVar[tuple[str, ...]] = ("time", "series")

    def __init__(self, y: Any, names: Sequence[str] | None = None, **settings: Any) -> None:
        self.data: Table = as_table(y, "y", names=names, dated=True)
        rows, k = self.data.values.shape
        if len(self.observed_dims) == 1 and k > 1:
            raise DataError(
                f"{type(self).__name__} takes one series, and y has {k}. Pick a column."
            )
        if rows < _LEAST_ROWS:
            raise DataError(
                f"y has {rows} rows; {type(self).__name__} needs at least {_LEAST_ROWS}."
            )
        require_informative(self.data)
        self.settings, self.index = settings, self.data.index
        self.names = self.observed_names = self.data.names

    def __repr__(self) -> str:
        rows, k = self.observed.shape
        return f"{type(self).__name__} of {k} series on {rows} observations"

    def _data(self) -> dict[str, Array]:
        values = self.data.values
        return {"y_data": values[:, 0] if len(self.observed_dims) == 1 else values}

    def _labels(self) -> dict[str, Any]:
        return {"series": self.names}

    def _with_data(self, data: Mapping[str, Array]) -> Self:
        values = data["y_data"].reshape(self.data.values.shape)
        return self._changed(y=replace(self.data, values=values))

    def _on_rows(self, rows: slice) -> Self:
        return self._changed(y=self.data.rows(rows))

    def _arguments(self) -> dict[str, Any]:
        return {"y": self.data, **self.settings}
