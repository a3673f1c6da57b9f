"""Lining up a regression's rows: y with X, and new rows with the sample's columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cultivars.data.table import Table, as_table, matching_columns
from cultivars.exceptions import DataError
from cultivars.regression.formula import Formula


def shared_index(y: Table, x: Table, both_labelled: bool) -> pd.Index:
    """The labels of the rows, from whichever of y and X has any."""
    if y.values.shape != (len(x), 1):
        raise DataError(
            f"y must be one column with a value for each of the {len(x)} rows of X, but has shape "
            f"{y.values.shape}. The order of the arguments is (y, X)."
        )
    labelled = [t.index for t in (y, x) if not t.index.equals(pd.RangeIndex(len(t)))]
    if (
        len(labelled) == 2 or (both_labelled and labelled and labelled[0].dtype.kind == "i")
    ) and not y.index.equals(x.index):
        raise DataError(
            "y and X have different row labels, so their rows may not belong together. Align "
            "them, or pass arrays."
        )
    return labelled[0] if labelled else y.index


def new_regressors(X: Any, names: tuple[str, ...], formula: Formula | None) -> Table:
    """The columns `names`, from a design matrix, one labelled row, or data for `formula`."""
    labelled = isinstance(X, Mapping) or (
        isinstance(X, pd.Series) and X.index.inferred_type == "string" and X.name not in names
    )
    if labelled and all(np.ndim(value) == 0 for _, value in X.items()):
        X = pd.DataFrame([dict(X)])  # one row
    if formula and not isinstance(X, np.ndarray | list | tuple):
        return formula.design(X)
    if isinstance(X, np.ndarray | list | tuple) and len(names) > 1:
        X = np.array(X, ndmin=2, dtype=object if isinstance(X, list | tuple) else None)
    return as_table(matching_columns(X, names, "X"), "X")
