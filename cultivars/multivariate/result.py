"""What a VAR's result adds: forecasts and nowcasts."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cultivars.arguments import count, generator
from cultivars.data.table import Table
from cultivars.exceptions import NumericalError, SpecificationError
from cultivars.forecast.quantiles import (
    BANDS,
    MOST_STEPS,
    TABLE_QUANTILES,
    Forecasts,
    band_levels,
    quantile_names,
    quantiles_of,
)
from cultivars.kernels.paths import is_explosive
from cultivars.protocols import Array, Draws, Dynamics, Seed, Sizes
from cultivars.sampling.result import Result
from cultivars.structural import Identifiable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from cultivars.bayes.evidence import MarginalLikelihoodSelection


class VARResult(Result, Forecasts, Identifiable):
    """Draws of `beta` (draws, regressors, k) and `sigma` (draws, k, k)."""

    @property
    def history(self) -> Table:
        return self.model.design.data

    @property
    def order(self) -> int:
        return self.model.order

    @property
    def prior_label(self) -> str:
        return self.model.prior_label

    @property
    def n_dummy(self) -> int:
        return self.model.n_dummy

    @property
    def coefficients(self) -> pd.DataFrame:
        """The posterior mean of `beta`: a row a regressor, and a column an equation."""
        regressors = list(self.model.design.regressors)
        return pd.DataFrame(
            self.beta_draws.mean(axis=0), index=regressors, columns=list(self.names)
        )

    @property
    def log_marginal_likelihood(self) -> float:
        """The log evidence under a conjugate prior, with any hyperparameters integrated out."""
        if self.run.extended:
            raise SpecificationError(
                "These draws may come from an extended graph, whose evidence has no closed form. "
                "For the model as it stands, call model.log_marginal_likelihood()."
            )
        return self.model.log_marginal_likelihood()

    def marginal_likelihood(
        self, method: str | None = None, *, seed: Seed = None
    ) -> "MarginalLikelihoodSelection":
        """The log evidence with its Monte Carlo error: see `cv.marginal_likelihood`.

        With missing values, it is that of the longest run of complete rows.
        """
        from cultivars.multivariate.evidence import var_evidence

        return var_evidence(self, method, seed)

    def log_predictive(
        self, realized: Any, *, seed: Seed = None, exog: Any = None
    ) -> tuple[Array, Array]:
        """For outcomes (steps, k): each one's log density (steps, k), and each row's (steps,)."""
        from cultivars.multivariate.predictive import log_predictive

        return log_predictive(self, realized, seed, exog)

    def explosive_share(self, n_draws: int | None = None, *, seed: Seed = None) -> float:
        """The share of draws, all or `n_draws` at random, with a root outside the unit circle."""
        beta = self.beta_draws if n_draws is None else self._some(n_draws, generator(seed))["beta"]
        return float(is_explosive(beta[:, self.model.design.lag_rows]).mean())

    def forecast_paths(self, steps: int = 8, *, seed: Seed = None, exog: Any = None) -> Array:
        """One simulated future for each posterior draw, (draws, steps, k).

        Args:
            exog: The future of the exogenous regressors, if the model has any: a row a step, or
                dated rows that cover the steps.
        """
        design, steps = self.model.design, count("steps", steps, maximum=MOST_STEPS)
        known = design.future_regressors(steps, exog)
        paths = self.model._simulate(self.nobs, known, self._parameters, generator(seed))
        if not np.isfinite(paths[:, -1]).all():
            raise NumericalError(f"Explosive draws overflow within {steps} steps. Use fewer steps.")
        return paths

    def dynamics_at(self, at: Any = None) -> tuple[Array, Array]:
        """The lag coefficients, and a root of the errors' covariance or of a t's `sigma`."""
        return self.beta_draws[:, self.model.design.lag_rows], self._root_at(at)

    def _root_at(self, at: Any) -> Array:
        if at is not None:
            raise SpecificationError(
                f"{type(self.model).__name__} is the same at all dates. Leave at out."
            )
        return self._sigma_root

    @cached_property
    def _sigma_root(self) -> Array:
        return np.linalg.cholesky(self.sigma_draws)

    def _sample_roots(self, draws: Draws) -> Array:
        return np.linalg.cholesky(draws["sigma"])[:, None]

    def _dynamics(self, draws: Draws, row: int, known: Array, roots: Array) -> Dynamics:
        beta, design = draws["beta"], self.model.design
        lags, constants = beta[:, None, design.lag_rows], design.constants(known, beta)
        return Dynamics(lags, roots, constants, design.lags_at(row, draws))

    def sample_dynamics(self, draws: Any) -> Dynamics:
        """See `protocols.VARDynamics`."""
        own, design = self._take(draws), self.model.design
        dynamics = self._dynamics(own, 0, design.x, self._sample_roots(own))
        return dynamics._replace(errors=design.errors(own, slice(None)))

    def future_dynamics(
        self, draws: Any, steps: int, rng: np.random.Generator, exog: Any = None
    ) -> tuple[Dynamics, Sizes]:
        """See `protocols.VARDynamics`."""
        own, known = self._take(draws), self.model.design.future_regressors(steps, exog)
        shocks = self.model._shocks(own, range(self.nobs, self.nobs + steps))
        return self._dynamics(own, self.nobs, known, shocks.root[:, None]), shocks.sizes

    def nowcasts(self, quantiles: Sequence[float] = TABLE_QUANTILES) -> pd.DataFrame:
        """Each missing value's posterior mean, sd and quantiles, indexed by date and series."""
        gaps, draws = self.model.design.gaps, self._parameters.get("missing", np.empty((2, 0)))
        cells = self.history.index[gaps.dates], np.array(self.names)[gaps.series]
        columns = [draws.mean(axis=0), draws.std(axis=0), *quantiles_of(draws, quantiles).T]
        return pd.DataFrame(
            dict(zip(["mean", "sd", *quantile_names(quantiles)], columns, strict=True)),
            index=pd.MultiIndex.from_arrays(cells, names=["date", "series"]),
        )

    def _smoothed(self, levels: Sequence[float]) -> Array:
        known, gaps = super()._smoothed(levels), self.model.design.gaps
        if len(gaps):
            known[gaps.dates, gaps.series] = quantiles_of(self.missing_draws, levels)
        return known

    def plot_nowcasts(self, *, bands: Sequence[float] = BANDS) -> "Figure":
        """Each series that has missing values, with central `bands` across its gaps."""
        from cultivars.plots.paths import paths

        shown = np.unique(self.model.design.gaps.series)
        if not len(shown):
            raise SpecificationError("Nothing is missing from these data. Use plot_forecast().")
        (widths, levels), data = band_levels(bands), self.history
        names, quantiles = [data.names[j] for j in shown], self._smoothed(levels)[:, shown]
        return paths(data.index, names, quantiles, widths, data.values[:, shown])
