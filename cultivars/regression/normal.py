"""Regression with normal errors."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri

from cultivars.kernels.sweep import Sweep
from cultivars.protocols import Array, Draws
from cultivars.regression.linear import LinearModel
from cultivars.regression.result import RegressionResult
from cultivars.regression.sweeps import normal_sweep

if TYPE_CHECKING:
    from cultivars.graph.declaration import Declaration


def normal_log_density(squares: Array, sigma2: Array) -> Array:
    """The log density of normal errors, from their squares; the arguments broadcast."""
    return -(np.log(2 * np.pi * sigma2) + squares / sigma2) / 2


class NormalRegressionResult(RegressionResult):
    """Draws of `beta` (draws, m) and `sigma2` (draws,)."""

    label = "Normal"

    def _error_quantiles(self, levels: Array) -> Array:
        return ndtri(levels)


class NormalRegression(LinearModel[NormalRegressionResult]):
    """y = X β + e, with e_i ~ N(0, σ²). The arguments are those of `LinearModel`.

    Draws are exact under the reference prior, and by Gibbs under a `RegressionPrior`.
    """

    result_type = NormalRegressionResult

    def __repr__(self) -> str:
        return self._describe("")

    def _point_estimate(self) -> tuple[Array, float]:
        return self._estimates.least_squares, self._estimates.variance

    def _declare(self, graph: "Declaration", sampler: str) -> None:
        from cultivars.regression.graph import declare_linear, declare_normal

        parts = declare_linear(graph, self._data(), self.terms, bool(self.prior), self._rough)
        declare_normal(graph, *parts, gibbs=sampler != "nuts")

    def _unit_errors(self, draws: Draws, n: int, rng: np.random.Generator) -> Array:
        return rng.standard_normal((len(draws["beta"]), n))

    def _sweep(self) -> Sweep:
        return normal_sweep(self.y, self.X, **self.terms)

    def _log_likelihood(self, rows: Any, draws: Draws) -> Array:
        return normal_log_density(
            self._squared_errors(rows, draws["beta"]), draws["sigma2"][:, None]
        )
