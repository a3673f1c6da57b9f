"""The fit of `AutoBVAR`: a mixture of VARs that behaves as one result."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cultivars.bayes.combination import ModelCombinationSelection
from cultivars.bayes.combination.members import positions
from cultivars.bayes.combination.mixture import Mixture
from cultivars.bayes.tails import HeavyTails
from cultivars.data.table import Table
from cultivars.protocols import Array
from cultivars.sampling.convergence import ConvergenceTest
from cultivars.sampling.judging import summary_of
from cultivars.sampling.records import Saveable

if TYPE_CHECKING:
    import xarray as xr

    from cultivars.multivariate.auto.choice import AutoBVARChoice

JUDGED_STEPS = (1, 8)


class AutoBVARResult(Mixture, Saveable):
    """It forecasts, scores and saves as one result does.

    Attributes:
        choice: The specification, whose `fit` takes later data.
        results, weights: The fitted members, and their weights.
    """

    def __init__(
        self, choice: "AutoBVARChoice", history: Table, results: Sequence[Any], n_kept: int
    ) -> None:
        candidates, weights = zip(*choice.members, strict=True)
        names = (candidate.name for candidate in candidates)
        super().__init__(dict(zip(names, results, strict=True)), np.array(weights))
        self.choice, self.history, self.n_kept = choice, history, n_kept

    @property
    def reasons(self) -> tuple[str, ...]:
        """What was chosen and why, in sentences."""
        return self.choice.reasons

    @property
    def candidates(self) -> pd.DataFrame:
        """A row a candidate: its settings, `score` and `weight`."""
        return self.choice.candidates

    @property
    def best(self) -> Any:
        """The member with most weight. It may hold only recent rows, or reorder the columns."""
        return self.results[int(self.weights.argmax())]

    @property
    def names(self) -> tuple[str, ...]:
        return self.history.names

    @property
    def nobs(self) -> int:
        """The most observations that any member scores."""
        return max(fit.nobs for fit in self.results)

    @property
    def idata(self) -> "xr.DataTree":
        """The ArviZ tree of `best`."""
        return self.best.idata

    @property
    def date_weights(self) -> pd.Series | None:
        """Each date's weight under t errors, averaged over the members that score it.

        It is near 1 for an ordinary date, and near 0 for one that is discounted. None if no member
        has t errors.
        """
        if not any(isinstance(fit, HeavyTails) for fit in self.results):
            return None
        total, shares = np.zeros((2, self.nobs))
        for fit, weight in zip(self.results, self.weights, strict=True):
            total[-fit.nobs :] += weight * getattr(fit, "_mean_weights", 1.0)
            shares[-fit.nobs :] += weight
        return pd.Series(total / shares, self.history.index[-self.nobs :], name="weight")

    def mapped(self, function: Callable[..., Any], exog: Any = None) -> Any:
        """A plain combination of `function(member)`, with the same weights and series."""
        scores = self.candidates["score"][list(self._members)].to_numpy()
        basis = "mean held-out joint log density"
        plain = ModelCombinationSelection(
            "stacking", list(self._members), self.weights, scores, basis, self.results
        ).mapped(function, exog)
        plain.history, plain.n_kept = self.history, self.n_kept
        return plain

    def convergence(self) -> ConvergenceTest:
        """Judge the forecast itself: the draws of each series, 1 and 8 steps ahead.

        A chain holds the same chain of every member, so it is a sample of the mixture. A member's
        own parameters are not judged, and have fewer draws than a default fit of it would.
        """
        return self._report

    @cached_property
    def _report(self) -> ConvergenceTest:
        rng = np.random.default_rng(0)
        parts = [_judged_draws(fit, self.names, rng) for fit in self.results]
        times = np.concatenate([(np.arange(p.shape[1]) + 0.5) / p.shape[1] for p in parts])
        chains = np.concatenate(parts, axis=1)[:, np.argsort(times, kind="stable")]
        labels = [f"forecast[{step}, {name}]" for step in JUDGED_STEPS for name in self.names]
        return ConvergenceTest([chains], labels)

    def summary(self) -> pd.DataFrame:
        """The quantities of `convergence()`. For the coefficients, see `best.summary()`."""
        return summary_of(self._report)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, members and all, for `cultivars.load`."""
        from cultivars.sampling.storage import save_composite

        save_composite(self, Path(path))

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("choice", "history", "results", "n_kept")}

    def _title(self) -> str:
        return (
            f"AutoBVAR of {len(self.names)} series on {self.nobs} observations, "
            f"{self.n_kept:,} draws"
        )

    def __repr__(self) -> str:
        return f"{self._title()}\n{self.choice!r}"

    def _repr_html_(self) -> str:
        return f"<p>{self._title()}</p>{self.choice._repr_html_()}"


def _judged_draws(fit: Any, names: tuple[str, ...], rng: np.random.Generator) -> Array:
    """(chain, draw, steps × series) Any exogenous regressors stay at their last values."""
    steps, exog = max(JUDGED_STEPS), fit.model.design.exog
    paths = fit.forecast_paths(steps, seed=rng, exog=exog and exog.values[[-1] * steps])
    judged = paths[:, np.subtract(JUDGED_STEPS, 1)][..., positions(fit.names, names)]
    return judged.reshape(fit.n_chains, -1, judged[0].size)
