"""Priors written as dummy observations (Sims and Zha 1998). A larger tightness t is tighter.

With m the mean of the presample, both say that a VAR which starts at m tends to stay there.
"""

from dataclasses import dataclass

import numpy as np

from cultivars.arguments import numbers
from cultivars.bayes.priors.composition import Prior, shown
from cultivars.protocols import PriorContext, Tensor
from cultivars.sampling.records import Record


@dataclass(frozen=True)
class SumOfCoefficientsPrior(Record, Prior):
    """Own lags sum to one, and other lags to zero: k rows Y = t diag(m), X = [0, Y, …, Y]."""

    tightness: Tensor = 1.0

    def dummy_observations(self, context: PriorContext) -> tuple[Tensor, Tensor]:
        t = numbers("tightness", self.tightness, sign="positive", variable="soc")
        y = np.diag(context.presample_mean)
        return t * y, t * (y @ context.own.T)

    @property
    def label(self) -> str:
        return f"soc({shown(self.tightness)})"


@dataclass(frozen=True)
class DummyInitialObservationPrior(Record, Prior):
    """The series share a unit root, or have mean m: one row Y = t m', X = [t, Y, …, Y]."""

    tightness: Tensor = 1.0

    def dummy_observations(self, context: PriorContext) -> tuple[Tensor, Tensor]:
        t = numbers("tightness", self.tightness, sign="positive", variable="dio")
        return t * context.presample_mean[None], t * context.resting_row[None]

    @property
    def label(self) -> str:
        return f"dio({shown(self.tightness)})"
