"""Figures of parameters' draws. Mappings hold one entry for each fit that is compared."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm, Normalize, to_rgba
from matplotlib.figure import Figure

from cultivars.plots.labels import text
from cultivars.plots.style import (
    BLUE,
    GREY,
    RED,
    legend_below,
    one_panel,
    panels,
    plain_log_ticks,
    set_title,
)
from cultivars.protocols import Array


def _outline(ax: Any, values: Array, edges: Array, colour: str, label: str) -> None:
    """A histogram that stays legible where another lies over it."""
    shares = np.histogram(values, edges)[0] / len(values)
    fill = {"fill": True, "facecolor": to_rgba(colour, 0.2)}
    ax.stairs(shares, edges, edgecolor=colour, lw=1.2, label=label, **fill)


def _histograms(ax: Any, draws: Mapping[str, Array], truth: float | None) -> None:
    low, high = np.quantile(np.concatenate(list(draws.values())), [0.002, 0.998])
    bins = int(np.clip(min(map(len, draws.values())) ** 0.45, 10, 50))
    edges = np.histogram_bin_edges([low, high], bins)
    for (label, values), colour in zip(draws.items(), (RED, BLUE), strict=False):
        _outline(ax, values, edges, colour, label)
    _mark_truth(ax, truth)
    ax.set_yticks([])
    ax.locator_params(axis="x", nbins=5)


def _mark_truth(ax: Any, truth: float | None) -> None:
    if truth is not None:
        ax.axvline(truth, color=GREY, ls="--", label="truth")


def _legend_above_bars(ax: Any) -> None:
    ax.set_ylim(0, 1.35 * ax.get_ylim()[1])
    ax.legend(loc="upper center", ncols=2, fontsize=9, edgecolor="none", framealpha=1)


def coefficients(draws: Mapping[str, Array], names: Sequence[str], truth: Array | None) -> Figure:
    """A histogram for each column of the (draws, coefficients) arrays."""
    figure, axes = panels(len(names), *((4.0, 2.8) if len(names) <= 6 else (3.0, 2.0)))
    for j, ax in enumerate(axes):
        columns = {label: values[:, j] for label, values in draws.items()}
        _histograms(ax, columns, None if truth is None else truth[j])
        set_title(ax, names[j])
    legend_below(axes[0])
    return figure


def scale(draws: Mapping[str, Array], truth: float | None, ax: Any) -> Figure:
    """Histograms of σ²."""
    figure, ax = one_panel(ax)
    _histograms(ax, {f"{label} (mean {v.mean():.3g})": v for label, v in draws.items()}, truth)
    ax.set(xlabel="σ²", title="Squared scale of the errors")
    _legend_above_bars(ax)
    return figure


def nu(draws: Array, grid: Array | None, truth: float | None, ax: Any) -> Figure:
    """The probability of each value of a grid ν, or a histogram of a continuous one."""
    figure, ax = one_panel(ax)
    if grid is None:
        _histograms(ax, {"ν": draws}, truth)
    else:
        width = 0.8 * np.diff(np.sort(grid)).min(initial=max(np.ptp(grid), 1.0))
        ax.bar(grid, [np.mean(draws == value) for value in grid], width, color=RED, alpha=0.8)
        ax.set_ylabel("probability")
        _mark_truth(ax, truth)
    ax.set(xlabel="ν", title="Degrees of freedom")
    return figure


def coefficient_map(table: pd.DataFrame, label: str, logarithmic: bool, ax: Any) -> Figure:
    """A cell for each regressor (across) in each equation (down). Dark ones matter."""
    values, k = table.to_numpy().T, table.shape[1]
    figure, ax = one_panel(ax, min(max(0.3 * len(table), 6), 16), min(2.2 + 0.2 * k, 7))
    norm = (
        LogNorm(np.clip(values.min(), values.max() / 1000, values.max() / 10), clip=True)
        if logarithmic
        else Normalize(0, 1)
    )
    image = ax.imshow(values, cmap="Blues", norm=norm, aspect="auto", interpolation="nearest")
    bar = figure.colorbar(image, ax=ax, label=label, pad=0.02)
    if logarithmic:
        plain_log_ticks(bar.ax.yaxis)
    ax.vlines(np.arange(k, len(table), k) - 0.5, -0.5, k - 0.5, color=GREY, lw=0.5)
    across, down = range(0, len(table), len(table) // 90 + 1), range(0, k, k // 25 + 1)
    ax.set_xticks(across, [text(table.index[i], 2) for i in across], rotation=90, fontsize=8)
    ax.set_yticks(down, [text(table.columns[j], 2) for j in down], fontsize=8)
    ax.set_ylabel("equation")
    return figure


def tail_check(checks: Mapping[str, Any], ax: Any) -> Figure:
    """Replications of the largest standardised residual, against its observed value."""
    figure, ax = one_panel(ax)
    everything = np.concatenate([(*c.replicated, c.observed.mean()) for c in checks.values()])
    bins = np.geomspace(everything.min(), np.quantile(everything, 0.998), 45)
    for (label, check), colour in zip(checks.items(), (RED, BLUE), strict=False):
        _outline(ax, check.replicated, bins, colour, f"{label}, p = {check.pvalue:.3f}")
        ax.axvline(check.observed.mean(), color=colour, ls="--", label=f"observed, {label}")
    ax.set(xscale="log", xlabel="largest |residual| / σ", yticks=[], title="Tail check")
    plain_log_ticks(ax.xaxis)
    _legend_above_bars(ax)
    return figure
