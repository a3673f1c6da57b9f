"""`cultivars forecast --backtest`: the model's recent record, against simple benchmarks."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from cultivars.arguments import counted
from cultivars.cli import benchmarks, models
from cultivars.cli.source import span
from cultivars.data.table import Table
from cultivars.exceptions import CultivarsError, CultivarsWarning, DataError
from cultivars.forecast import Backtest, BacktestResult, score_table
from cultivars.protocols import Array
from cultivars.report.document import Cell, Grid, Section, Strong

_OWN, _WALK, _AR, _VAR = "this model", "random walk", "autoregression", "conjugate VAR"
_LEAST_ROWS = 30
_LONGEST_HORIZON, _LEAST_ORIGINS, _MOST_ORIGINS = 12, 10, 40
_WORK = 40 * 260 * 7**2  # origins · rows · series²: sixty-five years of seven quarterly series
_SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Plan:
    """Origins at every `step`th row of `data` from `start`."""

    data: Table
    start: int
    step: int
    horizons: list[int]

    @classmethod
    def checked(cls, data: Table, steps: int) -> Self:
        """At most the last third of the complete rows are forecast, and fewer if fits are slow."""
        complete = np.flatnonzero(~np.isnan(data.values).any(axis=1))
        if len(complete) < _LEAST_ROWS:
            raise DataError(
                f"--backtest needs {_LEAST_ROWS} complete rows, and there are {len(complete)}. "
                "Supply more rows, or leave it out."
            )
        data, room = data.rows(slice(complete[-1] + 1)), len(complete) // 3
        horizon = min(steps, _LONGEST_HORIZON, room // 4)
        length = min(_MOST_ORIGINS, room - horizon + 1)
        affordable = max(_LEAST_ORIGINS, _WORK // (len(data) * len(data.names) ** 2))
        step = math.ceil(length / affordable)
        start = len(data) - horizon - (length - 1) // step * step
        origins = np.arange(start, len(data) - horizon + 1, step)
        scored = np.isin(np.add.outer(origins, range(horizon)), complete).all(axis=1)
        if 2 * scored.sum() < len(origins):
            raise DataError(
                f"--backtest scores the rows {span(data.index[start:])}, and too many of them have "
                "missing values. Fill them in, or stop before them with --end."
            )
        return cls(data, start, step, sorted({1, horizon}))

    def run(self, name: str, lags: int | None, seed: int) -> "Record":
        """Every choice is made on the rows before the first origin."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", CultivarsWarning)  # they concern no fit that is shown
            fits = _refitters(self.data.rows(slice(self.start)), name, lags)
            return Record({label: self._scored(fit, seed) for label, fit in fits.items()})

    def _scored(self, fit: Callable[..., Any], seed: int) -> BacktestResult:
        schedule: dict[str, Any] = {
            "start": self.start,
            "step": self.step,
            "horizons": self.horizons,
        }
        return Backtest(self.data.to_frame(), partial(fit, seed=seed), **schedule).run(seed)


class Record:
    """The `backtests` by name, with the model's own first."""

    def __init__(self, backtests: Mapping[str, BacktestResult]) -> None:
        self.backtests = backtests
        (_, self._own), *others = backtests.items()
        self._benchmarks = dict(others)
        self.table = score_table(backtests, kinds=("log", "crps", "squared", "absolute"))

    def section(self) -> Section:
        own = self._own
        every = f", {own.step} periods apart" * (own.step > 1)
        method = (
            f"Each model made {own.n_origins} forecasts, starting at dates {span(own.origins)}"
            f"{every}, from the earlier rows alone. Its settings were chosen before the first."
        )
        gaps = [
            f"{abs(change):.0%} {'above' if change > 0 else 'below'} the {name}'s"
            for name, other in self._benchmarks.items()
            for change in [_typical(_ratios(own, other, "crps", 1)) - 1]
        ]
        verdict = f"One step ahead, this model's CRPS was {', '.join(gaps[:-1])} and {gaps[-1]}."
        notes = [
            "CRPS is the error of the whole forecast distribution. RMSE and CRPS are ratios to the "
            "random walk's, and log loss is a difference from it; each is averaged over the "
            "series, and lower is better. The last columns are the shares of outcomes in a band.",
            f"* marks a difference that is significant at {_SIGNIFICANT:.0%} (Diebold-Mariano).",
        ]
        grids = [*map(self._scores_grid, own.horizons), self._series_grid()]
        return Section("Backtest", [method, verdict], grids, notes=notes)

    def _scores_grid(self, horizon: int) -> Grid:
        scores = np.array([self._scores(b, horizon) for b in self.backtests.values()])
        rows: list[list[Cell]] = []
        for name, values in zip(self.backtests, scores, strict=True):
            best = values[:3] == scores[:, :3].min(axis=0)
            losses = [f"{value:z.2f}" for value in values[:3]]
            marked = [Strong(text) if b else text for text, b in zip(losses, best, strict=True)]
            rows.append([name, *marked, *(f"{share:.0%}" for share in values[3:])])
        header = ["model", "RMSE", "CRPS", "log loss", "in 68%", "in 90%"]
        return Grid(header, rows, f"{counted(horizon, 'step')} ahead")

    def _scores(self, backtest: BacktestResult, horizon: int) -> list[float]:
        walk = self.backtests[_WALK]
        log, walk_log = (b.losses("log", horizon=horizon).mean() for b in (backtest, walk))
        return [
            math.sqrt(_typical(_ratios(backtest, walk, "squared", horizon))),
            _typical(_ratios(backtest, walk, "crps", horizon)),
            log - walk_log,
            *(backtest.coverage(level, horizon=horizon).mean() for level in (0.68, 0.9)),
        ]

    def _series_grid(self) -> Grid:
        tests = self.table.query("kind == 'crps' and horizon == 1")
        columns = []
        for name, other in self._benchmarks.items():
            pvalues = tests.loc[tests["model"] == name, "p_value"].iloc[:-1]  # the last is joint
            pairs = zip(_ratios(self._own, other, "crps", 1), pvalues, strict=True)
            columns.append([f"{'* ' * (p < _SIGNIFICANT)}{ratio:.2f}" for ratio, p in pairs])
        caption = "This model's CRPS over each benchmark's, 1 step ahead"
        return Grid(
            ["series", *self._benchmarks], [*zip(self._own.names, *columns, strict=True)], caption
        )


def _refitters(known: Table, name: str, lags: int | None) -> dict[str, Callable[..., Any]]:
    """The model, then the benchmarks. A VAR that would repeat another is left out."""
    try:
        fits = {_OWN: models.refitter(name, known, lags)}
        if len(known.names) > 1 and (name, lags) != ("conjugate", None):
            fits[_VAR] = models.refitter("conjugate", known, None)
        fits[_AR] = benchmarks.autoregressions(known)
    except CultivarsError as error:
        raise DataError(f"--backtest starts with the rows {span(known.index)}. {error}") from None
    return fits | {_WALK: lambda rows, seed: benchmarks.RandomWalk(rows)}


def _ratios(one: BacktestResult, other: BacktestResult, kind: str, horizon: int) -> Array:
    """Of mean losses, for each series."""
    above, below = (b.losses(kind, horizon=horizon).mean(axis=0) for b in (one, other))
    return above / below


def _typical(ratios: Array) -> float:
    """The geometric mean, which does not depend on which model is the denominator."""
    return float(np.exp(np.log(ratios).mean()))
