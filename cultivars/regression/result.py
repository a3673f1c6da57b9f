"""What a regression's result adds: prediction, WAIC, the tail check and figures."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from cultivars.arguments import choice, generator, numbers, require_memory
from cultivars.exceptions import SpecificationError
from cultivars.forecast.quantiles import TABLE_QUANTILES, quantile_names
from cultivars.kernels.threads import serial_blas
from cultivars.protocols import Array, Seed
from cultivars.regression.criteria import WAIC, TailCheck
from cultivars.sampling.quantiles import quantiles_of
from cultivars.sampling.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from cultivars.bayes.evidence import MarginalLikelihoodSelection

_BLOCK, _ROWS = 2**16, 256


def _blocks(n: int, length: int) -> list[slice]:
    return [slice(first, first + length) for first in range(0, n, length)]


class RegressionResult(Result, ABC):
    """A regression's posterior. Where a figure takes `other`, that fit is drawn beside this one."""

    label: ClassVar[str]

    @abstractmethod
    def _error_quantiles(self, levels: Array) -> Array:
        """For each draw, the quantile of unit-scale errors at its entry of `levels`."""

    def _shading(self) -> Array | None:
        """What colours the points of `plot_fit`."""
        return None

    def _tiles(self) -> Iterator[tuple[slice, slice]]:
        """Draws and rows, few enough of both that a value for each pair stays in cache."""
        rows = _blocks(self.nobs, _ROWS)
        with serial_blas:
            yield from product(_blocks(self.n_kept, _BLOCK // min(self.nobs, _ROWS)), rows)

    @property
    def coefficients(self) -> pd.Series:
        """The posterior mean of `beta`."""
        return pd.Series(self.beta_draws.mean(axis=0), index=list(self.names), name="beta")

    @property
    def residuals(self) -> pd.Series:
        """y minus X times the posterior mean of `beta`."""
        values = self.model.y - self.model.X @ self.beta_draws.mean(axis=0)
        return pd.Series(values, index=self.model.index, name="residual")

    def predictive_paths(self, X: Any = None, *, seed: Seed = None) -> Array:
        """(draws, rows): a new y for each posterior draw, at new rows or else the sample's."""
        x = self.model.X if X is None else self.model.design(X).values
        require_memory(3 * self.n_kept * len(x), "The predictive draws", "Use predict() instead.")
        return self.model._simulate(self._parameters, x, generator(seed))

    def predict(
        self, X: Any = None, *, quantiles: Sequence[float] = TABLE_QUANTILES, seed: Seed = None
    ) -> pd.DataFrame:
        """The `mean` of X β, and quantiles of a new y, at new rows or else the sample's.

        Args:
            X: Regressors, matched by name if they have names. After `from_formula`, a frame of
                the formula's variables.
        """
        table = self.model.regressors if X is None else self.model.design(X)
        x, n, rng = table.values, self.n_kept, generator(seed)
        # Each row's quantiles are its own, so all can share one evenly spread set of errors.
        levels = (rng.permutation(n) + rng.random(n)) / n
        errors = np.sqrt(self.sigma2_draws) * self._error_quantiles(levels)
        with serial_blas:
            parts = [
                quantiles_of((x[rows] @ self.beta_draws.T + errors).T, quantiles)
                for rows in _blocks(len(x), max(8, _BLOCK // n))
            ]
        return pd.DataFrame(
            np.column_stack([x @ self.beta_draws.mean(axis=0), np.concatenate(parts)]),
            index=self.model.index if X is None else table.index,
            columns=["mean", *quantile_names(quantiles)],
        )

    def marginal_likelihood(
        self, method: str | None = None, *, seed: Seed = None
    ) -> "MarginalLikelihoodSelection":
        """The log evidence with its Monte Carlo error: "analytic", "chib", "bridge" or "mhm"."""
        from cultivars.regression.evidence import regression_evidence

        return regression_evidence(self, method, seed)

    def waic(self) -> WAIC:
        """WAIC with its pointwise terms. Subtract two to compare fits."""
        fit, (sums, squares) = np.full(self.nobs, -np.inf), np.zeros((2, self.nobs))
        [first] = self.model._log_likelihood(slice(None), self._take(slice(1)))
        for draws, rows in self._tiles():
            values = self.model._log_likelihood(rows, self._take(draws)) - first[rows]
            sums[rows] += values.sum(axis=0)
            squares[rows] += np.einsum("dr,dr->r", values, values)
            top = values.max(axis=0)
            fit[rows] = np.logaddexp(fit[rows], top + np.log(np.exp(values - top).sum(axis=0)))
        fit += first - np.log(self.n_kept)
        penalty = squares / self.n_kept - (sums / self.n_kept) ** 2
        pointwise = pd.Series(fit - penalty, index=self.model.index, name="elpd")
        return WAIC(pointwise, float(penalty.sum()), self.model.y)

    def tail_check(self, *, seed: Seed = None) -> TailCheck:
        """Could the model have produced a residual as large as the largest seen?

        The largest of n replicated errors is drawn directly, by inverting its distribution.
        """
        largest = np.zeros(self.n_kept)
        for draws, rows in self._tiles():
            squares = self.model._squared_errors(rows, self.beta_draws[draws])
            largest[draws] = np.maximum(largest[draws], squares.max(axis=1))
        beyond = -np.expm1(-generator(seed).standard_exponential(self.n_kept) / self.nobs)
        return TailCheck(np.sqrt(largest / self.sigma2_draws), -self._error_quantiles(beyond / 2))

    def _beside(self, other: "RegressionResult | None") -> dict[str, "RegressionResult"]:
        if other is None:
            return {self.label: self}
        if not isinstance(other, RegressionResult) or other.names != self.names:
            raise SpecificationError("other must be a regression result with the same regressors.")
        return {self.label: self, other.label + " (other)" * (other.label == self.label): other}

    def _true_beta(self, truth: Sequence[float] | None) -> Array | None:
        return None if truth is None else numbers("truth", truth, len(self.names))

    def plot_coefficients(
        self, other: "RegressionResult | None" = None, *, truth: Sequence[float] | None = None
    ) -> "Figure":
        """The posterior of each coefficient."""
        from cultivars.plots.posteriors import coefficients

        draws = {label: fit.beta_draws for label, fit in self._beside(other).items()}
        return coefficients(draws, self.names, self._true_beta(truth))

    def plot_scale(
        self, other: "RegressionResult | None" = None, *, truth: float | None = None, ax: Any = None
    ) -> "Figure":
        """The posterior of σ², which normal errors inflate to cover outliers."""
        from cultivars.plots.posteriors import scale

        return scale({label: f.sigma2_draws for label, f in self._beside(other).items()}, truth, ax)

    def plot_tail_check(
        self, other: "RegressionResult | None" = None, *, seed: Seed = None, ax: Any = None
    ) -> "Figure":
        """The replications of `tail_check`, against the observed value."""
        from cultivars.plots.posteriors import tail_check

        fits = self._beside(other)
        return tail_check({label: fit.tail_check(seed=seed) for label, fit in fits.items()}, ax)

    def plot_fit(
        self,
        other: "RegressionResult | None" = None,
        *,
        x: str | None = None,
        truth: Sequence[float] | None = None,
        ax: Any = None,
    ) -> "Figure":
        """The data and the fitted line against regressor `x`, by default the first that varies.

        The other regressors are moved to their means, in the data and in the line.
        """
        from cultivars.plots.residuals import fitted_lines

        X, beta = self.model.X, self.beta_draws.mean(axis=0)
        varying = int(np.argmax(np.ptp(X, axis=0) > 0))
        j = varying if x is None else self.names.index(choice("x", x, self.names))
        held = np.where(np.arange(len(beta)) == j, X, X.mean(axis=0))
        betas = {label: fit.beta_draws.mean(axis=0) for label, fit in self._beside(other).items()}
        betas |= {} if truth is None else {"truth": self._true_beta(truth)}
        points = pd.DataFrame(
            np.column_stack([X[:, j], self.model.y + (held - X) @ beta]),
            columns=[self.names[j], self.model.response.names[0]],
        )
        return fitted_lines(points, self._shading(), {k: held @ b for k, b in betas.items()}, ax)

    def plot_qq(self, *, ax: Any = None) -> "Figure":
        """Standardised residuals against normal quantiles."""
        from cultivars.plots.residuals import normal_qq

        return normal_qq(self.residuals.to_numpy() / np.sqrt(self.sigma2_draws.mean()), ax)

    def plot_waic(self, other: "RegressionResult", *, ax: Any = None) -> "Figure":
        """Where this fit predicts better than `other`, observation by observation."""
        from cultivars.plots.residuals import pointwise_gain

        gain = self.waic() - other.waic()
        title = f"WAIC, {self.label} minus {other.label}: {gain.elpd:.1f} ± {gain.se:.1f}"
        return pointwise_gain(gain.pointwise.to_numpy(), title, ax)
