"""What all VARs with constant coefficients share: data, a prior, and simulation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from cultivars.arguments import counted, is_symbolic, require_memory
from cultivars.bayes.priors import NormalInverseWishartPrior
from cultivars.bayes.priors.composition import (
    Terms,
    label_of,
    resolve,
    saveable,
    snapshot,
    stated_scales,
)
from cultivars.bayes.priors.shrinkage import adaptive_part
from cultivars.exceptions import DataError
from cultivars.kernels.paths import is_explosive
from cultivars.kernels.threads import serial_blas
from cultivars.multivariate.design import Design
from cultivars.multivariate.posterior import Rough, rough_posterior
from cultivars.multivariate.result import VARResult
from cultivars.multivariate.simulation import Shocks, simulate
from cultivars.multivariate.sweeps import Layout, var_sweep
from cultivars.protocols import Array, Draws, PriorContext, Seed, Tensor, VARPrior
from cultivars.sampling.definition import Dims
from cultivars.sampling.model import Model

_SWEEPS_PER_PRIOR_DRAW = 40
STAND_IN = NormalInverseWishartPrior(persistence="auto")
"""Gives starting values, where the model's own prior has no fixed numbers."""


class VAR[R: VARResult](Model[R]):
    """y_t = B' x_t + e_t, given the first `order` rows.

    Args:
        y: (rows, k) An array, or a pandas or polars object, whose names and dates carry through.
            Missing values, and dates that the index skips, are drawn with the parameters.
        order: The number of lags.
        prior: A prior record, or several joined by `+`.
        trend: "n" for no deterministic terms, "c" a constant, "ct" and "ctt" time and its square,
            "cs" a constant and seasonal dummies.
        exog: (rows, q) Regressors that enter at the same date as y_t.
        names: Names for the series, in place of those that `y` has.

    `beta` is (regressors, k): deterministic terms, lag 1 of every series, lag 2 and so on, then
    `exog`. `missing` holds the missing cells in date order.
    """

    observed_dims = ("time", "series")
    unjudged: ClassVar[tuple[str, ...]] = ("local_scale",)
    default_prior: ClassVar[VARPrior]
    robust = False
    """Whether the prior's scales leave outliers out."""

    def __init__(
        self,
        y: Any,
        *,
        order: int,
        prior: VARPrior | None = None,
        trend: str = "c",
        exog: Any = None,
        names: Sequence[str] | None = None,
    ) -> None:
        self._prior = snapshot(self.default_prior if prior is None else prior)
        with serial_blas:
            self.design = Design.checked(y, order, trend, exog, names)
        self.index = self.design.data.index[self.design.order :]
        self.observed_names = self.names
        self.adaptive = adaptive_part(self._prior)

    @property
    def prior(self) -> VARPrior:
        return self._prior

    @property
    def prior_label(self) -> str:
        return label_of(self.prior)

    @property
    def order(self) -> int:
        return self.design.order

    @property
    def names(self) -> tuple[str, ...]:
        return self.design.data.names

    @property
    def observed(self) -> Array:
        return self.design.data.values[self.order :]

    @property
    def variables(self) -> Dims:
        scales = self.adaptive.variables if self.adaptive else {}
        missing = {"missing": ("cell",)} if len(self.design.gaps) else {}
        return {"beta": ("regressor", "series"), **self._error_variables(), **scales, **missing}

    def _error_variables(self) -> Dims:
        """The variables beside B, an adaptive prior's scales and the missing values."""
        raise NotImplementedError

    @cached_property
    def context(self) -> PriorContext:
        """What the prior is told about the data."""
        with serial_blas:
            return self.design.context(stated_scales(self.prior, self.names), self.robust)

    @cached_property
    def terms(self) -> Terms:
        """The prior's mean, variances, scales and dummy rows for these data."""
        return self._resolve(self.prior)

    def _resolve(self, prior: VARPrior) -> Terms:
        return resolve(prior, self.context)

    @cached_property
    def _shrinkage(self) -> dict[str, Tensor]:
        return self.adaptive.terms(self.order * len(self.names)) if self.adaptive else {}

    @cached_property
    def n_dummy(self) -> int:
        """The number of dummy observations."""
        rows = self.terms.dummy_y
        return len(rows) if isinstance(rows, np.ndarray) else rows.type.shape[0]

    def explosive_share(self, n_draws: int = 200, *, seed: Seed = None) -> float:
        """The share of `n_draws` prior draws with a root outside the unit circle."""
        beta = self.prior_draws(n_draws, seed=seed)["beta"]
        return float(is_explosive(beta[:, self.design.lag_rows]).mean())

    def __repr__(self) -> str:
        n_missing = len(self.design.gaps)
        missing = f" with {counted(n_missing, 'missing value')}" * (n_missing > 0)
        return (
            f"{type(self).__name__}({self.order}) of {len(self.names)} series on "
            f"{len(self.index)} observations{missing}, prior {self.prior_label}"
        )

    def _has_symbolic_prior(self) -> bool:
        numbers = *self._shrinkage.values(), *self._nu_terms().values()
        return self.terms.symbolic or any(map(is_symbolic, numbers))

    def _labels(self) -> dict[str, Any]:
        design, names, gaps = self.design, self.names, self.design.gaps
        labels: dict[str, Any] = {"regressor": design.regressors, "series": names}
        labels |= {"series_2": names, "lag": range(self.order, 0, -1)}
        if design.exog:
            labels["exogenous"] = design.exog.names
        if self.adaptive:
            labels["lagged"] = design.regressors[design.lag_rows]
        if len(gaps):
            labels["cell"] = design.data.cell_labels(gaps.dates, gaps.series)
        return labels

    def _data(self) -> dict[str, Array]:
        exog = {"exog": self.design.exog.values} if self.design.exog else {}
        return {"y_data": self.design.y, "presample": self.design.filled[: self.order], **exog}

    def _with_data(self, data: Mapping[str, Array]) -> Self:
        values, gaps = np.vstack([data["presample"], data["y_data"]]), self.design.gaps
        if np.any(values[gaps.dates, gaps.series] != gaps.guess):
            raise DataError(
                "pm.set_data changed a cell that this model holds as missing, which the graph "
                "ignores. Create the model on the new data."
            )
        y = replace(self.design.data, values=values + 0 * self.design.data.values)  # keeps gaps
        exog = self.design.exog and replace(self.design.exog, values=data["exog"])
        return self._changed(y=y, exog=exog)

    def _on_rows(self, rows: slice, **changes: Any) -> Self:
        """The same model for `rows` of the data, presample included, with `changes`."""
        first, last, _ = rows.indices(len(self.design.data))
        scored = slice(first + changes.get("order", self.order) - self.order, last - self.order)
        exog = self.design.exog and self.design.exog.rows(scored)
        # A saved prior of the user's own class is frozen at the whole sample, so take the live one.
        return self._changed(y=self.design.data.rows(rows), exog=exog, prior=self.prior, **changes)

    @cached_property
    def _rough(self) -> Rough:
        terms = self.terms
        if terms.symbolic or self.adaptive:
            terms = resolve(STAND_IN, self.context)
        return rough_posterior(self.design, terms, self.robust)

    def _layout(self) -> Layout:
        kind = self.adaptive.kind if self.adaptive else None
        return Layout(self.shapes, self.design.lag_rows, self.design.gaps, shrinkage=kind)

    def _start(self, rng: np.random.Generator) -> dict[str, Any]:
        centre, left, right, _ = self._rough
        return {
            "beta": centre + 2 * left @ rng.standard_normal(centre.shape) @ right.T,
            "sigma": right @ right.T,
            "missing": self.design.gaps.guess,
            "local_scale": 0.3,
            "global_scale": rng.uniform(0.02, 0.3),
            "inclusion": rng.uniform(0.1, 0.5),
        }

    def _draw_hyperprior(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        """Prior draws of the variables that do not depend on others."""
        return self.adaptive.draw_overall(n, rng) if self.adaptive else {}

    def _draw_prior(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        """Of B and Σ. A sweep on no rows is exact, but for dummy rows on independent B."""
        design, terms, drawn = self.design, self.terms, self._draw_hyperprior(n, rng)
        layout = self._layout().without_data()
        sweep = var_sweep(layout, design.rows[:0], design.centring, terms, {}, self._shrinkage)
        sweeps = _SWEEPS_PER_PRIOR_DRAW if self.n_dummy and not terms.conjugate else 1
        start, points = self._start(rng), []
        for i in range(n):
            point = start | {name: values[i] for name, values in drawn.items()}
            points.append(sweep.step(rng, point, sweeps))
        return drawn | {name: np.array([p[name] for p in points]) for name in layout.shapes}

    def _shocks(self, draws: Draws, rows: range) -> Shocks:
        """The law of the errors at scored `rows`, or at rows that follow the sample."""
        raise NotImplementedError

    def _simulate(
        self, first_row: int, known: Array, draws: Draws, rng: np.random.Generator
    ) -> Array:
        require_memory(
            4 * len(known) * draws["beta"][:, 0].size, "The paths", "Ask for fewer or shorter ones."
        )
        shocks = self._shocks(draws, range(first_row, first_row + len(known)))
        return simulate(self.design, first_row, known, draws, shocks, rng)

    def _replicate(self, draws: Draws, rng: np.random.Generator) -> Array:
        return self._simulate(0, self.design.x, draws, rng)

    def _arguments(self) -> dict[str, Any]:
        design = self.design
        return {
            "y": design.data,
            "order": design.order,
            "prior": saveable(self.prior, self.context),
            "trend": design.trend,
            "exog": design.exog,
            "n_dummy": self.n_dummy,
        }

    @classmethod
    def _restore(cls, arguments: dict[str, Any]) -> Self:
        n_dummy = arguments.pop("n_dummy")  # a loaded hyperprior cannot be asked for it
        model = cls(**arguments)
        model.n_dummy = n_dummy
        return model
