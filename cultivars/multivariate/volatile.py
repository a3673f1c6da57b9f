"""What the VARs with stochastic volatility share."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cultivars.arguments import is_symbolic
from cultivars.bayes.priors import IndependentNormalWishartPrior
from cultivars.bayes.priors import volatility as priors
from cultivars.bayes.priors.composition import Terms
from cultivars.exceptions import SpecificationError
from cultivars.forecast.densities import unit_log_density
from cultivars.kernels.sweep import Sweep
from cultivars.multivariate.covariances import VaryingCovariance
from cultivars.multivariate.result import VARResult
from cultivars.multivariate.simulation import Shocks
from cultivars.multivariate.sparsity import Sparsity
from cultivars.multivariate.sweeps import volatile_sweep
from cultivars.multivariate.var import VAR
from cultivars.protocols import Array, Draws, Sizes, Tensor, VARPrior

if TYPE_CHECKING:
    from cultivars.graph.declaration import Declaration


class VolatileResult(VaryingCovariance, VARResult, Sparsity):
    """Draws of `beta`, and of each shock's `phi`, `sigma_h` and path `h`."""

    changes_over_time = True

    @property
    def sigma_draws(self) -> Array:
        """(draws, k, k) The errors' covariance at the last date."""
        return self._at(None)

    def _roots(self, draws: Draws, dates: slice) -> Array:
        return self.model._mixing(draws)[:, None] * np.exp(draws["h"][:, dates, None] / 2)

    def _sample_roots(self, draws: Draws) -> Array:
        self._require_whole_paths("Dating the shocks")
        return self._roots(draws, slice(None))


class VolatileVAR[R: VolatileResult](VAR[R]):
    """A e_t has independent elements N(0, exp h_t), and each h is an AR(1)."""

    default_prior = IndependentNormalWishartPrior()
    robust = True
    settings: dict[str, Any]
    _rough_shocks: Any

    def _level_terms(self, scales: Array) -> dict[str, Tensor]:
        """The prior's numbers for μ and A."""
        raise NotImplementedError

    def _unmixing(self, draws: Draws) -> Array:
        """(draws, k, k) A."""
        raise NotImplementedError

    def _mixing(self, draws: Draws) -> Array:
        """Its inverse."""
        raise NotImplementedError

    def _draw_mixing(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        """The variable that holds A, from its prior."""
        raise NotImplementedError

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
        return priors.dynamics_terms(self.settings) | self._level_terms(self.context.scales)

    def _has_symbolic_prior(self) -> bool:
        return super()._has_symbolic_prior() or any(map(is_symbolic, self._volatility.values()))

    def _declare(self, graph: "Declaration", sampler: str) -> None:
        from cultivars.multivariate.graphs.volatile import declare_volatile_var

        declare_volatile_var(graph, self, sampler)

    def _sweep(self) -> Sweep:
        design, numbers = self.design, (self._volatility, self._nu_terms(), self._shrinkage)
        return volatile_sweep(self._layout(), design.rows, design.centring, self.terms, *numbers)

    def _start(self, rng: np.random.Generator) -> dict[str, Any]:
        mu, phi, sigma = priors.start_parameters(self._rough_shocks["h"], rng)
        drawn = {"mu": mu, "phi": phi, "sigma_h": sigma, "nu": self.nu and self.nu.start(rng)}
        return super()._start(rng) | self._rough_shocks | drawn

    def _draw_prior(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        draws, k = super()._draw_prior(n, rng) | self._draw_mixing(n, rng), len(self.names)
        mu, phi, sigma = priors.draw_parameters(self._volatility, (n, k), rng)
        h = priors.log_variances(mu, phi, sigma, rng.standard_normal((n, len(self.index), k)))
        draws |= {"mu": mu, "phi": phi, "sigma_h": sigma, "h": h}
        draws |= {"nu": self.nu.draw(n, rng)} if self.nu else {}
        return {name: draws[name] for name in self.variables if name in draws}

    def _shocks(self, draws: Draws, rows: range) -> Shocks:
        """Within the sample the paths are new, so that a check tests their dynamics too."""
        phi, sigma, nu, zero = draws["phi"], draws["sigma_h"], draws.get("nu"), 0 * draws["phi"]
        shape = len(phi), len(rows), phi.shape[1]
        before = draws["h"][:, -1] if rows.start else None
        centre = priors.log_variances(draws.get("mu", zero), phi, sigma, np.zeros(shape), before)
        centre += 0 if nu is None else np.log1p(-2 / nu)[:, None, None]

        def deviation(rng: np.random.Generator) -> Array:
            normal = rng.standard_normal(shape)
            return priors.log_variances(zero, phi, sigma, normal, zero if rows.start else None)

        return Shocks(self._mixing(draws), Sizes(centre, deviation, nu), is_covariance=False)

    def _distances(self, rows: Any, draws: Draws) -> tuple[Array, Array]:
        """e' Σ_t⁻¹ e and log |Σ_t| / 2, both (draws, rows)."""
        h, a = draws["h"][:, rows], self._unmixing(draws)
        distances = np.vecdot((self.design.errors(draws, rows) @ a.mT) ** 2, np.exp(-h))
        return distances, h.sum(-1) / 2 - np.linalg.slogdet(a)[1][:, None]

    def _log_likelihood(self, rows: Any, draws: Draws) -> Array:
        return unit_log_density(*self._distances(rows, draws), len(self.names), draws.get("nu"))

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | self.settings
