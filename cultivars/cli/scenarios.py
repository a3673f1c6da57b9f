"""`cultivars forecast --scenario`: a file of assumed paths."""

from pathlib import Path
from typing import Any

import pandas as pd

from cultivars.arguments import quoted
from cultivars.cli.source import require_dates
from cultivars.data.dates import date_labels
from cultivars.data.files import read_table
from cultivars.exceptions import CultivarsError, DataError
from cultivars.report.document import Grid, Section
from cultivars.structural import ConditionalForecastResult, conditional_forecast

_SD = " sd"
_UNUSUAL_BELOW = 0.05


def conditional(fit: Any, path: Path, steps: int, seed: int) -> ConditionalForecastResult:
    """The forecast under the file's paths. A column "x sd" softens the conditions on x."""
    frame = read_table(path, time_series=False)
    if steps_named := [name for name in frame if name.lower() == "step" and name not in fit.names]:
        frame = frame.set_index(steps_named[0])
    if frame.index.equals(pd.RangeIndex(len(frame))):
        raise DataError(f"{path} needs a first column of dates, or one named step with 1, 2, ...")
    soft = [name for name in frame if name.endswith(_SD) and name not in fit.names]
    sd = frame[soft].rename(columns=lambda name: name.removesuffix(_SD))
    try:
        require_dates(frame.index)
        found = conditional_forecast(fit, steps, frame.drop(columns=soft), sd=sd, seed=seed)
    except CultivarsError as error:
        raise type(error)(f"{path}: {error}") from None
    return found if isinstance(found, ConditionalForecastResult) else _pooled(found, seed)


def _pooled(mixture: Any, seed: int) -> ConditionalForecastResult:
    """One scenario, from those of a combination's members."""
    first, history = mixture.results[0], mixture.history
    means, sds = (t.reindex(columns=history.names).to_numpy() for t in (first.conditions, first.sd))
    plausibility = float(mixture.weights @ [member.plausibility for member in mixture.results])
    paths = mixture.forecast_paths(seed=seed)
    return ConditionalForecastResult(history, means, paths, plausibility, sds=sds)


def section(scenario: ConditionalForecastResult, path: Path) -> Section:
    table = scenario.conditions.dropna(how="all")
    cells = table.map(lambda value: f"{value:g}", na_action="ignore").fillna("").to_numpy()
    rows = [[date, *row] for date, row in zip(date_labels(table.index), cells, strict=True)]
    chance = "less than 0.1%" if scenario.plausibility < 1e-3 else f"{scenario.plausibility:.1%}"
    soft = list(scenario.sd)
    within = f", and those of {quoted(soft)} to within any sds there" * bool(soft)
    notes = [
        f"The forecast takes these values from {path.name} as given{within}.",
        f"Left alone, the model strays as far from its expectation with probability {chance}."
        + " Its answer is an extrapolation." * (scenario.plausibility < _UNUSUAL_BELOW),
    ]
    return Section("Scenario", notes, [Grid(["date", *table.columns], rows)])
