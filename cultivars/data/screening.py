"""Finding series that a model cannot describe."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cultivars.data.columns import ROUNDING, redundant_column
from cultivars.data.table import Table
from cultivars.exceptions import DataError
from cultivars.kernels.linalg import triangular_factor
from cultivars.protocols import Array

LONGEST_REST = 12
_CALENDAR_NAMES = ("date", "year", "quarter", "month")


def require_informative(data: Table) -> None:
    """Refuse a column that is empty, a date, constant, a trend, or made of the others."""
    for name, values in zip(data.names, data.values.T, strict=True):
        time = np.flatnonzero(~np.isnan(values))
        if len(column := values[time]) == 0:
            raise DataError(f"Column {name!r} of y has no values. Leave it out.")
        if name.lower() in _CALENDAR_NAMES and not np.any(column % 1):
            raise DataError(
                f"Column {name!r} of y looks like part of a date. Index the rows by dates such "
                "as 1990Q1 or 1990-01 and leave it out, or rename it if it is a series."
            )
        rounding = ROUNDING / 100 * np.abs(column).max()
        if np.ptp(column) <= rounding:
            raise DataError(f"Column {name!r} of y is constant. Leave it out.")
        if len(column) > 3 and np.ptp(np.diff(column) / np.diff(time)) <= rounding:
            raise DataError(
                f'Column {name!r} of y is an exact trend. Leave it out; trend="ct" adds one. '
                "If it holds the dates, make it the index."
            )
    group = _checkable(data)
    columns = np.column_stack([np.ones(len(data)), data.values[:, group]])
    refuse_redundant(columns, ("const", *(data.names[j] for j in group)))


def _checkable(data: Table) -> list[int]:
    """All columns together or, where so few rows always make some redundant, the closest pair."""
    k = len(data.names)
    if np.count_nonzero(~np.isnan(data.values).any(axis=1)) > k + 1 or k == 1:
        return list(range(k))
    closeness = np.abs(np.triu(data.to_frame().corr(min_periods=4).fillna(0), 1))
    return sorted({*divmod(int(closeness.argmax()), k)})


def refuse_redundant(columns: Array, names: Sequence[str]) -> None:
    """Refuse a column that the others determine, in the rows where all are observed.

    One that merely rests in those rows, as a rate may while another series is known, is left out.
    """
    complete = columns[~np.isnan(columns).any(axis=1)]
    if len(complete) <= len(names):
        return
    moves = (np.ptp(complete, axis=0) > 0) | (np.nanmin(columns, 0) == np.nanmax(columns, 0))
    kept = [name for name, moving in zip(names, moves, strict=True) if moving]
    if fault := redundant_column(triangular_factor(complete[:, moves]), kept):
        raise DataError(f"{fault}. Leave it out.")


def resting_series(data: Table) -> tuple[str, ...]:
    """The series that keep one value for so long that their volatility would sink to zero."""
    if len(data) < LONGEST_REST:
        return ()
    rests = np.ptp(sliding_window_view(data.values, LONGEST_REST, axis=0), axis=-1) == 0
    return tuple(compress(data.names, rests.any(axis=0)))
