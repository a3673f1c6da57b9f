"""The Bayesian VAR with Student-t errors."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cultivars.arguments import generator, is_symbolic, numbers
from cultivars.bayes.priors import ContinuousNu, NormalInverseWishartPrior, NuGrid
from cultivars.bayes.priors.nu import as_nu_prior
from cultivars.bayes.tails import HeavyTails
from cultivars.exceptions import SpecificationError
from cultivars.forecast.densities import student_log_density
from cultivars.multivariate.result import VARResult
from cultivars.multivariate.sparsity import Sparsity
from cultivars.multivariate.wishart import WishartVAR
from cultivars.protocols import Array, Draws, Seed, VARPrior
from cultivars.sampling.definition import Dims


class StudentBVARResult(VARResult, HeavyTails, Sparsity):
    """The result of `StudentBVAR.fit`, with `nu_draws` and a weight for each date."""

    @cached_property
    def _mean_weights(self) -> Array:
        """The mean over draws of E[λ_t | B, Σ, ν] = (ν + k) / (ν + e_t' Σ⁻¹ e_t)."""

        def expected(draws: Draws) -> Array:
            nu = draws["nu"][:, None]
            return (nu + len(self.names)) / (nu + self.model._distances(slice(None), draws)[0])

        return self._over_draws(expected, self.observed.size)


class StudentBVAR(WishartVAR[StudentBVARResult]):
    """A VAR that discounts extreme dates instead of fitting them (Ni and Sun 2005; Chan 2020).

        y_t = B' x_t + e_t,    e_t | λ_t ~ N(0, Σ/λ_t),    λ_t ~ Gamma(ν/2, ν/2)

    Args:
        nu: `ContinuousNu()`, the default, which is sampled by NUTS beside Gibbs on B and Σ;
            `NuGrid()` or a fixed number, which run in the compiled loop.
        df: A fixed ν, in place of `nu`.

    The other arguments are those of `VAR`; the default prior is `NormalInverseWishartPrior()`.
    `sigma` is the scale matrix: the errors' covariance is Σ ν/(ν - 2).
    """

    result_type = StudentBVARResult
    default_prior = NormalInverseWishartPrior()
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
        nu: ContinuousNu | NuGrid | float | None = None,
        df: float | None = None,
    ) -> None:
        if df is not None and nu is not None:
            raise SpecificationError("df fixes nu, so pass one of them and not both.")
        self._nu = as_nu_prior(nu if df is None else _fixed(df), time_series=True)
        super().__init__(y, order=order, prior=prior, trend=trend, exog=exog, names=names)

    def prior_replications(
        self, n_replications: int = 200, *, seed: Seed = None, df: float | None = None
    ) -> Array:
        """(n_replications, rows, k) Data sets from the prior, with ν fixed at `df` if given."""
        rng = generator(seed)
        draws = self.prior_draws(n_replications, seed=rng)
        if df is not None:
            draws["nu"] = np.full(n_replications, _fixed(df))
        return self._replicate(draws, rng)

    def __repr__(self) -> str:
        return f"{super().__repr__()}, nu {self.nu.label}"

    def _error_variables(self) -> Dims:
        return super()._error_variables() | {"nu": ()}

    def _prefers_nuts(self) -> bool:
        return isinstance(self.nu, ContinuousNu)

    def _start(self, rng: np.random.Generator) -> dict[str, Any]:
        return super()._start(rng) | {"nu": self.nu.start(rng)}

    def _draw_hyperprior(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        return super()._draw_hyperprior(n, rng) | {"nu": self.nu.draw(n, rng)}

    def _log_likelihood(self, rows: Any, draws: Draws) -> Array:
        nu = draws["nu"][:, None]
        return student_log_density(*self._distances(rows, draws), len(self.names), nu)

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {"nu": self.nu}


def _fixed(df: Any) -> float:
    if isinstance(df, bool) or is_symbolic(df):
        raise SpecificationError(f"df must be a plain number, not {df!r}.")
    return numbers("df", df, sign="positive")
