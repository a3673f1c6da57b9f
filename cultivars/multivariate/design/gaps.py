"""Where a VAR's data are missing."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cultivars.arguments import require_memory
from cultivars.kernels.gaps import Gaps
from cultivars.protocols import Array

_PRESAMPLE_SPREAD = 3.0


def interpolated(values: Array) -> Array:
    """`values`, with straight lines across gaps, and the nearest value beyond the ends."""
    if not np.isnan(values).any():
        return values
    time, present = np.arange(len(values)), ~np.isnan(values.T)
    columns = (np.interp(time, time[p], c[p]) for c, p in zip(values.T, present, strict=True))
    return np.column_stack(list(columns))


@dataclass(frozen=True, eq=False)
class MissingCells:
    """The cells (`dates`, `series`) in date order, counted from the first row of the presample.

    The model is conditional on the presample, so a cell there needs a prior: it is normal around
    its interpolated `guess`, with 3 times the series' sd over the share of it that is observed.
    """

    dates: NDArray[np.int64]
    series: NDArray[np.int64]
    guess: Array
    prior_precision: Array
    order: int

    @classmethod
    def of(cls, values: Array, order: int) -> Self:
        absent = np.isnan(values)
        dates, series = np.nonzero(absent)
        if not len(dates):
            return cls(dates, series, np.empty(0), np.empty(0), order)
        sd = _PRESAMPLE_SPREAD * np.nanstd(values, axis=0) / (1 - absent.mean(axis=0))
        return cls(
            dates, series, interpolated(values)[absent], (dates < order) / sd[series] ** 2, order
        )

    def __len__(self) -> int:
        return len(self.dates)

    def _rows(self, nobs: int) -> NDArray[np.int64]:
        """(cells, p + 1) The scored row in which each is lag 0, 1 and so on; -1 for none."""
        rows = self.dates[:, None] - self.order + np.arange(self.order + 1)
        return np.where((rows >= 0) & (rows < nobs), rows, -1)

    def touched(self, nobs: int) -> NDArray[np.bool_]:
        """Which scored rows of [X, Y] hold a missing cell."""
        return np.bincount(self._rows(nobs).ravel() + 1, minlength=nobs + 1)[1:] > 0

    def among(self, kept: NDArray[np.bool_], first_lag: int, m: int, level: Array) -> Gaps:
        """Where the cells stand in the centred rows of [X, Y] that are `kept`."""
        rows, places = self._rows(len(kept)), np.append(np.cumsum(kept) - 1, -1)
        columns = self.series[:, None] + np.r_[m, first_lag + len(level) * np.arange(self.order)]
        earlier = np.arange(len(self)) - np.searchsorted(self.dates, self.dates - self.order)
        width = int(earlier.max(initial=0))
        require_memory(len(self) * width, "The missing values", "Leave out the emptiest series.")
        prior = self.guess, self.prior_precision
        return Gaps(self.dates.copy(), places[rows], columns, level[self.series], *prior, width)

    def changes(self, missing: Array, rows: range, k: int) -> Array:
        """(draws, rows, k) What draws (draws, cells) add to the guesses, in `rows` of the data."""
        out = np.zeros((len(missing), len(rows), k))
        inside = (self.dates >= rows.start) & (self.dates < rows.stop)
        change = missing[:, inside] - self.guess[inside]
        out[:, self.dates[inside] - rows.start, self.series[inside]] = change
        return out
