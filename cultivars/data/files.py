"""Reading a data file into a frame."""

import csv
import io
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from cultivars.data.dates import is_dated, parse_dates, with_date_index
from cultivars.exceptions import DataError

type Rows = dict[int, list[str]]
"""Each row's cells, under the number of its line."""

_DATE_HEADERS = {"", "date", "observation_date", "time", "year", "quarter", "month", "period"}
_DATE_FORMATS = ("%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %Y")
MISSING = {"", ".", "..", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"}
_TOTALS = {"total", "totals", "grand total", "sum"}
_GROUPED = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_LAYOUT = "The file must hold one row of column names, then the data, and nothing else."


def read_table(path: Path) -> pd.DataFrame:
    """A UTF-8 CSV file with one header row, indexed by its dates if it has any.

    A first column with a name such as date, year or time is the index whatever it holds.
    """
    try:
        return _table(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (UnicodeError, csv.Error) as error:
        raise DataError(f"Cannot read {path} ({error}). Save it as UTF-8 CSV.") from None
    except DataError as error:
        raise DataError(f"{path}: {error}") from None


def as_numbers(column: pd.Series) -> pd.Series:
    """A column of text as numbers if every cell is one or is missing, and otherwise as it is."""
    if column.str.contains("_").any():  # Python would read 1_2 as 12
        return column
    cells = column.mask(column.isin(MISSING)).str.replace("−", "-").to_numpy(object)
    for kind in (np.int64, float):
        with suppress(ValueError, OverflowError):
            return pd.Series(cells.astype(kind), index=column.index, name=column.name)
    return column


def _table(text: str) -> pd.DataFrame:
    if "\0" in text:
        raise DataError("This is not UTF-8 text. Save it as UTF-8 CSV.")
    header = text.lstrip("\n ").partition("\n")[0]
    separator = max(",;\t", key=lambda mark: len(_rows(header, mark).get(1, ())))
    rows = _rows(text, separator)
    cells = _cells({line: row for line, row in rows.items() if any(row)})
    if separator != ",":
        cells = _with_decimal_points(cells, separator)
    frame = _indexed(pd.concat([as_numbers(column) for _, column in cells.items()], axis=1))
    if frame.index.name is None and isinstance(frame.index, pd.RangeIndex):
        _refuse_empty_rows(rows, cells)
    return frame


def _rows(text: str, separator: str) -> Rows:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    return {reader.line_num: [cell.strip() for cell in row] for row in reader}  # noqa: B035


def _cells(rows: Rows) -> pd.DataFrame:
    """The text under the header, indexed by line."""
    if len(rows) < 2:
        raise DataError(f"There are no rows of data. {_LAYOUT}")
    top = min(rows)
    names = rows.pop(top)
    width = max(j + 1 for j, name in enumerate(names) if name)
    for line, row in rows.items():
        if len(row) < width or any(row[width:]):
            raise DataError(
                f"Line {line} has {len(row)} cells, but line {top}, which starts with "
                f"{names[0][:40]!r}, names {width}. {_LAYOUT}"
            )
    cells = pd.DataFrame([row[:width] for row in rows.values()], list(rows), names[:width], "str")
    cells = cells.loc[:, (cells.columns != "") | (cells != "").any().to_numpy()]
    _require_names(list(cells.columns), top)
    _refuse_totals(cells)
    return cells.mask(cells == "")


def _require_names(names: list[str], line: int) -> None:
    if "" in names[1:]:
        raise DataError(f"Column {names.index('', 1) + 1} has no name on line {line}. {_LAYOUT}")
    if pd.to_numeric(pd.Series(names[-1:] + names[1:]), errors="coerce").notna().all():
        raise DataError(f"Line {line} holds numbers, not column names. {_LAYOUT}")
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise DataError(f"More than one column is named {repeated[0]!r}. Rename them.")


def _refuse_totals(cells: pd.DataFrame) -> None:
    label = cells.iloc[:, 0].iloc[-1]
    if label.lower().rstrip(":") in _TOTALS and (cells.iloc[:, 0] == label).sum() == 1:
        raise DataError(f"Line {cells.index[-1]} is a row of totals ({label!r}). Delete it.")


def _refuse_empty_rows(rows: Rows, cells: pd.DataFrame) -> None:
    """Without dates to show a gap, a row of empty cells may be a missing observation."""
    (first, last), width = cells.index[[0, -1]], cells.shape[1]
    for line, row in rows.items():
        if not any(row) and first < line < last and max(len(row), 1) >= width:
            raise DataError(f"Line {line} has no values. Fill it in, or delete it.")


def _with_decimal_points(cells: pd.DataFrame, separator: str) -> pd.DataFrame:
    """Spreadsheets that write 1,5 for 1.5 separate columns by semicolons or tabs."""
    every = pd.Series(cells.to_numpy().ravel(), dtype="str")
    marked = every[every.str.fullmatch(r"[-+−]?\d+[.,]\d+")]
    unclear = marked.str.fullmatch(_GROUPED)
    has_comma = marked.str.contains(",")
    if set(has_comma[~unclear]) == {True}:
        if not has_comma.all():
            raise _unclear_number(marked[has_comma.idxmin()])
        return cells.replace(r"^([-+−]?\d+),(\d+([eE][-+]?\d+)?)$", r"\1.\2", regex=True)
    if separator == ";" and unclear.any() and unclear.all():
        raise _unclear_number(marked.iloc[0])
    return cells


def _unclear_number(cell: str) -> DataError:
    return DataError(
        f"The mark in {cell!r} may separate thousands or decimals. Save the file with commas "
        "between columns, decimal points, and no thousands separators."
    )


def _indexed(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame`, which is indexed by line, under its dates or else numbered from 0."""
    if frame.columns[0] == "" and _are_row_numbers(frame[""]):
        frame = frame.drop(columns="")
    plain = frame.reset_index(drop=True)
    if (dated := with_date_index(plain)) is not plain:
        return dated
    for j, (name, column) in enumerate(frame.items()):
        if name.lower() in _DATE_HEADERS and frame.shape[1] > 1:
            labels = _labels(column)
            if not labels.hasnans and (j == 0 or name.lower() == "date" or is_dated(labels)):
                return plain.drop(columns=name).set_axis(labels)
    return plain


def _are_row_numbers(column: pd.Series) -> bool:
    """R and pandas write them in a first column that has no name."""
    counts = column.dtype.kind == "i" and bool((np.diff(column) == 1).all())
    return counts and not is_dated(pd.Index(column))


def _labels(column: pd.Series) -> pd.Index:
    """Dates where they can be read one way only. A stray row among dates is refused."""
    labels = pd.Index(column)
    if labels.dtype.kind in "if" and not is_dated(labels):
        return labels
    has_digits = column.astype("str").str.contains(r"\d")
    if 0.5 < has_digits.mean() < 1:
        line = has_digits.idxmin()
        found = "nothing" if pd.isna(column[line]) else repr(column[line])
        raise DataError(
            f"Line {line} has {found} in column {column.name!r}, where other lines have a date or "
            "a number. Correct the line, or delete it."
        )
    return labels if labels.dtype.kind in "if" else _text_dates(labels)


def _text_dates(labels: pd.Index) -> pd.Index:
    if (dates := parse_dates(labels)) is not None:
        return dates
    readings = [pd.to_datetime(labels, format=form, errors="coerce") for form in _DATE_FORMATS]
    whole = [dates for dates in readings if not dates.hasnans]
    return whole[0] if whole and whole[0].equals(whole[-1]) else labels
