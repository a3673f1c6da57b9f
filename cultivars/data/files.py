"""Reading a data file into a frame."""

import csv
from pathlib import Path

import pandas as pd

from cultivars.data.dates import with_date_index
from cultivars.exceptions import DataError

_DATE_HEADERS = {"", "date", "observation_date", "time", "year", "quarter", "month", "period"}


def read_table(path: Path) -> pd.DataFrame:
    """A comma-separated UTF-8 file with one header row, indexed by its dates if it has any."""
    try:
        header = pd.read_csv(path, header=None, nrows=1, dtype=str, keep_default_na=False).iloc[0]
        frame = pd.read_csv(
            path,
            na_values=["."],
            skipinitialspace=True,
            float_precision="round_trip",
            low_memory=False,
        )
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, csv.Error) as error:
        raise DataError(
            f"Cannot read {path} ({str(error).strip()}). Save it as comma-separated UTF-8 text, "
            "with the column names in the first row."
        ) from None
    names = [name.strip() for name in header]
    _require_header(path, names, frame)
    frame = frame.set_axis(names, axis=1).dropna(how="all").reset_index(drop=True)
    frame = frame.loc[:, (frame.columns != "") | frame.notna().any().to_numpy()]
    dated = with_date_index(frame)
    if dated is frame and frame.shape[1] > 1 and frame.columns[0].lower() in _DATE_HEADERS:
        return frame.iloc[:, 1:].set_axis(pd.Index(frame.iloc[:, 0]))
    return dated


def _require_header(path: Path, names: list[str], frame: pd.DataFrame) -> None:
    if len(names) == 1 and (";" in names[0] or "\t" in names[0]):
        problem = "separates its columns with semicolons or tabs"
    elif not isinstance(frame.index, pd.RangeIndex) or (len(names) > 2 and not any(names[1:])):
        problem = "has fewer names in its first row than it has columns"
    elif pd.to_numeric(pd.Series(names[-1:] + names[1:]), errors="coerce").notna().all():
        problem = "starts with numbers, not with column names"
    else:
        return
    raise DataError(
        f"{path} {problem}. Save it as comma-separated text, with the column names in the first row."
    )
