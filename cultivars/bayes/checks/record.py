"""The outcome of a predictive check."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cultivars.arguments import choice, probabilities
from cultivars.exceptions import SpecificationError
from cultivars.protocols import Array
from cultivars.sampling.display import Overview, Tabulated

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HUGE = 1e307


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveCheck(Tabulated):
    """m statistics of k series, in the data and in R replications.

    Attributes:
        kind: "prior", "posterior" or "replication".
        observed: (m, k), with rows following `statistics` and columns `names`.
        replicated: (R, m, k). NaN where a replication overflowed or was constant.
        explosive_share: The share of the parameter draws that are explosive, if the model says.
    """

    kind: str
    statistics: tuple[str, ...]
    names: tuple[str, ...]
    observed: Array
    replicated: Array
    explosive_share: float | None = None

    _float_format = "{:.3g}"

    @property
    def n_replications(self) -> int:
        return len(self.replicated)

    @cached_property
    def pvalues(self) -> Array:
        """(m, k) Pr(T(replication) ≥ T(data)), with ties counted as one half."""
        beyond = (self.replicated > self.observed) + 0.5 * (self.replicated == self.observed)
        with np.errstate(invalid="ignore"):
            return beyond.sum(axis=0) / (~np.isnan(self.replicated)).sum(axis=0)

    def pvalue(self, statistic: str, name: str | None = None) -> float:
        """One cell of `pvalues`. `name` can be left out if there is one series."""
        row = self.statistics.index(choice("statistic", statistic, self.statistics))
        name = self.names[0] if name is None and len(self.names) == 1 else name
        return float(self.pvalues[row, self.names.index(choice("name", name, self.names))])

    def extreme(self, level: float = 0.05) -> tuple[str, ...]:
        """The cells whose data lie outside the central 1 - `level` of the replications."""
        if np.ndim(level):
            raise SpecificationError(f"level must be one number, not {level!r}.")
        cells = np.argwhere(self._outside(level))
        return tuple(f"{self.statistics[i]}[{self.names[j]}]" for i, j in cells)

    def _outside(self, level: float) -> NDArray[np.bool_]:
        return ~(np.minimum(self.pvalues, 1 - self.pvalues) >= probabilities("level", level) / 2)

    def adequate(self, level: float = 0.05) -> bool:
        """Whether no cell is `extreme`."""
        return not self.extreme(level)

    def replicated_quantiles(self, levels: Sequence[float] = (0.05, 0.5, 0.95)) -> Array:
        """(levels, m, k) The bands to read in a prior check."""
        bounded = np.clip(self.replicated, -_HUGE, _HUGE)  # infinities cannot be interpolated
        bands = np.nanquantile(bounded, probabilities("levels", levels), axis=0)
        return np.where(np.abs(bands) < _HUGE, bands, np.copysign(np.inf, bands))

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know beside the table."""
        notes = []
        if self.kind == "prior":
            notes.append("In a prior check, read the bands rather than the p-values.")
        if self.explosive_share:
            notes.append(f"{self.explosive_share:.0%} of replications come from explosive draws.")
        if undefined := int(np.isnan(self.replicated).any(axis=(1, 2)).sum()):
            notes.append(
                f"In {undefined} replications a series overflows or is constant; they count only "
                "towards the statistics that they define."
            )
        return tuple(notes)

    def summary(self) -> pd.DataFrame:
        """A row for each statistic and series."""
        columns = dict(zip(("q05", "q50", "q95"), self.replicated_quantiles(), strict=True))
        columns = {"observed": self.observed, **columns, "pvalue": self.pvalues}
        index = pd.MultiIndex.from_product(
            [self.statistics, self.names], names=["statistic", "series"]
        )
        return pd.DataFrame({key: values.ravel() for key, values in columns.items()}, index=index)

    def plot(self, names: Sequence[str] | None = None) -> "Figure":
        """A histogram of each statistic for each of the series `names`, with the data marked."""
        from cultivars.plots.checks import replications

        names = self.names if names is None else [names] if isinstance(names, str) else names
        shown = [self.names.index(choice("names", name, self.names)) for name in names]
        arrays = (array[..., shown] for array in (self.observed, self.replicated, self.pvalues))
        return replications(self.statistics, names, *arrays)

    def _overview(self) -> Overview:
        title = f"{self.kind.capitalize()} check of {self.n_replications} replications."
        extreme = ", ".join(self.extreme()) or "none"
        return [f"{title} Extreme: {extreme}."], self.summary(), self.notes
