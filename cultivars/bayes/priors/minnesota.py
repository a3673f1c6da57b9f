"""Minnesota priors (Litterman 1986; Kadiyala and Karlsson 1997).

Both have Σ ~ IW(diag s², k + 2), where s_j is the residual standard deviation of series j on a
constant and its own lags. Where the model has a constant, they are stated for the data minus the
mean of the presample. Any field but `scales` may be a PyMC variable.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cultivars.arguments import numbers
from cultivars.bayes.priors.composition import Prior, shown
from cultivars.protocols import PriorContext, Tensor
from cultivars.sampling.records import Record, by_name

PERSISTENT_ABOVE = 0.8


def persistence_mean(persistence: Any, context: PriorContext) -> Tensor:
    """(m, k) B₀, with `persistence` on own first lags and zero elsewhere."""
    series = tuple(context.series)
    if isinstance(persistence, str) and persistence == "auto":
        values = (context.autocorrelation > PERSISTENT_ABOVE).astype(float)
    else:
        stated = by_name("persistence", persistence, series)
        values = numbers('persistence (if not "auto")', stated, len(series), variable="persistence")
    return context.own * (context.lag == 1)[:, None] * values


@dataclass(frozen=True)
class _Minnesota(Record, Prior):
    tightness: Tensor = 0.2
    decay: Tensor = 1.0
    exogenous: Tensor = 100.0
    persistence: Any = 1.0
    scales: Any = field(default=None, kw_only=True)

    def coefficient_mean(self, context: PriorContext) -> Tensor:
        return persistence_mean(self.persistence, context)

    def _row_sd(self, context: PriorContext) -> Tensor:
        """(m,) Each regressor's prior sd in an equation whose errors have unit variance."""
        tightness = numbers("tightness", self.tightness, sign="positive")
        decay = numbers("decay", self.decay, sign="non-negative")
        exogenous = numbers("exogenous", self.exogenous, sign="positive")
        lagged = (context.lag > 0).astype(float)
        shape = lagged / np.maximum(context.lag, 1.0) ** decay + (1 - lagged) * exogenous
        return tightness * shape / context.regressor_scales

    def _label(self, name: str, **extra: Any) -> str:
        settings = {"l1": self.tightness, **extra, "l3": self.decay, "l4": self.exogenous}
        if shown(self.persistence) != "1":
            settings["persistence"] = self.persistence
        return f"{name}({', '.join(f'{key}={shown(value)}' for key, value in settings.items())})"


@dataclass(frozen=True)
class NormalInverseWishartPrior(_Minnesota):
    """The conjugate prior: vec B | Σ ~ N(vec B₀, Σ ⊗ Ω), with Ω diagonal.

    Attributes:
        tightness, decay: Ω is (tightness / (l^decay s_j))² for series j at lag l.
        exogenous: Ω is (tightness · exogenous)² for deterministic terms, and that over the
            column's variance for an exogenous regressor.
        persistence: B₀ on own first lags: one number, one a series (a sequence, or a mapping by
            name), or "auto" for 1 where the lag-one autocorrelation exceeds 0.8 and else 0.
        scales: s, one a series, in place of the data's.
    """

    def coefficient_variance(self, context: PriorContext) -> Tensor:
        return self._row_sd(context) ** 2

    @property
    def label(self) -> str:
        return self._label("niw")


@dataclass(frozen=True)
class IndependentNormalWishartPrior(_Minnesota):
    """Coefficients independent of each other and of Σ, so that cross lags can shrink harder.

    In equation i the sd is tightness / l^decay on own lags, that times cross_equation · s_i/s_j on
    lags of series j, and tightness · exogenous · s_i on deterministic terms. The other fields are
    those of `NormalInverseWishartPrior`.
    """

    cross_equation: Tensor = 0.5

    def coefficient_variance(self, context: PriorContext) -> Tensor:
        cross_equation = numbers("cross_equation", self.cross_equation, sign="positive")
        cross = (context.lag > 0)[:, None] - context.own
        weight = 1 - cross + cross * cross_equation
        return (self._row_sd(context)[:, None] * context.scales * weight) ** 2

    @property
    def label(self) -> str:
        return self._label("inw", l2=self.cross_equation)
