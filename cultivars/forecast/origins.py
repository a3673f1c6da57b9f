"""The work at one origin of a backtest: fit, forecast, score, and drop the draws."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cultivars.data.table import Table, place
from cultivars.exceptions import CultivarsError, DataError, NumericalError, SpecificationError
from cultivars.forecast.notices import Notice, recorder
from cultivars.forecast.outcomes import history_of
from cultivars.forecast.scores import DensityScore, Scores
from cultivars.kernels.threads import serial_blas


@dataclass(frozen=True, eq=False)
class Scored:
    """What is kept of the origin at `row`: scores (horizons, k), and any warnings."""

    row: int
    scores: Scores
    notices: list[Notice]


@dataclass(frozen=True, eq=False)
class Job:
    """All that a worker needs. `y` and `exog` keep the user's form, and the rows of `data`."""

    data: Table
    y: Any
    exog: Any
    fit: Callable[..., Any]
    horizons: tuple[int, ...]
    window: int | None
    entropy: int

    def __call__(self, row: int) -> Scored:
        try:
            with serial_blas, recorder.recording() as notices:
                return Scored(row, self._scores(row), notices)
        except Exception as error:
            raise self.failure(row, error) from error

    def failure(self, row: int, error: BaseException) -> CultivarsError:
        """`error` with its date, and of the same class if that is one of ours."""
        ours = (SpecificationError, DataError, NumericalError)
        kind = next((kind for kind in ours if isinstance(error, kind)), CultivarsError)
        return kind(
            f"The backtest failed at origin {place(self.data.index, row)} with "
            f"{type(error).__name__}: {error}"
        )

    def _scores(self, row: int) -> Scores:
        past = slice(row - self.window if self.window else 0, row)
        future = slice(row, row + max(self.horizons))
        inputs = (self.y,) if self.exog is None else (self.y, self.exog)
        result = self.fit(*(_copied(data, past) for data in inputs))
        self._require_forecaster(result, row)
        score = DensityScore(
            result,
            self.data.values[future],
            seed=np.random.SeedSequence([self.entropy, row]),
            exog=None if self.exog is None else _copied(self.exog, future, dated=False),
        )
        return score.compute().at(np.array(self.horizons) - 1)

    def _require_forecaster(self, result: Any, row: int) -> None:
        """Catch a `fit` that does not fit, uses the whole sample, or models other series."""
        if not hasattr(result, "forecast_paths"):
            raise SpecificationError(
                f"fit returned a {type(result).__name__}, which cannot forecast. Return a result "
                "with forecast_paths(steps, *, seed), such as model.fit() gives."
            )
        if (history := history_of(result)) is None:
            return
        last, expected = history.values[-1], self.data.values[row - 1]
        close = partial(np.allclose, rtol=1e-6, atol=0, equal_nan=True)
        if last.shape != expected.shape or not close(last, expected):
            raise SpecificationError(
                "the result's data do not end with the last row that fit was given. Fit the model "
                "to that argument, and select, reorder or transform the series of y beforehand."
            )


def _copied(data: Any, rows: slice, *, dated: bool = True) -> Any:
    """Rows that share no memory with the rest."""
    if isinstance(data, np.ndarray):
        return data[rows].copy()
    part = data.iloc[rows].copy()
    return part if dated else part.reset_index(drop=True)
