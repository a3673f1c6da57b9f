"""Error covariances that change by date."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from cultivars.arguments import require_memory
from cultivars.bayes.paths import PathResult
from cultivars.protocols import Array, Draws


def unit_lower(free: Array, k: int) -> Array:
    """(..., k, k) The matrices A, from their free elements row by row."""
    matrices = np.zeros((*free.shape[:-1], k, k)) + np.eye(k)
    matrices[..., *np.tril_indices(k, -1)] = free
    return matrices


def inverse_unit_lower(free: Array, k: int) -> Array:
    """A⁻¹, by substitution: NumPy has no stacked triangular solve."""
    inverse = unit_lower(-free, k)
    for i in range(2, k):
        inverse[..., i, :i] = np.vecmat(inverse[..., i, :i], inverse[..., :i, :i])
    return inverse


def pair_labels(names: tuple[str, ...]) -> list[str]:
    """The free elements of A, as "row, column"."""
    return [
        f"{names[i]}, {names[j]}" for i, j in zip(*np.tril_indices(len(names), -1), strict=True)
    ]


def order_note(names: tuple[str, ...]) -> tuple[str, ...]:
    """What a model with a triangular A must say of itself."""
    note = (
        "The volatilities are those of Cholesky shocks, so results depend on the order of the "
        "columns. Those of StochasticVolatilitySVAR do not."
    )
    return (note,) * (len(names) > 1)


def _correlations(covariances: Array) -> Array:
    sd = np.sqrt(np.diagonal(covariances, axis1=-2, axis2=-1))
    return covariances / sd[..., None] / sd[..., None, :]


class VaryingCovariance(PathResult):
    """The errors' covariance, labelled. `at` is a date, a row number, or else a position."""

    @abstractmethod
    def _roots(self, draws: Draws, dates: slice) -> Array:
        """(draws, dates, k, shocks) R, with R R' the covariance, at stored `dates`."""

    def _covariances(self, draws: Draws, dates: slice) -> Array:
        roots = self._roots(draws, dates)
        return roots @ roots.mT

    def _volatility(self, dates: slice) -> Array:
        roots = self._roots(self._parameters, dates)
        return np.sqrt(np.vecdot(roots, roots))

    def _path_dims(self, name: str) -> tuple[str, ...]:
        return ("series",) if name == "volatility" else super()._path_dims(name)

    def residual_sd(self) -> Any:
        """(draw, time, series) The standard deviation of each series' error."""
        shape = self.n_kept, len(self.path_index), len(self.names)
        require_memory(int(np.prod(shape)), "The standard deviations", "Use path_frame().")
        sd = np.empty(shape)
        for date in range(shape[1]):
            sd[:, date : date + 1] = self._volatility(slice(date, date + 1))
        return self._labelled(sd, "draw", "time", "series", name="residual_sd")

    def _root_at(self, at: Any) -> Array:
        place = self._place(at)
        return self._roots(self._parameters, slice(place, place + 1))[:, 0]

    def _at(self, at: Any) -> Array:
        place = self._place(at)
        return self._covariances(self._parameters, slice(place, place + 1))[:, 0]

    def covariance(self, at: Any = None) -> Any:
        """(draw, series, series_2) At one date, by default the last."""
        return self._labelled(self._at(at), "draw", "series", "series_2")

    def correlation(self, at: Any = None) -> Any:
        """(draw, series, series_2) At one date, by default the last."""
        return self._labelled(_correlations(self._at(at)), "draw", "series", "series_2")

    def covariances(self) -> Any:
        """(time, series, series_2) The posterior mean at every date."""
        return self._mean_by_date(lambda covariances: covariances)

    def correlations(self) -> Any:
        """(time, series, series_2) The posterior mean at every date."""
        return self._mean_by_date(_correlations)

    def _mean_by_date(self, function: Callable[[Array], Array]) -> Any:
        width = len(self.path_index) * len(self.names) ** 2
        mean = self._over_draws(
            lambda draws: function(self._covariances(draws, slice(None))), width
        )
        return self._labelled(mean, "time", "series", "series_2")
