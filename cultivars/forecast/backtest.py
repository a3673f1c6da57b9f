"""Out-of-sample evaluation: fit again at each origin, and score what came next."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cultivars.arguments import generator
from cultivars.data.dates import date_labels, in_time_order, with_skipped_dates
from cultivars.data.exogenous import aligned_exog
from cultivars.data.table import as_frame, as_table, place
from cultivars.exceptions import SpecificationError
from cultivars.forecast import schedule
from cultivars.forecast.checkpoint import Checkpoint
from cultivars.forecast.fingerprint import fingerprint
from cultivars.forecast.notices import warn_again
from cultivars.forecast.origins import Job, Scored
from cultivars.forecast.record import BacktestResult
from cultivars.forecast.scores import Scores
from cultivars.forecast.workers import check_workers, finishing
from cultivars.kernels.threads import serial_blas
from cultivars.protocols import Seed
from cultivars.sampling.progress import Progress

__all__ = ["Backtest", "BacktestResult"]


class Backtest:
    """Forecasts from the origins start, start + step, ..., each fitted to the rows before it.

    An origin is named by the first row that it forecasts. Origins stop where the longest horizon
    would pass the end of `y`, so every horizon is scored at the same ones. Missing values are
    passed on to `fit`; an origin with a missing outcome is left out, with a warning.

    Args:
        y: (rows, k) An array, or a pandas or polars object.
        fit: Takes a copy of the training rows (an array if `y` is one, else a dated pandas
            object) and returns anything with `forecast_paths`. To repeat, it needs its own seed.
        start: The first origin: a row number, or a date.
        horizons: A number h for the steps 1 to h, or a list of steps.
        step: The rows from one origin to the next.
        scheme: "expanding" fits all earlier rows, and "rolling" the last `window`.
        window: By default, the number of rows before `start`.
        exog: (rows, q) If given, the call is `fit(rows, exog_rows)`, and forecasts are conditional
            on the values that `exog` went on to take.
    """

    def __init__(
        self,
        y: Any,
        fit: Callable[..., Any],
        *,
        start: Any,
        horizons: int | Sequence[int] = 1,
        step: int = 1,
        scheme: str = "expanding",
        window: int | None = None,
        exog: Any = None,
    ) -> None:
        if not callable(fit):
            raise SpecificationError(
                "fit must be a function of the training rows, such as lambda rows: "
                f"BVAR(rows, order=2).fit(seed=0), not a {type(fit).__name__}."
            )
        data = as_table(y, "y", dated=True, missing=True)
        self.horizons = schedule.checked_horizons(horizons)
        self._span = schedule.origin_rows(data.index, start, step, max(self.horizons))
        self._rows = schedule.with_known_outcomes(data, self._span, max(self.horizons))
        self.origins = data.index[self._rows]
        if exog is not None:
            exog = schedule.in_own_form(exog, aligned_exog(exog, y))
        y = schedule.in_own_form(y, with_skipped_dates(in_time_order(as_frame(y, "y"), "y"), "y"))
        window = schedule.checked_window(scheme, window, self._span.start)
        self._job = Job(data, y, exog, fit, self.horizons, window, entropy=0)

    def run(
        self,
        seed: Seed = None,
        n_jobs: int | None = None,
        client: Any = None,
        checkpoint: str | os.PathLike[str] | None = None,
        *,
        progress: bool | None = None,
    ) -> BacktestResult:
        """Score every origin. Each has a seed of its own, so any workers give the same numbers.

        Args:
            seed: For the forecasts. If None, a resumed run takes the checkpoint's.
            n_jobs: The number of joblib processes; -1 for one a core. By default, this process.
            client: A `dask.distributed.Client`, to run on its cluster.
            checkpoint: A file that keeps each finished origin, and from which a run resumes.
            progress: Whether to show a bar. By default, only for long interactive runs.
        """
        check_workers(n_jobs, client)
        job = replace(self._job, entropy=int(generator(seed).integers(2**63)))
        store = None if checkpoint is None else Checkpoint(Path(checkpoint))
        header = self._header(job) if store else {}
        with serial_blas, Progress(progress) as bar:
            bar.begin("Backtest", 1, len(self._rows))
            if store and store.header:
                job = replace(job, entropy=store.header["seed"]) if seed is None else job
                _require_same_run(store, header | {"seed": job.entropy}, job, client)
            done = dict(store.finished) if store else {}
            bar.done[0] = len(done)
            remaining = [row for row in self._rows if row not in done]
            with closing(finishing(job, remaining, n_jobs, client)) as origins:
                for scored in origins:
                    if store:
                        store.add(scored, header)
                    done[scored.row] = scored
                    bar.done[0] = len(done)
        return self._result([done[row] for row in self._rows])

    def _header(self, job: Job) -> dict[str, Any]:
        """What a checkpoint must share with this run."""
        return {
            "data": fingerprint((job.data.values, job.data.names, date_labels(job.data.index))),
            "exog": fingerprint(job.exog),
            "start": self._span.start,
            "step": self._span.step,
            "horizons": list(job.horizons),
            "scheme or window": job.window,
            "seed": job.entropy,
            "fit": fingerprint(job.fit),
        }

    def _result(self, origins: Sequence[Scored]) -> BacktestResult:
        data = self._job.data
        notices = tuple(
            (place(data.index, scored.row), *notice)
            for scored in origins
            for notice in scored.notices
        )
        warn_again(notices)
        targets = np.add.outer(self._rows, self.horizons) - 1
        scores = Scores.stacked([scored.scores for scored in origins])
        return BacktestResult(
            self.origins,
            self._span.step,
            self.horizons,
            data.names,
            data.values[targets],
            scores,
            notices,
        )


def _require_same_run(store: Checkpoint, header: dict[str, Any], job: Job, client: Any) -> None:
    """A `fit` whose code or values have changed must give a finished origin's scores again."""
    changed = [name for name, value in header.items() if (store.header or {}).get(name) != value]
    if settings := [name for name in changed if name != "fit"]:
        raise store.refusal(f"a backtest with different {' and '.join(settings)}")
    if changed:
        before = store.finished[max(store.finished)]
        [again] = finishing(job, [before.row], None, client)
        pairs = zip(before.scores.arrays.values(), again.scores.arrays.values(), strict=True)
        if not all(np.allclose(old, new, rtol=1e-8, atol=0, equal_nan=True) for old, new in pairs):
            raise store.refusal(
                "a different fit function: its code or the values that it uses have changed, and "
                f"so have its scores at origin {place(job.data.index, before.row)}"
            )
