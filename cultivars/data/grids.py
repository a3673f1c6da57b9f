"""Text files and workbooks as grids of text, before anything is made of their cells."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import batched, islice, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum

from cultivars.arguments import quoted
from cultivars.data.layout import VALUE
from cultivars.data.numerals import UNCLEAR
from cultivars.exceptions import DataError

_SEPARATORS = ",;\t|"
_SAVE_AS = "Save it as CSV UTF-8, or end its name in .xlsx or .parquet if that is its format."
_SAMPLE_ROWS = 200
_BATCH_ROWS = 5000
_DIGITS_AND_MARKS = re.compile(r"[-+−\d.,/ eE]+")
_UNCLEAR = re.compile(UNCLEAR)


@dataclass(frozen=True, eq=False)
class Grid:
    """`cells` is indexed by line or row, from 1. An empty cell is "", and an absent one NaN."""

    cells: pd.DataFrame
    separator: str | None = None


def text_grid(path: Path) -> Grid:
    """The cells of a UTF-8 file."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise DataError(f"This is not UTF-8 text. {_SAVE_AS}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise DataError(f"Line {line} holds a NUL character, so this is not text. {_SAVE_AS}")
    lines = text.split("\n")
    separator = _separator("\n".join(lines[:_SAMPLE_ROWS]))
    return Grid(_cells(_records(lines, separator), "Line"), separator)


def workbook_grid(path: Path, sheet: str | None) -> Grid:
    """The cells of the named sheet, or of the only one that holds data."""
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        rows = _sheet(book, sheet).to_python(skip_empty_area=False, preserve_errors=True)
    except CalamineError as error:
        raise DataError(
            f"This cannot be opened as a workbook ({error}). Save it again as xlsx or CSV, "
            "without a password."
        ) from None
    return Grid(_cells(enumerate((list(map(_as_text, row)) for row in rows), 1), "Row"))


def _separator(sample: str) -> str:
    """The mark that leaves the most text in cells that are numbers; of equals, the commonest."""

    def merit(mark: str) -> tuple[int, int]:
        rows = csv.reader(io.StringIO(sample[: csv.field_size_limit()]), delimiter=mark)
        cells = [cell for row in rows for cell in row]
        return sum(len(c) + 1 for c in cells if _DIGITS_AND_MARKS.fullmatch(c)), len(cells)

    return max((mark for mark in _SEPARATORS if mark in sample), key=merit, default=",")


def _records(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row under the line where it starts. Strictly, or an open quote would swallow rows."""
    ended = (line.rstrip(" ") + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"Line {line} cannot be split into cells ({error}). Check its quotation marks."
        ) from None


def _cells(rows: Iterator[tuple[int, list[str]]], unit: str) -> pd.DataFrame:
    """In batches, since a Python string takes four times the memory of a cell in a frame."""
    parts = [
        pd.DataFrame(dict(enumerate(zip_longest(*batch.values()))), list(batch), dtype="str")
        for batch in map(dict, batched(rows, _BATCH_ROWS))
    ]
    cells = pd.concat(parts or [pd.DataFrame()]).astype("str").rename_axis(unit)
    return cells.apply(lambda column: column.str.strip()) if cells.size else cells


def _sheet(book: Any, name: str | None) -> Any:
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    if name is not None:
        if name not in names:
            raise DataError(f"There is no sheet {name!r}. Choose among {quoted(names)}.")
        return load(name)
    sheets = [sheet for sheet in map(load, names) if sheet.start is not None]
    if not sheets:
        raise DataError("The workbook is empty. Check that it was saved with its data.")
    sheets = list(filter(_holds_data, sheets)) or sheets
    if len(sheets) > 1:
        raise DataError(
            f"The sheets {quoted([sheet.name for sheet in sheets])} may each hold the data. "
            "Name one with --sheet, or with sheet= in Python."
        )
    return sheets[0]


def _holds_data(sheet: Any) -> bool:
    """A sheet of notes has no column with two numbers or dates in it."""
    filled = (row for row in sheet.iter_rows() if any(cell != "" for cell in row))
    columns = zip(*islice(filled, _SAMPLE_ROWS), strict=True)
    return any(sum(bool(re.fullmatch(VALUE, _as_text(c))) for c in cells) > 1 for cells in columns)


def _as_text(cell: Any) -> str:
    """A number is written so that it reads back exactly, and never as thousands: 1.2340."""
    if not isinstance(cell, float):
        return cell.value if isinstance(cell, CellError) else str(cell)
    text = repr(cell).removesuffix(".0")
    return text + "0" if text[-4:-3] == "." and _UNCLEAR.fullmatch(text) else text
