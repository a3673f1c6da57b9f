"""A VAR's data as the regression Y = X B + E."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from cultivars.arguments import choice, count, quoted, require_memory
from cultivars.data.columns import MOST_REGRESSORS, ROUNDING, redundant_column
from cultivars.data.exogenous import future_exog, sample_exog
from cultivars.data.table import Table, as_table
from cultivars.exceptions import DataError, SpecificationError
from cultivars.kernels.linalg import triangular_factor
from cultivars.protocols import Array, PriorContext, Tensor

TRENDS = {"n": (), "c": ("const",), "ct": ("const", "trend"), "ctt": ("const", "trend", "trend2")}
_CALENDAR_NAMES = ("date", "year", "quarter", "month")


def regressor_matrix(xp: Any, series: Tensor, exog: Tensor, order: int, trend: str) -> Tensor:
    """X for the rows of `series` after the first `order`, in NumPy or PyTensor (`xp`).

    Deterministic terms come first, with time counted from 1 at the first row of `series`; then
    lag 1 of every series, lag 2 and so on; then `exog`, if it is not None.
    """
    time = xp.arange(order + 1, series.shape[0] + 1).astype("float64")[:, None]
    deterministic = [time**power for power in range(len(TRENDS[trend]))]
    lags = [series[order - lag : -lag] for lag in range(1, order + 1)]
    return xp.concatenate([*deterministic, *lags, *([] if exog is None else [exog])], axis=1)


@dataclass(frozen=True, eq=False)
class Design:
    """`data` holds the presample of `order` rows, then the scored rows; `exog` only the latter."""

    data: Table
    order: int
    trend: str
    exog: Table | None

    @classmethod
    def checked(
        cls, y: Any, order: int, trend: str, exog: Any, names: Sequence[str] | None
    ) -> Self:
        """The design for a model's arguments, refusing data that no VAR can describe."""
        order, trend = count("order", order), choice("trend", trend, TRENDS)
        data = as_table(y, "y", names=names, dated=True)
        rows, k = data.values.shape
        if rows <= order:
            raise DataError(
                f"y has {rows} rows and {k} columns, which leaves none after a presample of "
                f"order={order}. Lower the order, and check that time runs down the rows."
            )
        if k * order > MOST_REGRESSORS:
            raise SpecificationError(
                f"{k} series at {order} lags make {k * order:,} regressors; the limit is "
                f"{MOST_REGRESSORS:,}. Use fewer, and check that time runs down the rows."
            )
        require_memory(2 * rows * k * order, "The lagged data", "Use fewer lags or rows.")
        design = cls(data, order, trend, None if exog is None else sample_exog(exog, y, order))
        design._require_informative_columns()
        return design

    @property
    def y(self) -> Array:
        return self.data.values[self.order :]

    @cached_property
    def x(self) -> Array:
        exog = self.exog and self.exog.values
        return regressor_matrix(np, self.data.values, exog, self.order, self.trend)

    @cached_property
    def regressors(self) -> tuple[str, ...]:
        lags = (f"{name}.L{lag + 1}" for lag in range(self.order) for name in self.data.names)
        return (*TRENDS[self.trend], *lags, *(self.exog.names if self.exog else ()))

    @property
    def lag_rows(self) -> slice:
        """Where the lag coefficients sit in B."""
        first = len(TRENDS[self.trend])
        return slice(first, first + self.order * len(self.data.names))

    @cached_property
    def presample_mean(self) -> Array:
        return self.data.values[: self.order].mean(axis=0)

    @cached_property
    def resting_row(self) -> Array:
        """X at the end of the presample, with lags at its mean and exogenous columns at theirs."""
        deterministic = float(self.order) ** np.arange(self.lag_rows.start)
        exog = self.x[:, self.lag_rows.stop :].mean(axis=0)
        return np.concatenate([deterministic, np.tile(self.presample_mean, self.order), exog])

    @cached_property
    def centring(self) -> "Centring":
        if self.trend == "n":
            return Centring(np.zeros_like(self.resting_row), np.zeros_like(self.presample_mean))
        return Centring(np.r_[0.0, self.resting_row[1:]], self.presample_mean)

    @cached_property
    def factor(self) -> Array:
        """The triangular factor of the centred [X, Y]: all that a Gaussian likelihood needs."""
        return triangular_factor(self.centring.rows(self.x, self.y))

    @cached_property
    def scales(self) -> Array:
        """s_j = sqrt(RSS / (T - p - 1)) of each series on a constant and its own p lags."""
        freedom = len(self.y) - self.order - 1
        if freedom < 1:
            raise DataError(
                f"The prior's scales need {2 * self.order + 2} rows at order={self.order}, and y "
                f"has {len(self.data)}. Lower the order, or give the prior scales=."
            )
        scales = np.empty(len(self.data.names))
        for j, column in enumerate(self.data.values.T):
            series = (column - column.mean())[:, None] / column.std()
            own, target = regressor_matrix(np, series, None, self.order, "c"), series[self.order :]
            error = column.std() * np.linalg.norm(target - own @ np.linalg.lstsq(own, target)[0])
            if error <= ROUNDING / 10 * np.linalg.norm(column):
                raise DataError(
                    f"Column {self.data.names[j]!r} of y follows exactly from its own past, so it "
                    "has no error to model. Leave it out, or pass it as exog."
                )
            scales[j] = error / np.sqrt(freedom)
        return scales

    def context(self, scales: Array | None) -> PriorContext:
        """What the prior may know, with `scales` in place of the data's if they are given."""
        k, m, rows = len(self.data.names), len(self.regressors), self.lag_rows
        scales = self.scales if scales is None else scales
        lag, source, sizes = np.zeros(m, dtype=np.int64), np.full(m, -1), np.ones(m)
        lag[rows], source[rows] = np.divmod(np.arange(k, k * (self.order + 1)), k)
        sizes[rows] = scales[source[rows]]
        exog = self.x[:, rows.stop :]
        sizes[rows.stop :] = np.where(np.ptp(exog, axis=0) > 0, exog.std(axis=0), np.abs(exog[0]))
        z = self.data.values - self.data.values.mean(axis=0)
        autocorrelation = (z[1:] * z[:-1]).sum(axis=0) / (z * z).sum(axis=0)
        return PriorContext(
            series=self.data.names,
            regressors=self.regressors,
            lag=lag,
            source=source,
            scales=scales.copy(),
            regressor_scales=sizes,
            presample_mean=self.presample_mean.copy(),
            resting_row=self.resting_row.copy(),
            autocorrelation=autocorrelation,
        )

    def future_regressors(self, steps: int, exog: Any) -> Array:
        """(steps, m) X after the sample. Lags that fall after it are zero."""
        padded = np.vstack([self.data.values, np.zeros((steps, len(self.data.names)))])
        known = regressor_matrix(np, padded, None, self.order, self.trend)[-steps:]
        return np.hstack([known, future_exog(exog, self.exog, self.data.index, steps)])

    def _require_informative_columns(self) -> None:
        names, values = self.data.names, self.data.values
        if len(set(self.regressors)) < len(self.regressors):
            raise DataError(
                f"Rename the columns of exog: the regressors are {quoted(self.regressors)}."
            )
        for name, column in zip(names, values.T, strict=True):
            if name.lower() in _CALENDAR_NAMES and not np.any(column % 1):
                raise DataError(
                    f"Column {name!r} of y looks like part of a date. Index the rows by dates such "
                    "as 1990Q1 or 1990-01 and leave it out, or rename it if it is a series."
                )
            rounding = ROUNDING / 100 * np.abs(column).max()
            if np.ptp(column) <= rounding:
                raise DataError(f"Column {name!r} of y is constant. Leave it out.")
            if len(column) > 3 and np.ptp(np.diff(column)) <= rounding:
                raise DataError(
                    f'Column {name!r} of y is an exact trend. Leave it out; trend="ct" adds one. '
                    "If it holds the dates, make it the index."
                )
        group = _checkable(values)
        columns = np.column_stack([np.ones(len(values)), values[:, group]])
        _refuse_redundant(columns, ("const", *(names[j] for j in group)))
        if self.exog is not None:
            fixed = np.delete(np.arange(len(self.regressors)), self.lag_rows)
            columns = np.hstack([self.x[:, fixed], self.y])
            _refuse_redundant(columns, (*(self.regressors[i] for i in fixed), *names))


@dataclass(frozen=True, eq=False)
class Centring:
    """Regressors measured from `origin` (m,) and series from `level` (k,), through the constant."""

    origin: Array
    level: Array

    def rows(self, x: Array, y: Array) -> Array:
        """Centred [X, Y], for observations and dummy rows alike."""
        return np.hstack([x, y]) - x[:, :1] * np.concatenate([self.origin, self.level])

    def undoing(self) -> tuple[Array, Array]:
        """(basis, offset), such that B for the data as given is offset + basis @ B centred."""
        basis, offset = np.eye(len(self.origin)), np.zeros((len(self.origin), len(self.level)))
        basis[0] -= self.origin
        offset[0] = self.level
        return basis, offset


def _checkable(values: Array) -> list[int]:
    """All columns together or, where so few rows always make some redundant, the closest pair."""
    rows, k = values.shape
    if rows > k + 1 or k == 1:
        return list(range(k))
    closeness = np.abs(np.triu(np.corrcoef(values.T), 1))
    return list(divmod(int(closeness.argmax()), k))


def _refuse_redundant(columns: Array, names: Sequence[str]) -> None:
    if len(columns) > len(names) and (fault := redundant_column(triangular_factor(columns), names)):
        raise DataError(f"{fault}. Leave it out.")
