"""The finished origins of a backtest, in a SQLite file of JSON text.

Each origin is one transaction, so a run that is killed leaves every earlier origin whole, and
reading the file runs no code from it.
"""

import json
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from cultivars.exceptions import DataError, SpecificationError
from cultivars.forecast.origins import Scored
from cultivars.forecast.scores import Scores

_TABLE = "cultivars_backtest_1"
_HEADER = -1


class Checkpoint:
    """`header` describes the run, and is None until an origin has finished."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.resolve().parent.is_dir():
            raise FileNotFoundError(f"Cannot write {path}: its folder does not exist.")
        try:
            entries = self._read()
            self.header: dict[str, Any] | None = entries.pop(_HEADER, None)
            self.finished = {row: _decoded(row, entry) for row, entry in entries.items()}
        except (sqlite3.Error, ValueError, KeyError, TypeError) as error:
            raise DataError(
                f"{path} cannot be used as a backtest's checkpoint ({error}). Pass another path."
            ) from None

    def add(self, scored: Scored, header: Mapping[str, Any]) -> None:
        """Keep one origin of the run that `header` describes."""
        arrays = {name: values.tolist() for name, values in scored.scores.arrays.items()}
        entry = {"arrays": arrays, "method": scored.scores.log_method, "notices": scored.notices}
        with closing(sqlite3.connect(self.path)) as database, database:
            insert = f"INSERT OR IGNORE INTO {_TABLE} VALUES (?, ?)"
            database.execute(insert, (_HEADER, json.dumps(header)))
            [stored] = database.execute(
                f"SELECT json FROM {_TABLE} WHERE row = ?", [_HEADER]
            ).fetchone()
            if json.loads(stored) != (self.header or header):
                raise self.refusal("another run, which is writing to it now")
            database.execute(insert, (scored.row, json.dumps(entry)))

    def refusal(self, difference: str) -> SpecificationError:
        return SpecificationError(
            f"The checkpoint {self.path} comes from {difference}. Pass another path, or delete it "
            "to start afresh."
        )

    def _read(self) -> dict[int, Any]:
        with closing(sqlite3.connect(self.path)) as database, database:
            if not database.execute("SELECT name FROM sqlite_master").fetchall():
                database.execute(f"CREATE TABLE {_TABLE} (row INTEGER PRIMARY KEY, json TEXT)")
            rows = database.execute(f"SELECT row, json FROM {_TABLE}")
            return {row: json.loads(text) for row, text in rows}


def _decoded(row: int, entry: dict[str, Any]) -> Scored:
    arrays = {name: np.array(values, dtype=float) for name, values in entry["arrays"].items()}
    notices = [(category, message) for category, message in entry["notices"]]
    return Scored(row, Scores(**arrays, log_method=entry["method"]), notices)
