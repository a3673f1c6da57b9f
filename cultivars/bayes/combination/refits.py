"""Joint one-step log densities of time series, from backtests or by refitting results."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cultivars.arguments import count, generator
from cultivars.bayes.combination.draws import child_seed
from cultivars.bayes.priors.composition import parts_of
from cultivars.exceptions import CultivarsError, SpecificationError
from cultivars.forecast.backtest import Backtest
from cultivars.forecast.outcomes import given
from cultivars.protocols import Array, Seed
from cultivars.sampling.result import Result

DEFAULT_DRAWS = 500
MOST_DEFAULT_ORIGINS = 200


def backtest_scores(backtests: Mapping[str, Any]) -> list[Array]:
    """Each backtest's log densities, (origins,), which must be of the same outcomes."""
    (first, reference), *others = backtests.items()
    for name, other in others:
        if fault := reference.mismatch(other):
            raise SpecificationError(
                f"The backtests of {first!r} and {name!r} cannot be stacked: {fault}. Run them on "
                "the same y, with the same start, step and horizons."
            )
    return [_log_density(backtest) for backtest in backtests.values()]


def _log_density(backtest: Any) -> Array:
    return -backtest.losses("log", joint=True)


def refit_scores(
    results: Mapping[str, Any],
    start: Any,
    step: int | None,
    n_draws: int | None,
    seed: Seed,
    n_jobs: int | None,
) -> list[Array]:
    """Backtest each result's own model on expanding windows, over the rows that all of them hold.

    The results end at the same row, and each window reaches back as far as that result's data.
    """
    for name, result in results.items():
        _require_refittable(name, result)
    common = min((result.history.index for result in results.values()), key=len)
    if start is None:
        start = len(common) - min(len(common) // 2, MOST_DEFAULT_ORIGINS)
        known = ~np.isnan(next(iter(results.values())).history.values[-len(common) :])
        late = len(common) - known.argmax(axis=0).max()  # the rows since the last series began
        start = max(start, len(common) - int(late) // 2)
    n_draws = DEFAULT_DRAWS if n_draws is None else count("n_draws", n_draws)
    shared_seed, scores = child_seed(generator(seed)), []
    for name, result in results.items():
        y = replace(result.history.rows(slice(-len(common), None)), index=common).to_frame()
        fit = _Refit(result.model, len(common), n_draws, shared_seed)
        backtest = Backtest(y, fit, start=start, step=1 if step is None else step)
        try:
            scores.append(_log_density(backtest.run(seed=shared_seed, n_jobs=n_jobs)))
        except CultivarsError as error:
            error.add_note(f"This was in refitting {name!r} to the rows before that origin.")
            raise
    return scores


def _require_refittable(name: str, result: Any) -> None:
    if not isinstance(result, Result) or result.run.extended:
        raise SpecificationError(
            f"{name!r} cannot be refitted, since it is not the plain fit of one cultivars model. "
            "Run a Backtest of each model, and pass stacking(backtests, results)."
        )
    parts = parts_of(result.model.prior) if hasattr(result.model, "prior") else ()
    if any(getattr(part, "from_sample", False) for part in parts):
        raise SpecificationError(
            f"{name!r} was loaded with a prior that was worked out from the whole sample, so its "
            "refits could look ahead. Fit it again with the original prior object."
        )


@dataclass(frozen=True)
class _Refit:
    """Fits `model` without the rows that a window of the `n_common` last rows leaves out."""

    model: Any
    n_common: int
    n_draws: int
    seed: int

    def __call__(self, window: Any) -> "_NextStep":
        cut = len(window) - self.n_common
        model, exog = self.model._on_rows(slice(cut)), self.model._data().get("exog")
        seed = np.random.default_rng([self.seed, len(window)])
        fit = model.fit(self.n_draws, sampler=model._quickest_sampler(), seed=seed, progress=False)
        return _NextStep(fit, given(None if exog is None else exog[[cut]]))


@dataclass(frozen=True)
class _NextStep:
    """A fit together with the exogenous regressors of the row that follows it."""

    fit: Any
    options: dict[str, Any]

    def forecast_paths(self, steps: int = 1, *, seed: Seed = None) -> Array:
        return self.fit.forecast_paths(steps, seed=seed, **self.options)

    def log_predictive(self, realized: Array, *, seed: Seed = None) -> tuple[Array, Array]:
        return self.fit.log_predictive(realized, seed=seed, **self.options)
