"""Impulse responses and decompositions."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from cultivars.exceptions import SpecificationError
from cultivars.plots.fan import draw_bands, finish_panel, series_panels
from cultivars.plots.labels import text
from cultivars.plots.style import GREY, legend_below, panels, title_above
from cultivars.protocols import Array

_MOST_PANELS, _MOST_STACKED_UP = 100, 4
_OTHER = "#d9d9d9"


def responses(
    quantiles: Array, bands: Sequence[float], series: Sequence[str], shocks: Sequence[str]
) -> Figure:
    """`quantiles` is (horizons, series, shocks, levels). Several shocks get a column each."""
    n, horizons = len(series) * len(shocks), pd.RangeIndex(len(quantiles))
    if n > _MOST_PANELS:
        raise SpecificationError(f"That makes {n} panels. Choose some by shocks= or responses=.")
    figure, axes = panels(n, 3.2, 2.2, len(shocks)) if len(shocks) > 1 else series_panels(n)
    for ax, (i, j) in zip(axes, np.ndindex(len(series), len(shocks)), strict=True):
        time, values = _with_width(horizons, quantiles[:, i, j])
        draw_bands(ax, time, values, bands, always=True)
        ax.axhline(0, color=GREY, lw=0.6)
        title = f"{shocks[j]} → {series[i]}"
        finish_panel(ax, title, horizons, n if len(shocks) == 1 else _MOST_PANELS)
    title_above(figure, "Responses by horizon (shock → series)")
    if bands:
        legend_below(axes[0])
    return figure


def stacked(parts: Any, total: str | None = None) -> Figure:
    """`parts` (horizon or time, response, shock), with those below zero stacked downwards.

    They are contributions to a `total`, or else shares.
    """
    across, k = parts.indexes[parts.dims[0]], parts.shape[1]
    labels, colours, values = _coloured(parts["shock"].data.tolist(), parts.data)
    across, values = _with_width(across, values)
    wide = total is not None and k <= _MOST_STACKED_UP  # many dates need the room
    figure, axes = panels(k, 10.0, 3.6 if k == 1 else 2.5, 1) if wide else series_panels(k)
    for ax, name, own in zip(axes, parts["response"].data, values.swapaxes(0, 1), strict=True):
        _stack(ax, across, own, labels, colours)
        if total:
            ax.plot(across, own.sum(axis=1), color="black", lw=0.8 if wide else 0.4, label=total)
        finish_panel(ax, name, across, 1 if wide else k)
        if not total:
            ax.set_ylim(0, 1)
            ax.yaxis.set_major_formatter(PercentFormatter(1))
    title_above(figure, "Contributions of each shock" if total else "Variance shares by horizon")
    legend_below(axes[0])
    return figure


def _stack(ax: Any, across: pd.Index, values: Array, labels: list[str], colours: list[Any]) -> None:
    """An area a column, on both sides of zero. `stackplot` takes seconds over many panels."""
    ax.xaxis.update_units(across)
    x, values = np.asarray(ax.convert_xunits(across), dtype=float), np.nan_to_num(values)
    sides = [side for side in (values.clip(min=0), values.clip(max=0)) if side.any()] or [values]
    edges = np.pad(np.cumsum(sides, axis=2), [(0, 0), (0, 0), (1, 0)])
    for j, (label, colour) in enumerate(zip(labels, colours, strict=True)):
        outlines = [np.c_[np.r_[x, x[::-1]], np.r_[e[:, j], e[::-1, j + 1]]] for e in edges]
        area = PolyCollection(outlines, label=label, facecolor=colour, lw=0)
        area.sticky_edges.y[:] = [0]
        ax.add_collection(area, autolim=False)
    ax.update_datalim([(x.min(), edges.min()), (x.max(), edges.max())])
    ax.autoscale()


def _with_width(across: pd.Index, values: Array) -> tuple[pd.Index, Array]:
    """A lone horizon is drawn as a short stretch."""
    if len(across) > 1:
        return across, values
    return pd.Index([across[0] - 0.25, across[0] + 0.25]), values[[0, 0]]


def _coloured(shocks: list[str], values: Array) -> tuple[list[str], list[Any], Array]:
    """A colour of its own for each shock. If there are too few, the least shocks share one."""
    shades = list(map(plt.get_cmap("tab20"), range(20)))
    palette: list[Any] = [*shades[::2], *shades[1::2]]
    palette[17] = "#393b79"  # in place of a grey like that of "other"
    if len(shocks) > len(palette):
        sizes = np.abs(values).sum(axis=0)
        largest_share = (sizes / sizes.sum(axis=1, keepdims=True)).max(axis=0)
        ranked = [j for j in np.argsort(-largest_share) if shocks[j] != "other"]
        kept = sorted(ranked[: len(palette) - 1])
        values = np.dstack([values[..., kept], np.delete(values, kept, axis=2).sum(axis=2)])
        shocks = [*(shocks[j] for j in kept), "other"]
    colours = [_OTHER if name == "other" else palette[j] for j, name in enumerate(shocks)]
    return [f"\u200b{text(name, 3)}" for name in shocks], colours, values  # a leading _ hides one
