"""Reading a data file into a frame."""

from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from cultivars.arguments import quoted
from cultivars.data.dates import is_dated
from cultivars.data.grids import text_grid, workbook_grid
from cultivars.data.labels import labelled, oldest_first
from cultivars.data.layout import refuse_empty_rows, table_in
from cultivars.data.numerals import as_numbers, with_decimal_points
from cultivars.exceptions import DataError, warn

MOST_MEGABYTES = 200
_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_PARQUET = {".parquet", ".pq"}


def read_table(
    path: str | PathLike[str], *, sheet: str | None = None, time_series: bool = True
) -> pd.DataFrame:
    """The table in a CSV, TSV, Excel, OpenDocument or Parquet file, dated and oldest row first.

    Titles, footnotes, decimal commas and signs for missing values are understood. Whatever can be
    read in two ways raises a `DataError` that names the line and the remedy.

    `sheet` names the sheet of a workbook in which several hold data. In a `time_series` without
    dates, a row of empty cells may be a missing period, and is refused; otherwise it is skipped.
    """
    path = Path(path).expanduser()
    try:
        frame = oldest_first(_table(path, sheet, time_series))
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    if empty := list(frame.columns[frame.isna().all()]):
        warn(f"{path} has no values under {quoted(empty)}, so that is left out.")
    return frame.drop(columns=empty)


def _table(path: Path, sheet: str | None, time_series: bool) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if path.stat().st_size > MOST_MEGABYTES * 1e6:
        raise DataError(f"The file is over {MOST_MEGABYTES} MB. Save only the columns you need.")
    if sheet is not None and suffix not in _WORKBOOKS:
        raise DataError(f"This is not a workbook, so it has no sheet {sheet!r}. Name none.")
    if suffix in _PARQUET:
        return _parquet_table(path)
    grid = workbook_grid(path, sheet) if suffix in _WORKBOOKS else text_grid(path)
    table = table_in(grid.cells)
    frame = labelled(with_decimal_points(table, grid.separator).apply(as_numbers))
    if time_series and frame.index.name is None and isinstance(frame.index, pd.RangeIndex):
        refuse_empty_rows(grid.cells, table)
    return frame


def _parquet_table(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:
        try:
            frame = pd.read_parquet(file).rename(columns=str)
        except (pa.ArrowException, OSError, ValueError) as error:
            raise DataError(f"This cannot be opened as Parquet ({error}). Save it again.") from None
    if frame.empty:
        raise DataError("There are no rows of data. Check that the file was saved with them.")
    index = frame.index
    if any(index.names) or index.dtype.kind != "i" or is_dated(index):
        names = [str(name or "") for name in index.names]
        frame = frame.drop(columns=names, errors="ignore").reset_index(names=names)
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="Row"))
    return labelled(frame.apply(_as_in_a_text_file))


def _as_in_a_text_file(column: pd.Series) -> pd.Series:
    """Decimals, truth values, categories and nullable types become plain numbers or text."""
    plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "if"
    if plain or column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return column
    return as_numbers(column.astype("str").str.strip())
