"""A frame as CSV that is safe to open in a spreadsheet."""

import re
from collections.abc import Hashable

import pandas as pd

_FORMULA = re.compile(r"(?!-\d+\.?\d*(e[-+]?\d+)?\Z)\s*[-=+@]")


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """The columns of `frame`. Text that would be run as a formula gets an apostrophe first."""
    return (
        frame.map(_inert).rename(columns=_inert).to_csv(index=False, lineterminator="\n").encode()
    )


def _inert(cell: Hashable) -> Hashable:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
