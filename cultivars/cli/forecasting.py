"""`cultivars forecast`: read the series, fit a model and describe its forecast."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cultivars.arguments import counted, quoted
from cultivars.cli import diagnosing, models, scenarios
from cultivars.cli.backtesting import Plan
from cultivars.cli.outlook import Outlook
from cultivars.cli.outputs import BACKTEST, FIT, REPORT, Findings
from cultivars.cli.source import DATE_FORMS, Source, place, require_dates, span
from cultivars.data.dates import in_time_order, is_dated
from cultivars.data.numerals import non_numbers
from cultivars.data.table import Table, as_table
from cultivars.exceptions import DataError, SpecificationError
from cultivars.report.document import Chart, Document, Section

TABLE, CHART = "forecast.csv", "forecast.png"


@dataclass(frozen=True)
class Request:
    """The command's options."""

    columns: str | None
    steps: int
    model: str
    lags: int | None
    scenario: Path | None
    backtest: bool
    seed: int

    def __post_init__(self) -> None:
        if self.lags and self.model == "auto":
            raise SpecificationError(
                "The default model chooses its own lags. Leave out --lags, or add --model with one "
                "of conjugate, student, sv and sv-t."
            )

    @property
    def files(self) -> list[str]:
        return [TABLE, CHART, FIT, REPORT, *[BACKTEST] * self.backtest]


def run(source: Source, request: Request) -> Findings:
    data, seed = _series(source.read(), request.columns), request.seed
    models.require_suitable(request.model, data)
    plan = Plan.checked(data, request.steps) if request.backtest else None
    if request.scenario:  # so that a fault in the file is found before the long fit
        scenarios.conditional(models.trial(data), request.scenario, request.steps, seed)
    fit = models.fitted(request.model, data, request.lags, seed)
    paths, results = fit.result, []
    if request.scenario:
        paths = scenarios.conditional(fit.result, request.scenario, request.steps, seed)
        results.append(scenarios.section(paths, request.scenario))
    outlook = Outlook(data, _quantiles(paths, request), fit.single.nowcasts())
    results += [outlook.summary_section(), outlook.forecast_section(paths.n_kept)]
    background, tables = _background(fit, seed), {TABLE: outlook.long_form()}
    if np.isnan(data.values).any():
        results.append(outlook.nowcast_section(mixed=fit.single is not fit.result))
    if plan:
        record = plan.run(request.model, request.lags, seed)
        results.append(record.section())
        tables[BACKTEST] = record.table
    subtitle = (
        f"{counted(request.steps, 'period')} ahead for {len(data.names)} series, based on "
        f"{len(data):,} rows {span(data.index)} (seed {seed})."
    )
    document = Document(f"Forecast from {source.name}", subtitle, results, background)
    return Findings(document, tables, {CHART: Chart("Fan charts.", outlook.fan_chart)}, fit.result)


def _quantiles(paths: Any, request: Request) -> pd.DataFrame:
    """The one simulation behind every output."""
    forecast = paths.forecast_frame(request.steps, seed=request.seed)
    if forecast.index.dtype.kind == "f":  # 2.7, not 2.6999999999999975
        return forecast.rename(index=lambda time: float(f"{time:.12g}"))
    return forecast


def _series(frame: pd.DataFrame, columns: str | None) -> Table:
    if columns is not None:
        frame = frame[_chosen(columns, frame)]
    require_dates(frame.index)
    _require_counted_evenly(frame.index)
    frame = in_time_order(frame.sort_index(), "y")
    _require_numbers(frame)
    return as_table(frame, "y", dated=True, missing=True)


def _chosen(columns: str, frame: pd.DataFrame) -> list[str]:
    cells = next(csv.reader([columns.replace("\n", " ")], skipinitialspace=True), [])
    names = list(dict.fromkeys(filter(None, map(str.strip, cells))))
    names = [name for name in names if name != frame.index.name]
    unknown = [name for name in names if name not in frame.columns]
    if unknown or not names:
        fault = f"There is no column {quoted(unknown)}" if unknown else "--columns names no series"
        raise SpecificationError(f"{fault}. Choose among {quoted(frame.columns)}.")
    return names


def _require_counted_evenly(index: pd.Index) -> None:
    """Numbers such as 199001 or a spreadsheet's 32874 are dates in a form that is not read."""
    if index.dtype.kind not in "if" or is_dated(index) or len(index) < 3:
        return
    ordered = index.sort_values()
    gaps = np.diff(ordered)
    if (uneven := ~np.isclose(gaps, gaps.min())).any():
        before, after = ordered[uneven.argmax() :][:2]
        raise DataError(
            f"Column {index.name!r} holds numbers that are neither years nor evenly spaced: "
            f"{after} follows {before}. Write dates as {DATE_FORMS}, supply any missing rows, or "
            "rename the column if it is a series."
        )


def _require_numbers(frame: pd.DataFrame) -> None:
    """Text is reported before blanks, which a column of notes is full of."""
    for name, column in frame.select_dtypes("str").items():
        if not (text := non_numbers(column)).empty:
            raise DataError(
                f"Column {name!r} holds {text.iloc[0]!r} at {place(text.index)}, which is not a "
                "plain number. Write numbers like -1234.5, or choose other columns with --columns."
            )


def _background(fit: models.Fitted, seed: int) -> list[Section]:
    grids = [fit.candidates] if fit.candidates else []
    sections = [
        Section("Model", grids=grids, points=fit.reasons),
        Section("Convergence", [diagnosing.convergence_sentence(fit.result)]),
        diagnosing.predictive_section(fit.single, fit.result, seed),
    ]
    if fit.date_weights is not None:
        sections.append(diagnosing.weights_section(fit.date_weights, "date"))
    return sections
