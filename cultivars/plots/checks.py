"""The figure of a predictive check."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from cultivars.plots.labels import text
from cultivars.plots.style import BLUE, FAINT, RED, legend_below, panels, set_title
from cultivars.protocols import Array

_WIDE = 1e3
_MOST_HISTOGRAMS = 100
_CORNER = {"ha": "right", "va": "top", "fontsize": 9, "backgroundcolor": "white"}


def replications(
    statistics: Sequence[str],
    names: Sequence[str],
    observed: Array,
    replicated: Array,
    pvalues: Array,
) -> Figure:
    """A row a series and a column a statistic: the central 98% of replications, and the data.

    Past 100 such panels, there is one a statistic, with each series' p-value.
    """
    if observed.size > _MOST_HISTOGRAMS:
        return _by_series(statistics, names, pvalues)
    figure, axes = panels(observed.size, 2.7, 2.0, columns=len(statistics))
    for ax, (j, i) in zip(axes, np.ndindex(len(names), len(statistics)), strict=True):
        values, seen, label = replicated[:, i, j], observed[i, j], text(statistics[i], 2.7)
        values = values[np.isfinite(values)]
        if len(values) and np.quantile(np.abs(values), 0.9) > _WIDE * max(
            abs(seen), np.abs(values).min()
        ):
            # Explosive replications span many orders of magnitude.
            signed = bool(values.min() <= 0 or seen <= 0)
            values, seen = (np.sign(x) * np.log10(signed + np.abs(x)) for x in (values, seen))
            label = f"signed log10(1 + |{label}|)" if signed else f"log10 {label}"
        span = np.quantile(values, [0.01, 0.99]) if len(values) else [seen]
        counts, edges = np.histogram(values, np.histogram_bin_edges([*span, seen], 25))
        ax.stairs(counts, edges, fill=True, color=BLUE, alpha=0.6, label="replications")
        ax.axvline(seen, color=RED, label="data")
        ax.text(1, 0.98, f"p = {pvalues[i, j]:.2f}", transform=ax.transAxes, **_CORNER)
        ax.set(xlabel=label, yticks=[], ylim=(0, 1.2 * counts.max(initial=1)))
        ax.locator_params(axis="x", nbins=4)
        set_title(ax, names[j])
    legend_below(axes[0])
    return figure


def _by_series(statistics: Sequence[str], names: Sequence[str], pvalues: Array) -> Figure:
    figure, axes = panels(len(statistics), 2.7, 1.2 + 0.17 * len(names), columns=len(statistics))
    for ax, statistic, own in zip(axes, statistics, pvalues, strict=True):
        ax.axvspan(0.025, 0.975, color=BLUE, alpha=0.15, lw=0, label="central 95% of replications")
        ax.plot(own, range(len(names)), "o", ms=4, color=RED, label="data")
        ax.set(xlabel="p-value", xlim=(-0.05, 1.05), ylim=(len(names) - 0.5, -0.5))
        ax.set_yticks(range(len(names)), [text(name, 2) * (ax is axes[0]) for name in names])
        ax.grid(axis="y", color=FAINT, lw=0.6)
        set_title(ax, statistic)
    legend_below(axes[0])
    return figure
