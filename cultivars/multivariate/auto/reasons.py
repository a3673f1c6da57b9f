"""A choice, in plain sentences."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from cultivars.arguments import quoted
from cultivars.bayes.priors.by_series import SeriesMinnesotaPrior
from cultivars.data.table import place
from cultivars.multivariate.auto.candidates import Candidate
from cultivars.multivariate.auto.sample import Sample
from cultivars.multivariate.auto.tuning import Tuning
from cultivars.protocols import Array


def explain(
    sample: Sample, tuning: Tuning, candidates: Sequence[Candidate], scores: Array, weights: Array
) -> tuple[str, ...]:
    """`scores` are held out, (rows, candidates)."""

    def standing(test: Callable[[Candidate], bool]) -> str:
        return _standing(np.array([*map(test, candidates)]), scores, weights)

    reasons = [_lags(tuning), _persistence(tuning.prior), _shrinkage(tuning.prior)]
    reasons.append(_combination(candidates, scores, weights))
    if any(c.volatility == "stochastic" for c in candidates):
        share = standing(lambda c: c.volatility == "stochastic")
        reasons.append(f"Models whose volatility changes over time have {share}.")
    if any(c.errors == "normal" for c in candidates):
        share = standing(lambda c: c.errors == "t")
        reasons.append(f"Models with heavy tails, which discount extreme dates, have {share}.")
    else:
        reasons.append(
            "Every model has heavy tails, which discount extreme dates, because some errors "
            "exceed 5 standard deviations."
        )
    for window in sorted({c.window for c in candidates if c.window}):
        start = place(sample.y.index, len(sample) - window)
        share = standing(lambda c: c.window == window)  # noqa: B023
        reasons.append(f"In case of a break, some models start at {start}. They have {share}.")
    return tuple(reasons)


def _lags(tuning: Tuning) -> str:
    order, evidence = tuning.order, tuning.evidence
    chosen = f"It uses {order} lag{'s' * (order > 1)}"
    if len(evidence) == 1:
        return f"{chosen}, since there are too few rows or too many series to try more."
    rival = int(np.argsort(evidence)[-2])
    return (
        f"{chosen}: of 1 to {len(evidence)}, that has the highest evidence, "
        f"{abs(evidence[rival]):.1f} log points above {rival + 1}."
    )


def _persistence(prior: SeriesMinnesotaPrior) -> str:
    groups: dict[str, list[str]] = {}
    kinds = "a quick return to the mean", "a gradual return to the mean", "a random walk"
    for name, value in prior.persistence.items():
        groups.setdefault(kinds[int(np.digitize(value, (1 / 3, 2 / 3)))], []).append(name)
    parts = "; ".join(f"{kind} for {quoted(names)}" for kind, names in groups.items())
    return f"Each series' own evidence sets what its prior leans to: {parts}."


def _shrinkage(prior: SeriesMinnesotaPrior) -> str:
    own = f"The evidence puts the prior sd of a series' own first lag at {_span(prior.own)}"
    others = f", and that of the other series' at {_span(prior.cross)}" * (len(prior.own) > 1)
    return f"{own}{others}. Smaller values shrink harder."


def _span(values: dict[str, float]) -> str:
    return " to ".join(dict.fromkeys(f"{end(values.values()):.2g}" for end in (min, max)))


def _combination(candidates: Sequence[Candidate], scores: Array, weights: Array) -> str:
    if not len(scores):
        return "No complete rows could be held out to score the candidates, so they weigh the same."
    used, best = weights > 0, int(np.nanargmax(scores.mean(axis=0)))
    mixture = logsumexp(scores[:, used], axis=1, b=weights[used]).mean()
    return (
        f"It keeps {used.sum()} of {len(candidates)} candidates, weighted by their one-step "
        f"forecasts of {len(scores)} held-out rows. Their mean log score is {mixture:.2f} "
        f"together; the best alone, {candidates[best].name!r}, has {scores[:, best].mean():.2f}."
    )


def _standing(inside: NDArray[np.bool_], scores: Array, weights: Array) -> str:
    """The weight of a group of candidates, and how its best compares with the others'."""
    share = f"{weights[inside].sum():.0%} of the weight"
    means = np.nan_to_num(scores.sum(axis=0), nan=-np.inf) / max(len(scores), 1)
    gap = means[inside].max() - means[~inside].max(initial=-np.inf)
    if not len(scores) or not np.isfinite(gap):
        return share
    side = "above" if gap > 0 else "below"
    return f"{share}: the best of them scores {abs(gap):.2f} a row {side} the best of the rest"
