"""What data and priors must be, for a model to be estimated."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from cultivars.arguments import quoted
from cultivars.data.table import Table, as_table
from cultivars.dsge.specification import Specification
from cultivars.exceptions import DataError, SpecificationError

_TAKEN = ("y", "y_data", "time", "series", "chain", "draw", "particle_seed")


def require_estimable(spec: Specification, names: Collection[str]) -> None:
    for name in names:
        if name in spec.definitions:
            fault = "it follows from a formula. Put the prior on a parameter in that formula"
        elif name not in spec.used:
            fault = "it appears in no formula. Check its spelling"
        elif name in _TAKEN:
            fault = "PyMC or ArviZ needs that name. Rename the parameter"
        else:
            continue
        raise SpecificationError(f"{name!r} has a prior, but {fault}.")


def observations(spec: Specification, data: Any, order: int) -> Table:
    """The data, with no columns if there are none."""
    if data is None:
        return Table(np.empty((0, 0)), (), pd.RangeIndex(0))
    table = as_table(data, "data", dated=True, missing=True)
    if unknown := [name for name in table.names if name not in spec.variables]:
        raise DataError(
            f"data has the columns {quoted(unknown)}, which are not variables of the model. Name "
            f"each column for the variable that it observes, among {quoted(spec.variables)}."
        )
    if empty := np.compress(np.isnan(table.values).all(axis=0), table.names).tolist():
        raise DataError(f"Column {quoted(empty)} of data has no values. Leave it out.")
    if unobserved := [name for name in spec.error_sds if name not in table.names]:
        raise SpecificationError(
            f"measurement_errors names {quoted(unobserved)}, which data does not hold. Add the "
            "column, or remove the error."
        )
    _require_density(spec, table.names, order)
    return table


def _require_density(spec: Specification, observed: Collection[str], order: int) -> None:
    exact = [name for name in observed if spec.error_sds.get(name, 0) == 0]
    if len(exact) > len(spec.shocks):
        raise SpecificationError(
            f"There are {len(observed)} observed variables, but only {len(spec.shocks)} shocks and "
            f"{len(observed) - len(exact)} measurement errors, so the data have no density "
            "(stochastic singularity). Add shocks or measurement_errors, or observe fewer."
        )
    if exact and order == 2:
        raise SpecificationError(
            f"The particle filter needs a measurement error in each observed variable, and "
            f"{quoted(exact)} has none. Add measurement_errors, or use order=1."
        )
