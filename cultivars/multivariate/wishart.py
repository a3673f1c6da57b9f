"""VARs whose errors have one matrix Σ, with an inverse-Wishart prior."""

from typing import TYPE_CHECKING, Any

import numpy as np

from cultivars.forecast.densities import unit_log_density
from cultivars.kernels.sweep import Sweep
from cultivars.multivariate.extremes import warn_of_extreme_dates
from cultivars.multivariate.result import VARResult
from cultivars.multivariate.simulation import Shocks
from cultivars.multivariate.sweeps import var_sweep
from cultivars.multivariate.var import VAR
from cultivars.protocols import Array, Draws, Sizes
from cultivars.sampling.definition import Dims

if TYPE_CHECKING:
    from cultivars.graph.declaration import Declaration


class WishartVAR[R: VARResult](VAR[R]):
    """By default e_t ~ N(0, Σ), with Σ ~ IW(diag s², k + 2). `sigma` is Σ."""

    def log_marginal_likelihood(self) -> float:
        """The log evidence for the scored rows, given normal errors and a conjugate prior.

        It is exact but for any hyperparameters, which are integrated out by importance sampling.
        """
        from cultivars.multivariate.evidence import evidence_without_draws

        return evidence_without_draws(self)

    def _error_variables(self) -> Dims:
        return {"sigma": ("series", "series_2")}

    def _declare(self, graph: "Declaration", sampler: str) -> None:
        from cultivars.multivariate.graphs.wishart import declare_var

        stated = self.terms, self._nu_terms(), self._shrinkage
        declare_var(graph, self.design, self._layout(), stated, self._rough, sampler)

    def _sweep(self) -> Sweep:
        design, numbers = self.design, (self.terms, self._nu_terms(), self._shrinkage)
        return var_sweep(self._layout(), design.rows, design.centring, *numbers)

    def _shocks(self, draws: Draws, rows: range) -> Shocks:
        return Shocks(draws["sigma"], Sizes(nu=draws.get("nu")))

    def _distances(self, rows: Any, draws: Draws) -> tuple[Array, Array]:
        """e' Σ⁻¹ e (draws, rows), and log |Σ| / 2 (draws, 1)."""
        root = np.linalg.cholesky(draws["sigma"])
        whitened = self.design.errors(draws, rows) @ np.linalg.inv(root).mT
        half_log_det = np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1, keepdims=True)
        return np.einsum("dtk,dtk->dt", whitened, whitened), half_log_det

    def _log_likelihood(self, rows: Any, draws: Draws) -> Array:
        distances, half_log_det = self._distances(rows, draws)
        scales, k = self._known_scales(draws, np.arange(len(self.index))[rows]), len(self.names)
        return unit_log_density(distances / scales**2, half_log_det + k * np.log(scales), k)

    def _known_scales(self, draws: Draws, rows: Any) -> Array:
        """The scale of the errors at scored `rows`, which broadcasts to (draws, rows)."""
        return np.ones(1)

    def _review(self, result: R) -> None:
        super()._review(result)
        if "nu" not in self.variables:
            last = {name: draws[-32:] for name, draws in result._parameters.items()}
            scales = self._known_scales(last, np.arange(len(self.index)))
            warn_of_extreme_dates(self.design, last["beta"].mean(axis=0), scales.mean(axis=0))
