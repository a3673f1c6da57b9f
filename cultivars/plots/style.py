"""What the figures share."""

import math
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

BLUE, RED, GREY = "#2a6f97", "#c1440e", "#444444"


def panels(
    n: int, width: float = 4.6, height: float = 3.2, columns: int | None = None
) -> tuple[Figure, list[Any]]:
    """A figure with `n` axes, by default in a roughly square grid."""
    columns = columns or (n if n <= 3 else math.ceil(math.sqrt(n)))
    rows = math.ceil(n / columns)
    figure = plt.figure(figsize=(width * columns, height * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, i + 1) for i in range(n)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def one_panel(ax: Any = None, width: float = 7.0) -> tuple[Figure, Any]:
    """`ax` with its figure, or new ones."""
    if ax is not None:
        return ax.get_figure(root=True), ax
    figure, [ax] = panels(1, width, 4.0)
    return figure, ax


def text(label: object) -> str:
    """A user's label, kept from being read as mathematics."""
    return str(label).replace("$", r"\$")
