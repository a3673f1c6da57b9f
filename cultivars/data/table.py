"""Arrays and data frames as checked, labelled tables of numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cultivars.arguments import is_symbolic, quoted
from cultivars.data.dates import (
    date_labels,
    in_time_order,
    is_dated,
    time_step,
    with_date_index,
    with_skipped_dates,
)
from cultivars.exceptions import DataError, SpecificationError
from cultivars.protocols import Array

LARGEST_VALUE = 1e100


@dataclass(frozen=True, eq=False)
class Table:
    """`values` (rows, columns), finite or missing, with names for columns and labels for rows."""

    values: Array
    names: tuple[str, ...]
    index: pd.Index

    def __len__(self) -> int:
        return len(self.values)

    def cell_labels(self, rows: Any, columns: Any) -> list[str]:
        """Each of these cells as "date, series"."""
        dates = date_labels(self.index[rows])
        return [f"{date}, {self.names[j]}" for date, j in zip(dates, columns, strict=True)]

    def rows(self, selection: Any) -> "Table":
        """The rows at a slice or at an array of positions."""
        return Table(self.values[selection], self.names, self.index[selection])

    def longest_complete(self) -> slice:
        """The longest run of rows without a missing value; of equal ones, the last."""
        breaks = np.flatnonzero(np.r_[True, np.isnan(self.values).any(axis=1), True])
        best = len(breaks) - 2 - int(np.argmax(np.diff(breaks)[::-1]))
        return slice(int(breaks[best]), int(breaks[best + 1]) - 1)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.values, index=self.index, columns=list(self.names))


def as_frame(data: Any, what: str) -> pd.DataFrame:
    """`data` as a pandas frame. Columns that came without names are numbered."""
    if is_symbolic(data):
        raise DataError(
            f"{what} is a PyMC variable. Pass its values: `build()` puts them in pm.Data "
            "containers of its own, which pm.set_data can change."
        )
    if isinstance(data, Table):
        return data.to_frame()
    if hasattr(data, "to_pandas"):  # polars, Arrow, xarray
        data = data.to_pandas()
    if isinstance(data, pd.Series):
        return data.to_frame(name=data.name or 0)
    try:
        return with_date_index(pd.DataFrame(data, copy=False))
    except (TypeError, ValueError) as error:
        raise DataError(
            f"{what} must be an array of one or two dimensions, a series or a data frame ({error})."
        ) from None


def has_names(frame: pd.DataFrame) -> bool:
    """Whether the columns have names, rather than positions."""
    return list(frame.columns) != list(range(frame.shape[1]))


def as_table(
    data: Any,
    what: str,
    *,
    names: Sequence[str] | None = None,
    dated: bool = False,
    missing: bool = False,
) -> Table:
    """Check and copy `data`, called `what` in messages.

    With `dated`, the rows are a time series: they are put in date order, and must be evenly spaced.
    With `missing`, NaN is allowed, and a date that is skipped becomes a row of it.
    """
    if isinstance(data, Table) and names is None:
        return data
    frame = as_frame(data, what)
    if frame.empty:
        raise DataError(f"{what} is empty: it has shape {frame.shape}.")
    if dated:
        frame = in_time_order(frame, what)
        given, frame = frame, with_skipped_dates(frame, what) if missing else frame
        if not missing or frame is not given:
            time_step(frame.index, what)
    labels = _column_names(frame, what, names)
    table = Table(_numbers(frame, what, labels), labels, frame.index)
    known = np.where(np.isnan(table.values), 0.0, table.values) if missing else table.values
    _require_finite(Table(known, labels, frame.index), what)
    table.values.flags.writeable = False
    return table


def matching_columns(data: Any, names: Sequence[str], what: str) -> pd.DataFrame:
    """The columns `names` of new data: by name if both sides have names, else by position."""
    frame = as_frame(data, what)
    unnamed = tuple(names) == _default_names(what, len(names)) and not set(names) <= set(frame)
    if has_names(frame) and not unnamed:
        frame = frame.rename(columns=str)
        if missing := [name for name in names if name not in frame.columns]:
            raise DataError(f"{what} lacks {quoted(missing)}; the fit used {quoted(names)}.")
        return frame[list(names)]
    if frame.shape[1] != len(names):
        raise DataError(
            f"{what} has shape {frame.shape}; it needs a column for each of {quoted(names)}."
        )
    return frame.set_axis(list(names), axis=1)


def _default_names(what: str, k: int) -> tuple[str, ...]:
    return tuple(f"{what.lower()}{j + 1}" for j in range(k))


def _column_names(frame: pd.DataFrame, what: str, names: Sequence[str] | None) -> tuple[str, ...]:
    k = frame.shape[1]
    if names is not None:
        labels = tuple(map(str, names if pd.api.types.is_list_like(names) else [names]))
        if len(labels) != k:
            raise SpecificationError(
                f"names has {len(labels)} entries, but {what} has {k} columns."
            )
    elif has_names(frame):
        labels = tuple(map(str, frame.columns))
    else:
        labels = _default_names(what, k)
    if repeated := [name for name, times in Counter(labels).items() if times > 1]:
        raise DataError(f"{what} has more than one column named {quoted(repeated)}. Rename them.")
    return labels


def _numbers(frame: pd.DataFrame, what: str, names: Sequence[str]) -> Array:
    for j, dtype in enumerate(frame.dtypes):
        if dtype.kind in "fiub":
            continue
        column = frame.iloc[:, j]
        unreadable = column.notna()
        if dtype.kind not in "cMm":
            unreadable &= pd.to_numeric(column.astype(object), errors="coerce").isna()
        if unreadable.any():
            row = int(np.argmax(unreadable))
            raise DataError(
                f"Column {names[j]!r} of {what} holds {str(column.iloc[row])!r} at "
                f"{place(frame.index, row)}, which is not a real number. Correct it, or leave "
                "the column out."
            )
    return np.array(frame.to_numpy(dtype=float, na_value=np.nan), order="C")


def _require_finite(table: Table, what: str) -> None:
    sizes = np.maximum(table.values.max(axis=0), -table.values.min(axis=0))
    for j in np.flatnonzero(~(sizes <= LARGEST_VALUE) | (sizes > 0) & (sizes < 1 / LARGEST_VALUE)):
        name, bad = table.names[j], ~np.isfinite(table.values[:, j])
        if not bad.any():
            raise DataError(
                f"Column {name!r} of {what} is of size {sizes[j]:.0e}, outside 1e-100 to 1e100. "
                "Change its units."
            )
        row, others = int(np.argmax(bad)), int(bad.sum()) - 1
        fault = "missing" if np.isnan(table.values[row, j]) else "infinite"
        raise DataError(
            f"Column {name!r} of {what} is {fault} at {place(table.index, row)}"
            + (f", and has no usable value in {others} more rows" if others else "")
            + ". Fill it in, or pass only a stretch of complete rows."
        )


def place(index: pd.Index, row: int) -> str:
    """Where a row is, for a message: its date, or "row" and its label."""
    label = date_labels(index[row : row + 1])[0]
    return label if is_dated(index) else f"row {label}"
