"""`cultivars forecast --scenario`: a file of assumed paths."""

from pathlib import Path
from typing import Any

import pandas as pd

import cultivars as cv
from cultivars.arguments import quoted
from cultivars.cli.source import require_dates
from cultivars.data.dates import date_labels
from cultivars.data.files import read_table
from cultivars.exceptions import CultivarsError, DataError
from cultivars.report.document import Grid, Section

_SD = " sd"
_UNUSUAL_BELOW = 0.05


def conditional(fit: Any, path: Path, steps: int, seed: int) -> Any:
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
        return cv.conditional_forecast(fit, steps, frame.drop(columns=soft), sd=sd, seed=seed)
    except CultivarsError as error:
        raise type(error)(f"{path}: {error}") from None


def section(scenario: Any, path: Path) -> Section:
    table = scenario.conditions.dropna(how="all")
    cells = table.map(lambda value: f"{value:g}", na_action="ignore").fillna("").to_numpy()
    rows = [[date, *row] for date, row in zip(date_labels(table.index), cells, strict=True)]
    chance = "less than 0.1%" if scenario.plausibility < 1e-3 else f"{scenario.plausibility:.1%}"
    written = read_table(path, time_series=False).columns
    soft = [name for name in table if name + _SD in written]
    within = f", and those of {quoted(soft)} to within any sds there" * bool(soft)
    notes = [
        f"The forecast takes these values from {path.name} as given{within}.",
        f"Left alone, the model strays as far from its expectation with probability {chance}."
        + " Its answer is an extrapolation." * (scenario.plausibility < _UNUSUAL_BELOW),
    ]
    return Section("Scenario", notes, [Grid(["date", *table.columns], rows)])
