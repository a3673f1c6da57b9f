"""The content that the terminal and the page both show."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_INCHES = (4.8, 2.8)  # legible on a phone, and two fit across a sheet of paper


@dataclass(frozen=True)
class Chart:
    """A figure, which is drawn only if it is to be saved."""

    description: str
    draw: Callable[[], "Figure"]

    @classmethod
    def on_panel(cls, description: str, plot: Callable[..., object]) -> Self:
        """What `plot(ax=...)` draws, at the size that the page shows."""

        def draw() -> "Figure":
            from cultivars.plots.style import one_panel

            figure, ax = one_panel(None, *_INCHES)
            plot(ax=ax)
            return figure

        return cls(description, draw)


@dataclass(frozen=True)
class Strong:
    """A cell that stands out, with a smaller `note` beneath it, or in the colour of an `alert`."""

    text: str
    note: str = ""
    alert: bool = False


type Cell = str | Strong


@dataclass(frozen=True)
class Grid:
    """A table of text, whose first column holds words and the others numbers.

    The page sets `chart` beside it. The terminal leaves it out unless it is `printed`.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    chart: Chart | None = None
    printed: bool = True


@dataclass(frozen=True)
class Section:
    """Paragraphs, then a list of `points`, tables and charts, and last the `notes` on them."""

    heading: str
    paragraphs: Sequence[str] = ()
    grids: Sequence[Grid] = ()
    points: Sequence[str] = ()
    charts: Sequence[Chart] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Document:
    """The page opens with the `results`. The terminal ends with them, so that they stay in view."""

    title: str
    subtitle: str
    results: Sequence[Section]
    background: Sequence[Section]
