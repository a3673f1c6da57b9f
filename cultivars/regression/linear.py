"""What the regressions share: y = X β + e, its checks and its prior."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from cultivars.arguments import is_symbolic
from cultivars.bayes.priors import RegressionPrior
from cultivars.data.columns import MOST_REGRESSORS, redundant_column
from cultivars.data.table import Table, as_table
from cultivars.exceptions import DataError, SpecificationError
from cultivars.kernels.linalg import triangular_factor
from cultivars.kernels.threads import serial_blas
from cultivars.protocols import Array, Draws, Tensor
from cultivars.regression.estimates import Estimates
from cultivars.regression.formula import Formula
from cultivars.regression.result import RegressionResult
from cultivars.regression.rows import new_regressors, shared_index
from cultivars.sampling.definition import Dims
from cultivars.sampling.model import Model

PROPER_PRIOR = "a proper prior, prior=RegressionPrior(...)"


class LinearModel[R: RegressionResult](Model[R]):
    """y = X β + e, with independent errors of scale σ.

    Args:
        y: (n,) The response.
        X: (n, m) The regressors, used as given: include a column of ones for a constant.
        prior: None for p(β, σ²) ∝ 1/σ², or a `RegressionPrior`.
        names: Names for the regressors, in place of those that `X` has.
    """

    observed_dims: ClassVar = ("obs",)
    formula: Formula | None = None

    def __init__(
        self,
        y: Any,
        X: Any,
        *,
        prior: RegressionPrior | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        if prior is not None and not isinstance(prior, RegressionPrior):
            raise SpecificationError(f"prior must be None or a RegressionPrior(), not {prior!r}.")
        self._prior = prior
        self.response, self.regressors = as_table(y, "y"), as_table(X, "X", names=names)
        both_labelled = all(isinstance(data, pd.Series | pd.DataFrame) for data in (y, X))
        self.index = shared_index(self.response, self.regressors, both_labelled)
        self.observed_names = self.response.names
        self.y, self.X = self.response.values[:, 0], self.regressors.values
        if self.X.shape[1] > MOST_REGRESSORS:
            raise DataError(
                f"X has {self.X.shape[1]:,} columns; the limit is {MOST_REGRESSORS:,}. Check that "
                "observations run down the rows."
            )
        with serial_blas:
            self._estimates = Estimates(self.y, self.X)
            if prior is None:
                self._require_proper_posterior()

    @classmethod
    def from_formula(cls, formula: str, data: Any, **options: Any) -> Self:
        """The model for a formula such as "y ~ x + C(group)", which adds a constant.

        No row is dropped: a missing value is refused. `options` go to the constructor.
        """
        applied, y, x = Formula.applied(formula, data)
        model = cls(y, x, **options)
        model.formula = applied
        return model

    @property
    def prior(self) -> RegressionPrior | None:
        return self._prior

    @property
    def names(self) -> tuple[str, ...]:
        return self.regressors.names

    def design(self, X: Any) -> Table:
        """The regressors for new rows: a design matrix or, after a formula, a frame of data."""
        return new_regressors(X, self.names, self.formula)

    @abstractmethod
    def _point_estimate(self) -> tuple[Array, float]:
        """Values of β and σ² that suit the errors, from the data alone."""

    @abstractmethod
    def _unit_errors(self, draws: Draws, n: int, rng: np.random.Generator) -> Array:
        """(draws, n) errors of unit scale."""

    def _simulate(self, draws: Draws, x: Array, rng: np.random.Generator) -> Array:
        """(draws, rows of `x`): a new y for each draw."""
        errors = np.sqrt(draws["sigma2"])[:, None] * self._unit_errors(draws, len(x), rng)
        return draws["beta"] @ x.T + errors

    def _replicate(self, draws: Draws, rng: np.random.Generator) -> Array:
        return self._simulate(draws, self.X, rng)[:, :, None]

    def _draw_prior(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        if self.prior is None:
            raise SpecificationError(
                f"The reference prior is improper, so it has no draws. Use {PROPER_PRIOR}."
            )
        mean, sd, a, b = self.terms.values()
        return {"beta": rng.normal(mean, sd, (n, len(mean))), "sigma2": b / rng.gamma(a, size=n)}

    def _require_proper_posterior(self) -> None:
        """Refuse data on which the reference prior gives no posterior."""
        n, m = self.X.shape
        if n <= m:
            raise DataError(
                f"With {n} rows and {m} regressors the posterior is improper. Use {PROPER_PRIOR}."
            )
        if fault := redundant_column(self._estimates.factor[:m, :m], self.names):
            raise DataError(
                f"{fault}, so the posterior is improper. Drop it, or use {PROPER_PRIOR}."
            )
        if self._estimates.exact_rows(self._estimates.least_squares) == n:
            fault = "is constant" if np.ptp(self.y) == 0 else "fits the regressors exactly"
            raise DataError(
                f"The response {self.response.names[0]!r} {fault}, so the posterior is improper. "
                f"Check the data, or use {PROPER_PRIOR}."
            )

    @cached_property
    def terms(self) -> dict[str, Tensor]:
        """The prior's numbers: β ~ N(mean, sd²) and σ² ~ InverseGamma(a, b)."""
        m = len(self.names)
        if self.prior is None:
            return {"mean": np.zeros(m), "sd": np.full(m, np.inf), "a": 0.0, "b": 0.0}
        return self.prior.terms(self.y, self.X, self.names, self._point_estimate()[1])

    @cached_property
    def _rough(self) -> tuple[Array, Array, float]:
        """(β, F, σ²), such that β + F z with standard normal z is close to the posterior."""
        (n, m), (beta, sigma2), terms = self.X.shape, self._point_estimate(), self.terms
        if any(map(is_symbolic, terms.values())):
            terms = RegressionPrior().terms(self.y, self.X, self.names, sigma2)
        sigma2 = (n * sigma2 + 2 * terms["b"]) / (n + 2 * terms["a"])
        data = np.column_stack([self._estimates.factor[:m, :m] / np.sqrt(sigma2), np.zeros(m)])
        prior = np.column_stack([np.eye(m), terms["mean"] - beta]) / terms["sd"][:, None]
        factor = triangular_factor(np.vstack([data, prior]))
        root = solve_triangular(factor[:m, :m], np.eye(m))
        return beta + root @ factor[:m, m], root, sigma2

    def _start(self, rng: np.random.Generator) -> dict[str, Any]:
        centre, root, sigma2 = self._rough
        return {"beta": centre + 2 * root @ rng.standard_normal(len(centre)), "sigma2": sigma2}

    def _squared_errors(self, rows: Any, beta: Array) -> Array:
        return (self.y[rows] - beta @ self.X[rows].T) ** 2

    @property
    def variables(self) -> Dims:
        return {"beta": ("regressor",), "sigma2": ()}

    def _labels(self) -> dict[str, Any]:
        return {"regressor": self.names}

    def _data(self) -> dict[str, Array]:
        return {"y_data": self.y, "X": self.X}

    def _with_data(self, data: Mapping[str, Array]) -> Self:
        y = replace(self.response, values=data["y_data"][:, None])
        return self._changed(y=y, X=replace(self.regressors, values=data["X"]))

    def _arguments(self) -> dict[str, Any]:
        y = replace(self.response, index=self.index)
        x = replace(self.regressors, index=pd.RangeIndex(len(y)))
        return {"y": y, "X": x, "prior": self.prior, "formula": self.formula}

    @classmethod
    def _restore(cls, arguments: dict[str, Any]) -> Self:
        formula = arguments.pop("formula")
        model = cls(**arguments)
        model.formula = formula
        return model

    def _describe(self, errors: str) -> str:
        return (
            f"{type(self).__name__} of {self.response.names[0]} on {len(self.names)} regressors, "
            f"{len(self.y):,} observations, {errors}{'proper' if self.prior else 'reference'} prior"
        )
