"""Choosing a conjugate VAR's lags, tightness and persistence by evidence."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from cultivars.arguments import count
from cultivars.bayes.priors import NormalInverseWishartPrior
from cultivars.bayes.priors.composition import resolve
from cultivars.data.table import Table, as_table
from cultivars.exceptions import DataError, SpecificationError
from cultivars.kernels.threads import serial_blas
from cultivars.multivariate.conjugate import ConjugateVAR
from cultivars.multivariate.design import Design
from cultivars.multivariate.design.seasons import seasons_a_year
from cultivars.multivariate.evidence import complete_rows, on_block
from cultivars.multivariate.large_dim.bayesian import BVAR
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
    monthly data and otherwise 5, and at most a fifth of the rows. With missing values, the rows are
    the longest complete run.
    """
    data = as_table(y, "y", dated=True, missing=True)
    rows, max_order = _common_sample(data, max_order)
    data = data.rows(rows)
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


def lag_table(
    y: Any, *, max_order: int | None = None, model: Any = BVAR, **options: Any
) -> pd.DataFrame:
    """Each lag order's log evidence and posterior probability, on the rows of `evidence_table`.

    Args:
        model: `BVAR`, or `HierarchicalBVAR` to let each order find its own tightness.
        options: The model's other arguments, such as `prior`, `trend` and `exog`.
    """
    if not (isinstance(model, type) and issubclass(model, ConjugateVAR)) or "order" in options:
        raise SpecificationError(
            "lag_table takes model=BVAR or model=HierarchicalBVAR, and max_order in place of order."
        )
    rows, max_order = _common_sample(as_table(y, "y", dated=True, missing=True), max_order)
    longest = on_block(model(y, order=max_order, **options), rows)
    orders = pd.RangeIndex(1, max_order + 1, name="order")
    values = np.array(
        [
            longest._on_rows(slice(max_order - p, None), order=p).log_marginal_likelihood()
            for p in orders
        ]
    )
    return pd.DataFrame({"log_evidence": values, "probability": softmax(values)}, index=orders)


def _common_sample(data: Table, max_order: int | None) -> tuple[slice, int]:
    """The rows to use, and the longest order."""
    if max_order is None:
        max_order = longest_order(data.index, len(data.rows(data.longest_complete())))
    if len(data) < 2 * count("max_order", max_order) + 2:
        raise DataError(
            f"Comparing orders up to {max_order} needs {2 * max_order + 2} rows, and y has "
            f"{len(data)}. Use a longer sample."
        )
    return complete_rows(data, max_order), max_order


def longest_order(index: pd.Index, n_rows: int) -> int:
    """The most lags worth trying: 13 for monthly data, else 5, and at most a fifth of the rows."""
    return max(1, min(13 if seasons_a_year(index) == 12 else 5, n_rows // 5))
