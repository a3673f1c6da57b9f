"""The content that the terminal and the page both show."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Grid:
    """A table of text. The first column holds labels, and the others numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


@dataclass(frozen=True)
class Section:
    heading: str
    paragraphs: Sequence[str] = ()
    grids: Sequence[Grid] = ()


@dataclass(frozen=True)
class Document:
    title: str
    sections: Sequence[Section]


def counted(n: int, noun: str) -> str:
    """1 lag, 2 lags."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"
