"""Showing an object as a table, in a terminal and in a notebook."""

import html
from collections.abc import Sequence

import pandas as pd

type Overview = tuple[Sequence[str], pd.DataFrame, Sequence[str]]
"""The lines above a table, the table, and the lines below it."""


class Tabulated:
    """Gives both reprs from one `_overview`."""

    _float_format = "{:.4g}"

    def _overview(self) -> Overview:
        raise NotImplementedError

    def __repr__(self) -> str:
        above, table, below = self._overview()
        return "\n".join([*above, table.to_string(float_format=self._float_format.format), *below])

    def _repr_html_(self) -> str:
        above, table, below = self._overview()
        heading, footer = ("<br>".join(map(html.escape, lines)) for lines in (above, below))
        shown = table.to_html(float_format=self._float_format.format)
        return f"<p>{heading}</p>{shown}<p>{footer}</p>"
