"""The models that `AutoBVAR` tries."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cultivars.bayes.priors.by_series import SeriesMinnesotaPrior
from cultivars.exceptions import DataError
from cultivars.multivariate.auto.sample import Sample
from cultivars.multivariate.auto.tuning import Tuning, tune
from cultivars.multivariate.large_dim.gibbs import GibbsBVAR
from cultivars.multivariate.large_dim.student import StudentBVAR
from cultivars.multivariate.large_dim.volatility import BVARSV
from cultivars.multivariate.var import VAR
from cultivars.sampling.records import Record

PRIOR_PHI = (60, 1.5)
STANDARD = SeriesMinnesotaPrior(own=0.4, cross=0.1, decay=1.5)
_RECENT, _LATEST = (80, 3), (50, 5)  # at least so many rows, and one part in so many of all
_TIGHTER, _TIGHT_IMPACT = 0.6, 0.3


@dataclass(frozen=True)
class Candidate(Record):
    """One VAR.

    Attributes:
        volatility: "stochastic" or "constant".
        errors: "t" or "normal".
        series: The columns, in the order that the model gets them.
        window: It is fitted to so many of the last rows, or to all.
        prior_impact: That of `BVARSV`.
    """

    name: str
    volatility: str
    errors: str
    order: int
    prior: SeriesMinnesotaPrior
    series: tuple[str, ...]
    window: int | None = None
    prior_impact: float = 10.0
    trend: str = "c"

    @property
    def stochastic(self) -> bool:
        return self.volatility == "stochastic"

    def model(self, sample: Sample) -> VAR[Any]:
        design = sample.last(self.window).design(self.order, self.series)
        settings: Any = {"order": self.order, "prior": self.prior, "exog": design.exog}
        settings["trend"] = self.trend
        if self.stochastic:
            settings |= {"prior_phi": PRIOR_PHI, "prior_impact": self.prior_impact}
            return BVARSV(design.data, errors=self.errors, **settings)
        return (StudentBVAR if self.errors == "t" else GibbsBVAR)(design.data, **settings)


def propose(sample: Sample, tuning: Tuning) -> list[Candidate]:
    """Models that differ in several ways at once, since a mixture gains most from those."""
    names = sample.y.names
    reordered = tuple(names[j] for j in np.argsort(-tuning.unsteadiness, kind="stable"))
    tuned = Candidate(
        "SV", "stochastic", "t", tuning.order, tuning.prior, names, trend=sample.trend
    )
    standard = replace(STANDARD, persistence=tuning.prior.persistence)
    found = [
        tuned,
        replace(tuned, name="SV, standard prior", order=len(tuning.evidence), prior=standard),
        replace(tuned, name="constant", volatility="constant"),
    ]
    if not tuning.extreme:
        found.append(replace(tuned, name="normal", volatility="constant", errors="normal"))
    recent, latest = (max(least, len(sample) // part) for least, part in (_RECENT, _LATEST))
    if 2 * len(sample) >= 3 * recent:
        found.append(replace(tuned, name="SV, recent", series=reordered, window=recent))
        found += _retuned(sample, replace(tuned, window=recent))
    if 2 * len(sample) >= 3 * latest:
        cross = {name: _TIGHTER * value for name, value in tuning.prior.cross.items()}
        tight: Any = {"prior": replace(tuning.prior, cross=cross), "prior_impact": _TIGHT_IMPACT}
        found.append(replace(tuned, name="SV, latest", series=reordered, window=latest, **tight))
    found = [c for c in found if not (c.stochastic and sample.resting)]
    return [c for c in found if c.window is None or _can_fit(c, sample)]


def _retuned(sample: Sample, candidate: Candidate) -> list[Candidate]:
    """With the lags and the prior that suit its own window."""
    if not _can_fit(candidate, sample):
        return []
    tuning = tune(sample.last(candidate.window).widest_design(candidate.trend))
    retuned = replace(candidate, order=tuning.order, prior=tuning.prior)
    return [
        replace(retuned, name="SV, recent, retuned"),
        replace(retuned, name="constant, recent", volatility="constant"),
    ]


def _can_fit(candidate: Candidate, sample: Sample) -> bool:
    """A series or a regressor may stand still, or be missing, in the last rows."""
    try:
        return not sample.last(candidate.window).resting and bool(candidate.model(sample).terms)
    except DataError:
        return False
