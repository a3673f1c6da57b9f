"""VARs whose coefficients, and perhaps covariances, are random walks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from cultivars.arguments import count, is_symbolic
from cultivars.bayes.priors import DriftPrior
from cultivars.exceptions import DataError, SpecificationError
from cultivars.forecast.densities import normal_log_densities
from cultivars.kernels.sweep import Sweep
from cultivars.kernels.threads import serial_blas
from cultivars.multivariate.covariances import order_note, pair_labels
from cultivars.multivariate.design import Design
from cultivars.multivariate.inverse_wishart import draw_inverse_wishart
from cultivars.multivariate.tvp.result import TVPVARResult, TVPVARSVResult
from cultivars.multivariate.tvp.simulation import (
    draw_prior_walk,
    error_roots,
    propagated,
    uncentred,
)
from cultivars.multivariate.tvp.sweep import tvp_sweep
from cultivars.multivariate.tvp.training import Trained, trained
from cultivars.protocols import Array, Draws, Tensor
from cultivars.sampling.definition import Dims
from cultivars.sampling.series import SeriesModel

if TYPE_CHECKING:
    from cultivars.graph.declaration import Declaration

TRAINING, MOST_STATES = 40, 400
_AMOUNTS = {"beta": "coefficients", "h": "volatility", "impact": "impact"}


class DriftingVAR[R: TVPVARResult](SeriesModel[R]):
    """y_t = B_t' x_t + e_t, where vec B_t is a random walk whose steps have covariance Q.

    Args:
        order: The number of lags. There is a constant too.
        training: How many rows after the presample set the prior, and are not scored. By default
            40, and at most a third of the rows.
        drift: A `DriftPrior`, or "learned" for `DriftPrior(learned=True)`.

    A path `x` has the covariance `x_drift` for its steps. `beta_drift` is that of the coefficients
    for the data less their presample mean, row by row.
    """

    volatile: ClassVar[bool]

    def __init__(
        self,
        y: Any,
        *,
        order: int,
        training: int | None = None,
        drift: DriftPrior | str | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        if isinstance(drift, str) and drift == "learned":
            drift = DriftPrior(learned=True)
        if not isinstance(drift, DriftPrior | None):
            raise SpecificationError(f'drift must be a DriftPrior or "learned", not {drift!r}.')
        self.drift = drift or DriftPrior()
        super().__init__(y, names, order=order, training=training, drift=self.drift)
        with serial_blas:
            self.design = Design.checked(self.data, order, "c", None, None)
        self.order, (rows, k) = self.design.order, self.design.y.shape
        if (states := k * (1 + k * self.order)) > MOST_STATES:
            raise SpecificationError(
                f"{k} series at {self.order} lags make {states:,} drifting coefficients; the limit "
                f"is {MOST_STATES}. Use fewer, or BVARSV."
            )
        self.training = (
            min(TRAINING, rows // 3) if training is None else count("training", training, 0)
        )
        if rows - self.training < 2:
            raise DataError(
                f"y has {rows} rows after its presample, and training={self.training} leaves fewer "
                "than 2 to fit. Lower it."
            )
        self.index = self.data.index[self.order + self.training :]
        self.x, self.y = self.design.x[self.training :], self.design.y[self.training :]

    @cached_property
    def trained(self) -> Trained:
        """The priors that the training sample gives."""
        with serial_blas:
            return trained(self.design, self.training)

    @property
    def _walks(self) -> Dims:
        """Each path's other dimensions."""
        walks: Dims = {"beta": ("regressor", "series")}
        if self.volatile:
            walks |= {"h": ("series",)} | ({"impact": ("pair",)} if self.names[1:] else {})
        return walks

    @property
    def variables(self) -> Dims:
        variables: Dims = {"drift": ("drifting",)} if self.drift.learned else {}
        variables |= {} if self.volatile else {"sigma": ("series", "series_2")}
        for name, dims in self._walks.items():
            dim = "state" if name == "beta" else dims[0]
            variables |= {f"{name}_drift": (dim, f"{dim}_2"), name: ("time", *dims)}
        return variables

    @property
    def notes(self) -> tuple[str, ...]:
        shrunk = (
            f"{self.training} training rows cannot give least-squares estimates, so a Minnesota "
            "prior steadies them."
        )
        return (shrunk,) * self.trained.shrunk + order_note(self.names) * self.volatile

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.order}) of {len(self.names)} series on {len(self.index)} "
            f"observations after {self.training} for training, {self.drift.label}"
        )

    def _labels(self) -> dict[str, Any]:
        regressors = self.design.regressors
        labels = {
            "series": self.names,
            "state": [f"{r}, {s}" for r in regressors for s in self.names],
        }
        labels |= {"pair": pair_labels(self.names)} if "impact" in self._walks else {}
        return {
            **labels,
            **{f"{dim}_2": values for dim, values in labels.items()},
            "regressor": regressors,
            "lag": range(self.order, 0, -1),
            "drifting": [_AMOUNTS[name] for name in self._walks],
        }

    def _data(self) -> dict[str, Array]:
        return {"y_data": self.y, "presample": self.data.values[self.training :][: self.order]}

    def _with_data(self, data: Mapping[str, Array]) -> Self:
        values = np.vstack([self.data.values[: self.training], data["presample"], data["y_data"]])
        return self._changed(y=replace(self.data, values=values))

    @cached_property
    def _amounts(self) -> list[Tensor]:
        """Each path's κ or, if it is learned, the sd of its prior."""
        terms = self.drift.terms()
        return [terms[_AMOUNTS[name]] for name in self._walks]

    def _has_symbolic_prior(self) -> bool:
        return any(map(is_symbolic, self._amounts))

    def _declare(self, graph: "Declaration", sampler: str) -> None:
        from cultivars.multivariate.tvp.graph import declare_tvp

        declare_tvp(graph, self, sampler)

    def _sweep(self) -> Sweep:
        centring = self.design.centring
        return tvp_sweep(
            self.shapes, self.trained, centring, self.x, self.y, np.array(self._amounts)
        )

    def _starts(self, amounts: Array) -> dict[str, Any]:
        """The training estimates at every date, and steps of about the prior's size."""
        start: dict[str, Any] = {"drift": amounts, "sigma": self.trained.sigma}
        for name, amount in zip(self._walks, amounts, strict=True):
            prior = getattr(self.trained, name)
            start[f"{name}_drift"] = amount**2 * prior.scale / np.nan_to_num(prior.df, nan=2.0)
            start[name] = np.tile(prior.mean, (len(self.y), 1))
        return start | {"beta": uncentred(self.design.centring, start["beta"])}

    def _start(self, rng: np.random.Generator) -> dict[str, Any]:
        spread = np.exp(rng.uniform(-1, 1, len(self._amounts)))
        return self._starts(spread * self._amounts / (3 if self.drift.learned else 1))

    def _draw_prior(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        amounts, draws = np.tile(self._amounts, (n, 1)), {}
        if self.drift.learned:
            amounts = draws["drift"] = np.abs(rng.normal(0, amounts))
        if not self.volatile:
            draws["sigma"] = draw_inverse_wishart(self.trained.sigma, len(self.names) + 2, n, rng)
        for name, amount in zip(self._walks, amounts.T, strict=True):
            size = len(getattr(self.trained, name).mean)
            path, q = np.empty((n, len(self.y), size)), np.zeros((n, size, size))
            for block, prior in self.trained.blocks(name):
                path[..., block], q[:, block, block] = draw_prior_walk(
                    prior, amount, len(self.y), rng
                )
            draws |= {name: path, f"{name}_drift": q}
        return draws | {"beta": uncentred(self.design.centring, draws["beta"])}

    def _replicate(self, draws: Draws, rng: np.random.Generator) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            roots = error_roots(draws)
            errors = np.matvec(roots, rng.standard_normal(roots.shape[:3]))
            return propagated(self.x[0], draws["beta"], errors)

    def _log_likelihood(self, rows: Any, draws: Draws) -> Array:
        errors = self.y[rows] - np.vecmat(self.x[rows], draws["beta"][:, rows])
        return normal_log_densities(errors, error_roots(draws, rows))[1]


class TVPVAR(DriftingVAR[TVPVARResult]):
    """Drifting coefficients, with e_t ~ N(0, Σ) (Cogley and Sargent 2001). See `DriftingVAR`.

    Σ ~ IW(Σ̂, k + 2), where Σ̂ is the training estimate.
    """

    result_type, volatile = TVPVARResult, False


class TVPVARSV(DriftingVAR[TVPVARSVResult]):
    """Drifting coefficients, impact matrix and log variances (Primiceri 2005).

        A_t e_t = exp(h_t/2) ε_t,    with h_t and the free elements of each row of A_t random walks

    A_t is unit lower triangular. The arguments are those of `DriftingVAR`.
    """

    result_type, volatile = TVPVARSVResult, True
