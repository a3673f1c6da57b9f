"""A choice, in plain sentences."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import logsumexp

from cultivars.arguments import counted, quoted
from cultivars.bayes.priors.by_series import SeriesMinnesotaPrior
from cultivars.data.screening import LONGEST_REST
from cultivars.data.table import place
from cultivars.multivariate.auto.candidates import Candidate
from cultivars.multivariate.auto.sample import Sample
from cultivars.multivariate.auto.tuning import Tuning
from cultivars.multivariate.design.scales import OUTLYING
from cultivars.multivariate.selection import longest_order
from cultivars.protocols import Array


def explain(
    sample: Sample, tuning: Tuning, candidates: Sequence[Candidate], scores: Array, weights: Array
) -> tuple[str, ...]:
    """`scores` are held out, (rows, candidates)."""
    stochastic = _standing([c.stochastic for c in candidates], scores, weights)
    heavy = _standing([c.errors == "t" for c in candidates], scores, weights)
    reasons = [
        _lags(tuning),
        *_cautions(sample),
        _persistence(tuning.prior),
        _shrinkage(tuning.prior),
        _resting(sample) if sample.resting else _volatility(tuning.volatile, stochastic),
        _tails(tuning.extreme, heavy),
    ]
    if windows := sorted({c.window for c in candidates if c.window}, reverse=True):
        starts = " or ".join(place(sample.y.index, len(sample) - window) for window in windows)
        standing = _standing([c.window is not None for c in candidates], scores, weights)
        reasons.append(f"In case of a break, some models start at {starts}. They {standing}.")
    return (*reasons, _combination(candidates, scores, weights))


def _lags(tuning: Tuning) -> str:
    order, evidence = tuning.order, tuning.evidence
    chosen = f"The main model has {counted(order, 'lag')}"
    if len(evidence) == 1:
        return f"{chosen}, since there are too few rows or too many series to try more."
    gain = evidence[order - 1] - evidence[0]
    if order == 1:
        return f"{chosen}: more, up to {len(evidence)}, add little or nothing to the evidence."
    return (
        f"{chosen}, the fewest of 1 to {len(evidence)} with about the best evidence, which is "
        f"{gain:.1f} log points above that of one lag."
    )


def _cautions(sample: Sample) -> Iterator[str]:
    if sample.seasonal:
        names = quoted(sample.seasonal)
        yield f"There is a seasonal pattern in {names}, so every model has seasonal dummies."
    index, lengths = sample.y.index, sample.lengths
    most = longest_order(index, max(lengths.values()))
    if short := [name for name, n in lengths.items() if longest_order(index, n) < most]:
        yield (
            f"The few values of {quoted(short)} limit the lags, and the held-out rows, for every "
            "series. The others may be forecast better without it."
        )


def _resting(sample: Sample) -> str:
    return (
        f"There are {LONGEST_REST} or more equal values in a row in {quoted(sample.resting)}. "
        "Stochastic volatility would take that for certainty, so it is not tried."
    )


def _volatility(volatile: tuple[str, ...], standing: str) -> str:
    if not volatile:
        return (
            "No series has clear calm and stormy spells, so constant volatility is favoured. "
            f"Models with stochastic volatility (SV) {standing}."
        )
    return (
        f"There are calm and stormy spells in {quoted(volatile)}, so models with stochastic "
        f"volatility (SV) are favoured. They {standing}."
    )


def _tails(extreme: tuple[str, ...], standing: str) -> str:
    if not extreme:
        return f"No date is extreme, so normal errors are tried too. Heavy-tailed ones {standing}."
    return (
        f"Some errors in {quoted(extreme)} exceed {OUTLYING:g} standard deviations, so every "
        "model has heavy tails. They discount extreme dates, unless a stormy spell explains those."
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
        return "No complete rows could be held out, so the weights rest on these findings alone."
    used, best = weights > 0, int(np.nanargmax(scores.mean(axis=0)))
    mixture = logsumexp(scores[:, used], axis=1, b=weights[used]).mean()
    return (
        f"The forecast uses {used.sum()} of {len(candidates)} candidates, weighted by their "
        f"one-step forecasts of {len(scores)} held-out rows. Its mean log score there is "
        f"{mixture:.2f}, and that of the best single one, {candidates[best].name!r}, is "
        f"{scores[:, best].mean():.2f}. Higher is better."
    )


def _standing(marked: Sequence[bool], scores: Array, weights: Array) -> str:
    """The weight of some candidates, and how their equal mixture scores against the others'."""
    inside, scored = np.array(marked), ~np.isnan(scores).all(axis=0)
    share = f"have {weights[inside].sum():.0%} of the weight"
    groups = inside & scored, ~inside & scored
    if not all(group.any() for group in groups):
        return share
    own, rest = (logsumexp(scores[:, g], axis=1, b=1 / g.sum()).mean() for g in groups)
    if abs(own - rest) < 0.005:
        return f"{share}, and the same held-out log score as the rest"
    side = "above" if own > rest else "below"
    return f"{share}, and a held-out log score {abs(own - rest):.2f} {side} the rest"
