"""Figures with a mark for each observation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from scipy.special import ndtri

from cultivars.data.dates import as_coordinate, date_labels, is_dated
from cultivars.plots.labels import text
from cultivars.plots.style import BLUE, FAINT, GREY, RED, one_panel
from cultivars.protocols import Array

_MOST_NAMED = 10
_WEIGHT = "weight (1 is ordinary)"
_WEIGHT_COLOURS = {
    "cmap": LinearSegmentedColormap.from_list("weights", ["#5c1a00", RED, "#f3c9b3", "#f4f4f4"]),
    "vmin": 0,
    "vmax": 1,
}


def weights(values: pd.Series, threshold: float, ax: Any) -> Figure:
    """Each observation's weight, over time if the rows are dated. The lowest are named."""
    figure, ax = one_panel(ax, width=9.0)
    dated, heights = is_dated(values.index), values.to_numpy()
    places = np.asarray(as_coordinate(values.index)) if dated else np.arange(len(values))
    low, many = heights < threshold, len(values) > 2000
    ax.plot(places[~low], heights[~low], ".", color=BLUE, ms=1.5 if many else 4, rasterized=many)
    ax.plot(places[low], heights[low], "x", color=RED, ms=2 if many else 5, rasterized=many)
    ax.axhline(1, color=GREY, ls=":", lw=0.8)
    top = 1.05 * max(heights.max(), 1)
    ax.set(xlabel="" if dated else "observation", ylabel=_WEIGHT, ylim=(-0.1 * top, top))
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= top])
    _name_lowest(ax, places, values, low)
    ax.set_title(f"Weights; crosses are below {threshold:g}")
    return figure


def _name_lowest(ax: Any, places: Any, values: pd.Series, low: Array) -> None:
    """Label the lowest of the `low` points from beneath, wherever that covers no other one."""
    rows = np.flatnonzero(low)[np.argsort(values.to_numpy()[low])][: 20 * _MOST_NAMED]
    ax.autoscale_view()
    heights = values.to_numpy()[rows]
    points = ax.transData.transform(np.c_[ax.convert_xunits(places[rows]), heights])
    across, up = points.T * 72 / ax.figure.dpi
    for i, label in enumerate(date_labels(values.index[rows])):
        beside = np.abs(across[:i] - across[i]) < 5 * min(len(label), 18) + 2
        if len(ax.texts) < _MOST_NAMED and not (beside & (up[i] - up[:i] < 20)).any():
            place = {"xytext": (0, -5), "textcoords": "offset points", "ha": "center", "va": "top"}
            ax.annotate(text(label, 2), (places[rows[i]], heights[i]), size=8, color=RED, **place)


def weights_against_residuals(values: Array, residuals: Array, ax: Any) -> Figure:
    figure, ax = one_panel(ax)
    ax.plot(np.abs(residuals), values, ".", color=RED)
    ax.set(xlabel="|residual|", ylabel=_WEIGHT, title="The larger the error, the less it counts")
    return figure


def weight_heatmap(table: pd.DataFrame, ax: Any) -> Figure:
    """A row for each column of `table`; dark cells are down-weighted, and blue ones missing."""
    figure, ax = one_panel(ax, 12.0, max(2.4, 1 + 0.22 * table.shape[1]))
    image = ax.imshow(table.to_numpy().T, aspect="auto", interpolation="nearest", **_WEIGHT_COLOURS)
    image.set_cmap(image.get_cmap().with_extremes(bad="#c9d6df"))
    figure.colorbar(image, ax=ax, label=_WEIGHT, extend="max", pad=0.02)
    ticks = np.arange(0, len(table), len(table) // 10 + 1)
    ax.set_xticks(ticks, [text(label, 1.3) for label in date_labels(table.index[ticks])])
    ax.set_yticks(range(table.shape[1]), [text(name, 3) for name in table.columns])
    return figure


def fitted_lines(
    points: pd.DataFrame, shade: Array | None, lines: Mapping[str, Array], ax: Any
) -> Figure:
    """The second column of `points` against the first, with each line's height at every point."""
    figure, ax = one_panel(ax)
    x, y = points.to_numpy().T
    many = len(x) > 2000
    marks = {"s": 6 if many else 22, "edgecolor": GREY, "lw": 0.4, "rasterized": many}
    if shade is None:
        ax.scatter(x, y, color=FAINT, **marks)
    else:
        order = np.argsort(-shade)  # so that no ordinary point hides an outlier
        dots = ax.scatter(x[order], y[order], c=shade[order], **marks, **_WEIGHT_COLOURS)
        figure.colorbar(dots, ax=ax, label=_WEIGHT, extend="max")
    ends = [x.argmin(), x.argmax()]
    for i, (label, heights) in enumerate(lines.items()):
        colour, dashes = (GREY, ":") if label == "truth" else (BLUE, "--") if i else (RED, "-")
        ax.plot(x[ends], heights[ends], label=label, color=colour, ls=dashes, lw=1.8)
    ax.set(xlabel=text(points.columns[0], 5), ylabel=text(points.columns[1], 3.5))
    ax.legend(frameon=False)
    return figure


def normal_qq(standardised: Array, ax: Any) -> Figure:
    """Heavy tails bend the points into an S."""
    figure, ax = one_panel(ax)
    expected = ndtri((np.arange(len(standardised)) + 0.5) / len(standardised))
    ax.plot(expected, np.sort(standardised), ".", color=BLUE, rasterized=len(expected) > 2000)
    ax.axline((0, 0), slope=1, color=GREY, lw=0.8)
    ax.set(xlabel="normal quantile", ylabel="residual / σ", title="Normal Q-Q plot")
    return figure


def pointwise_gain(gain: Array, title: str, ax: Any) -> Figure:
    """Each observation's share of a difference in WAIC, sorted."""
    figure, ax = one_panel(ax)
    ordered, edges = np.sort(gain), np.arange(len(gain) + 1)
    for heights, colour in ((np.maximum(ordered, 0), RED), (np.minimum(ordered, 0), BLUE)):
        ax.stairs(heights, edges, fill=True, color=colour)
    ax.axhline(0, color=GREY, lw=0.5)
    ax.set(xlabel="observation, sorted", ylabel="difference in elpd", title=title)
    return figure
