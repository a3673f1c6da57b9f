"""The size of each series' errors, from a regression on a constant and its own lags."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cultivars.data.columns import ROUNDING
from cultivars.exceptions import DataError
from cultivars.protocols import Array

OUTLYING = 5.0
_LEAST_ROWS_TO_TRIM = 20
_TRIMMING_ROUNDS = 4


def robust_sd(errors: Array) -> Array:
    """The sd of normal errors with the same median size, by column."""
    return 1.4826 * np.median(np.abs(errors), axis=0)


def _windows(column: Array, order: int) -> Array:
    """Rows [1, lags, value] of the standardised series."""
    seen = column[~np.isnan(column)]
    rows = sliding_window_view((column - seen.mean()) / seen.std(), order + 1)
    return np.column_stack([np.ones(len(rows)), rows])


def _errors(rows: Array, fitted_to: Array) -> Array:
    return rows[:, -1] - rows[:, :-1] @ np.linalg.lstsq(fitted_to[:, :-1], fitted_to[:, -1])[0]


def _complete(rows: Array) -> Array:
    return rows[~np.isnan(rows).any(axis=1)]


def _usable_order(column: Array, order: int) -> int:
    """`order`, or fewer lags if gaps would leave under half of the observations with theirs."""
    enough = (np.count_nonzero(~np.isnan(column)) - order) / 2
    while order > 1 and len(_complete(_windows(column, order))) < enough:
        order -= 1
    return order


def residual_scale(column: Array, order: int, name: str) -> float:
    """s = sqrt(RSS / (T - p - 1)), over the T rows that are observed along with their p lags."""
    seen = column[~np.isnan(column)]
    lags = _usable_order(column, order) if len(seen) < len(column) else order
    rows = _complete(_windows(column, lags))
    if len(rows) < lags + 2:
        remedy = "Lower the order" if lags > 1 else "Supply more consecutive values"
        raise DataError(
            f"The prior's scales need {2 * lags + 2} rows in a run, and column {name!r} of y has "
            f"too few. {remedy}, or give the prior scales=."
        )
    error = seen.std() * np.linalg.norm(_errors(rows, rows))
    if error <= ROUNDING / 10 * np.linalg.norm(seen):
        raise DataError(
            f"Column {name!r} of y follows exactly from its own past, so it has no error to "
            "model. Leave it out, or pass it as exog."
        )
    return float(error / np.sqrt(len(rows) - lags - 1))


def without_outliers(column: Array, order: int) -> Array:
    """`column`, with NaN where its error exceeds 5 robust sds of a fit that leaves those out.

    A series that mostly rests, such as a policy rate, has no typical error, and is left whole.
    """
    order = _usable_order(column, order)
    rows, clean = _windows(column, order), column
    for _ in range(_TRIMMING_ROUNDS):
        kept = rows[~np.isnan(_windows(clean, order)).any(axis=1)]
        if len(kept) < max(_LEAST_ROWS_TO_TRIM, 3 * order):
            return column
        errors = _errors(rows, kept)
        outlying = np.abs(errors) > OUTLYING * robust_sd(_complete(errors[:, None]))
        clean = np.where(np.r_[np.zeros(order, bool), outlying], np.nan, column)
        if outlying.mean() > 0.1 or np.nanstd(clean) == 0:
            return column
    return clean


def autocorrelation(values: Array) -> Array:
    """(k,) Each series' lag-one autocorrelation, over the pairs that are observed."""
    z = values - np.nanmean(values, axis=0)
    products, squares = z[1:] * z[:-1], z * z
    for j in np.flatnonzero(np.isnan(products).all(axis=0)):  # never twice running: use neighbours
        seen = z[~np.isnan(z[:, j]), j]
        products[: len(seen) - 1, j] = seen[1:] * seen[:-1]
    pairs, singles = (np.count_nonzero(~np.isnan(x), axis=0) for x in (products, squares))
    lost = (singles - 1) / np.maximum(pairs, 1)
    return lost * np.nansum(products, axis=0) / np.nansum(squares, axis=0)
