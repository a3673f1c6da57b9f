"""The figure of a predictive check."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from cultivars.plots.style import BLUE, RED, panels, text
from cultivars.protocols import Array

_WIDE = 1e3


def replications(
    statistics: Sequence[str],
    names: Sequence[str],
    observed: Array,
    replicated: Array,
    pvalues: Array,
) -> Figure:
    """A row a series and a column a statistic: the central 98% of replications, and the data."""
    figure, axes = panels(observed.size, 2.7, 2.0, columns=len(statistics))
    for ax, (j, i) in zip(axes, np.ndindex(len(names), len(statistics)), strict=True):
        values, seen, label = replicated[:, i, j], observed[i, j], text(statistics[i])
        values = values[np.isfinite(values)]
        if len(values) and np.quantile(np.abs(values), 0.9) > _WIDE * max(
            abs(seen), np.abs(values).min()
        ):
            # Explosive replications span many orders of magnitude.
            signed = bool(values.min() <= 0 or seen <= 0)
            values, seen = (np.sign(x) * np.log10(signed + np.abs(x)) for x in (values, seen))
            label = f"signed log10(1 + |{label}|)" if signed else f"log10 {label}"
        span = np.quantile(values, [0.01, 0.99]) if len(values) else [seen]
        ax.hist(values, 25, range=(min(*span, seen), max(*span, seen)), color=BLUE, alpha=0.6)
        ax.axvline(seen, color=RED)
        ax.set_title(f"{text(names[j])}: p = {pvalues[i, j]:.2f}", loc="left", fontsize=10)
        ax.set(xlabel=label, yticks=[])
    return figure
