"""Fan charts."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from cultivars.data.dates import as_coordinate
from cultivars.data.table import Table
from cultivars.plots.style import BLUE, FAINT, GREY, legend_below, panels, set_title
from cultivars.protocols import Array

_RARE = 0.1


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
    figure, axes = series_panels(len(history.names))
    if smoothed is None:
        smoothed = np.repeat(history.values[..., None], quantiles.shape[2], axis=2)
    for j, ax in enumerate(axes):
        past = pd.Series(history.values[:, j], history.index)
        draw_fan(ax, past, dates, np.concatenate([smoothed[:, j], quantiles[:, j]]), bands)
        finish_panel(ax, history.names[j], as_coordinate(history.index), len(axes))
    legend_below(axes[0])
    return figure


def draw_fan(
    ax: Any, past: pd.Series, dates: pd.Index, quantiles: Array, bands: Sequence[float]
) -> None:
    """One series. `quantiles` has a row for each of `past`, and then for each of `dates`."""
    known, values = as_coordinate(past.index), past.to_numpy()
    time = known.append(as_coordinate(dates))
    if np.isnan(quantiles[: len(past)]).all():
        ax.set_xlabel("steps ahead")
        if len(dates) == 1:  # a band at one point would have no width
            time, quantiles = pd.Index([0.75, 1.25]), quantiles[[-1, -1]]
    else:
        draw_data(ax, known, values)
        _leave_out_spikes(ax, known, values, quantiles[len(past) - 1 :])
    draw_bands(ax, time, quantiles, bands, np.arange(len(time)) >= len(time) - len(dates))


def _panel_size(k: int) -> tuple[float, float]:
    return (8.0, 4.0) if k == 1 else (4.6, 3.0) if k <= 6 else (3.2, 2.2)


def series_panels(k: int) -> tuple[Figure, list[Any]]:
    """A figure with a panel for each of k series."""
    return panels(k, *_panel_size(k))


def draw_data(ax: Any, time: pd.Index, values: Array) -> None:
    """A line, with a dot where a value stands alone between gaps."""
    missing = np.pad(np.isnan(values), 1, constant_values=True)
    alone = np.flatnonzero(missing[:-2] & missing[2:] & ~missing[1:-1]).tolist()
    dots = {"marker": ".", "markevery": alone} if alone else {}
    ax.plot(time, values, color=GREY, lw=1.2 if len(time) <= 120 else 0.7, label="data", **dots)


def draw_bands(
    ax: Any, time: pd.Index, quantiles: Array, bands: Sequence[float], always: Any = False
) -> None:
    """Nested bands and the median, where uncertain or `always`, and at the neighbouring dates."""
    uncertain = np.convolve((quantiles[:, -1] > quantiles[:, 0]) | always, np.ones(3))[1:-1] > 0
    shown = np.where(uncertain[:, None], quantiles, np.nan)
    time, shown = time[uncertain.argmax() :], shown[uncertain.argmax() :]
    for i, band in enumerate(bands):
        shade = {"color": _tint(0.2 + 0.48 * i / len(bands)), "lw": 0}
        ax.fill_between(time, shown[:, i], shown[:, -1 - i], label=f"{100 * band:g}%", **shade)
    width = 1.6 if uncertain.sum() <= 120 else 0.9
    ax.plot(time, shown[:, len(bands)], color=BLUE, lw=width, label="median")


def finish_panel(ax: Any, name: str, time: pd.Index, k: int) -> None:
    """The title and ticks of one of k panels."""
    set_ticks(ax, time, most=int(1.6 * _panel_size(k)[0]))
    set_title(ax, name)


def set_ticks(ax: Any, time: pd.Index, most: int) -> None:
    """Round values with faint lines across, and about `most` dates or whole numbers along."""
    ax.grid(axis="y", color=FAINT, lw=0.6)
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.locator_params(axis="y", nbins=7, steps=[1, 2, 5, 10])
    ax.margins(x=0.01)
    if isinstance(time, pd.DatetimeIndex):
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=max(most, 7)))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        ax.locator_params(axis="x", nbins=most, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])


def _leave_out_spikes(ax: Any, time: pd.Index, values: Array, fan: Array) -> None:
    """Let a few values that would flatten the fan run off the panel, and write down their peaks."""
    if np.isnan(values).all():
        return
    usual = np.r_[np.nanquantile(values, [_RARE, 1 - _RARE]), fan.ravel()]
    low, high = np.nanmin(usual), np.nanmax(usual)
    spikes = np.abs(values - (low + high) / 2) > 1.25 * (high - low)
    if low == high or not 0 < spikes.sum() <= _RARE * len(values):
        return
    kept = np.r_[usual, values[~spikes]]
    low, high = np.nanmin(kept), np.nanmax(kept)
    ax.set_ylim(limits := (low - 0.15 * (high - low), high + 0.15 * (high - low)))
    sides = ((np.nanargmin(values), "▼", "bottom"), (np.nanargmax(values), "▲", "top"))
    for edge, (row, arrow, side) in zip(limits, sides, strict=True):
        if not limits[0] <= values[row] <= limits[1]:
            rounded = round(values[row], 1 - math.floor(math.log10(high - low) - 0.5))
            peak = f"{rounded:,.12g}".replace("-", "−")
            late = row > len(values) / 2
            ax.annotate(
                f"{peak} {arrow}" if late else f"{arrow} {peak}",
                (time[row], edge),
                (-7 if late else 7, 0),
                textcoords="offset points",
                ha="right" if late else "left",
                va=side,
                color=GREY,
                fontsize=8,
            )


def _tint(strength: float) -> tuple[float, ...]:
    """Opaque, so that a band has the colour of its entry in the legend."""
    return tuple(1 - strength * (1 - channel) for channel in to_rgb(BLUE))
