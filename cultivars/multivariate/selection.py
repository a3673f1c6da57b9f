"""Choosing a conjugate VAR's lags, tightness and persistence by evidence."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import pandas as pd

from cultivars.arguments import count
from cultivars.bayes.priors import NormalInverseWishartPrior
from cultivars.bayes.priors.composition import resolve
from cultivars.data.dates import as_coordinate
from cultivars.data.table import as_table
from cultivars.exceptions import DataError
from cultivars.kernels.threads import serial_blas
from cultivars.multivariate.design import Design
from cultivars.multivariate.posterior import log_evidence

TIGHTNESS = (0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5, 0.75, 1.0, 2.0)
PERSISTENCE = (1.0, "auto", 0.5, 0.0)


def evidence_table(
    y: Any,
    *,
    max_order: int | None = None,
    tightness: Sequence[float] = TIGHTNESS,
    persistence: Sequence[Any] = PERSISTENCE,
) -> pd.DataFrame:
    """The log evidence of `BVAR` at each order, tightness and persistence, best first.

    Every model scores the same rows, those after the first `max_order`. That is by default 13 for
    monthly data and otherwise 5, and at most a fifth of the rows.
    """
    data = as_table(y, "y", dated=True)
    if max_order is None:
        max_order = max(1, min(13 if _is_monthly(data.index) else 5, len(data) // 5))
    if len(data) < 2 * count("max_order", max_order) + 2:
        raise DataError(
            f"Comparing orders up to {max_order} needs {2 * max_order + 2} rows, and y has "
            f"{len(data)}. Use a longer sample."
        )
    records = []
    with serial_blas:
        for order in range(1, max_order + 1):
            design = Design.checked(
                data.rows(slice(max_order - order, None)), order, "c", None, None
            )
            context = design.context(None)
            for centre, spread in product(persistence, tightness):
                terms = resolve(NormalInverseWishartPrior(spread, persistence=centre), context)
                value = log_evidence(design.factor, len(design.y), terms, design.centring)
                records.append((order, spread, centre, value))
    table = pd.DataFrame(records, columns=["order", "tightness", "persistence", "log_evidence"])
    return table.sort_values("log_evidence", ascending=False, kind="stable", ignore_index=True)


def _is_monthly(index: pd.Index) -> bool:
    dates = as_coordinate(index[:2])
    return isinstance(dates, pd.DatetimeIndex) and 26 <= (dates[-1] - dates[0]).days <= 35
