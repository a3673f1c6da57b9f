"""What the Gaussian VARs share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from cultivars.bayes.priors import NormalInverseWishartPrior
from cultivars.bayes.priors.composition import (
    Terms,
    label_of,
    resolve,
    saveable,
    snapshot,
    stated_scales,
)
from cultivars.exceptions import SpecificationError
from cultivars.kernels.sweep import Sweep
from cultivars.kernels.threads import serial_blas
from cultivars.multivariate.design import Design
from cultivars.multivariate.posterior import conjugate_prior, log_evidence, var_sweep
from cultivars.multivariate.result import VARResult
from cultivars.multivariate.simulation import explosive_share, simulate
from cultivars.protocols import Array, PriorContext, Seed, VARPrior
from cultivars.sampling.loop import run_chains
from cultivars.sampling.model import Model
from cultivars.sampling.plan import Plan
from cultivars.sampling.progress import Progress

if TYPE_CHECKING:
    from cultivars.graph.declaration import Declaration

_PRIOR_BURN, _PRIOR_THIN = 20, 25


class GaussianVAR[R: VARResult](Model[R]):
    """y_t = B' x_t + e_t, with e_t ~ N(0, Σ), given the first `order` rows.

    Args:
        y: (rows, k) An array, or a pandas or polars object, whose names and dates carry through.
        order: The number of lags.
        prior: A prior record, or several joined by `+`.
        trend: "n" for no deterministic terms, "c" a constant, "ct" and "ctt" time and its square.
        exog: (rows, q) Regressors that enter at the same date as y_t.
        names: Names for the series, in place of those that `y` has.

    `beta` is (regressors, k): deterministic terms, lag 1 of every series, lag 2 and so on, then
    `exog`. `sigma` is Σ.
    """

    variables: ClassVar = {"beta": ("regressor", "series"), "sigma": ("series", "series_2")}
    observed_dims = ("time", "series")
    default_prior: ClassVar[VARPrior]
    conjugate_only: ClassVar[bool] = False

    def __init__(
        self,
        y: Any,
        *,
        order: int,
        prior: VARPrior | None = None,
        trend: str = "c",
        exog: Any = None,
        names: Sequence[str] | None = None,
    ) -> None:
        self._prior = snapshot(self.default_prior if prior is None else prior)
        with serial_blas:
            self.design = Design.checked(y, order, trend, exog, names)
        self.index = self.design.data.index[self.design.order :]
        self.observed_names = self.names

    @property
    def prior(self) -> VARPrior:
        return self._prior

    @property
    def order(self) -> int:
        return self.design.order

    @property
    def names(self) -> tuple[str, ...]:
        return self.design.data.names

    @cached_property
    def context(self) -> PriorContext:
        """What the prior is told about the data."""
        with serial_blas:
            return self.design.context(stated_scales(self.prior, self.names))

    @cached_property
    def terms(self) -> Terms:
        """The prior's mean, variances, scales and dummy rows for these data."""
        terms = resolve(self.prior, self.context)
        if self.conjugate_only and not terms.conjugate:
            raise SpecificationError(
                f"{type(self).__name__} needs a conjugate prior, with one variance a regressor, "
                f"but {label_of(self.prior)} has one for each coefficient. Use GibbsBVAR."
            )
        return terms

    @cached_property
    def n_dummy(self) -> int:
        """The number of dummy observations."""
        rows = self.terms.dummy_y
        return len(rows) if isinstance(rows, np.ndarray) else rows.type.shape[0]

    def log_marginal_likelihood(self) -> float:
        """The analytic log evidence for the scored rows, which needs a fixed conjugate prior."""
        if self._has_symbolic_prior() or not self.terms.conjugate:
            raise SpecificationError(
                f"The evidence has no closed form under {label_of(self.prior)}. It has under a "
                "NormalInverseWishartPrior whose fields are numbers."
            )
        with serial_blas:
            return log_evidence(
                self.design.factor, len(self.index), self.terms, self.design.centring
            )

    def explosive_share(self, n_draws: int = 200, *, seed: Seed = None) -> float:
        """The share of `n_draws` prior draws with a root outside the unit circle."""
        return explosive_share(self.design, self.prior_draws(n_draws, seed=seed)["beta"])

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.order}) of {len(self.names)} series on "
            f"{len(self.index)} observations, prior {label_of(self.prior)}"
        )

    def _has_symbolic_prior(self) -> bool:
        return self.terms.symbolic

    def _labels(self) -> dict[str, Any]:
        labels = {"regressor": self.design.regressors, "series": self.names, "series_2": self.names}
        exog = {"exogenous": self.design.exog.names} if self.design.exog else {}
        return {**labels, "lag": range(self.order, 0, -1), **exog}

    def _data(self) -> dict[str, Array]:
        exog = {"exog": self.design.exog.values} if self.design.exog else {}
        return {"y_data": self.design.y, "presample": self.design.data.values[: self.order], **exog}

    def _with_data(self, data: Mapping[str, Array]) -> Self:
        y = replace(self.design.data, values=np.vstack([data["presample"], data["y_data"]]))
        exog = self.design.exog and replace(self.design.exog, values=data["exog"])
        return self._restore(self._arguments() | {"y": y, "exog": exog})

    @cached_property
    def _rough(self) -> tuple[Array, Array, Array]:
        """(B, F, L), such that B + F Z L' with standard normal Z is close to the posterior."""
        design, terms = self.design, self.terms
        if terms.symbolic:
            terms = resolve(NormalInverseWishartPrior(persistence="auto"), self.context)
        posterior = conjugate_prior(terms, design.centring).updated(design.factor, len(self.index))
        basis, offset = design.centring.undoing()
        return (
            offset + basis @ posterior.mean,
            basis @ posterior.coefficient_root(),
            posterior.scale_root.T / np.sqrt(posterior.df),
        )

    def _declare(self, graph: "Declaration", sampler: str) -> None:
        from cultivars.multivariate.graph import declare_var

        declare_var(graph, self.design, self.terms, self._rough, gibbs=sampler != "nuts")

    def _sweep(self) -> Sweep:
        return var_sweep(self.design.factor, len(self.index), self.terms, self.design.centring)

    def _start(self, rng: np.random.Generator) -> dict[str, Any]:
        centre, left, right = self._rough
        return {"beta": centre + 2 * left @ rng.standard_normal(centre.shape) @ right.T}

    def _draw_prior(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        """The posterior after no rows: a chain only with dummy rows and independent variances."""
        no_rows = np.zeros_like(self.design.factor)
        sweep = var_sweep(no_rows, 0, self.terms, self.design.centring)
        thin = _PRIOR_THIN if self.n_dummy and not sweep.exact else 1
        plan = Plan((n + _PRIOR_BURN) * thin, _PRIOR_BURN * thin, thin, 1)
        draws = run_chains(sweep, self._start, plan, rng, Progress(False))
        return {name: values[0] for name, values in draws.values.items()}

    def _replicate(self, draws: Mapping[str, Array], rng: np.random.Generator) -> Array:
        return simulate(self.design, self.design.x, draws["beta"], draws["sigma"], rng)

    def _log_likelihood(self, rows: Any, draws: Mapping[str, Array]) -> Array:
        errors = self.design.y[rows] - self.design.x[rows] @ draws["beta"]
        root = np.linalg.cholesky(draws["sigma"])
        whitened = errors @ np.linalg.inv(root).mT
        constant = np.log(np.sqrt(2 * np.pi) * np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)
        return -0.5 * np.einsum("dtk,dtk->dt", whitened, whitened) - constant[:, None]

    def _arguments(self) -> dict[str, Any]:
        design = self.design
        return {
            "y": design.data,
            "order": design.order,
            "prior": saveable(self.prior, self.context),
            "trend": design.trend,
            "exog": design.exog,
            "n_dummy": self.n_dummy,
        }

    @classmethod
    def _restore(cls, arguments: dict[str, Any]) -> Self:
        n_dummy = arguments.pop("n_dummy")  # a loaded hyperprior cannot be asked for it
        model = cls(**arguments)
        model.n_dummy = n_dummy
        return model
