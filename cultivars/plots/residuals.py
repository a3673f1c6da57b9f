"""Figures with a mark for each observation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import ndtri

from cultivars.data.dates import as_coordinate, date_labels, is_dated
from cultivars.plots.style import BLUE, GREY, RED, one_panel, text
from cultivars.protocols import Array

_MOST_NAMED = 12
_WEIGHT = "weight E[λ | y]"


def weights(values: pd.Series, threshold: float, ax: Any) -> Figure:
    """Each observation's weight, over time if the rows are dated. The lowest are named."""
    figure, ax = one_panel(ax, width=9.0)
    dated, heights = is_dated(values.index), values.to_numpy()
    places = np.asarray(as_coordinate(values.index)) if dated else np.arange(len(values))
    low = heights < threshold
    if dated:
        order = np.argsort(places)
        ax.plot(places[order], heights[order], color=BLUE, lw=0.8)
        ax.fill_between(
            places[order], np.minimum(heights[order], 1), 1, color=RED, alpha=0.15, lw=0
        )
    ax.plot(places[~low], heights[~low], ".", color=BLUE)
    ax.plot(places[low], heights[low], "x", color=RED)
    ax.axhline(1, color=GREY, ls=":", lw=0.8)
    named = _lowest_apart(np.argsort(np.argsort(places)) / len(places), heights, low)
    for row, label in zip(named, date_labels(values.index[named]), strict=True):
        offset = {"xytext": (5, -3), "textcoords": "offset points"}
        ax.annotate(text(label), (places[row], heights[row]), fontsize=7, color=RED, **offset)
    ax.set(xlabel="" if dated else "observation", ylabel=_WEIGHT, ylim=(0, None))
    ax.set_title(f"Observation weights; crosses are below {threshold:g}")
    return figure


def _lowest_apart(across: Array, heights: Array, low: Array) -> list[int]:
    """The lowest of the `low` points, but for any whose label would cover a lower one's."""
    named: list[int] = []
    for row in np.argsort(heights)[: min(low.sum(), 10 * _MOST_NAMED)].tolist():
        close = (abs(across[named] - across[row]) < 0.07) & (heights[row] - heights[named] < 0.05)
        if len(named) < _MOST_NAMED and not close.any():
            named.append(row)
    return named


def weights_against_residuals(values: Array, residuals: Array, ax: Any) -> Figure:
    figure, ax = one_panel(ax)
    ax.plot(np.abs(residuals), values, ".", color=RED)
    ax.set(xlabel="|residual|", ylabel=_WEIGHT, title="The larger the error, the less it counts")
    return figure


def weight_heatmap(table: pd.DataFrame, ax: Any) -> Figure:
    """A row for each column of `table`; dark cells are down-weighted."""
    figure, ax = one_panel(ax, width=12.0)
    image = ax.imshow(table.to_numpy().T, aspect="auto", vmin=0, vmax=1.5, interpolation="nearest")
    figure.colorbar(image, ax=ax, label=_WEIGHT)
    ticks = np.arange(0, len(table), len(table) // 10 + 1)
    ax.set_xticks(ticks, [text(label) for label in date_labels(table.index[ticks])])
    ax.set_yticks(range(table.shape[1]), [text(name) for name in table.columns])
    return figure


def fitted_lines(
    points: pd.DataFrame, shade: Array | None, lines: Mapping[str, Array], ax: Any
) -> Figure:
    """The second column of `points` against the first, with each line's height at every point."""
    figure, ax = one_panel(ax)
    x, y = points.to_numpy().T
    dots = ax.scatter(x, y, c=GREY if shade is None else shade, s=25, edgecolor="k", lw=0.3)
    if shade is not None:
        figure.colorbar(dots, ax=ax, label=_WEIGHT)
    ends = [x.argmin(), x.argmax()]
    for (label, heights), colour in zip(lines.items(), (RED, BLUE, BLUE), strict=False):
        style = {"color": GREY, "ls": "--"} if label == "truth" else {"color": colour, "lw": 2}
        ax.plot(x[ends], heights[ends], label=label, **style)
    ax.set(xlabel=text(points.columns[0]), ylabel=text(points.columns[1]))
    ax.legend(frameon=False)
    return figure


def normal_qq(standardised: Array, ax: Any) -> Figure:
    """Heavy tails bend the points into an S."""
    figure, ax = one_panel(ax)
    expected = ndtri((np.arange(len(standardised)) + 0.5) / len(standardised))
    ax.plot(expected, np.sort(standardised), ".", color=BLUE)
    ax.axline((0, 0), slope=1, color=GREY, lw=0.8)
    ax.set(xlabel="normal quantile", ylabel="residual / σ", title="Normal Q-Q plot")
    return figure


def pointwise_gain(gain: Array, title: str, ax: Any) -> Figure:
    """Each observation's share of a difference in WAIC, sorted."""
    figure, ax = one_panel(ax)
    ordered, places = np.sort(gain), np.arange(len(gain))
    for heights, colour in ((np.maximum(ordered, 0), RED), (np.minimum(ordered, 0), BLUE)):
        ax.fill_between(places, heights, step="mid", color=colour, lw=0)
    ax.axhline(0, color=GREY, lw=0.5)
    ax.set(xlabel="observation, sorted", ylabel="difference in elpd", title=title)
    return figure
