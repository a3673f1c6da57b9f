"""`cultivars regress`: fit a Student-t regression and set it against the normal one."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cultivars.cli import diagnosing
from cultivars.cli.outputs import FIT, REPORT, Findings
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
from cultivars.report.document import Cell, Chart, Document, Grid, Section, Strong
from cultivars.report.numbers import formatted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUMMARY, WEIGHTS, CHART = "summary.csv", "weights.csv", "regression.png"
FILES = (SUMMARY, WEIGHTS, CHART, FIT, REPORT)


def run(source: Source, formula: str, seed: int) -> Findings:
    data = formula_frame(source.read(time_series=False), formula)
    require_complete(
        data[columns_used(formula, data.columns)], "leave the column out of the formula"
    )
    robust = StudentTRegression.from_formula(formula, data).fit(sampler="gibbs", seed=seed)
    normal = NormalRegression.from_formula(formula, data).fit(seed=seed)
    summary, weights, index = robust.summary(), robust.weights, robust.model.index
    document = Document(
        f"Robust regression from {source.name}",
        f"{formula}, with Student-t errors, on {robust.nobs:,} rows"
        f"{f' {span(index)}' * is_dated(index)} (seed {seed}).",
        [_estimates_section(robust, summary)],
        [
            _comparison_section(robust, normal, seed),
            diagnosing.weights_section(weights, "date" if is_dated(index) else "row"),
            Section("Convergence", [diagnosing.convergence_sentence(robust)]),
        ],
    )
    labelled = pd.DataFrame({"label": date_labels(index), "weight": weights.array})
    tables = {
        SUMMARY: summary.reset_index(names="parameter"),
        WEIGHTS: labelled.rename(columns={"label": diagnosing.label_name(index)}),
    }
    chart = Chart("The fits and the weights.", lambda: _fits_and_weights(robust, normal))
    return Findings(document, tables, {CHART: chart}, robust)


def _estimates_section(robust: StudentTRegressionResult, summary: pd.DataFrame) -> Section:
    def row(name: str, label: str, *others: float) -> list[Cell]:
        own = summary.loc[label, ["mean", "sd", "q05", "q95"]].to_numpy()
        mean, *rest = formatted(np.r_[own, others][None], own[1])[0]
        return [name, Strong(mean), *rest]

    header = ["mean", "sd", "5%", "95%"]
    q, r = np.linalg.qr(robust.model.X)
    ols = np.linalg.solve(r, q.T @ robust.model.y)
    slopes = [row(x, f"beta[{x}]", b) for x, b in zip(robust.names, ols, strict=True)]
    errors = [row(name, name) for name in ("sigma2", "nu")]
    grids = [
        Grid(["regressor", *header, "OLS"], slopes, "Coefficients"),
        Grid(["parameter", *header], errors, "Errors"),
    ]
    note = (
        "Each lies between 5% and 95% with probability 0.9. OLS is the least-squares estimate, "
        "which discounts nothing. sigma2 is the errors' squared scale, and nu their "
        "degrees of freedom: the smaller, the heavier the tails."
    )
    return Section("Estimates", grids=grids, notes=[note])


def _comparison_section(
    robust: StudentTRegressionResult, normal: NormalRegressionResult, seed: int
) -> Section:
    gain = robust.waic() - normal.waic()
    if abs(gain.elpd) <= 2 * gain.se:
        verdict = "That is within two standard errors, so neither clearly predicts better."
    else:
        verdict = f"{'Student-t' if gain.elpd > 0 else 'Normal'} errors predict better."
    robust_p, normal_p = (fit.tail_check(seed=seed).pvalue for fit in (robust, normal))
    points = [
        f"WAIC difference (elpd, Student-t minus normal): {gain.elpd:+.1f}, standard error "
        f"{gain.se:.1f}. {verdict}",
        f"Tail check: a residual as large as the largest seen has probability {robust_p:.3f} "
        f"under Student-t errors and {normal_p:.3f} under normal errors.",
    ]
    charts = [
        Chart.on_panel(
            "The fit under each kind of error, with any other regressors at their means.",
            partial(robust.plot_fit, normal),
        ),
        Chart.on_panel(
            "The largest residual in data simulated from each model, against the one observed.",
            partial(robust.plot_tail_check, normal, seed=seed),
        ),
    ]
    return Section("Against normal errors", points=points, charts=charts)


def _fits_and_weights(robust: StudentTRegressionResult, normal: NormalRegressionResult) -> "Figure":
    from cultivars.plots.style import panels

    figure, (above, below) = panels(2, 9.0, 3.75, columns=1)
    robust.plot_fit(normal, ax=above)
    robust.plot_weights(ax=below)
    return figure
