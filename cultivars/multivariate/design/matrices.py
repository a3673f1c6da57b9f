"""A VAR's data as the regression Y = X B + E."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from cultivars.arguments import choice, count, quoted, require_memory
from cultivars.data.columns import MOST_REGRESSORS
from cultivars.data.exogenous import future_exog, sample_exog
from cultivars.data.screening import refuse_redundant, require_informative
from cultivars.data.table import Table, as_table
from cultivars.exceptions import DataError, SpecificationError
from cultivars.kernels.linalg import triangular_factor
from cultivars.multivariate.design.centring import Centring
from cultivars.multivariate.design.gaps import MissingCells, interpolated
from cultivars.multivariate.design.scales import autocorrelation, residual_scale, without_outliers
from cultivars.multivariate.design.seasons import seasonal_dummies
from cultivars.protocols import Array, Draws, PriorContext, Tensor

TRENDS = {
    "n": (),
    "c": ("const",),
    "ct": ("const", "trend"),
    "ctt": ("const", "trend", "trend2"),
    "cs": ("const",),
}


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
    """`data` holds the presample of `order` rows, then the scored rows; `exog` only the latter.

    In `filled`, and all that is made of it, missing values are interpolated.
    """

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
        data = as_table(y, "y", names=names, dated=True, missing=True)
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

    @cached_property
    def gaps(self) -> MissingCells:
        return MissingCells.of(self.data.values, self.order)

    @cached_property
    def filled(self) -> Array:
        return interpolated(self.data.values)

    @property
    def y(self) -> Array:
        return self.filled[self.order :]

    @cached_property
    def x(self) -> Array:
        return self.regressors_of(np, self.filled, self.exog and self.exog.values)

    @cached_property
    def seasons(self) -> Table | None:
        """The scored rows' seasonal dummies, which come between the lags and `exog`."""
        return seasonal_dummies(self.data.index, self.order) if self.trend == "cs" else None

    def regressors_of(self, xp: Any, series: Tensor, exog: Tensor, steps: int = 0) -> Tensor:
        """`regressor_matrix` with any seasons, for `series` that run `steps` past the data."""
        if self.seasons:
            dummies = seasonal_dummies(self.data.index, self.order, steps).values
            exog = dummies if exog is None else xp.concatenate([dummies, exog], axis=1)
        return regressor_matrix(xp, series, exog, self.order, self.trend)

    @cached_property
    def regressors(self) -> tuple[str, ...]:
        lags = (f"{name}.L{lag + 1}" for lag in range(self.order) for name in self.data.names)
        later = (name for table in (self.seasons, self.exog) if table for name in table.names)
        return (*TRENDS[self.trend], *lags, *later)

    @property
    def lag_rows(self) -> slice:
        """Where the lag coefficients sit in B."""
        first = len(TRENDS[self.trend])
        return slice(first, first + self.order * len(self.data.names))

    @cached_property
    def presample_mean(self) -> Array:
        return self.filled[: self.order].mean(axis=0)

    @cached_property
    def resting_row(self) -> Array:
        """X at the end of the presample, with lags at its mean and exogenous columns at theirs."""
        deterministic = float(self.order) ** np.arange(self.lag_rows.start)
        exog = self.x[:, self.lag_rows.stop :].mean(axis=0)
        return np.concatenate([deterministic, np.tile(self.presample_mean, self.order), exog])

    @cached_property
    def centring(self) -> Centring:
        if self.trend == "n":
            return Centring(np.zeros_like(self.resting_row), np.zeros_like(self.presample_mean))
        return Centring(np.r_[0.0, self.resting_row[1:]], self.presample_mean)

    @property
    def rows(self) -> Array:
        """The centred [X, Y]."""
        return self.centring.rows(self.x, self.y)

    @cached_property
    def factor(self) -> Array:
        """The triangular factor of `rows`: all that a Gaussian likelihood needs."""
        return triangular_factor(self.rows)

    @cached_property
    def ordinary(self) -> Array:
        """The data, with each series' outliers missing."""
        return np.column_stack([without_outliers(c, self.order) for c in self.data.values.T])

    def context(self, scales: Array | None, robust: bool = False) -> PriorContext:
        """What the prior may know, with `scales` in place of the data's if they are given."""
        k, m, rows = len(self.data.names), len(self.regressors), self.lag_rows
        values = self.ordinary if robust else self.data.values
        if scales is None:
            series = zip(values.T, self.data.names, strict=True)
            scales = np.array([residual_scale(column, self.order, name) for column, name in series])
        lag, source, sizes = np.zeros(m, dtype=np.int64), np.full(m, -1), np.ones(m)
        lag[rows], source[rows] = np.divmod(np.arange(k, k * (self.order + 1)), k)
        sizes[rows] = scales[source[rows]]
        exog = self.x[:, rows.stop :]
        sizes[rows.stop :] = np.where(np.ptp(exog, axis=0) > 0, exog.std(axis=0), np.abs(exog[0]))
        return PriorContext(
            series=self.data.names,
            regressors=self.regressors,
            lag=lag,
            source=source,
            scales=scales.copy(),
            regressor_scales=sizes,
            presample_mean=self.presample_mean.copy(),
            resting_row=self.resting_row.copy(),
            autocorrelation=autocorrelation(values),
        )

    def future_regressors(self, steps: int, exog: Any) -> Array:
        """(steps, m) X after the sample. Lags that fall after it are zero."""
        padded = np.vstack([self.filled, np.zeros((steps, len(self.data.names)))])
        known = self.regressors_of(np, padded, None, steps)[-steps:]
        return np.hstack([known, future_exog(exog, self.exog, self.data.index, steps)])

    def constants(self, known: Array, beta: Array) -> Array:
        """(draws, rows, k) What the regressors `known` (rows, m) other than the lags add."""
        return np.delete(known, self.lag_rows, axis=1) @ np.delete(beta, self.lag_rows, axis=1)

    def lags_at(self, row: int, draws: Draws) -> Array:
        """(draws or 1, k p) The lags of scored `row`, with the draws of any that are missing."""
        lags, k = self.filled[None, row : row + self.order], len(self.data.names)
        if "missing" in draws:
            lags = lags + self.gaps.changes(draws["missing"], range(row, row + self.order), k)
        return lags[:, ::-1].reshape(len(lags), -1)

    def errors(self, draws: Draws, rows: Any) -> Array:
        """(draws, rows, k) Y - X B at each draw of B and of the missing values."""
        errors, (n, k) = self.y[rows] - self.x[rows] @ draws["beta"], self.data.values.shape
        if "missing" in draws:
            changes = self.gaps.changes(draws["missing"], range(n), k)
            errors += changes[:, self.order :][:, rows]
            for lag, beta in enumerate(np.split(draws["beta"][:, self.lag_rows], self.order, 1), 1):
                errors -= changes[:, self.order - lag : -lag][:, rows] @ beta
        return errors

    def _require_informative_columns(self) -> None:
        if len(set(self.regressors)) < len(self.regressors):
            raise DataError(
                f"Rename the columns of exog: the regressors are {quoted(self.regressors)}."
            )
        require_informative(self.data)
        if self.exog is not None:
            fixed = np.delete(np.arange(len(self.regressors)), self.lag_rows)
            names = tuple(self.regressors[i] for i in fixed)
            refuse_redundant(self.x[:, fixed], names)
            columns = np.hstack([self.x[:, fixed], self.data.values[self.order :]])
            refuse_redundant(columns, (*names, *self.data.names))
