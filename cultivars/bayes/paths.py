"""What a fit with latent paths adds: the paths by date, with bands."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from numbers import Integral
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd

from cultivars.arguments import choice, count, quoted
from cultivars.data.dates import as_coordinate, as_periods, date_labels, row_of, time_step
from cultivars.exceptions import SpecificationError
from cultivars.forecast.quantiles import (
    BANDS,
    TABLE_QUANTILES,
    band_levels,
    quantile_names,
    quantiles_of,
)
from cultivars.protocols import Array, Seed
from cultivars.sampling.judging import Quantity
from cultivars.sampling.plan import kept_dates
from cultivars.sampling.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS, _NUMBERS_AT_ONCE = 64, 2**22


class PathResult(Result):
    """Beside the model's own paths there is "volatility", the errors' standard deviation."""

    default_path = "volatility"
    _replicates_on_paths = False  # rather than on new ones

    @cached_property
    def path_index(self) -> pd.Index:
        """The dates of the stored paths."""
        return self.model.index[kept_dates(self.nobs, self.run.thin_paths)]

    def _volatility(self, dates: slice) -> Array:
        return np.exp(self.h_draws[:, dates] / 2)

    def _path_dims(self, name: str) -> tuple[str, ...]:
        return self.model.variables["h" if name == "volatility" else name][1:]

    def _path_quantiles(self, name: str, levels: Sequence[float]) -> tuple[Array, list[Any]]:
        """(dates, elements, levels), and the labels along each of the path's other dimensions."""
        choice("name", name, ["volatility", *self.model.paths])
        axes = [list(self._coords[dim]) for dim in self._path_dims(name)]
        width = self.n_kept * max(np.prod([*map(len, axes)], dtype=int), len(self.names) ** 2)
        length, parts = max(1, _NUMBERS_AT_ONCE // width), []
        for first in range(0, len(self.path_index), length):
            dates = slice(first, first + length)
            draws = (
                self._volatility(dates)
                if name == "volatility"
                else self._parameters[name][:, dates]
            )
            parts.append(quantiles_of(draws.reshape(*draws.shape[:2], -1), levels))
        return np.concatenate(parts), axes

    def path_frame(
        self, name: str | None = None, *, quantiles: Sequence[float] = TABLE_QUANTILES
    ) -> pd.DataFrame:
        """A path's posterior quantiles, with a row a date. The last column level names them."""
        name = name or self.default_path
        values, axes = self._path_quantiles(name, quantiles)
        levels = [*self._path_dims(name), "quantile"]
        columns = pd.MultiIndex.from_product([*axes, quantile_names(quantiles)], names=levels)
        flat = columns if axes else columns.get_level_values(0)
        return pd.DataFrame(values.reshape(len(values), -1), self.path_index.rename("date"), flat)

    def plot_path(
        self, name: str | None = None, *, select: Any = None, bands: Sequence[float] = BANDS
    ) -> "Figure":
        """A path with central `bands`: a panel for each element with all the labels in `select`."""
        from cultivars.plots.paths import paths

        name, (widths, levels) = name or self.default_path, band_levels(bands)
        values, axes = self._path_quantiles(name, levels)
        wanted = {select} if isinstance(select, str) else {*(select or ())}
        cells = [*product(*axes)]
        shown = [i for i, cell in enumerate(cells) if wanted <= {*cell}]
        if not 0 < len(shown) <= _MOST_PANELS:
            raise SpecificationError(
                f"That makes {len(shown)} panels, and 1 to {_MOST_PANELS} fit. Pass select= with "
                f"labels among {quoted([label for axis in axes for label in axis])}."
            )
        titles = [f"{name}: {', '.join(cells[i] or self.names)}" for i in shown]
        data = (
            self.observed[kept_dates(self.nobs, self.run.thin_paths)] if name == "trend" else None
        )
        return paths(self.path_index, titles, values[:, shown], widths, data)

    def _place(self, at: Any) -> int:
        """Where a row is in the stored paths. A number is its label, or else its position."""
        index, kept = self.model.index, kept_dates(self.nobs, self.run.thin_paths)
        if isinstance(at, Integral) and int(at) >= 0 and index.dtype.kind in "iu":
            row = int(index.get_indexer(pd.Index([at]))[0])
        elif at is None or isinstance(at, Integral):
            row = count("at", -1 if at is None else at, -self.nobs, self.nobs - 1) % self.nobs
        else:
            before = index[:1] - time_step(index)  # so that an earlier date does not pass for row 0
            row = row_of(as_periods(before.append(index)), at, "at") - 1
        if row not in kept:
            first, last = date_labels(self.path_index[[0, -1]])
            every = f", one date in {self.run.thin_paths}" * (self.run.thin_paths > 1)
            raise SpecificationError(
                f"No path is stored at {at}. They run from {first} to {last}{every}."
            )
        return int(np.searchsorted(kept, row))

    def _labelled(self, values: Array, *dims: str, name: str | None = None) -> Any:
        """Draws as an xarray array."""
        import xarray as xr

        labels = self._coords | {"time": as_coordinate(self.path_index)}
        coords = {dim: np.asarray(labels[dim]) for dim in dims if dim in labels}
        return xr.DataArray(values, coords, dims, name)

    def _require_whole_paths(self, what: str) -> None:
        if self.run.thin_paths > 1:
            raise SpecificationError(
                f"{what} needs the paths at every date. Fit without thin_paths."
            )

    def posterior_replications(self, n_replications: int = 200, *, seed: Seed = None) -> Array:
        if self._replicates_on_paths:
            self._require_whole_paths("A posterior predictive check")
        return super().posterior_replications(n_replications, seed=seed)

    def _judged(self) -> dict[str, Quantity]:
        """A path is judged at its first, middle and last dates."""
        dates = np.unique(np.linspace(0, len(self.path_index) - 1, 3).astype(int))
        return {
            name: quantity.at(dates) if name in self.model.paths else quantity
            for name, quantity in super()._judged().items()
        }

    def marginal_likelihood(self, method: str | None = None, *, seed: Seed = None) -> NoReturn:
        """Refused: the paths would have to be integrated out."""
        raise SpecificationError(
            f"{type(self.model).__name__} has no marginal likelihood: its latent paths have no "
            "closed-form integral, and an estimate that conditions on them would be wrong. Compare "
            "by held-out score, with a Backtest or stacking."
        )
