"""Charts as the bytes of image files."""

import io
import warnings
from typing import Any

import matplotlib.pyplot as plt

from cultivars.report.document import Chart

# Text stays text, for the reader's browser to draw, and the same chart gives the same bytes.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "cultivars"}


def png_bytes(chart: Chart) -> bytes:
    return _saved(chart, format="png", dpi=110)


def svg_bytes(chart: Chart) -> bytes:
    with plt.rc_context(_SVG), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return _saved(chart, format="svg", dpi=200, metadata={"Date": None})


def _saved(chart: Chart, **options: Any) -> bytes:
    figure, buffer = chart.draw(), io.BytesIO()
    figure.savefig(buffer, **options)
    plt.close(figure)
    return buffer.getvalue()
