"""The Bayesian VAR with stochastic volatility."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cultivars.arguments import is_symbolic
from cultivars.bayes.priors import ContinuousNu, IndependentNormalWishartPrior, NuGrid
from cultivars.bayes.priors import volatility as priors
from cultivars.bayes.priors.composition import Terms
from cultivars.bayes.states import Draws
from cultivars.bayes.tails import HeavyTails
from cultivars.exceptions import SpecificationError
from cultivars.forecast.densities import unit_log_density
from cultivars.kernels.sweep import Sweep
from cultivars.multivariate.chains import volatile_sweep
from cultivars.multivariate.covariances import (
    VaryingCovariance,
    inverse_unit_lower,
    order_note,
    pair_labels,
    unit_lower,
)
from cultivars.multivariate.result import VARResult
from cultivars.multivariate.simulation import Shocks
from cultivars.multivariate.sparsity import Sparsity
from cultivars.multivariate.var import VAR
from cultivars.protocols import Array, Tensor, VARPrior
from cultivars.sampling.model import Dims

if TYPE_CHECKING:
    from cultivars.graph.declaration import Declaration

_IMPACT_VARIANCE = 10.0


def _inverse_impact(draws: Draws) -> Array:
    n, k = draws["mu"].shape
    return inverse_unit_lower(draws.get("impact", np.empty((n, 0))), k)


class BVARSVResult(VaryingCovariance, VARResult, HeavyTails, Sparsity):
    """Draws of `beta`, `impact`, and each shock's `mu`, `phi`, `sigma_h` and path `h`."""

    @property
    def sigma_draws(self) -> Array:
        """(draws, k, k) The errors' covariance at the last date."""
        return self._at(None)

    def _roots(self, draws: Draws, dates: slice) -> Array:
        return _inverse_impact(draws)[:, None] * np.exp(draws["h"][:, dates, None] / 2)

    @cached_property
    def _mean_weights(self) -> Array:
        if self.model.nu is None:
            raise SpecificationError('Only errors="t" gives the dates weights.')
        self._require_whole_paths("A weight for each date")

        def expected(draws: Draws) -> Array:
            nu, distances = draws["nu"][:, None], self.model._distances(slice(None), draws)[0]
            return (nu + len(self.names)) / (nu + distances * nu / (nu - 2))

        return self._over_draws(expected, self.observed.size)


class BVARSV(VAR[BVARSVResult]):
    """A VAR whose Cholesky shocks each have stochastic volatility (Cogley and Sargent 2005).

        y_t = B' x_t + e_t,    A e_t = exp(h_t/2) ε_t,    h_(t+1) = μ + φ (h_t - μ) + σ_h η_t

    A is unit lower triangular; `impact` holds the rest of it, each N(0, 10 s_i²/s_j²) a priori.
    μ_j ~ N(log s_j², 10).

    Args:
        errors: "normal", or "t" for a multivariate t of unit variance, with the prior `nu`.
        prior_phi, prior_sigma2: As in `SV`.

    The other arguments are those of `VAR`. The prior is `IndependentNormalWishartPrior()`, the
    default, or an adaptive one; only its coefficients' part applies.
    """

    result_type = BVARSVResult
    default_prior = IndependentNormalWishartPrior()
    robust = True

    def __init__(
        self,
        y: Any,
        *,
        order: int,
        prior: VARPrior | None = None,
        trend: str = "c",
        exog: Any = None,
        names: Sequence[str] | None = None,
        errors: str = "normal",
        nu: ContinuousNu | NuGrid | float | None = None,
        prior_phi: Sequence[Tensor] = (20, 1.5),
        prior_sigma2: Sequence[Tensor] = (0.5, 0.5),
    ) -> None:
        self.nu = priors.unit_variance_nu(errors, nu)
        self.settings = {"errors": errors, "nu": self.nu}
        self.settings |= {"prior_phi": prior_phi, "prior_sigma2": prior_sigma2}  # type: ignore[dict-item]
        super().__init__(y, order=order, prior=prior, trend=trend, exog=exog, names=names)

    @property
    def notes(self) -> tuple[str, ...]:
        return order_note(self.names)

    def __repr__(self) -> str:
        return super().__repr__() + (f", t errors, nu {self.nu.label}" if self.nu else "")

    def _resolve(self, prior: VARPrior) -> Terms:
        terms = super()._resolve(prior)
        if terms.conjugate or (is_symbolic(terms.dummy_y) or len(terms.dummy_y)):
            raise SpecificationError(
                f"{self.prior_label} is conjugate or has dummy rows, which both need one Σ for "
                f"all dates, and {type(self).__name__} has none. For the Minnesota prior, use "
                "IndependentNormalWishartPrior by itself."
            )
        return terms

    @cached_property
    def _volatility(self) -> dict[str, Tensor]:
        scales, (i, j) = self.terms.scales, np.tril_indices(len(self.names), -1)
        return priors.dynamics_terms(self.settings["prior_phi"], self.settings["prior_sigma2"]) | {
            "mu_mean": 2 * np.log(scales),
            "mu_variance": priors.MU_VARIANCE,
            "impact_variance": _IMPACT_VARIANCE * (scales[i] / scales[j]) ** 2,
        }

    def _nu_terms(self) -> dict[str, Tensor]:
        return self.nu.terms() if self.nu else {}

    def _has_symbolic_prior(self) -> bool:
        return super()._has_symbolic_prior() or any(map(is_symbolic, self._volatility.values()))

    def _error_variables(self) -> Dims:
        variables: Dims = {"impact": ("pair",)} if len(self.names) > 1 else {}
        variables |= dict.fromkeys(("mu", "phi", "sigma_h"), ("series",))
        return variables | ({"nu": ()} if self.nu else {}) | {"h": ("time", "series")}

    def _labels(self) -> dict[str, Any]:
        return super()._labels() | ({"pair": pair_labels(self.names)} if self.names[1:] else {})

    @cached_property
    def _rough_shocks(self) -> dict[str, Array]:
        centre, _, right, _ = self._rough
        a = np.linalg.inv(right / np.diag(right))
        h = priors.rough_log_variances((self.design.y - self.design.x @ centre) @ a.T)
        return {"impact": a[np.tril_indices(len(a), -1)], "h": h}

    def _declare(self, graph: "Declaration", sampler: str) -> None:
        from cultivars.multivariate.volatile_graph import declare_volatile_var

        declare_volatile_var(graph, self, sampler)

    def _sweep(self) -> Sweep:
        design, numbers = self.design, (self._volatility, self._nu_terms(), self._shrinkage)
        return volatile_sweep(self._layout(), design.rows, design.centring, self.terms, *numbers)

    def _start(self, rng: np.random.Generator) -> dict[str, Any]:
        mu, phi, sigma = priors.start_parameters(self._rough_shocks["h"], rng)
        drawn = {"mu": mu, "phi": phi, "sigma_h": sigma, "nu": self.nu and self.nu.start(rng)}
        return super()._start(rng) | self._rough_shocks | drawn

    def _draw_prior(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        draws, terms, k = super()._draw_prior(n, rng), self._volatility, len(self.names)
        mu, phi, sigma = priors.draw_parameters(terms, (n, k), rng)
        impact = rng.normal(0, np.sqrt(terms["impact_variance"]), (n, k * (k - 1) // 2))
        h = priors.log_variances(mu, phi, sigma, rng.standard_normal((n, len(self.index), k)))
        draws |= {"impact": impact, "mu": mu, "phi": phi, "sigma_h": sigma, "h": h}
        draws |= {"nu": self.nu.draw(n, rng)} if self.nu else {}
        return {name: draws[name] for name in self.variables if name in draws}

    def _shocks(self, draws: Draws, rows: range, rng: np.random.Generator) -> Shocks:
        """Within the sample the paths are new, so that a check tests their dynamics too."""
        normal = rng.standard_normal((len(draws["mu"]), len(rows), len(self.names)))
        before = draws["h"][:, -1] if rows.start else None
        h = priors.log_variances(draws["mu"], draws["phi"], draws["sigma_h"], normal, before)
        mixing, nu = _inverse_impact(draws), draws.get("nu")
        with np.errstate(over="ignore"):
            sd = np.exp(h / 2) * (1 if nu is None else np.sqrt(1 - 2 / nu)[:, None, None])
        return Shocks(mixing @ mixing.mT, sd).with_tails(nu, len(rows), rng)

    def _distances(self, rows: Any, draws: Mapping[str, Array]) -> tuple[Array, Array]:
        """e' Σ_t⁻¹ e and log |Σ_t| / 2, both (draws, rows)."""
        h, (n, k) = draws["h"][:, rows], draws["mu"].shape
        a = unit_lower(draws.get("impact", np.empty((n, 0))), k)
        return np.vecdot((self.design.errors(draws, rows) @ a.mT) ** 2, np.exp(-h)), h.sum(-1) / 2

    def _log_likelihood(self, rows: Any, draws: Mapping[str, Array]) -> Array:
        return unit_log_density(*self._distances(rows, draws), len(self.names), draws.get("nu"))

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | self.settings
