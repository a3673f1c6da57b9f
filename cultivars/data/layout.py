"""Finding the table in a grid of text: under any title, and above any footnotes.

Below the column names, a row that holds a number or a date is never left out.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cultivars.data.labels import DATE_HEADERS, WORDED_DATE
from cultivars.data.numerals import MISSING, SPACES
from cultivars.exceptions import DataError

VALUE = rf"[-+−(.$€£ ]*\d(?:[-+−\d.,:/%)€{SPACES}]|[eEqQmMT][-+]?\d)*Z?|{WORDED_DATE}"
"""What is plainly meant for a number or a date, whether or not it can be read as one."""

MOST_NOTES = 100
"""The most lines of text above the table, and below it."""

_TOTALS = {"total", "totals", "grand total", "sum"}
_LAYOUT = "The file must hold one row of column names, then the data."


def table_in(grid: pd.DataFrame) -> pd.DataFrame:
    """The rows of data under their column names. They keep their line numbers."""
    filled = grid.notna() & (grid != "")
    rows = grid.loc[filled.any(axis=1), filled.any().cummax()]
    if len(rows) < 2:
        raise DataError(f"There are no rows of data. {_LAYOUT}")
    ends = _Ends(rows)
    top = ends.header()
    names = rows.loc[top].fillna("").str.normalize("NFC").str.replace(r"\s*\n\s*", " ", regex=True)
    body = rows.loc[top + 1 :].drop(ends.units(top) + ends.footnotes())
    _require_even_rows(body, names)
    used = (names != "") | filled.loc[body.index, names.index].any()
    _require_names(names[used], f"{rows.index.name} {top}".lower())
    body = body.loc[:, used].set_axis(list(names[used]), axis=1)
    _refuse_totals(body)
    return body.mask(body == "")


def refuse_empty_rows(grid: pd.DataFrame, table: pd.DataFrame) -> None:
    """Without dates to show a gap, a row of empty cells may be a missing observation."""
    empty = grid.loc[table.index[0] : table.index[-1]].drop(table.index)
    if len(lines := empty.index[empty.count(axis=1).clip(lower=1) >= table.shape[1]]):
        raise DataError(
            f"{grid.index.name} {lines[0]} has no values, and without dates it may be a missing "
            "period or a mere gap. Write NA in its cells, or delete it."
        )


class _Ends:
    """The first and last rows that are not empty, with the kind of each cell."""

    def __init__(self, rows: pd.DataFrame) -> None:
        if len(rows) > 6 * MOST_NOTES:
            rows = rows.iloc[np.r_[: 3 * MOST_NOTES, -3 * MOST_NOTES : 0]]
        cells = pd.Series(rows.to_numpy().ravel(), dtype="str")
        self.unit, self.lines = rows.index.name, rows.index.to_numpy()
        self.first = rows.iloc[:, 0].fillna("").str.lower().to_numpy()
        self.lengths = rows.count(axis=1).to_numpy()
        self.filled = (cells.fillna("") != "").to_numpy().reshape(rows.shape)
        self.values = cells.str.fullmatch(VALUE).to_numpy().reshape(rows.shape)
        self.words = self.filled & ~self.values & ~rows.isin(MISSING).to_numpy()
        n_values = self.values.sum(axis=0)
        self.numeric = (n_values > 0) & (3 * n_values >= self.words.sum(axis=0))
        # One stray word does not make a header of a row that starts with a date or a number.
        telling = self.words[:, :1] if self.numeric[0] else self.words[:, self.numeric]
        self.data = self.values[:, self.numeric].any(axis=1) & ~telling.any(axis=1)
        if not self.data.any():
            raise DataError(
                "There are no rows of numbers. Put commas, semicolons or tabs between the columns."
            )
        self.columns = np.flatnonzero(self.filled[self.data].any(axis=0))
        self.blocks = np.r_[0, np.cumsum(np.diff(self.lines) > 1)]  # between empty rows

    def header(self) -> int:
        """The line above the data that names the most columns. The first needs no name."""
        named = self.filled[:, self.columns[1:] if len(self.columns) > 1 else self.columns]
        counts = (named.sum(axis=1) * (self.words.any(axis=1) & ~self.data))[: MOST_NOTES + 1]
        observations = self.data & (self.values.sum(axis=1) >= min(2, self.numeric.sum()))
        if observations.any():
            counts = counts[: observations.argmax()]
        if not counts.any():
            raise self._no_names(int(self.data.argmax()))
        best, *others = self._likeliest(np.flatnonzero(counts == counts.max()))
        if others:
            raise DataError(
                f"{self.unit}s {self.lines[best]} and {self.lines[others[0]]} could each hold the "
                "column names. Delete the one that does not."
            )
        if not self.data[best:].any():
            raise self._no_names(int(self.data.argmax()))
        if not self.words[best, self.numeric].any() and self.first[best] not in DATE_HEADERS:
            raise self._no_names(best)
        return int(self.lines[best])

    def units(self, top: int) -> list[int]:
        """Lines of words alone above the first date. Without dates, they may be observations."""
        below = self.lines > top
        early = below & ~np.logical_or.accumulate(self.data & below) & ~self.values.any(axis=1)
        if self.first[~below][-1] in DATE_HEADERS:
            return self.lines[early & self.words.any(axis=1) & self.numeric[0]].tolist()
        if len(lines := self.lines[early & self.words[:, self.numeric].all(axis=1)]):
            raise DataError(
                f"{self.unit} {lines[0]} has text in place of every number. Delete it if it gives "
                "units, or write NA for values that are missing."
            )
        return []

    def footnotes(self) -> list[int]:
        """Lines of words after the last number, if they are set apart or have another shape."""
        last = np.flatnonzero(self.values.any(axis=1))[-1]
        lone = self.words[:, 0] & (self.filled.sum(axis=1) == 1) & (len(self.columns) > 1)
        apart = (self.blocks > self.blocks[last]) | (self.lengths != self.lengths[last])
        notes = self.words.any(axis=1) & (apart | lone & self.numeric[0])
        return self.lines[notes & (self.lines > self.lines[last])].tolist()

    def _likeliest(self, rows: Any) -> Sequence[int]:
        """Of rows that name as many columns, those that look most like a header, sign by sign."""
        if (late := self.values[rows].any(axis=1) & (rows > rows[0])).any():
            rows = rows[~late | np.isin(self.first[rows], list(DATE_HEADERS))]  # data, with a typo
        usual_length = np.median(self.lengths[self.data])
        for merit in (self.blocks, self.lengths == usual_length, -self.values.sum(axis=1)):
            rows = rows[merit[rows] == merit[rows].max()]
        dated = rows[np.isin(self.first[rows], list(DATE_HEADERS))]
        if len(dated) and self.first[dated[0]]:  # those with an empty first cell give units
            return [row for row in dated if self.first[row]]
        return list(rows)

    def _no_names(self, row: int) -> DataError:
        return DataError(
            f"{self.unit} {self.lines[row]} holds numbers, not column names. Put a row of names "
            "above the data; if dates run across the top, transpose the table."
        )


def _require_even_rows(body: pd.DataFrame, names: pd.Series) -> None:
    """A short or long row may have lost a separator, or gained one inside a number."""
    width = np.flatnonzero(names != "")[-1] + 1
    lengths, unit = body.count(axis=1), body.index.name
    beyond = body.iloc[:, width:].fillna("") != ""
    if (uneven := (lengths < width) | beyond.any(axis=1) & (unit == "Line")).any():
        line = uneven.idxmax()
        raise DataError(
            f"{unit} {line} has {lengths[line]} cells, but {unit.lower()} {names.name}, which "
            f"starts with {names.iloc[0][:40]!r}, names {width}. Give every row one cell for each "
            "name, and put quotation marks around a cell that holds the separator."
        )


def _require_names(names: pd.Series, where: str) -> None:
    if (unnamed := names.iloc[1:] == "").any():
        raise DataError(
            f"Column {unnamed.idxmax() + 1} has no name on {where}. Name it, or delete it."
        )
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise DataError(f"More than one column is named {repeated[0]!r}. Rename them.")


def _refuse_totals(body: pd.DataFrame) -> None:
    for name, label in body.iloc[-1].dropna().items():
        if label.lower().rstrip(":") in _TOTALS and (body[name] == label).sum() == 1:
            raise DataError(
                f"{body.index.name} {body.index[-1]} is a row of totals ({label!r}). Delete it."
            )
