"""Numbers as they are written: decimal points or commas, thousands marks, and signs for missing."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from cultivars.exceptions import DataError

MISSING = {"", ".", "..", "...", ":", "NA", "N/A", "n/a", "n.a.", "#N/A", "ND"}
MISSING |= {"NaN", "nan", "NULL", "null"}
SPACES = " \u00a0\u202f'’"
"""What separates thousands under either decimal mark."""

UNCLEAR = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"
"""1.234 and 1,234: a little over one, or over a thousand."""

_OTHER = {".": ",", ",": "."}
_TRUTH = {"true": "1", "false": "0"}


def as_numbers(column: pd.Series) -> pd.Series:
    """A column of text as numbers if every cell is one or is missing, and otherwise as it is."""
    cells = _plain(column)
    with suppress(pa.ArrowInvalid):
        text = pa.array(cells)
        numbers = np.array(text.cast(pa.float64()))
        if (numbers == np.floor(numbers)).all():
            with suppress(pa.ArrowInvalid):
                numbers = np.array(text.cast(pa.int64()))
        return pd.Series(numbers, column.index, name=column.name)
    if (words := cells.str.lower()).dropna().isin(_TRUTH).all():
        return as_numbers(words.replace(_TRUTH))
    return column if column.str.isascii().all() else column.str.normalize("NFC")


def non_numbers(column: pd.Series) -> pd.Series:
    """The cells of a text column that keep it from being numbers."""
    cells = _plain(column)
    return column[cells.notna() & pd.to_numeric(cells, errors="coerce").isna()]


def with_decimal_points(table: pd.DataFrame, separator: str | None) -> pd.DataFrame:
    """`table`, of text, with 1,5 as 1.5 and 1,234.5 as 1234.5.

    A cell such as 1,234 is read as the other cells of its column, or else of the file, show.
    """
    marked = [name for name, c in table.items() if c.str.contains(f"[,{SPACES}]").any()]
    if not marked and separator != ";":
        return table
    columns = {name: _Marks(column) for name, column in table.items()}
    columns = {name: marks for name, marks in columns.items() if marks.is_numeric}
    decimals = {mark for marks in columns.values() for mark in marks.decimals}
    thousands = {mark for marks in columns.values() for mark in marks.thousands()}
    if separator == "," and decimals == {"."}:
        thousands.add(",")
    if separator != ";" and not decimals:
        decimals.add(".")
    table = table.copy()
    for name, marks in columns.items():
        table[name] = marks.rewritten(marks.decimals or decimals, thousands)
    return table


def _plain(column: pd.Series) -> pd.Series:
    return column.mask(column.isin(MISSING)).str.replace("−", "-")


class _Marks:
    """Which cells of a column are numbers under each decimal mark."""

    def __init__(self, column: pd.Series) -> None:
        self.column = column
        self.fits = {mark: column.str.fullmatch(self._pattern(mark)) for mark in _OTHER}
        self.only = {mark: self.fits[mark] & ~self.fits[other] for mark, other in _OTHER.items()}
        self.decimals = {mark for mark, cells in self.only.items() if cells.any()}
        n_numbers = (self.fits["."] | self.fits[","]).sum()
        self.is_numeric = 2 * n_numbers > column.count() - column.isin(MISSING).sum()

    @staticmethod
    def _pattern(decimal: str) -> str:
        grouped = rf"[1-9]\d{{0,2}}(?:[{_OTHER[decimal]}{SPACES}]\d{{3}})+"
        fraction = rf"[{decimal}]\d+"
        return rf"[-+−]?(?:(?:\d+|{grouped})(?:{fraction})?|{fraction})(?:[eE][-+]?\d+)?"

    def thousands(self) -> set[str]:
        """The marks that some cell uses, beyond doubt, between thousands."""
        return {
            _OTHER[mark]
            for mark in self.decimals
            if self.column[self.only[mark]].str.contains(_OTHER[mark], regex=False).any()
        }

    def rewritten(self, decimals: set[str], thousands: set[str]) -> pd.Series:
        """The column in plain form, given the marks that are known to be of each kind."""
        column, has_comma = self.column, self.only[","]
        both = self.fits["."] & self.fits[","]
        for mark, other in _OTHER.items():
            unclear = both & column.str.contains(mark, regex=False)
            is_decimal = decimals == {mark}
            if unclear.any() and not (is_decimal or (decimals == {other} and mark in thousands)):
                raise self._unclear(unclear.idxmax())
            if is_decimal == (mark == ","):
                has_comma = has_comma | unclear
        if has_comma.any():
            points = column.str.replace(".", "", regex=False).str.replace(",", ".", regex=False)
            column = column.mask(has_comma, points)
        if column.str.contains(f"[,{SPACES}]").any():
            bare = column.str.replace(f"[,{SPACES}]", "", regex=True)
            column = column.mask(self.fits["."] | self.fits[","], bare)
        return column

    def _unclear(self, line: int) -> DataError:
        return DataError(
            f"{self.column.index.name} {line}, column {self.column.name!r}: the mark in "
            f"{self.column[line]!r} may separate thousands or decimals. Save the file with commas "
            "between columns, decimal points, and no thousands separators."
        )
