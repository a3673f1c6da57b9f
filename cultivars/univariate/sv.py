"""Stochastic volatility."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cultivars.arguments import choice, flag, generator
from cultivars.bayes.priors import ContinuousNu, NuGrid
from cultivars.bayes.priors import volatility as priors
from cultivars.data.dates import date_labels
from cultivars.data.rounding import Rounding
from cultivars.forecast.densities import unit_log_density
from cultivars.kernels.sweep import Sweep
from cultivars.protocols import Array, Draws, Seed, Tensor
from cultivars.sampling.definition import Dims
from cultivars.sampling.series import SeriesModel
from cultivars.univariate.results import SVPosterior
from cultivars.univariate.simulation import const_of, returns, variances_and_shocks
from cultivars.univariate.sweeps import sv_sweep

if TYPE_CHECKING:
    from cultivars.graph.declaration import Declaration

_CONST_SD = 10.0


class SV(SeriesModel[SVPosterior]):
    """A series whose log variance is a stationary AR(1) (Kim, Shephard and Chib 1998).

        y_t = c + exp(h_t/2) ε_t,    h_(t+1) = μ + φ (h_t - μ) + σ (ρ ε_t + √(1 - ρ²) η_t)

    Args:
        errors: "normal", or "t" for a Student-t ε of unit variance, with the prior `nu`.
        leverage: Whether ρ is drawn. Otherwise it is 0.
        mean: "constant", or "zero" for c = 0.
        prior_mu: The mean and variance of μ; by default the data's log variance, and 10.
        prior_phi, prior_rho: The Beta parameters of (φ + 1)/2 and (ρ + 1)/2.
        prior_sigma2: The shape and rate of a Gamma prior on σ².
        prior_const: The mean and variance of c; by default the data's, the variance times 100.
        rounding: An exact zero stands for any value smaller than this. By default, half the
            smallest other size.
    """

    result_type = SVPosterior
    observed_dims = ("time",)
    unjudged = ("unrounded",)

    def __init__(
        self,
        y: Any,
        *,
        errors: str = "normal",
        leverage: bool = False,
        mean: str = "constant",
        prior_mu: Sequence[Tensor] | None = None,
        prior_phi: Sequence[Tensor] = (5, 1.5),
        prior_sigma2: Sequence[Tensor] = (0.5, 0.5),
        prior_rho: Sequence[Tensor] = (4, 4),
        prior_const: Sequence[Tensor] | None = None,
        nu: ContinuousNu | NuGrid | float | None = None,
        rounding: float | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        self._nu, self.leverage = priors.unit_variance_nu(errors, nu), flag("leverage", leverage)
        self.has_const = choice("mean", mean, ("constant", "zero")) == "constant"
        stated = {"prior_mu": prior_mu, "prior_phi": prior_phi, "prior_sigma2": prior_sigma2}
        stated |= {"prior_rho": prior_rho, "prior_const": prior_const}
        options = {"errors": errors, "leverage": self.leverage, "mean": mean, "nu": self.nu}
        super().__init__(y, names, rounding=rounding, **options, **stated)
        self.y = self.data.values[:, 0]
        self.rounding = Rounding.of(self.data.values, rounding, self.has_const)
        self._centre = self.y.mean() if self.has_const else 0.0

    @cached_property
    def terms(self) -> dict[str, Tensor]:
        """The prior's numbers for these data."""
        stated, variance = self.settings, np.mean((self.y - self._centre) ** 2)
        terms = priors.dynamics_terms(stated)
        terms |= priors.normal_terms(stated, "mu", np.log(variance), priors.MU_VARIANCE)
        terms |= priors.normal_terms(stated, "const", self._centre, _CONST_SD**2 * variance)
        rho = priors.pair("prior_rho", stated["prior_rho"], "rho_a", "rho_b")
        return terms | (rho if self.leverage else {})

    @property
    def variables(self) -> Dims:
        optional = {"rho": self.leverage, "nu": self.nu, "const": self.has_const}
        names = ["mu", "phi", "sigma", *(name for name, present in optional.items() if present)]
        zeros = {"unrounded": ("zero",)} if len(self.rounding) else {}
        return {**dict.fromkeys(names, ()), "h": ("time",), **zeros}

    @property
    def notes(self) -> tuple[str, ...]:
        return self.rounding.notes

    def prior_replications(
        self,
        n_replications: int = 200,
        *,
        seed: Seed = None,
        prior_mu: Sequence[float] | None = None,
        prior_phi: Sequence[float] | None = None,
        prior_sigma2: Sequence[float] | None = None,
    ) -> Array:
        """(n_replications, rows, 1) Data sets from the prior, with any of its parts replaced."""
        stated = {"prior_mu": prior_mu, "prior_phi": prior_phi, "prior_sigma2": prior_sigma2}
        changes = {name: value for name, value in stated.items() if value is not None}
        model, rng = self._changed(**changes), generator(seed)
        return model._replicate(model.prior_draws(n_replications, seed=rng), rng)

    def __repr__(self) -> str:
        errors = f"t errors, nu {self.nu.label}" if self.nu else "normal errors"
        return f"SV of {self.names[0]} on {len(self.y)} observations, {errors}" + (
            ", leverage" * self.leverage
        )

    def _labels(self) -> dict[str, Any]:
        return {"zero": date_labels(self.index[self.rounding.cells[:, 0]])} if self.rounding else {}

    @cached_property
    def _rough(self) -> Array:
        return priors.rough_log_variances(self.y - self._centre)

    def _declare(self, graph: "Declaration", sampler: str) -> None:
        from cultivars.univariate.graph import declare_sv

        declare_sv(graph, self, sampler)

    def _sweep(self) -> Sweep:
        return sv_sweep(self.shapes, self.rounding, self.y, self.terms, self._nu_terms())

    def _start(self, rng: np.random.Generator) -> dict[str, Any]:
        mu, phi, sigma = priors.start_parameters(self._rough, rng)
        drawn = {"mu": mu, "phi": phi, "sigma": sigma, "nu": self.nu and self.nu.start(rng)}
        return drawn | {"const": self._centre, "h": self._rough}

    def _draw_prior(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        terms = self.terms
        mu, phi, sigma = priors.draw_parameters(terms, (n,), rng)
        draws = {"mu": mu, "phi": phi, "sigma": sigma}
        if self.leverage:
            draws["rho"] = 2 * rng.beta(terms["rho_a"], terms["rho_b"], n) - 1
        if self.nu:
            draws["nu"] = self.nu.draw(n, rng)
        if self.has_const:
            draws["const"] = rng.normal(terms["const_mean"], np.sqrt(terms["const_variance"]), n)
        return draws | {"h": variances_and_shocks(draws, len(self.y), rng)[0]}

    def _replicate(self, draws: Draws, rng: np.random.Generator) -> Array:
        """With new paths, so that a check tests their dynamics too."""
        return returns(draws, *variances_and_shocks(draws, len(self.y), rng))

    def _errors(self, rows: Any, draws: Draws) -> Array:
        errors = self.y[rows] - const_of(draws)
        if "unrounded" in draws:
            errors += self.rounding.corrections(draws["unrounded"], self.observed.shape)[:, rows, 0]
        return errors

    def _log_likelihood(self, rows: Any, draws: Draws) -> Array:
        h = draws["h"][:, rows]
        return unit_log_density(
            self._errors(rows, draws) ** 2 * np.exp(-h), h / 2, 1, draws.get("nu")
        )
