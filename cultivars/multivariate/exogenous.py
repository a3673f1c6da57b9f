"""Lining exogenous regressors up with a VAR's sample and with its forecast."""

from typing import Any

import numpy as np
import pandas as pd

from cultivars.arguments import quoted
from cultivars.data.dates import as_coordinate, date_labels, future_index, in_time_order, is_dated
from cultivars.data.table import Table, as_frame, as_table, matching_columns
from cultivars.exceptions import DataError, SpecificationError
from cultivars.protocols import Array


def sample_exog(exog: Any, index: pd.Index, order: int) -> Table:
    """The rows of `exog` that go with `index`, less the presample's, which are not used."""
    if isinstance(exog, Table):
        return exog
    return as_table(_rows_for(as_frame(exog, "exog"), index, order, "rows of y"), "exog")


def future_exog(exog: Any, sample: Table | None, index: pd.Index, steps: int) -> Array:
    """(steps, columns of `sample`): the path that follows `index`."""
    if sample is None:
        if exog is not None:
            raise SpecificationError("This model has no exogenous regressors. Leave exog out.")
        return np.empty((steps, 0))
    if exog is None:
        raise SpecificationError(
            f"A forecast needs the future of {quoted(sample.names)}: pass exog= with a row for "
            f"each of the {steps} steps."
        )
    frame = matching_columns(exog, sample.names, "exog")
    return as_table(_rows_for(frame, future_index(index, steps), 0, "steps"), "exog").values


def _rows_for(frame: pd.DataFrame, index: pd.Index, skip: int, noun: str) -> pd.DataFrame:
    """The rows for `index[skip:]`: by date if both sides have dates, else by position."""
    wanted = index[skip:]
    if frame.index.dtype.kind not in "iuf" or is_dated(frame.index):
        frame = in_time_order(frame, "exog")
    if is_dated(frame.index) and is_dated(index):
        places = as_coordinate(frame.index).get_indexer(as_coordinate(wanted))
        if (places < 0).any():
            raise DataError(
                f"exog has no row for {date_labels(wanted[places < 0])[0]}. Give it the same kind "
                "of dates as y, or pass an array."
            )
        return frame.iloc[places].set_axis(wanted)
    if len(frame) != len(index):
        raise DataError(f"exog has {len(frame)} rows, not one for each of the {len(index)} {noun}.")
    return frame.iloc[skip:].set_axis(wanted)
