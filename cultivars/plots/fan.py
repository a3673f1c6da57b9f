"""Fan charts."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from cultivars.data.dates import as_coordinate
from cultivars.data.table import Table
from cultivars.plots.style import BLUE, GREY, panels, text
from cultivars.protocols import Array


def fan(history: Table, dates: pd.Index, quantiles: Array, bands: Sequence[float]) -> Figure:
    """A panel a series: its history, then nested bands around the median.

    `quantiles` is (steps, k, 2 · bands + 1) in rising order, so the widest band comes first.
    A history that is all NaN stands for none, and the axis then counts steps.
    """
    k = len(history.names)
    width, height = (8.0, 4.0) if k == 1 else (4.6, 3.0) if k <= 6 else (3.2, 2.2)
    figure, axes = panels(k, width, height)
    past = as_coordinate(history.index)
    future = past[-1:].append(as_coordinate(dates))
    start = np.broadcast_to(history.values[-1, :, None], quantiles[:1].shape)
    unobserved = np.isnan(start).all()
    if unobserved and len(dates) == 1:  # a band at one point would have no width
        start, future = quantiles, pd.Index([0.75, 1.25])
    for j, ax in enumerate(axes):
        joined = np.vstack([start[:, j], quantiles[:, j]])
        ax.plot(past, history.values[:, j], color=GREY, lw=1.2)
        for i, band in enumerate(bands):
            shade = {"color": _tint(0.18 + 0.44 * i / len(bands)), "lw": 0}
            ax.fill_between(future, joined[:, i], joined[:, -1 - i], label=f"{band:.0%}", **shade)
        ax.plot(future, joined[:, len(bands)], color=BLUE, lw=1.6, label="median")
        title = textwrap.fill(history.names[j], int(9 * width), max_lines=2, placeholder="…")
        ax.set_title(text(title), loc="left")
        ax.set_xlabel("steps ahead" if unobserved else "")
        _set_ticks(ax, past, most=int(1.6 * width))
    handles, labels = axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    return figure


def _tint(strength: float) -> tuple[float, ...]:
    """Opaque, so that a band has the colour of its entry in the legend."""
    return tuple(1 - strength * (1 - channel) for channel in to_rgb(BLUE))


def _set_ticks(ax: Any, past: pd.Index, most: int) -> None:
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.locator_params(axis="y", nbins=6, steps=[1, 2, 5, 10])
    if isinstance(past, pd.DatetimeIndex):
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=max(most, 6)))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        ax.locator_params(axis="x", nbins=most, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
