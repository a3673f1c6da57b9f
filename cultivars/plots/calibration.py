"""Whether outcomes fell where forecasts said that they would."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import binom

from cultivars.plots.style import BLUE, GREY, RED, legend_below, panels, set_title, title_above
from cultivars.protocols import Array


def pit_histograms(pit: Array, names: Sequence[str], bins: int, horizon: int) -> Figure:
    """A panel for each column of `pit` (origins, k), against the uniform density.

    The dotted lines hold 90% of a bar's heights if origins are independent. That fails beyond
    one step, where forecasts overlap, so they are not drawn there.
    """
    n, k = pit.shape
    figure, axes = panels(k, *((4.6, 3.0) if k <= 6 else (3.0, 2.1)))
    limits = np.array(binom.interval(0.9, n, 1 / bins)) * bins / n
    for ax, name, values in zip(axes, names, pit.T, strict=True):
        ax.hist(values, bins, range=(0, 1), density=True, color=BLUE, alpha=0.6, edgecolor="white")
        ax.axhline(1, color=RED, lw=1.4, label="calibrated")
        if horizon == 1:
            ax.hlines(limits, 0, 1, color=GREY, lw=1, linestyle=":", label="90% range by chance")
        ax.set(xlim=(0, 1), xticks=[0, 0.5, 1])
        set_title(ax, name)
    title_above(figure, f"PIT of {n} forecasts, {horizon} step{'s' * (horizon > 1)} ahead")
    legend_below(axes[0])
    return figure
