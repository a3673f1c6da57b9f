"""Finding columns that add nothing to the others."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular

from cultivars.arguments import quoted
from cultivars.protocols import Array

MOST_REGRESSORS = 5000
ROUNDING = 1e-12
"""A residual below this share of a column's size is taken for rounding error."""


def redundant_column(factor: Array, names: Sequence[str]) -> str | None:
    """Describe the first column that earlier ones determine, from their triangular factor."""
    sizes = np.linalg.norm(factor, axis=0)
    for j in np.flatnonzero(np.diag(factor) <= ROUNDING * sizes).tolist():
        if sizes[j] == 0:
            return f"Column {names[j]!r} is all zeros"
        shares = np.abs(solve_triangular(factor[:j, :j], factor[:j, j])) * sizes[:j] / sizes[j]
        partners = [names[i] for i in np.flatnonzero(shares > 1e-9).tolist()]
        relation = "duplicates" if len(partners) == 1 else "is an exact linear combination of"
        return f"Column {names[j]!r} {relation} {quoted(partners)}"
    return None
