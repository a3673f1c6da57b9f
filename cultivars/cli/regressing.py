"""`cultivars regress`: fit a Student-t regression and set it against the normal one."""

from typing import TYPE_CHECKING

import pandas as pd

from cultivars.bayes.tails import OUTLIER_WEIGHT
from cultivars.cli.outputs import FIT, REPORT, Chart, Findings
from cultivars.cli.source import Source, require_complete, span
from cultivars.data.dates import date_labels, is_dated
from cultivars.regression import (
    NormalRegression,
    NormalRegressionResult,
    StudentTRegression,
    StudentTRegressionResult,
)
from cultivars.regression.formula import formula_frame
from cultivars.regression.formula_checks import columns_used
from cultivars.report.document import Document, Grid, Section, counted
from cultivars.report.numbers import formatted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUMMARY, WEIGHTS, CHART = "summary.csv", "weights.csv", "regression.png"
FILES = (SUMMARY, WEIGHTS, CHART, FIT, REPORT)

_MOST_LISTED = 20
_CAPTION = (
    "Above, the fit under each kind of error, with any other regressors at their means. Below, "
    "each row's weight."
)


def run(source: Source, formula: str, seed: int) -> Findings:
    data = formula_frame(source.read(), formula)
    require_complete(
        data[columns_used(formula, data.columns)], "leave the column out of the formula"
    )
    robust = StudentTRegression.from_formula(formula, data).fit(sampler="gibbs", seed=seed)
    normal = NormalRegression.from_formula(formula, data).fit(seed=seed)
    summary, weights = robust.summary(), robust.weights
    sections = [
        _estimates_section(robust, summary, seed),
        _comparison_section(robust, normal, seed),
        _outliers_section(robust.outliers(), _label_name(weights.index)),
    ]
    labelled = {_label_name(weights.index): date_labels(weights.index), "weight": weights.array}
    return Findings(
        Document(f"Robust regression from {source.name}: {formula}", sections),
        {SUMMARY: summary.reset_index(names="parameter"), WEIGHTS: pd.DataFrame(labelled)},
        Chart(CHART, _CAPTION, lambda: _chart(robust, normal)),
        robust,
    )


def _label_name(index: pd.Index) -> str:
    return "date" if is_dated(index) else str(index.name or "row")


def _estimates_section(fit: StudentTRegressionResult, summary: pd.DataFrame, seed: int) -> Section:
    index, shown = fit.model.index, summary[["mean", "sd", "q05", "q50", "q95"]]
    rows = [
        [str(name), *formatted(row.to_numpy()[None], row["sd"])[0]]
        for name, row in shown.iterrows()
    ]
    return Section(
        "Estimates",
        [
            f"Student-t errors on {fit.nobs:,} rows{f', {span(index)}' * is_dated(index)} (seed "
            f"{seed}). sigma2 is their squared scale, and nu their degrees of freedom: the "
            "smaller, the heavier the tails.",
            repr(fit.convergence()),
        ],
        [Grid(["parameter", "mean", "sd", "5%", "median", "95%"], rows)],
    )


def _comparison_section(
    robust: StudentTRegressionResult, normal: NormalRegressionResult, seed: int
) -> Section:
    gain = robust.waic() - normal.waic()
    if abs(gain.elpd) <= 2 * gain.se:
        verdict = "That is within two standard errors, so neither clearly predicts better."
    else:
        verdict = f"{'Student-t' if gain.elpd > 0 else 'Normal'} errors predict better."
    robust_p, normal_p = (fit.tail_check(seed=seed).pvalue for fit in (robust, normal))
    return Section(
        "Against normal errors",
        [
            f"WAIC difference (elpd, Student-t minus normal): {gain.elpd:+.1f}, standard error "
            f"{gain.se:.1f}. {verdict}",
            f"Tail check: a residual as large as the largest seen has probability {robust_p:.3f} "
            f"under Student-t errors and {normal_p:.3f} under normal errors.",
        ],
    )


def _outliers_section(outliers: pd.Series, label: str) -> Section:
    heading, listed = "Down-weighted rows", outliers.iloc[:_MOST_LISTED]
    if outliers.empty:
        return Section(heading, [f"No row has a weight below {OUTLIER_WEIGHT}."])
    note = f"{counted(len(outliers), 'row')} with a weight below {OUTLIER_WEIGHT}; 1 is ordinary."
    if len(listed) < len(outliers):
        note += f" These are the lowest {len(listed)}; --out writes every weight to {WEIGHTS}."
    rows = [[at, f"{w:.3f}"] for at, w in zip(date_labels(listed.index), listed, strict=True)]
    return Section(heading, [note], [Grid([label, "weight"], rows)])


def _chart(robust: StudentTRegressionResult, normal: NormalRegressionResult) -> "Figure":
    import matplotlib.pyplot as plt

    figure, (above, below) = plt.subplots(2, figsize=(9, 7.5), layout="constrained")
    robust.plot_fit(normal, ax=above)
    robust.plot_weights(ax=below)
    for ax in (above, below):
        ax.spines[["top", "right"]].set_visible(False)
    return figure
