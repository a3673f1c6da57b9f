"""The posterior of a DSGE model."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cultivars.arguments import count, flag, generator, require_memory
from cultivars.bayes.evidence.record import MarginalLikelihoodSelection
from cultivars.bayes.states import Draws, SimulatedForecasts
from cultivars.dsge import dynamics
from cultivars.dsge.evidence import dsge_evidence
from cultivars.dsge.identification import bound_notes, flat_groups, flat_note
from cultivars.dsge.likelihood import Solved
from cultivars.dsge.priors import ParameterPrior
from cultivars.dsge.solution import Solution
from cultivars.exceptions import SpecificationError
from cultivars.forecast.densities import fitted_log_densities, normal_log_densities
from cultivars.forecast.outcomes import outcomes_after
from cultivars.forecast.quantiles import MOST_STEPS
from cultivars.kernels.dsge.status import REASONS
from cultivars.kernels.threads import serial_blas
from cultivars.protocols import Array, Seed
from cultivars.sampling.quantiles import quantiles_of
from cultivars.structural.figures import Figures
from cultivars.structural.identified import BASELINE
from cultivars.structural.schemes import places
from cultivars.structural.tables import labelled

_DRAWS_FOR_GAPS = 500


class PerturbationDSGEPosterior(SimulatedForecasts, Figures):
    """Draws of each estimated parameter, under its own name, as in `tau_draws`.

    `names` are the observed variables. Where a method takes `n_draws`, it uses only so many.
    """

    @property
    def shock_names(self) -> tuple[str, ...]:
        return self.model.system.shocks

    identified = shock_names

    @cached_property
    def _thetas(self) -> Array:
        return self.model._stacked(self._parameters)

    @cached_property
    def _typical(self) -> Array:
        """The draw nearest the median, at which the model is sure to have a solution."""
        gaps = (self._thetas - np.median(self._thetas, axis=0)) / self._scales
        return self._thetas[np.argmin(np.sum(gaps**2, axis=1))]

    @property
    def _scales(self) -> Array:
        return self._thetas.std(axis=0) + 1e-4 * np.abs(self._thetas).mean(axis=0) + 1e-300

    @cached_property
    def flat_directions(self) -> tuple[tuple[str, ...], ...]:
        """Each set of parameters that the first-order likelihood cannot tell apart."""
        with serial_blas:
            groups = flat_groups(self.model._likelihood, self._typical, self._scales)
        return tuple(tuple([*self.model.priors][i] for i in group) for group in groups)

    @property
    def rejections(self) -> pd.Series:
        """How many of Metropolis's trials, burn-in included, had no likelihood, by the reason."""
        if "n_trials" not in self._draws.stats:
            raise SpecificationError('Only fit(sampler="auto") counts rejections.')
        return pd.Series({why: self._counted(why) for why in REASONS[1:]}, name="rejections")

    def _counted(self, name: str) -> int:
        return int(self._draws.stats[f"n_{name}"][:, -1].sum())

    @property
    def notes(self) -> tuple[str, ...]:
        notes = [flat_note(names, self.model.order) for names in self.flat_directions]
        bounds = {
            n: p.bounds for n, p in self.model.priors.items() if isinstance(p, ParameterPrior)
        }
        notes += bound_notes(self._parameters, bounds) if self.n_kept >= 1000 else []
        if "n_trials" in self._draws.stats and (counts := self.rejections).any():
            listed = ", ".join(f"{n:,} {why.replace('_', ' ')}" for why, n in counts.items() if n)
            notes.append(f"Rejected outright, of {self._counted('trials'):,} trials: {listed}.")
        return tuple(notes)

    def solve(self) -> Solution:
        """The solution at the posterior mean."""
        return self.model.solve({name: draws.mean() for name, draws in self._parameters.items()})

    def marginal_likelihood(
        self, method: str | None = None, *, presample: int = 0, seed: Seed = None
    ) -> MarginalLikelihoodSelection:
        """The log evidence by "mhm", the default, or "bridge".

        With `presample`, it is of the later rows given that many, as is a VAR's of that order.
        """
        return dsge_evidence(self, method, presample, seed)

    def _simulate(self, draws: Draws, steps: int, rng: np.random.Generator) -> Array:
        def future(solved: Solved) -> Array:
            return solved.path(steps, rng, solved.draw_end(self.model.particles, rng))

        return np.array(self.model._each(future, draws))

    def _log_densities(
        self, draws: Draws, outcomes: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        def moments(solved: Solved) -> tuple[Array, Array]:
            means, covariances = dynamics.predictive(solved.observed, *solved.end, len(outcomes))
            return means, covariances + np.diag(solved.error_sds**2)

        means, covariances = map(np.array, zip(*self.model._each(moments, draws), strict=True))
        return normal_log_densities(outcomes - means, np.linalg.cholesky(covariances))

    def log_predictive(
        self, realized: Any, *, seed: Seed = None, exog: Any = None
    ) -> tuple[Array, Array]:
        """For outcomes (steps, k): each one's log density (steps, k), and each row's (steps,).

        At first order it is exact given each draw. At second, it is of a normal fitted to paths.
        """
        if self.model.order == 1:
            return super().log_predictive(realized, seed=seed, exog=exog)
        outcomes = outcomes_after(self.history, realized)
        return fitted_log_densities(
            self.forecast_paths(len(outcomes), seed=seed, exog=exog), outcomes
        )

    def _over(
        self, name: str, function: Callable[[Solved], Array], n_draws: int | None, **labels: Any
    ) -> Any:
        """`function` of evenly spaced draws, with `labels` for its dimensions."""
        n = self.n_kept if n_draws is None else min(self.n_kept, count("n_draws", n_draws))
        shape = (n, *map(len, labels.values()))
        require_memory(
            int(np.prod(shape, dtype=float)), "These draws", "Pass n_draws= to use fewer."
        )
        out, thetas = np.empty(shape), self._thetas[np.arange(n) * self.n_kept // n]
        with serial_blas:
            for i, values in enumerate(self.model._likelihood.each(function, thetas)):
                out[i] = values
        return labelled(name, out, **labels)

    def irf(
        self,
        horizon: int = 20,
        *,
        cumulative: bool = False,
        shocks: Any = None,
        n_draws: int | None = None,
    ) -> Any:
        """(draw, horizon, response, shock) Every variable's response to `shocks` of one sd."""
        chosen = places("shocks", self.shock_names if shocks is None else shocks, self.shock_names)
        cumulative = flag("cumulative", cumulative)

        def responses(solved: Solved) -> Array:
            values = dynamics.responses(solved.every, horizon)[..., chosen]
            return values.cumsum(axis=0) if cumulative else values

        names = [self.shock_names[j] for j in chosen]
        return self._over("irf", responses, n_draws, **self._by_horizon(horizon), shock=names)

    def _by_horizon(self, horizon: int) -> dict[str, Any]:
        horizons = range(count("horizon", horizon, 0, MOST_STEPS) + 1)
        return {"horizon": horizons, "response": self.model.system.variables}

    def fevd(self, horizon: int = 20, *, n_draws: int | None = None) -> Any:
        """(draw, horizon, response, shock) First-order shares in the forecast error's variance.

        They leave out measurement errors, and are NaN where a variable has not yet moved.
        """

        def shares(solved: Solved) -> Array:
            parts = np.cumsum(
                dynamics.responses(dynamics.linear(solved.every), horizon) ** 2, axis=0
            )
            with np.errstate(invalid="ignore"):
                return parts / parts.sum(axis=-1, keepdims=True)

        return self._over(
            "fevd", shares, n_draws, **self._by_horizon(horizon), shock=self.shock_names
        )

    def _smoothing(
        self, name: str, method: Any, n_draws: int | None, seed: Seed, **labels: Any
    ) -> Any:
        self.model._require_first_order("Smoothing")
        rng = generator(seed)

        def draw(solved: Solved) -> Array:
            return method(solved, *solved.smoothed_draw(rng))

        return self._over(name, draw, n_draws, time=self.model.index, **labels)

    def states(self, *, n_draws: int | None = None, seed: Seed = 0) -> Any:
        """(draw, time, variable) Every variable, given all the data.

        With one `seed` and `n_draws`, `states`, `shocks` and the decomposition share their draws.
        """
        return self._smoothing(
            "states", Solved.levels, n_draws, seed, variable=self.model.system.variables
        )

    def shocks(self, *, n_draws: int | None = None, seed: Seed = 0) -> Any:
        """(draw, time, shock) The shocks given all the data, in standard deviations."""
        return self._smoothing(
            "shocks", lambda *parts: parts[-1], n_draws, seed, shock=self.shock_names
        )

    def historical_decomposition(self, *, n_draws: int | None = None, seed: Seed = 0) -> Any:
        """(draw, time, response, shock) What each shock has added to each variable, by each date.

        The last "shock" is the baseline: the steady state, and the fading of earlier shocks.
        """
        labels = {"response": self.model.system.variables, "shock": (*self.shock_names, BASELINE)}
        return self._smoothing(
            "historical_decomposition", Solved.contributions, n_draws, seed, **labels
        )

    def _smoothed(self, levels: Any) -> Array:
        known, gaps = super()._smoothed(levels), np.isnan(self.observed)
        if gaps.any() and self.model.order == 1:
            states = self.states(n_draws=_DRAWS_FOR_GAPS).sel(variable=list(self.names))
            known[gaps] = quantiles_of(states.data[:, gaps], levels)
        return known
