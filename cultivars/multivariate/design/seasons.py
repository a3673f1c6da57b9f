"""Dummies for the months or quarters of the year, and whether data need them."""

import numpy as np
import pandas as pd

from cultivars.data.dates import as_coordinate
from cultivars.data.table import Table
from cultivars.exceptions import DataError
from cultivars.protocols import Array

_LEAST_YEARS, _FALSE_ALARM = 3, 1e-6


def seasons_a_year(index: pd.Index) -> int:
    """12 for monthly dates, 4 for quarterly ones, and otherwise 0."""
    dates = as_coordinate(index[:2])
    if not isinstance(dates, pd.DatetimeIndex):
        return 0
    days = (dates[-1] - dates[0]).days
    return 12 if 26 <= days <= 35 else 4 if 85 <= days <= 96 else 0


def _positions(index: pd.Index, rows: int) -> Array:
    """(rows, seasons) Ones that mark each row's season, from the first of `index` on."""
    n = seasons_a_year(index)
    first = (as_coordinate(index[:1])[0].month - 1) * n // 12
    return np.eye(n)[(first + np.arange(rows)) % n]


def seasonal_dummies(index: pd.Index, first: int, steps: int = 0) -> Table:
    """For the rows from `first` on, and `steps` more. The year's first season is the base."""
    n = seasons_a_year(index)
    if not n or len(index) - first < n:
        raise DataError('trend="cs" needs monthly or quarterly dates, and a year of scored rows.')
    values = _positions(index, len(index) + steps)[first:, 1:]
    names = tuple(f"{'month' if n == 12 else 'quarter'}{j + 1}" for j in range(1, n))
    return Table(values, names, pd.RangeIndex(len(values)))


def seasonal_series(data: Table) -> tuple[str, ...]:
    """Those whose mean change clearly depends on the season, by an F test."""
    from scipy.special import fdtrc

    n, found = seasons_a_year(data.index), []
    for name, changes in zip(data.names, np.diff(data.values, axis=0).T, strict=True):
        seen = ~np.isnan(changes)
        if not n or seen.sum() + 1 < _LEAST_YEARS * n:
            continue
        marks, gaps = _positions(data.index, len(seen))[seen], changes[seen] - changes[seen].mean()
        left = np.sum((gaps - marks @ np.linalg.lstsq(marks, gaps)[0]) ** 2) + 1e-300
        ratio = (gaps @ gaps - left) / (n - 1) / (left / (len(gaps) - n))
        if fdtrc(n - 1, len(gaps) - n, ratio) < _FALSE_ALARM:
            found.append(name)
    return tuple(found)
