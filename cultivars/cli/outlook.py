"""A forecast's tables and fan charts."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cultivars.arguments import counted
from cultivars.data.dates import as_coordinate, date_labels, is_dated
from cultivars.data.table import Table
from cultivars.protocols import Array
from cultivars.report.document import Cell, Chart, Grid, Section, Strong
from cultivars.report.numbers import formatted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BANDS = (0.9, 0.68)
_MOST_NOWCASTS = 24


class Outlook:
    """The `forecast` of `data`, with their gaps filled by `nowcasts`; both hold five quantiles."""

    def __init__(self, data: Table, forecast: pd.DataFrame, nowcasts: pd.DataFrame) -> None:
        self.data, self.forecast = data, forecast
        self.nowcasts = nowcasts.drop(columns=["mean", "sd"])
        self._future = forecast.to_numpy().reshape(len(forecast), len(data.names), -1)
        self._shown = slice(-max(40, 2 * len(forecast)), None)

    def long_form(self) -> pd.DataFrame:
        dates = pd.Index(date_labels(self.forecast.index), name="date")
        return self.forecast.set_axis(dates).stack("series").reset_index()

    def summary_section(self) -> Section:
        """The latest value of each series, beside the first, the middle and the last step."""
        steps = sorted({0, (len(self.forecast) - 1) // 2, len(self.forecast) - 1})
        rows = [[name, *self._glance(j, steps)] for j, name in enumerate(self.data.names)]
        header = ["series", "latest", *_labels(self.forecast.index[steps])]
        note = "The median forecast, above the range that holds the outcome with probability 90%."
        return Section("At a glance", grids=[Grid(header, rows, printed=False)], notes=[note])

    def forecast_section(self, n_paths: int) -> Section:
        note = (
            f"Quantiles of {n_paths:,} simulated paths. The outcome lies between 16% and 84% with "
            "probability 0.68, and between 5% and 95% with probability 0.9."
        )
        grids = [
            _quantile_grid(name, self.forecast[name], self._series_chart(j))
            for j, name in enumerate(self.data.names)
        ]
        return Section("Forecast", [note], grids)

    def nowcast_section(self, mixed: bool) -> Section:
        n, latest = int(np.isnan(self.data.values).sum()), self.nowcasts.tail(_MOST_NOWCASTS)
        note = f"The model fills in {counted(n, 'missing value')}, and allows for the error."
        note += f" These are the last {len(latest)}." * (0 < len(latest) < n)
        note += " They are those of the candidate with most weight." * (mixed and len(latest) > 0)
        parts = latest.groupby("series", sort=False)
        grids = [_quantile_grid(str(name), part.droplevel("series")) for name, part in parts]
        return Section("Missing values", [note], grids)

    def fan_chart(self) -> "Figure":
        """Every series in one figure."""
        from cultivars.plots.fan import fan

        recent = self.data.rows(self._shown)
        return fan(recent, self.forecast.index, self._future, _BANDS, self._past())

    def _past(self) -> Array:
        """(rows, k, quantiles) for the rows that the charts show."""
        past = np.repeat(self.data.values[..., None], self._future.shape[2], axis=2)
        rows = self.data.index.get_indexer(self.nowcasts.index.get_level_values("date"))
        columns = [*map(self.data.names.index, self.nowcasts.index.get_level_values("series"))]
        past[rows, columns] = self.nowcasts.to_numpy()
        return past[self._shown]

    def _series_chart(self, j: int) -> Chart:
        description = f"Fan chart of {self.data.names[j]}: recent data, then the forecast's bands."
        return Chart.on_panel(description, partial(self._draw_series, j))

    def _draw_series(self, j: int, ax: Any) -> None:
        from cultivars.plots.fan import draw_fan, set_ticks
        from cultivars.plots.style import legend_below

        recent = pd.Series(self.data.values[:, j], self.data.index).iloc[self._shown]
        quantiles = np.concatenate([self._past()[:, j], self._future[:, j]])
        draw_fan(ax, recent, self.forecast.index, quantiles, _BANDS)
        set_ticks(ax, as_coordinate(recent.index), most=7)
        legend_below(ax)

    def _glance(self, j: int, steps: list[int]) -> list[Cell]:
        row = np.flatnonzero(~np.isnan(self.data.values[:, j]))[-1]
        values = np.vstack([np.full(5, self.data.values[row, j]), self._future[steps, j]])
        latest, *ahead = formatted(values, _spread(self._future[:, j]))
        cells = [
            Strong(median, "given" if low == high else f"{low} to {high}")
            for low, _, median, _, high in ahead
        ]
        [date] = _labels(self.data.index[[row]])
        return [latest[0] if row == len(self.data) - 1 else f"{latest[0]} ({date})", *cells]


def _labels(index: pd.Index) -> list[str]:
    return [label if is_dated(index) else f"period {label}" for label in date_labels(index)]


def _spread(quantiles: Array) -> float:
    """The narrowest 68% band that a scenario has not closed."""
    widths = quantiles[:, 3] - quantiles[:, 1]
    return float(min(widths[widths > 0], default=0.0))


def _quantile_grid(name: str, quantiles: pd.DataFrame, chart: Chart | None = None) -> Grid:
    cells = formatted(quantiles.to_numpy(), _spread(quantiles.to_numpy()))
    rows: list[list[Cell]] = [
        [date, *row[:2], Strong(row[2]), *row[3:]]
        for date, row in zip(date_labels(quantiles.index), cells, strict=True)
    ]
    label = "date" if is_dated(quantiles.index) else "period"
    return Grid([label, "5%", "16%", "median", "84%", "95%"], rows, name, chart)
