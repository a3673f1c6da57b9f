"""What the figures share."""

import math
from functools import cache, partial
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from matplotlib.transforms import offset_copy
from rich.cells import cell_len

from cultivars.plots.labels import text

BLUE, RED, GREY, FAINT = "#2a6f97", "#c1440e", "#444444", "#e4e4e4"
_MANY_PANELS = 24  # past this, a layout that measures every label takes longer than the drawing
_LEFT, _RIGHT, _ABOVE, _BELOW = 0.8, 0.1, 0.48, 0.47  # inches around each such panel
_STRIP = 0.3  # inches for the figure's title, and for its legend
_X_LABEL_DROP, _Y_LABEL_REACH = -20, -42  # points past the tick labels

# Fonts of Linux, macOS and Windows for the scripts that matplotlib's own font lacks.
_OTHER_SCRIPTS = (
    *("Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "Arial Unicode MS"),
    *("Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
)


def panels(
    n: int, width: float = 4.6, height: float = 3.2, columns: int | None = None
) -> tuple[Figure, list[Any]]:
    """A figure with `n` axes, by default in a roughly square grid."""
    columns = columns or (n if n <= 3 else math.ceil(math.sqrt(n)))
    rows = math.ceil(n / columns)
    layout = "none" if n > _MANY_PANELS else "constrained"
    figure = plt.figure(figsize=(width * columns, height * rows), layout=layout)
    with plt.rc_context({"font.family": _fonts()}):
        axes = [figure.add_subplot(rows, columns, i + 1) for i in range(n)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[:].set_color("#999999")
        ax.tick_params(color="#999999", labelcolor=GREY, labelsize=9, labelfontfamily=_fonts())
        ax.set_axisbelow(True)
        if n > _MANY_PANELS:
            _place_labels(ax)
    _set_margins(figure, _STRIP)
    return figure, axes


def _set_margins(figure: Any, footer: float) -> None:
    """Of a figure with many panels."""
    if len(figure.axes) > _MANY_PANELS:
        rows, columns = figure.axes[0].get_gridspec().get_geometry()
        width, height = figure.get_size_inches()
        across, down = _LEFT + _RIGHT, _ABOVE + _BELOW
        figure.subplots_adjust(
            left=_LEFT / width,
            right=1 - _RIGHT / width,
            top=1 - (_STRIP + _ABOVE) / height,
            bottom=(footer + _BELOW) / height,
            wspace=across / (width / columns - across),
            hspace=down / ((height - _STRIP - footer) / rows - down),
        )


def _place_labels(ax: Any) -> None:
    """To place an axis label itself, even an empty one, matplotlib works out the ticks anew."""
    shifted = partial(offset_copy, ax.transAxes, ax.figure, units="points")
    ax.xaxis.set_label_coords(0.5, 0, shifted(y=_X_LABEL_DROP))
    ax.yaxis.set_label_coords(0, 0.5, shifted(x=_Y_LABEL_REACH))


def one_panel(ax: Any = None, width: float = 7.0, height: float = 4.0) -> tuple[Figure, Any]:
    """`ax` with its figure, or new ones."""
    if ax is not None:
        return ax.get_figure(root=True), ax
    figure, [ax] = panels(1, width, height)
    return figure, ax


def set_title(ax: Any, name: object) -> None:
    """A user's label above a panel, and no wider than it."""
    columns = ax.get_gridspec().ncols
    label = text(name, ax.figure.get_figwidth() / columns - 0.4, wrap=True)
    settled = len(ax.figure.axes) > _MANY_PANELS and not _shows_power_of_ten(ax.yaxis)
    ax.set_title(label, loc="left", fontsize=11, y=1 if settled else None)  # None measures it all


def title_above(figure: Figure, title: str) -> None:
    """Over all the panels, however tall the figure is."""
    figure.suptitle(
        title, y=None if figure.get_layout_engine() else 1 - 0.1 / figure.get_figheight()
    )


def _shows_power_of_ten(axis: Any) -> bool:
    formatter = axis.get_major_formatter()
    formatter.set_locs(axis.get_majorticklocs())
    return bool(formatter.get_offset())


def legend_below(ax: Any) -> None:
    """The entries of `ax`, in as many columns as fit. The figure grows by the further rows."""
    figure, (handles, labels) = ax.figure, ax.get_legend_handles_labels()
    widths = [0.6 + cell_len(label) / 12 for label in labels]
    room = figure.get_figwidth()
    columns = len(labels) if sum(widths) < room else max(1, int(room / max(widths)))
    further = 0.2 * ((len(labels) - 1) // columns)
    figure.set_figheight(figure.get_figheight() + further)
    _set_margins(figure, _STRIP + further)
    font = {"family": _fonts(), "size": 9}
    figure.legend(
        handles, labels, loc="outside lower center", ncols=columns, frameon=False, prop=font
    )


def plain_log_ticks(axis: Any) -> None:
    """0.2, 0.5, 1, 2 in place of powers of ten."""
    low, high = axis.get_view_interval()
    decades = math.log10(high / low)
    axis.set_major_locator(
        LogLocator(subs="all" if decades < 0.8 else (1, 2, 5) if decades < 2.5 else (1,))
    )
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def _fonts() -> list[str]:
    return [*plt.rcParams["font.family"], *_installed_for_other_scripts()]


@cache
def _installed_for_other_scripts() -> list[str]:
    installed = set(fontManager.get_font_names())
    return [name for name in _OTHER_SCRIPTS if name in installed]
