"""A Minnesota prior whose settings differ from one equation to the next."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cultivars.arguments import numbers
from cultivars.bayes.priors.composition import Prior
from cultivars.bayes.priors.minnesota import persistence_mean
from cultivars.protocols import PriorContext, Tensor
from cultivars.sampling.records import Record, by_name

UNSHRUNK = 20.0


@dataclass(frozen=True)
class SeriesMinnesotaPrior(Record, Prior):
    """Independent coefficients. Each field is one number, or one a series by position or name.

    In equation i the sd is own_i / l^decay_i on its own lag l, cross_i / l^decay_i · s_i/s_j on
    that of series j, and 20 s_i on deterministic terms. The rest is as in
    `IndependentNormalWishartPrior`.
    """

    own: Any = 0.2
    cross: Any = 0.1
    decay: Any = 1.0
    persistence: Any = "auto"

    def coefficient_mean(self, context: PriorContext) -> Tensor:
        return persistence_mean(self.persistence, context)

    def coefficient_variance(self, context: PriorContext) -> Tensor:
        own, cross = (self._each(name, context, "positive") for name in ("own", "cross"))
        lag = context.lag[:, None]
        sd = context.own * own + (1 - context.own) * cross
        sd /= np.maximum(lag, 1.0) ** self._each("decay", context, "non-negative")
        sd = (lag > 0) * sd + (lag == 0) * UNSHRUNK
        return (sd * context.scales / context.regressor_scales[:, None]) ** 2

    def _each(self, name: str, context: PriorContext, sign: str) -> Tensor:
        series = tuple(context.series)
        stated = by_name(name, getattr(self, name), series)
        return numbers(name, stated, len(series), sign=sign)

    @property
    def label(self) -> str:
        return "Minnesota by series"
