"""Dated paths with bands."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cultivars.data.dates import as_coordinate
from cultivars.plots.fan import draw_bands, finish_panel, legend_below, series_panels
from cultivars.plots.style import GREY
from cultivars.protocols import Array


def paths(
    dates: pd.Index,
    names: list[str],
    quantiles: Array,
    bands: list[float],
    observed: Array | None = None,
) -> Figure:
    """A panel a name. `quantiles` is (dates, names, 2 · bands + 1); NaN leaves a date out."""
    figure, axes = series_panels(len(names))
    time = as_coordinate(dates)
    for j, ax in enumerate(axes):
        draw_bands(ax, time, quantiles[:, j], bands)
        if observed is not None:
            marker = "." if np.isnan(observed[:, j]).any() else ""
            ax.plot(time, observed[:, j], color=GREY, lw=0.9, marker=marker, ms=2, label="data")
        finish_panel(ax, names[j], time, len(names))
    legend_below(figure, axes[0])
    return figure
