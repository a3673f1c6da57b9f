"""Regression with Student-t errors."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import stdtrit

from cultivars.bayes.priors import ContinuousNu, NuGrid, RegressionPrior
from cultivars.bayes.priors.nu import as_nu_prior
from cultivars.bayes.tails import HeavyTails
from cultivars.exceptions import ConvergenceWarning, DataError, warn
from cultivars.kernels.sweep import Sweep
from cultivars.protocols import Array, Draws
from cultivars.regression.estimates import Mode, t_log_density
from cultivars.regression.linear import PROPER_PRIOR, LinearModel
from cultivars.regression.result import RegressionResult
from cultivars.regression.sweeps import student_sweep
from cultivars.sampling.definition import Dims

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from cultivars.graph.declaration import Declaration


class StudentTRegressionResult(RegressionResult, HeavyTails):
    """Draws of `beta` (draws, m), `sigma2` (draws,) and `nu` (draws,)."""

    label = "Student-t"

    @cached_property
    def _mean_weights(self) -> Array:
        """The mean over draws of E[λ_i | β, σ², ν] = (ν + 1) / (ν + e_i²/σ²)."""
        total, offsets = np.zeros(self.nobs), self.nu_draws * self.sigma2_draws
        for draws, rows in self._tiles():
            squares = self.model._squared_errors(rows, self.beta_draws[draws])
            numerators = offsets[draws] + self.sigma2_draws[draws]
            total[rows] += numerators @ (1 / (offsets[draws, None] + squares))
        return total / self.n_kept

    def _shading(self) -> Array:
        return self._mean_weights

    def _error_quantiles(self, levels: Array) -> Array:
        return stdtrit(self.nu_draws, levels)

    def plot_weights_against_residuals(self, *, ax: Any = None) -> "Figure":
        """How the weight falls as the residual grows."""
        from cultivars.plots.residuals import weights_against_residuals

        return weights_against_residuals(self._mean_weights, self.residuals.to_numpy(), ax)


class StudentTRegression(LinearModel[StudentTRegressionResult]):
    """y = X β + e, with e_i / σ ~ t(ν) (Geweke 1993). Outliers are discounted, not deleted.

    Args:
        nu: `ContinuousNu()`, the default, which is sampled by NUTS; `NuGrid()` or a fixed number,
            which are sampled by Gibbs.

    The other arguments are those of `LinearModel`. `sigma2` is the squared scale; the errors'
    variance is σ² ν / (ν - 2).
    """

    result_type = StudentTRegressionResult

    def __init__(
        self,
        y: Any,
        X: Any,
        *,
        nu: ContinuousNu | NuGrid | float | None = None,
        prior: RegressionPrior | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        self._nu = as_nu_prior(nu)
        super().__init__(y, X, prior=prior, names=names)

    @property
    def variables(self) -> Dims:
        return super().variables | {"nu": ()}

    def __repr__(self) -> str:
        return self._describe(f"nu {self.nu.label}, ")

    def _require_proper_posterior(self) -> None:
        """If q rows fit exactly, the posterior near σ = 0 goes as σ^(ν(n - q) - (q - m) - 1)."""
        super()._require_proper_posterior()
        (n, m), lowest = self.X.shape, self.nu.support()[0]
        q = self._estimates.exact_rows(self._estimates.trimmed)
        if q > m and lowest * (n - q) <= q - m:
            raise DataError(
                f"{q:,} of the {n:,} rows fit a line exactly, so with nu as low as {lowest:g} the "
                f"posterior is improper: sigma2 would shrink to zero. Use {PROPER_PRIOR}."
            )

    @cached_property
    def _modes(self) -> list[Mode]:
        lowest, grid = self.nu.support()
        if grid is None:
            return self._estimates.modes(lowest + np.array([0.25, 1.0, 3.0, 8.0, 20.0]))
        picks = np.unique(np.geomspace(1, len(grid), 5).round().astype(int))
        return self._estimates.modes(np.sort(grid)[picks - 1])

    def _point_estimate(self) -> tuple[Array, float]:
        return self._modes[0].beta, self._modes[0].sigma2

    def _prefers_nuts(self) -> bool:
        return isinstance(self.nu, ContinuousNu)

    def _declare(self, graph: "Declaration", sampler: str) -> None:
        from cultivars.regression.graph import declare_linear, declare_student

        parts = declare_linear(graph, self._data(), self.terms, bool(self.prior), self._rough)
        rough = self._rough[0], self._rough[2], self._modes[0].nu
        gibbs = sampler == "gibbs" or (sampler == "auto" and not self._prefers_nuts())
        declare_student(graph, *parts, self.nu.terms(), rough, gibbs)

    def _draw_prior(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        return super()._draw_prior(n, rng) | {"nu": self.nu.draw(n, rng)}

    def _unit_errors(self, draws: Draws, n: int, rng: np.random.Generator) -> Array:
        return rng.standard_t(draws["nu"][:, None], (len(draws["nu"]), n))

    def _sweep(self) -> Sweep:
        centre, _, sigma2 = self._rough
        terms = self.terms | self.nu.terms()
        return student_sweep(self.y, self.X, centre=centre, sigma2=sigma2, **terms)

    def _start(self, rng: np.random.Generator) -> dict[str, Any]:
        return super()._start(rng) | {"nu": self._modes[0].nu}

    def _log_likelihood(self, rows: Any, draws: Draws) -> Array:
        squares = self._squared_errors(rows, draws["beta"])
        return t_log_density(squares, draws["sigma2"][:, None], draws["nu"][:, None])

    def _review(self, result: StudentTRegressionResult) -> None:
        """Chains start at the heavier peak, so R-hat cannot tell if none finds the other."""
        super()._review(result)
        best, other = self._modes
        distance, m = self._estimates.distance, len(self.names)
        rival = other.log_mass > best.log_mass - 3 and distance(other.beta, best) > 16 * m
        if rival and self.prior is None and result.n_kept >= 1000:
            nearer = (
                distance(result.beta_draws, other) * other.sigma2
                < distance(result.beta_draws, best) * best.sigma2
            )
            if nearer.all() or not nearer.any():
                first, second = (np.array2string(mode.beta, precision=3) for mode in self._modes)
                warn(
                    f"The posterior has separate modes of similar weight, near beta = {first} and "
                    f"{second}, and the chains stayed in one. The data may hold two groups: model "
                    "them, or say which line you mean with a RegressionPrior.",
                    ConvergenceWarning,
                )

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {"nu": self.nu}
