"""Impulse responses and decompositions."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cultivars.exceptions import SpecificationError
from cultivars.plots.fan import draw_bands, finish_panel, legend_below, series_panels
from cultivars.plots.style import GREY, panels, text
from cultivars.protocols import Array

_MOST_PANELS = 100


def responses(
    quantiles: Array, bands: Sequence[float], series: Sequence[str], shocks: Sequence[str]
) -> Figure:
    """`quantiles` is (horizons, series, shocks, levels). Several shocks get a column each."""
    n, horizons = len(series) * len(shocks), pd.RangeIndex(len(quantiles))
    if n > _MOST_PANELS:
        raise SpecificationError(f"That makes {n} panels. Choose some by shocks= or responses=.")
    figure, axes = panels(n, 3.2, 2.2, len(shocks)) if len(shocks) > 1 else series_panels(n)
    for ax, (i, j) in zip(axes, np.ndindex(len(series), len(shocks)), strict=True):
        draw_bands(ax, horizons, quantiles[:, i, j], bands, always=True)
        ax.axhline(0, color=GREY, lw=0.6)
        finish_panel(
            ax, f"{series[i]} to {shocks[j]}", horizons, n if len(shocks) == 1 else _MOST_PANELS
        )
    legend_below(figure, axes[0])
    return figure


def stacked(parts: Any, total: str | None = None) -> Figure:
    """`parts` (horizon or time, response, shock), with those below zero stacked downwards."""
    across, shocks = parts.indexes[parts.dims[0]], parts["shock"].data
    figure, axes = series_panels(parts.shape[1])
    colours = plt.get_cmap("tab10" if len(shocks) <= 10 else "tab20")
    for ax, name, values in zip(
        axes, parts["response"].data, parts.data.swapaxes(0, 1), strict=True
    ):
        for side, labelled in ((values.clip(min=0), True), (values.clip(max=0), False)):
            for j, top in enumerate(side.cumsum(axis=1).T):
                colour = "#cccccc" if shocks[j] == "other" else colours(j % 20)
                label = (
                    f"\u200b{text(shocks[j])}" if labelled else None
                )  # a leading _ would hide it
                ax.fill_between(across, top - side[:, j], top, color=colour, lw=0, label=label)
        if total:
            ax.plot(across, values.sum(axis=1), color="black", lw=0.8, label=total)
        finish_panel(ax, name, across, len(axes))
    legend_below(figure, axes[0])
    return figure
