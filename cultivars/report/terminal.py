"""A document as terminal text. Charts and their tables' finer detail are left to the page."""

import shutil
import textwrap

from rich.console import Console
from rich.table import Table
from rich.text import Text

from cultivars.plots.labels import printable
from cultivars.report.document import Cell, Document, Grid, Section

_PROSE_WIDTH = 80
_UNLIMITED = 100_000


def show(document: Document) -> None:
    """Print to standard output. A table takes the width that it needs, so no number is cut."""
    console = Console(width=_UNLIMITED, height=_UNLIMITED)
    console.print(Text(printable(document.title), "bold"))
    console.print(_prose(document.subtitle))
    for section in (*document.background, *document.results):
        _show_section(console, section)


def _show_section(console: Console, section: Section) -> None:
    grids = [grid for grid in section.grids if grid.printed]
    if not (section.paragraphs or section.points or grids):
        return
    console.print(Text(f"\n{section.heading}", "bold underline"))
    for paragraph in section.paragraphs:
        console.print(_prose(paragraph))
    for point in section.points:
        console.print(_prose(point, marker="- "))
    for grid in grids:
        console.print(Text(f"\n{printable(grid.caption)}" if grid.caption else "", "bold"))
        console.print(_table(grid))
    if grids and section.notes:
        console.print("", _prose(" ".join(section.notes)), sep="\n")


def _prose(text: str, marker: str = "") -> Text:
    wrapper = textwrap.TextWrapper(
        min(shutil.get_terminal_size().columns, _PROSE_WIDTH),
        initial_indent=marker,
        subsequent_indent=" " * len(marker),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return Text(wrapper.fill(printable(text)))


def _table(grid: Grid) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for j, name in enumerate(grid.header):
        table.add_column(Text(printable(name)), justify="right" if j else "left")
    for row in grid.rows:
        table.add_row(*map(_cell, row))
    return table


def _cell(cell: Cell) -> Text:
    return Text(printable(cell)) if isinstance(cell, str) else Text(cell.text, "bold")
