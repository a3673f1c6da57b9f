"""Adaptive priors, which learn from the data which lag coefficients are near zero.

Each is stated for θ = (B - B₀) s_j/s_i, the coefficient on series j in equation i with its units
taken out. Σ ~ IW(diag s², k + 2). Any field but `scales` may be a PyMC variable.
"""

from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar

import numpy as np

from cultivars.arguments import is_symbolic, numbers
from cultivars.bayes.priors.composition import Prior, parts_of, shown
from cultivars.bayes.priors.minnesota import persistence_mean
from cultivars.exceptions import SpecificationError
from cultivars.kernels import shrinkage
from cultivars.protocols import PriorContext, Tensor, VARPrior
from cultivars.sampling.records import Record


@dataclass(frozen=True)
class AdaptivePrior(Record, Prior):
    """What the four share.

    Attributes:
        persistence: B₀ on own first lags, as in `NormalInverseWishartPrior`.
        exogenous: Deterministic terms are not shrunk: their sd is this times s_i.
        scales: s, one a series, in place of the data's.
    """

    kind: ClassVar[int]
    short_name: ClassVar[str]
    _: KW_ONLY
    persistence: Any = 0.0
    exogenous: Tensor = 20.0
    scales: Any = None

    def coefficient_mean(self, context: PriorContext) -> Tensor:
        return persistence_mean(self.persistence, context)

    def coefficient_variance(self, context: PriorContext) -> Tensor:
        """On the lag rows, the squared unit in which θ is measured."""
        lagged = (context.lag > 0).astype(float)
        size = lagged + (1 - lagged) * numbers("exogenous", self.exogenous, sign="positive")
        return ((size / context.regressor_scales)[:, None] * context.scales) ** 2

    @property
    def variables(self) -> dict[str, tuple[str, ...]]:
        """The scales that a fit draws, with their dimensions."""
        return {"global_scale": (), "local_scale": ("lagged", "series")}

    def terms(self, n_lagged: int) -> dict[str, Tensor]:
        """The checked numbers, as `kernels.shrinkage.Shrinkage` names them."""
        raise NotImplementedError

    def draw_overall(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        """`n` prior draws of the scale that all coefficients share, if there is one."""
        return {"global_scale": self.terms(1)["scale"] * np.abs(rng.standard_cauchy(n))}

    @property
    def label(self) -> str:
        settings = {f.name: getattr(self, f.name) for f in fields(self) if not f.kw_only}
        if shown(self.persistence) != "0":
            settings["persistence"] = self.persistence
        listed = (f"{key}={shown(value)}" for key, value in settings.items() if value is not None)
        return f"{self.short_name}({', '.join(listed)})"


@dataclass(frozen=True)
class HorseshoePrior(AdaptivePrior):
    """θ ~ N(0, τ²λ²), with λ ~ C⁺(0, 1) and τ ~ C⁺(0, tightness) (Carvalho et al. 2010)."""

    kind, short_name = shrinkage.HORSESHOE, "horseshoe"
    tightness: Tensor = 1.0

    def terms(self, n_lagged: int) -> dict[str, Tensor]:
        return {"scale": numbers("tightness", self.tightness, sign="positive")}


@dataclass(frozen=True)
class NormalGammaPrior(AdaptivePrior):
    """θ ~ N(0, τ²λ²), with λ² ~ Gamma(shape, shape) and τ ~ C⁺(0, tightness).

    A smaller `shape` is sparser; at 1 this is the Bayesian lasso (Griffin and Brown 2010).
    """

    kind, short_name = shrinkage.NORMAL_GAMMA, "normal_gamma"
    shape: Tensor = 0.1
    tightness: Tensor = 1.0

    def terms(self, n_lagged: int) -> dict[str, Tensor]:
        return {
            "shape": numbers("shape", self.shape, sign="positive"),
            "scale": numbers("tightness", self.tightness, sign="positive"),
        }


@dataclass(frozen=True)
class DirichletLaplacePrior(AdaptivePrior):
    """θ ~ Laplace(0, φτ), φ ~ Dirichlet(a), τ ~ Gamma(n a, 1/2) (Bhattacharya et al. 2015).

    The products λ = φτ are independent Gamma(a, 1/2), and are what a fit draws. a is
    `concentration`: by default one over the number of lag regressors, and at most 1/2.
    """

    kind, short_name = shrinkage.DIRICHLET_LAPLACE, "dirichlet_laplace"
    concentration: Tensor = None

    @property
    def variables(self) -> dict[str, tuple[str, ...]]:
        return {"local_scale": ("lagged", "series")}

    def terms(self, n_lagged: int) -> dict[str, Tensor]:
        a = 1 / max(n_lagged, 2) if self.concentration is None else self.concentration
        return {"shape": numbers("concentration", a, sign="positive")}

    def draw_overall(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        return {}


@dataclass(frozen=True)
class SpikeAndSlabPrior(AdaptivePrior):
    """θ ~ N(0, slab²) with probability π, and else N(0, spike²) (George, Sun and Ni 2008).

    π is `inclusion`; by default it is learned, from a uniform prior.
    """

    kind, short_name = shrinkage.SPIKE_AND_SLAB, "spike_and_slab"
    spike: Tensor = 0.01
    slab: Tensor = 0.5
    inclusion: Tensor = None

    @property
    def variables(self) -> dict[str, tuple[str, ...]]:
        return {"inclusion": ()} if self.inclusion is None else {}

    def terms(self, n_lagged: int) -> dict[str, Tensor]:
        stated = {"spike": self.spike, "slab": self.slab, "inclusion": self.inclusion}
        if self.inclusion is None:
            del stated["inclusion"]
        terms = {name: numbers(name, value, sign="positive") for name, value in stated.items()}
        fixed = {name: value for name, value in terms.items() if not is_symbolic(value)}
        if fixed.get("spike", 0) >= fixed.get("slab", np.inf) or fixed.get("inclusion", 0) >= 1:
            raise SpecificationError(
                f"{self.label} needs a spike narrower than its slab, and inclusion below 1."
            )
        return terms

    def draw_overall(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        return {name: rng.random(n) for name in self.variables}


def adaptive_part(prior: VARPrior) -> AdaptivePrior | None:
    """The part of `prior` that is adaptive, if any."""
    return next((part for part in parts_of(prior) if isinstance(part, AdaptivePrior)), None)
