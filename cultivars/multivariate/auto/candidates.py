"""The models that `AutoBVAR` tries."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cultivars.bayes.priors.by_series import SeriesMinnesotaPrior
from cultivars.multivariate.auto.sample import Sample
from cultivars.multivariate.auto.tuning import Tuning
from cultivars.multivariate.large_dim.gibbs import GibbsBVAR
from cultivars.multivariate.large_dim.student import StudentBVAR
from cultivars.multivariate.large_dim.volatility import BVARSV
from cultivars.multivariate.var import VAR
from cultivars.sampling.records import Record

PRIOR_PHI = (60, 1.5)
_LEAST_RECENT = 80


@dataclass(frozen=True)
class Candidate(Record):
    """One VAR.

    Attributes:
        volatility: "stochastic" or "constant".
        errors: "t" or "normal".
        series: The columns, in the order that the model gets them.
        window: It is fitted to so many of the last rows, or to all.
    """

    name: str
    volatility: str
    errors: str
    order: int
    prior: SeriesMinnesotaPrior
    series: tuple[str, ...]
    window: int | None = None

    def model(self, sample: Sample) -> VAR[Any]:
        design = sample.last(self.window).design(self.order, self.series)
        settings: Any = {"order": self.order, "prior": self.prior, "exog": design.exog}
        if self.volatility == "stochastic":
            return BVARSV(design.data, errors=self.errors, prior_phi=PRIOR_PHI, **settings)
        return (StudentBVAR if self.errors == "t" else GibbsBVAR)(design.data, **settings)


def propose(sample: Sample, tuning: Tuning) -> list[Candidate]:
    """Each error model on the whole sample and, if that is long, on its recent part."""
    names, recent = sample.y.names, max(_LEAST_RECENT, len(sample) // 3)
    unsteadiness = np.log(tuning.variances).std(axis=0)
    reordered = tuple(names[j] for j in np.argsort(-unsteadiness, kind="stable"))
    kinds = [("SV-t", "stochastic", "t", names), ("t", "constant", "t", names)]
    if reordered != names:
        kinds.insert(1, ("SV-t, reordered", "stochastic", "t", reordered))
    if not has_outliers(sample, tuning.order):
        kinds.append(("normal", "constant", "normal", names))
    windows: dict[str, int | None] = {"": None}
    if 2 * len(sample) >= 3 * recent:
        windows[", recent"] = recent
    return [
        Candidate(name + label, volatility, errors, tuning.order, tuning.prior, series, window)
        for label, window in windows.items()
        for name, volatility, errors, series in kinds
    ]


def has_outliers(sample: Sample, order: int) -> bool:
    """Whether any series has an error beyond 5 robust standard deviations."""
    return bool(np.any(np.isnan(sample.design(order).ordinary) & ~np.isnan(sample.y.values)))
