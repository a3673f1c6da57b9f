"""The predictive distribution of several weighted results."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from cultivars.arguments import count, generator
from cultivars.bayes.combination.draws import checked_draws, child_seed, mixed_draws
from cultivars.bayes.combination.members import (
    exog_option,
    n_draws_of,
    positions,
    require_compatible,
    takes_exog,
)
from cultivars.data.table import Table, as_table
from cultivars.exceptions import SpecificationError
from cultivars.forecast.densities import fitted_log_densities
from cultivars.forecast.outcomes import history_of, outcomes_after
from cultivars.forecast.quantiles import TABLE_QUANTILES, Forecasts, quantile_names
from cultivars.protocols import Array, Seed
from cultivars.sampling.quantiles import quantiles_of


class Mixture(Forecasts):
    """p(y) = Σ_m w_m p_m(y), over `members` by name. Those of weight zero are not simulated."""

    def __init__(self, members: Mapping[str, Any], weights: Array) -> None:
        require_compatible(members)
        self._members = dict(members)
        self.weights = np.array(weights, dtype=float)
        self.weights.flags.writeable = False

    @property
    def results(self) -> tuple[Any, ...]:
        """The members, in the order of `weights`."""
        return tuple(self._members.values())

    def mapped(self, function: Callable[..., Any], exog: Any = None) -> Self:
        """The same weights on `function(member)`, which gets `exog` if the member has any."""
        other = copy(self)
        other._members = {n: function(m, **exog_option(m, exog)) for n, m in self._members.items()}
        vars(other).pop("n_kept", None)
        return other

    @cached_property
    def n_kept(self) -> int:
        """The default number of draws: as many as the largest member gives."""
        return max(map(n_draws_of, self.results), default=0)

    @cached_property
    def history(self) -> Table:
        if (table := next(filter(None, map(history_of, self.results)), None)) is None:
            raise SpecificationError(
                "No member holds a time series, so there are no dates or names to show. Use "
                "forecast() for an array, or predict() for regressions."
            )
        return table

    def _steps(self, steps: int | None) -> int:
        own = [member.steps for member in self._members.values() if hasattr(member, "steps")]
        return min(own) if own and steps is None else super()._steps(steps)

    def forecast_paths(
        self,
        steps: int | None = None,
        *,
        n_draws: int | None = None,
        seed: Seed = None,
        exog: Any = None,
    ) -> Array:
        """Joint predictive draws, (draws, steps, k). Each path comes whole from one member.

        Args:
            n_draws: By default `n_kept`.
            exog: The future of the exogenous regressors, for the members that have any.
        """
        simulate = partial(self._paths, steps=count("steps", self._steps(steps)), exog=exog)
        return self._mix(self._active("forecast_paths", exog), simulate, n_draws, seed)

    def _paths(self, name: str, seed: int, steps: int, exog: Any) -> Array:
        """One member's paths, with its series in the order of `history`."""
        member = self._members[name]
        paths = member.forecast_paths(steps, seed=seed, **exog_option(member, exog))
        paths = checked_draws(name, paths, (None, steps, len(self._series) or None))
        return paths[..., positions(_series(member), self._series)]

    def log_predictive(
        self, realized: Any, *, seed: Seed = None, exog: Any = None
    ) -> tuple[Array, Array]:
        """For outcomes (steps, k): each one's log density (steps, k), and each row's (steps,).

        Both are log Σ_m w_m p_m. For a member without `log_predictive`, p_m is the normal density
        with its paths' mean and covariance, as in `DensityScore`.
        """
        rng, active = generator(seed), self._active("forecast_paths", exog)
        if self._series:
            outcomes = outcomes_after(self.history, realized)
        else:
            outcomes = as_table(realized, "realized").values
        parts = [self._log_densities(name, child_seed(rng), outcomes, exog) for name in active]
        each, joint = map(np.array, zip(*parts, strict=True))
        logs = np.log([*active.values()])[:, None]
        with np.errstate(invalid="ignore"):  # NaN marks paths that have no density
            return np.logaddexp.reduce(logs[..., None] + each), np.logaddexp.reduce(logs + joint)

    def _log_densities(self, name: str, seed: int, y: Array, exog: Any) -> tuple[Array, Array]:
        member = self._members[name]
        if not hasattr(member, "log_predictive"):
            paths = checked_draws(name, self._paths(name, seed, len(y), exog), (None, *y.shape))
            return fitted_log_densities(paths, y)
        own = y[:, positions(self._series, _series(member))]
        each, joint = member.log_predictive(own, seed=seed, **exog_option(member, exog))
        return np.asarray(each)[:, positions(_series(member), self._series)], joint

    def predictive_paths(
        self, X: Any = None, *, n_draws: int | None = None, seed: Seed = None
    ) -> Array:
        """(draws, rows) from regressions, at new rows or else the sample's.

        Each draw comes whole from one member, which takes the columns of `X` that it needs by name.
        """

        def simulate(name: str, seed: int) -> Array:
            draws = self._members[name].predictive_paths(X, seed=seed)
            return checked_draws(name, draws, (None, None))

        return self._mix(self._active("predictive_paths"), simulate, n_draws, seed)

    def predict(
        self, X: Any = None, *, quantiles: Sequence[float] = TABLE_QUANTILES, seed: Seed = None
    ) -> pd.DataFrame:
        """The weighted `mean` of the regressions, and quantiles of a new y from the mixture."""
        values = quantiles_of(self.predictive_paths(X, seed=seed), quantiles)
        means = [
            weight * self._members[name].predict(X, seed=0)["mean"]
            for name, weight in self._active("predict").items()
        ]
        return pd.DataFrame(
            np.column_stack([np.sum(means, axis=0), values]),
            index=means[0].index,
            columns=["mean", *quantile_names(quantiles)],
        )

    @cached_property
    def _series(self) -> tuple[str, ...]:
        return _series(self)

    def _active(self, method: str, exog: Any = None) -> dict[str, float]:
        """The positive weights by name, once their members are known to have `method`."""
        if not self._members:
            raise SpecificationError("These are weights alone. To predict, pass the results too.")
        if exog is not None and not takes_exog(self):
            raise SpecificationError("No member has exogenous regressors. Leave exog out.")
        active = {name: w for name, w in zip(self._members, self.weights, strict=True) if w > 0}
        for name in active:
            if not hasattr(self._members[name], method):
                raise SpecificationError(
                    f"{name!r} is a {type(self._members[name]).__name__}, which has no {method}(). "
                    "Time-series results forecast, regressions predict, and ArviZ trees give "
                    "weights alone."
                )
        return active

    def _mix(self, active: dict[str, float], simulate: Any, n_draws: Any, seed: Seed) -> Array:
        n_draws = self.n_kept if n_draws is None else count("n_draws", n_draws)
        simulators = {name: partial(simulate, name) for name in active}
        return mixed_draws(simulators, np.array([*active.values()]), n_draws, generator(seed))


def _series(member: Any) -> tuple[str, ...]:
    table = history_of(member)
    return () if table is None else table.names
