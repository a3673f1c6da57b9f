"""Dated paths with bands."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cultivars.data.dates import as_coordinate
from cultivars.plots.fan import draw_bands, draw_data, finish_panel, series_panels
from cultivars.plots.style import legend_below
from cultivars.protocols import Array

_CONTEXT = 24


def paths(
    dates: pd.Index,
    names: list[str],
    quantiles: Array,
    bands: list[float],
    observed: Array | None = None,
) -> Figure:
    """A panel a name. `quantiles` is (dates, names, 2 · bands + 1); NaN leaves a date out.

    Beside `observed` data, a panel keeps to the dates around those at which the path is uncertain.
    """
    figure, axes = series_panels(len(names))
    time = as_coordinate(dates)
    for j, ax in enumerate(axes):
        rows = slice(None) if observed is None else _around_uncertain(quantiles[:, j])
        draw_bands(ax, time[rows], quantiles[rows, j], bands, always=observed is None)
        if observed is not None:
            draw_data(ax, time[rows], observed[rows, j])
        finish_panel(ax, names[j], time, len(names))
    legend_below(axes[0])
    return figure


def _around_uncertain(quantiles: Array) -> slice:
    rows = np.flatnonzero(quantiles[:, -1] > quantiles[:, 0])
    return slice(max(0, rows[0] - _CONTEXT), rows[-1] + _CONTEXT + 1) if len(rows) else slice(None)
