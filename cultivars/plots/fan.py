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


def fan(
    history: Table,
    dates: pd.Index,
    quantiles: Array,
    bands: Sequence[float],
    smoothed: Array | None = None,
) -> Figure:
    """A panel a series: its history, then nested bands around the median.

    `quantiles` is (steps, k, 2 · bands + 1) in rising order, so the widest band comes first.
    `smoothed` holds the like for the history, to span its gaps. A history that is all NaN stands
    for none, and the axis then counts steps.
    """
    k, past = len(history.names), as_coordinate(history.index)
    figure, axes = series_panels(k)
    if smoothed is None:
        smoothed = np.repeat(history.values[..., None], quantiles.shape[2], axis=2)
    time, joined = past.append(as_coordinate(dates)), np.concatenate([smoothed, quantiles])
    unobserved = np.isnan(smoothed).all()
    if unobserved and len(dates) == 1:  # a band at one point would have no width
        time, joined = pd.Index([0.75, 1.25]), np.concatenate([quantiles, quantiles])
    for j, ax in enumerate(axes):
        ax.plot(past, history.values[:, j], color=GREY, lw=1.2)
        ahead = np.arange(len(time)) >= len(time) - len(dates)
        draw_bands(ax, time, joined[:, j], bands, ahead)
        ax.set_xlabel("steps ahead" if unobserved else "")
        finish_panel(ax, history.names[j], past, k)
    legend_below(figure, axes[0])
    return figure


def _panel_size(k: int) -> tuple[float, float]:
    return (8.0, 4.0) if k == 1 else (4.6, 3.0) if k <= 6 else (3.2, 2.2)


def series_panels(k: int) -> tuple[Figure, list[Any]]:
    """A figure with a panel for each of k series."""
    return panels(k, *_panel_size(k))


def draw_bands(
    ax: Any, time: pd.Index, quantiles: Array, bands: Sequence[float], always: Any = False
) -> None:
    """Nested bands and the median, where uncertain or `always`, and at the neighbouring dates."""
    uncertain = np.convolve((quantiles[:, -1] > quantiles[:, 0]) | always, np.ones(3))[1:-1] > 0
    shown = np.where(uncertain[:, None], quantiles, np.nan)
    time, shown = time[uncertain.argmax() :], shown[uncertain.argmax() :]
    for i, band in enumerate(bands):
        shade = {"color": _tint(0.18 + 0.44 * i / len(bands)), "lw": 0}
        ax.fill_between(time, shown[:, i], shown[:, -1 - i], label=f"{band:.0%}", **shade)
    ax.plot(time, shown[:, len(bands)], color=BLUE, lw=1.6, label="median")


def finish_panel(ax: Any, name: str, time: pd.Index, k: int) -> None:
    """The title and ticks of one of k panels."""
    width = _panel_size(k)[0]
    title = textwrap.fill(name, int(9 * width), max_lines=2, placeholder="…")
    ax.set_title(text(title), loc="left")
    _set_ticks(ax, time, most=int(1.6 * width))


def legend_below(figure: Figure, ax: Any) -> None:
    handles, labels = ax.get_legend_handles_labels()
    figure.legend(
        handles, labels, loc="outside lower center", ncols=min(len(labels), 6), frameon=False
    )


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
