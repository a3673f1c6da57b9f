"""Records that compare and check regressions."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cultivars.exceptions import SpecificationError
from cultivars.protocols import Array


@dataclass(frozen=True, eq=False)
class WAIC:
    """The expected log predictive density by WAIC (Watanabe 2010); higher is better.

    `a - b` is the difference between two fits to the same response, observation by observation,
    so its `se` allows for the pairing.

    Attributes:
        pointwise: log E[p(y_i | θ)] - var[log p(y_i | θ)] for each observation.
        p_waic: The sum of those variances: the effective number of parameters.
    """

    pointwise: pd.Series
    p_waic: float
    observed: Array = field(repr=False)

    @property
    def elpd(self) -> float:
        return float(self.pointwise.sum())

    @property
    def se(self) -> float:
        return float(np.sqrt(len(self.pointwise) * self.pointwise.var(ddof=0)))

    def __sub__(self, other: "WAIC") -> "WAIC":
        if not np.array_equal(self.observed, other.observed):
            raise SpecificationError("WAIC compares fits to the same y only. Refit on common rows.")
        gain = self.pointwise - other.pointwise.to_numpy()
        return WAIC(gain, self.p_waic - other.p_waic, self.observed)

    def __repr__(self) -> str:
        return f"WAIC(elpd={self.elpd:.1f}, se={self.se:.1f}, p_waic={self.p_waic:.1f})"


@dataclass(frozen=True, eq=False)
class TailCheck:
    """The largest |residual| / σ at each draw, in the data and in a replication of them."""

    observed: Array
    replicated: Array

    @property
    def pvalue(self) -> float:
        """The share of replications at least as extreme. Near zero, the tails are too thin."""
        return float(np.mean(self.replicated >= self.observed))

    def __repr__(self) -> str:
        return f"TailCheck(observed={self.observed.mean():.2f}, pvalue={self.pvalue:.3f})"
