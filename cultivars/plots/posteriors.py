"""Figures of parameters' draws. Mappings hold one entry for each fit that is compared."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from cultivars.plots.style import BLUE, GREY, RED, one_panel, panels, text
from cultivars.protocols import Array


def _histograms(ax: Any, draws: Mapping[str, Array], truth: float | None) -> None:
    low, high = np.quantile(np.concatenate(list(draws.values())), [0.002, 0.998])
    for (label, values), colour in zip(draws.items(), (RED, BLUE), strict=False):
        ax.hist(values, 50, range=(low, high), density=True, alpha=0.55, color=colour, label=label)
    _mark_truth(ax, truth)
    ax.set_yticks([])


def _mark_truth(ax: Any, truth: float | None) -> None:
    if truth is not None:
        ax.axvline(truth, color=GREY, ls="--", label="truth")


def coefficients(draws: Mapping[str, Array], names: Sequence[str], truth: Array | None) -> Figure:
    """A histogram for each column of the (draws, coefficients) arrays."""
    figure, axes = panels(len(names), 4.0, 2.8)
    for j, ax in enumerate(axes):
        columns = {label: values[:, j] for label, values in draws.items()}
        _histograms(ax, columns, None if truth is None else truth[j])
        ax.set_title(text(names[j]), loc="left")
    axes[0].legend(frameon=False)
    return figure


def scale(draws: Mapping[str, Array], truth: float | None, ax: Any) -> Figure:
    """Histograms of σ²."""
    figure, ax = one_panel(ax)
    _histograms(ax, {f"{label} (mean {v.mean():.3g})": v for label, v in draws.items()}, truth)
    ax.set(xlabel="σ²", title="Squared scale of the errors")
    ax.legend(frameon=False)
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
    figure, ax = one_panel(ax, width=float(np.clip(0.3 * len(table), 6, 16)))
    values, k = table.to_numpy().T, table.shape[1]
    norm = (
        LogNorm(max(values.min(), values.max() / 1000), clip=True)
        if logarithmic
        else Normalize(0, 1)
    )
    image = ax.imshow(values, cmap="Blues", norm=norm, aspect="auto", interpolation="nearest")
    figure.colorbar(image, ax=ax, label=label)
    ax.vlines(np.arange(k, len(table), k) - 0.5, -0.5, k - 0.5, color=GREY, lw=0.5)
    across, down = range(0, len(table), len(table) // 90 + 1), range(0, k, k // 25 + 1)
    ax.set_xticks(across, [text(table.index[i]) for i in across], rotation=90, fontsize=7)
    ax.set_yticks(down, [text(table.columns[j]) for j in down], fontsize=7)
    ax.set_ylabel("equation")
    return figure


def tail_check(checks: Mapping[str, Any], ax: Any) -> Figure:
    """Replications of the largest standardised residual, against its observed value."""
    figure, ax = one_panel(ax)
    everything = np.concatenate([(*c.replicated, c.observed.mean()) for c in checks.values()])
    bins = np.geomspace(everything.min(), np.quantile(everything, 0.998), 45)
    for (label, check), colour in zip(checks.items(), (RED, BLUE), strict=False):
        ax.hist(
            check.replicated,
            bins,
            alpha=0.5,
            color=colour,
            label=f"{label}, p = {check.pvalue:.3f}",
            weights=np.full(len(check.replicated), 1 / len(check.replicated)),
        )
        ax.axvline(check.observed.mean(), color=colour, ls="--", label=f"observed, {label}")
    ax.set(xscale="log", xlabel="largest |residual| / σ", yticks=[], title="Tail check")
    ax.legend(frameon=False)
    return figure
