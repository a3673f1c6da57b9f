"""VARs whose errors have one matrix Σ, with an inverse-Wishart prior."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from cultivars.kernels.sweep import Sweep
from cultivars.multivariate.chains import var_sweep
from cultivars.multivariate.extremes import warn_of_extreme_dates
from cultivars.multivariate.result import VARResult
from cultivars.multivariate.var import VAR
from cultivars.protocols import Array, Tensor
from cultivars.sampling.model import Dims

if TYPE_CHECKING:
    from cultivars.graph.declaration import Declaration

_SWEEPS_PER_PRIOR_DRAW = 40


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

    def _nu_terms(self) -> dict[str, Tensor]:
        return {}

    def _declare(self, graph: "Declaration", sampler: str) -> None:
        from cultivars.multivariate.graph import declare_var

        stated = self.terms, self._nu_terms(), self._shrinkage
        declare_var(graph, self.design, self._layout(), stated, self._rough, sampler)

    def _sweep(self) -> Sweep:
        design, numbers = self.design, (self.terms, self._nu_terms(), self._shrinkage)
        return var_sweep(self._layout(), design.rows, design.centring, *numbers)

    def _draw_hyperprior(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        """Prior draws of the variables that do not depend on others."""
        return self.adaptive.draw_overall(n, rng) if self.adaptive else {}

    def _draw_prior(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        """One sweep on no rows is exact, unless independent coefficients meet dummy rows."""
        design, terms, drawn = self.design, self.terms, self._draw_hyperprior(n, rng)
        layout = self._layout().without_data()
        sweep = var_sweep(layout, design.rows[:0], design.centring, terms, {}, self._shrinkage)
        sweeps = _SWEEPS_PER_PRIOR_DRAW if self.n_dummy and not terms.conjugate else 1
        start, points = self._start(rng), []
        for i in range(n):
            point = start | {name: values[i] for name, values in drawn.items()}
            points.append(sweep.step(rng, point, sweeps))
        return drawn | {name: np.array([p[name] for p in points]) for name in layout.shapes}

    def _distances(self, rows: Any, draws: Mapping[str, Array]) -> tuple[Array, Array]:
        """e' Σ⁻¹ e (draws, rows), and log |Σ| / 2 (draws, 1)."""
        root = np.linalg.cholesky(draws["sigma"])
        whitened = self.design.errors(draws, rows) @ np.linalg.inv(root).mT
        half_log_det = np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1, keepdims=True)
        return np.einsum("dtk,dtk->dt", whitened, whitened), half_log_det

    def _log_likelihood(self, rows: Any, draws: Mapping[str, Array]) -> Array:
        distances, half_log_det = self._distances(rows, draws)
        variances = 2 * np.pi * self._known_scales(draws, np.arange(len(self.index))[rows]) ** 2
        return (
            -np.pi * distances / variances - half_log_det - len(self.names) / 2 * np.log(variances)
        )

    def _known_scales(self, draws: Mapping[str, Array], rows: Any) -> Array:
        """The scale of the errors at scored `rows`, which broadcasts to (draws, rows)."""
        return np.ones(1)

    def _review(self, result: R) -> None:
        super()._review(result)
        if "nu" not in self.variables:
            last = {name: draws[-32:] for name, draws in result._parameters.items()}
            scales = self._known_scales(last, np.arange(len(self.index)))
            warn_of_extreme_dates(self.design, last["beta"].mean(axis=0), scales.mean(axis=0))
