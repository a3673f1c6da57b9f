"""What a backtest returns."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cultivars.arguments import count, probabilities, quoted
from cultivars.data.dates import as_coordinate, date_labels, is_dated
from cultivars.exceptions import SpecificationError
from cultivars.forecast.scores import Scores
from cultivars.protocols import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = {"log": "log_score"} | {
    name: name for name in ("crps", "pinball", "squared", "absolute", "pit")
}


@dataclass(frozen=True, eq=False, repr=False)
class BacktestResult:
    """The scores of each origin, horizon and series. Every score is a loss: lower is better.

    Attributes:
        origins: The label of the first row that each origin forecasts.
        step: The rows from one origin to the next.
        horizons: The steps ahead that were scored.
        names: The k series.
        realized: (origins, horizons, k) The outcomes.
        scores: Arrays (origins, horizons, k), or (origins, horizons) where they are joint.
        warnings: (origin, category, message) for each warning that an origin raised.
    """

    origins: pd.Index
    step: int
    horizons: tuple[int, ...]
    names: tuple[str, ...]
    realized: Array
    scores: Scores
    warnings: tuple[tuple[str, str, str], ...] = ()

    @property
    def n_origins(self) -> int:
        return len(self.origins)

    @property
    def log_method(self) -> str:
        """Where log scores come from: "predictive density" or "normal fit to the paths"."""
        return self.scores.log_method

    def losses(self, kind: str, *, horizon: int = 1, joint: bool = False) -> Array:
        """(origins, k), or (origins,) if `joint`.

        Args:
            kind: "log" (minus the log predictive density), "crps", "energy", "pinball",
                "squared" or "absolute". `Scores` defines them.
            joint: The log and energy scores of all series together; the others summed over series.
        """
        return self.scores.at(np.s_[:, self._position(horizon)]).losses(kind, joint=joint)

    def pit(self, *, horizon: int = 1) -> Array:
        """(origins, k) The predictive probability below each outcome: uniform, if calibrated."""
        return self.scores.pit[:, self._position(horizon)].copy()

    def coverage(self, level: float = 0.9, *, horizon: int = 1) -> Array:
        """(k,) The share of outcomes inside the central band of probability `level`."""
        if np.ndim(level):
            raise SpecificationError(f"level must be one number, not {level!r}.")
        half = probabilities("level", level)[0] / 2
        return (np.abs(self.pit(horizon=horizon) - 0.5) <= half + 1e-12).mean(axis=0)

    def plot_pit(self, *, horizon: int = 1, bins: int | None = None) -> "Figure":
        """A histogram of each series' PIT: a U means bands too narrow, and a hump too wide."""
        from cultivars.plots.calibration import pit_histograms

        default = int(np.clip(self.n_origins // 8, 4, 10))
        bins = default if bins is None else count("bins", bins, 2, 1000)
        return pit_histograms(self.pit(horizon=horizon), self.names, bins, horizon)

    def to_frame(self) -> pd.DataFrame:
        """A row for each origin, horizon and series, with its outcome, losses and PIT."""
        rows = pd.MultiIndex.from_product(
            [self.origins, self.horizons, self.names], names=["origin", "horizon", "series"]
        )
        columns = {column: getattr(self.scores, name).ravel() for column, name in _COLUMNS.items()}
        return pd.DataFrame({"realized": self.realized.ravel(), **columns}, rows).reset_index()

    def summary(self, levels: Sequence[float] = (0.68, 0.9)) -> pd.DataFrame:
        """Mean losses and the coverage of central bands, with a row a horizon and series."""
        columns = {
            column: getattr(self.scores, name).mean(axis=0).ravel()
            for column, name in _COLUMNS.items()
            if column != "pit"
        }
        for level in probabilities("levels", levels):
            shares = [self.coverage(level, horizon=horizon) for horizon in self.horizons]
            columns[f"coverage{100 * level:g}"] = np.concatenate(shares)
        rows = pd.MultiIndex.from_product([self.horizons, self.names], names=["horizon", "series"])
        return pd.DataFrame(columns, rows)

    def mismatch(self, other: "BacktestResult") -> str:
        """Why the two did not score the same outcomes at the same origins; "" if they did.

        Only the horizons that both have are compared. Row numbers are not, since the same
        outcomes may sit at other rows of a longer sample.
        """
        dated = is_dated(self.origins) and is_dated(other.origins)
        if self.n_origins != other.n_origins or (
            dated and not as_coordinate(self.origins).equals(as_coordinate(other.origins))
        ):
            return f"one has {self._span()} and the other {other._span()}"
        shared = [horizon for horizon in self.horizons if horizon in other.horizons]
        if not shared:
            return f"one has the horizons {self.horizons} and the other {other.horizons}"
        one, two = (b.realized[:, [b._position(h) for h in shared]] for b in (self, other))
        if one.shape != two.shape or not np.allclose(one, two, rtol=1e-10, atol=0):
            return f"the outcomes of {quoted(self.names)} and of {quoted(other.names)} differ"
        return ""

    def _position(self, horizon: Any) -> int:
        if count("horizon", horizon) not in self.horizons:
            raise SpecificationError(
                f"horizon={horizon} was not scored. Choose among {list(self.horizons)}, or run the "
                "backtest with more horizons."
            )
        return self.horizons.index(horizon)

    def _span(self) -> str:
        first, last = date_labels(self.origins[[0, -1]])
        return f"{self.n_origins} origin{'s' * (self.n_origins > 1)} from {first} to {last}"

    def _title(self) -> str:
        return f"Mean losses at {self._span()}; log scores from the {self.log_method}"

    def __repr__(self) -> str:
        table = self.summary().to_string(float_format="{:.4g}".format, max_rows=40)
        return f"{self._title()}\n{table}"

    def _repr_html_(self) -> str:
        table = self.summary().to_html(float_format="{:.4g}".format, max_rows=40)
        return f"<p>{html.escape(self._title())}</p>{table}"
