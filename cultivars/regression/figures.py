"""Figures across several Student-t fits, each under its name."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from cultivars.regression.student import StudentTRegressionResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_nu_panel(fits: Mapping[str, StudentTRegressionResult]) -> "Figure":
    """The posterior of ν in each fit."""
    from cultivars.plots.style import panels, text

    figure, axes = panels(len(fits), 3.2, 2.4)
    for (name, fit), ax in zip(fits.items(), axes, strict=True):
        fit.plot_nu(ax=ax)
        ax.set_title(text(name))
    return figure


def plot_weight_heatmap(
    fits: Mapping[str, StudentTRegressionResult], *, ax: Any = None
) -> "Figure":
    """The weights of each fit by date, which shows the dates that many series find unusual."""
    from cultivars.plots.residuals import weight_heatmap

    return weight_heatmap(
        pd.DataFrame({name: f.weights for name, f in fits.items()}).sort_index(), ax
    )
