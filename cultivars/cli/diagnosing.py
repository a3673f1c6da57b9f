"""The sections that say how far a fit can be trusted."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cultivars.arguments import counted
from cultivars.bayes.checks import PredictiveCheck, posterior_predictive_check
from cultivars.bayes.tails import OUTLIER_WEIGHT
from cultivars.cli.source import span
from cultivars.data.dates import date_labels, is_dated
from cultivars.exceptions import DataError
from cultivars.report.document import Cell, Chart, Grid, Section, Strong

_STATISTICS = {
    "mean": "mean",
    "spread": "sd",
    "persistence": "acf1",
    "fat tails": "kurtosis",
    "clustering": "arch1",
}
_REPLICATIONS, _LEVEL = 400, 0.05
_MOST_NUMBERS = 2**24
_MOST_NAMED, _MOST_LISTED = 4, 10


def convergence_sentence(fit: Any) -> str:
    report = fit.convergence()
    if report.exact:
        return "The draws are exact and independent, so there is nothing to converge."
    judged = np.isfinite(report.rhat)
    ess = np.minimum(report.ess_bulk, report.ess_tail)[judged].min()
    verdict = (
        "Converged."
        if report.converged
        else f"Not converged: {len(report.flagged):,} fail, so treat the results as rough."
    )
    return (
        f"{verdict} Over {len(report.names):,} quantities, the largest R-hat is "
        f"{report.rhat[judged].max():.3f} (at most {report.rhat_tol:g} passes) and the smallest "
        f"effective sample size is {ess:,.0f} (at least {report.min_ess * report.n_chains:,.0f} "
        "passes)."
    )


def predictive_section(fit: Any, whole: Any, seed: int) -> Section:
    """Does `fit`, which is `whole` or one of its members, reproduce each series' features?"""
    heading = "Predictive checks"
    n = int(np.clip(_MOST_NUMBERS // fit.observed.size, 40, _REPLICATIONS))
    try:
        check = posterior_predictive_check(fit, statistics=_STATISTICS, n_replications=n, seed=seed)
    except DataError:
        return Section(heading, ["Too few different values are observed to check the model."])
    subject = "the model"
    if fit is not whole:
        subject = f"the candidate with most weight, {span(fit.model.index)}"
    extreme = check._outside(_LEVEL)
    verdict = (
        f"{n} histories were simulated by {subject}. In {np.sum(~extreme)} of {extreme.size} "
        f"checks, the data lie within their central {1 - _LEVEL:.0%}."
    )
    note = (
        f"Chance alone marks up to {_LEVEL:.0%} of the checks of a right model. "
        "Each figure is the share of simulated histories with more of the feature than the data "
        "have. Near 0.5 is a good match; near 0 the model has too little, and near 1 too much. "
        "Persistence is the autocorrelation, fat tails the kurtosis, and clustering "
        "the autocorrelation of squares."
    )
    grid = _pvalue_grid(check, extreme, whole.names)
    return Section(heading, [verdict], [grid], _misses(check, extreme), notes=[note])


def weights_section(weights: pd.Series, noun: str) -> Section:
    """The rows or dates, as `noun` has it, that the fit discounts."""
    low = weights[weights < OUTLIER_WEIGHT].sort_values()
    found = f"{counted(len(low), noun)} of {len(weights):,}" if len(low) else f"No {noun}"
    summary = (
        f"{found} {'have' if len(low) > 1 else 'has'} a weight below {OUTLIER_WEIGHT}. An ordinary "
        f"{noun} has a weight of 1; one near 0 has almost no say in the coefficients."
    )
    if len(low) > _MOST_LISTED:
        summary += f" The lowest {_MOST_LISTED} are listed."
    heading = f"Down-weighted {noun}s"
    chart = Chart.on_panel(f"The weight of each {noun}.", partial(_plot_weights, weights))
    if low.empty:
        return Section(heading, [summary], charts=[chart])
    low = low.iloc[:_MOST_LISTED]
    rows = [[at, f"{w:.3f}"] for at, w in zip(date_labels(low.index), low, strict=True)]
    return Section(
        heading, [summary], [Grid([label_name(weights.index), "weight"], rows, chart=chart)]
    )


def label_name(index: pd.Index) -> str:
    """What a column of the labels `index` is called."""
    return "date" if is_dated(index) else str(index.name or "row")


def _plot_weights(weights: pd.Series, ax: Any) -> None:
    from cultivars.plots import residuals

    residuals.weights(weights, OUTLIER_WEIGHT, ax)


def _pvalue_grid(check: PredictiveCheck, extreme: Any, names: Sequence[str]) -> Grid:
    def cell(pvalue: float, alert: bool) -> Cell:
        return Strong(f"{pvalue:.2f}", alert=True) if alert else f"{pvalue:.2f}"

    rows = [
        [name, *map(cell, check.pvalues[:, j], extreme[:, j])]
        for name, j in zip(names, map(check.names.index, names), strict=True)
    ]
    return Grid(["series", *check.statistics], rows, printed=False)


def _misses(check: PredictiveCheck, extreme: Any) -> list[str]:
    names = np.array(check.names)
    return [
        f"The model {verb} the {feature} of {_some(names[missed & side].tolist())}."
        for feature, missed, p in zip(check.statistics, extreme, check.pvalues, strict=True)
        for verb, side in (("understates", p < 0.5), ("overstates", p > 0.5))
        if (missed & side).any()
    ]


def _some(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
