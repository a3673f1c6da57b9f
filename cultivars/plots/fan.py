"""Fan charts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from cultivars.data.dates import as_coordinate
from cultivars.data.table import Table
from cultivars.plots.style import BLUE, GREY, panels, text
from cultivars.protocols import Array


def fan(history: Table, dates: pd.Index, quantiles: Array, bands: Sequence[float]) -> Figure:
    """A panel a series: its history, then nested bands around the median.

    `quantiles` is (steps, k, 2 · bands + 1) in rising order, so the widest band comes first.
    """
    k = len(history.names)
    figure, axes = panels(k, *((8.0, 4.0) if k == 1 else (4.6, 3.0)))
    past = as_coordinate(history.index)
    future = past[-1:].append(as_coordinate(dates))
    for j, ax in enumerate(axes):
        joined = np.vstack([np.full(quantiles.shape[2], history.values[-1, j]), quantiles[:, j]])
        ax.plot(past, history.values[:, j], color=GREY, lw=1.2)
        for i, band in enumerate(bands):
            shade = {"color": BLUE, "alpha": 0.15 + 0.25 * i / len(bands), "lw": 0}
            ax.fill_between(future, joined[:, i], joined[:, -1 - i], label=f"{band:.0%}", **shade)
        ax.plot(future, joined[:, len(bands)], color=BLUE, lw=1.6, label="median")
        ax.set_title(text(history.names[j]), loc="left")
        if isinstance(past, pd.DatetimeIndex):
            ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
            ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    handles, labels = axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    return figure
