"""A document as terminal text."""

import shutil
import textwrap

from rich.console import Console
from rich.table import Table
from rich.text import Text

from cultivars.report.document import Document, Grid

_PROSE_WIDTH = 80
_UNLIMITED = 100_000


def show(document: Document) -> None:
    """Print to standard output. A table takes the width that it needs, so no number is cut."""
    console = Console(width=_UNLIMITED, height=_UNLIMITED)
    width = min(shutil.get_terminal_size().columns, _PROSE_WIDTH)
    console.print(Text(printable(document.title), "bold"))
    for section in document.sections:
        console.print(Text(f"\n{section.heading}", "bold underline"))
        for paragraph in map(printable, section.paragraphs):
            lines = textwrap.wrap(paragraph, width, break_long_words=False, break_on_hyphens=False)
            console.print(Text("\n".join(lines)))
        for grid in section.grids:
            console.print(Text(f"\n{printable(grid.caption)}".rstrip(), "bold"))
            console.print(_table(grid))


def printable(text: str) -> str:
    """`text` on one line, with control characters spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _table(grid: Grid) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for j, name in enumerate(grid.header):
        table.add_column(Text(printable(name)), justify="right" if j else "left")
    for row in grid.rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table
