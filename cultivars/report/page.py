"""A document as one HTML page that needs no other file."""

import base64
import io
from collections.abc import Sequence
from importlib.resources import files

import jinja2
import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from cultivars import __version__
from cultivars.report.document import Document


def png_bytes(figure: Figure) -> bytes:
    """The image of `figure`, which is then closed."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    plt.close(figure)
    return buffer.getvalue()


def page_bytes(document: Document, png: bytes, caption: str, warnings: Sequence[str]) -> bytes:
    """The page, with the figure after the first section."""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
    return template.render(
        document=document,
        image=base64.b64encode(png).decode(),
        caption=caption,
        warnings=warnings,
        version=__version__,
    ).encode(errors="replace")
