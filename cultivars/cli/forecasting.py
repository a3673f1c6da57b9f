"""`cultivars forecast`: choose a VAR by evidence, fit it and describe its forecast."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

import cultivars as cv
from cultivars.arguments import quoted
from cultivars.cli import scenarios
from cultivars.cli.outputs import FIT, REPORT, Chart, Findings
from cultivars.cli.source import (
    DATE_FORMS,
    Source,
    non_numbers,
    place,
    require_dates,
    span,
)
from cultivars.data.dates import date_labels, in_time_order, is_dated
from cultivars.data.table import Table, as_table
from cultivars.exceptions import DataError, SpecificationError
from cultivars.report.document import Document, Grid, Section, counted
from cultivars.report.numbers import formatted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLE, CHART = "forecast.csv", "forecast.png"
FILES = (TABLE, CHART, FIT, REPORT)

_MOST_NOWCASTS = 24
_CAPTION = "The latest observations, then the median forecast with its 68% and 90% bands."
_PERSISTENCE = {
    1.0: "a random walk",
    0.0: "its mean",
    "auto": "a random walk if it is persistent, and otherwise its mean",
}


def run(
    source: Source, columns: str | None, steps: int, scenario: Path | None, seed: int
) -> Findings:
    data = _series(source.read(), columns)
    evidence = cv.evidence_table(data)
    best = evidence.iloc[0]
    prior = cv.NormalInverseWishartPrior(float(best["tightness"]), persistence=best["persistence"])
    fit = cv.BVAR(data, order=int(best["order"]), prior=prior).fit(seed=seed)
    paths = fit if scenario is None else scenarios.conditional(fit, scenario, steps, seed)
    forecast = paths.forecast_frame(steps, seed=seed)  # the one simulation behind every output
    if forecast.index.dtype.kind == "f":  # 2.7, not 2.6999999999999975
        forecast = forecast.rename(index=lambda time: float(f"{time:.12g}"))
    sections = [_model_section(data, evidence), _forecast_section(forecast, fit.n_kept, seed)]
    if scenario is not None:
        sections.insert(1, scenarios.section(paths, scenario))
    if len(nowcasts := fit.nowcasts()):
        sections.insert(1, _nowcast_section(nowcasts))
    return Findings(
        Document(f"Forecast from {source.name}", sections),
        {TABLE: _long_form(forecast)},
        Chart(CHART, _CAPTION, lambda: _fan_chart(data, forecast)),
        fit,
    )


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


def _model_section(data: Table, evidence: pd.DataFrame) -> Section:
    order, tightness, persistence, _ = evidence.iloc[0]
    most = evidence["order"].max()
    centre = _PERSISTENCE.get(persistence, f"an AR(1) with coefficient {persistence}")
    shown = persistence if isinstance(persistence, str) else f"{persistence:g}"
    complete = data.rows(data.longest_complete()).index
    scored = f"the last {len(data) - most:,} rows"
    if len(complete) < len(data):
        scored = f"the {len(complete) - most:,} complete rows {span(complete[most:])}"
    return Section(
        "Model",
        [
            f"A Bayesian VAR of {len(data.names)} series on {len(data):,} rows, "
            f"{span(data.index)}.",
            f"Chose {counted(order, 'lag')}, tightness {tightness:g} and persistence {shown}: the "
            f"prior pulls each series towards {centre}.",
            f"This had the highest evidence of {len(evidence)} models with up to "
            f"{counted(most, 'lag')}, all scored on {scored}.",
        ],
    )


def _forecast_section(forecast: pd.DataFrame, n_paths: int, seed: int) -> Section:
    note = (
        f"Quantiles of {n_paths:,} simulated paths (seed {seed}). The outcome lies between 16% and "
        "84% with probability 0.68, and between 5% and 95% with probability 0.9."
    )
    names = forecast.columns.unique("series")
    return Section("Forecast", [note], [_series_grid(name, forecast[name]) for name in names])


def _nowcast_section(nowcasts: pd.DataFrame) -> Section:
    latest = nowcasts.tail(_MOST_NOWCASTS).drop(columns=["mean", "sd"])
    note = (
        f"The model fills in {counted(len(nowcasts), 'missing value')}, and allows for the error."
    )
    note += f" These are the last {len(latest)}." * (len(latest) < len(nowcasts))
    grids = [_series_grid(str(n), part.droplevel("series")) for n, part in latest.groupby("series")]
    return Section("Missing values", [note], grids)


def _series_grid(name: str, quantiles: pd.DataFrame) -> Grid:
    cells = formatted(quantiles.to_numpy(), (quantiles["q84"] - quantiles["q16"]).min())
    rows = [[date, *row] for date, row in zip(date_labels(quantiles.index), cells, strict=True)]
    label = "date" if is_dated(quantiles.index) else "period"
    return Grid([label, "5%", "16%", "median", "84%", "95%"], rows, name)


def _long_form(forecast: pd.DataFrame) -> pd.DataFrame:
    dates = pd.Index(date_labels(forecast.index), name="date")
    return forecast.set_axis(dates).stack("series").reset_index()


def _fan_chart(data: Table, forecast: pd.DataFrame) -> "Figure":
    from cultivars.plots.fan import fan

    steps = len(forecast)
    recent = data.rows(slice(-max(40, 2 * steps), None))
    quantiles = forecast.to_numpy().reshape(steps, len(data.names), -1)
    return fan(recent, forecast.index, quantiles, bands=(0.9, 0.68))
