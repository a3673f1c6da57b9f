"""A document as one HTML page that needs no other file."""

import base64
from collections.abc import Sequence

import jinja2

from cultivars import __version__
from cultivars.plots.labels import printable
from cultivars.report.document import Chart, Document
from cultivars.report.images import svg_bytes


def page_bytes(document: Document, warnings: Sequence[str]) -> bytes:
    """The page. Every text is escaped, and each chart is an image, in which nothing can run."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"address": _address, "plain": printable}
    template = environment.get_template("page.html")
    return template.render(document=document, warnings=warnings, version=__version__).encode()


def _address(chart: Chart) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg_bytes(chart)).decode()}"
