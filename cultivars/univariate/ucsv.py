"""A trend and noise, each with stochastic volatility."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cultivars.arguments import numbers
from cultivars.bayes.priors import volatility as priors
from cultivars.forecast.densities import unit_log_density
from cultivars.kernels.sweep import Sweep
from cultivars.kernels.ucsv import NOISE, TREND
from cultivars.protocols import Array, Draws, Tensor
from cultivars.sampling.definition import Dims
from cultivars.sampling.series import SeriesModel
from cultivars.univariate.results import UCSVPosterior
from cultivars.univariate.sweeps import ucsv_sweep

if TYPE_CHECKING:
    from cultivars.graph.declaration import Declaration

_H_VARIANCE, _TREND_SD = 4.0, 3.0


class UCSV(SeriesModel[UCSVPosterior]):
    """The unobserved-components model of inflation (Stock and Watson 2007).

        y_t = τ_t + exp(h_t1/2) ε_t,    τ_t = τ_(t-1) + exp(h_t2/2) u_t,    h_t = h_(t-1) + σ η_t

    Args:
        vol_of_vol: σ, the sd of both log variances' steps; or "estimated", for one each.
        prior_sigma2: The shape and rate of a Gamma prior on each estimated σ². Its mean is 0.2².
        prior_trend: The mean and variance of τ_0; by default y_1, and 9 times the data's variance.
        prior_h: Those of each first log variance; by default log(var Δy / 3), and 4.
    """

    result_type = UCSVPosterior
    observed_dims = ("time",)

    def __init__(
        self,
        y: Any,
        *,
        vol_of_vol: Tensor = 0.2,
        prior_sigma2: Sequence[Tensor] = (0.5, 12.5),
        prior_trend: Sequence[Tensor] | None = None,
        prior_h: Sequence[Tensor] | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        stated = {"prior_sigma2": prior_sigma2, "prior_trend": prior_trend, "prior_h": prior_h}
        super().__init__(y, names, vol_of_vol=vol_of_vol, **stated)
        self.y = self.data.values[:, 0]
        self.estimated = isinstance(vol_of_vol, str) and vol_of_vol == "estimated"

    @cached_property
    def terms(self) -> dict[str, Tensor]:
        """The prior's numbers for these data."""
        stated, level = self.settings, np.log(np.diff(self.y).var() / 3)
        terms = priors.normal_terms(stated, "trend", self.y[0], _TREND_SD**2 * self.y.var())
        terms |= priors.normal_terms(stated, "h", level, _H_VARIANCE)
        if self.estimated:
            return terms | priors.pair("prior_sigma2", stated["prior_sigma2"], "shape", "rate")
        name = 'vol_of_vol (if not "estimated")'
        return terms | {
            "sigma": numbers(name, stated["vol_of_vol"], sign="positive", variable="vol_of_vol")
        }

    @property
    def variables(self) -> Dims:
        paths = {"initial_trend": (), "trend": ("time",), "h": ("time", "component")}
        return {**({"sigma": ("component",)} if self.estimated else {}), **paths}

    def __repr__(self) -> str:
        return (
            f"UCSV of {self.names[0]} on {len(self.y)} observations, "
            f"vol_of_vol {self.settings['vol_of_vol']}"
        )

    def _labels(self) -> dict[str, Any]:
        return {"component": ("noise", "trend")}

    def _sigma(self, draws: Draws) -> Any:
        """σ, to broadcast with (draws, dates, 2)."""
        return draws["sigma"][:, None] if "sigma" in draws else self.terms["sigma"]

    @cached_property
    def _rough(self) -> dict[str, Any]:
        h = priors.rough_log_variances(np.diff(self.y, prepend=self.y[1])) - np.log(3)
        return {"initial_trend": self.y[0], "trend": self.y, "h": np.column_stack([h, h])}

    def _declare(self, graph: "Declaration", sampler: str) -> None:
        from cultivars.univariate.graph import declare_ucsv

        declare_ucsv(graph, self, sampler)

    def _sweep(self) -> Sweep:
        return ucsv_sweep(self.shapes, self.y, self.terms)

    def _start(self, rng: np.random.Generator) -> dict[str, Any]:
        return {"h": self._rough["h"] + rng.standard_normal(2), "sigma": rng.uniform(0.1, 0.4, 2)}

    def _draw_prior(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        terms, draws, steps = self.terms, {}, rng.standard_normal((n, len(self.y), 2))
        if self.estimated:
            draws["sigma"] = np.sqrt(rng.gamma(terms["shape"], 1 / terms["rate"], (n, 2)))
        steps[:, 0] *= np.sqrt(terms["h_variance"])
        steps[:, 1:] *= self._sigma(draws)
        h = terms["h_mean"] + steps.cumsum(axis=1)
        initial = rng.normal(terms["trend_mean"], np.sqrt(terms["trend_variance"]), n)
        trend = initial[:, None] + rng.normal(0, np.exp(h[..., TREND] / 2)).cumsum(axis=1)
        return draws | {"initial_trend": initial, "trend": trend, "h": h}

    def _replicate(self, draws: Draws, rng: np.random.Generator) -> Array:
        return rng.normal(draws["trend"], np.exp(draws["h"][..., NOISE] / 2))[..., None]

    def _log_likelihood(self, rows: Any, draws: Draws) -> Array:
        h, errors = draws["h"][:, rows, NOISE], self.y[rows] - draws["trend"][:, rows]
        return unit_log_density(errors**2 * np.exp(-h), h / 2, 1)
