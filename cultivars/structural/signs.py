"""Sign and zero restrictions (Arias, Rubio-Ramírez and Waggoner 2018)."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cultivars.arguments import count
from cultivars.exceptions import NumericalError, SpecificationError, warn
from cultivars.kernels.rotations import try_rotations
from cultivars.protocols import Array, VARDynamics
from cultivars.structural.responses import impulse_responses
from cultivars.structural.schemes import Rotations, Scheme, places

_FEW_DRAWS, _LONGEST = 100, 1000
_SIGNS = {"+": 1, "-": -1, 0: 0}


def _sign(shock: str, series: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, str | int | float) or value not in _SIGNS:
        raise SpecificationError(
            f'The response of {series!r} to {shock!r} must be "+", "-" or 0, not {value!r}.'
        )
    return _SIGNS[value]


@dataclass(frozen=True)
class SignRestrictions(Scheme):
    """Shocks known by the signs of their responses, and by zeros on impact.

    Every posterior draw gets the same number of uniform rotations, and the pairs that meet the
    restrictions are the draws. So parameters that admit more rotations count for more, as Bayes'
    rule has it. With zeros, the pairs are resampled by their importance weights.

    Args:
        restrictions: {shock: {series: "+", "-" or 0}}.
        horizons: Where the signs hold: a number h for 0 to h, or a list.
        max_tries: The most rotations for each posterior draw.
    """

    restrictions: Mapping[str, Mapping[str, Any]]
    horizons: int | Sequence[int] = 0
    max_tries: int = 1000

    def __post_init__(self) -> None:
        stated = self.restrictions
        if not (isinstance(stated, Mapping) and stated) or not all(
            isinstance(signs, Mapping) and signs for signs in stated.values()
        ):
            raise SpecificationError('restrictions must be like {"shock": {"series": "+"}}.')
        object.__setattr__(
            self, "restrictions", {str(n): dict(signs) for n, signs in stated.items()}
        )
        for shock, signs in self.restrictions.items():
            if {_sign(shock, series, value) for series, value in signs.items()} == {0}:
                raise SpecificationError(
                    f"{shock!r} has only zeros, which leave its sign open. Add a sign."
                )
        count("max_tries", self.max_tries)
        self._horizons()

    def _horizons(self) -> list[int]:
        if not isinstance(self.horizons, Iterable):
            return [*range(count("horizons", self.horizons, 0, _LONGEST) + 1)]
        if not (
            listed := sorted({count("Each of horizons", h, 0, _LONGEST) for h in self.horizons})
        ):
            raise SpecificationError("horizons is empty. Give a number, or a list such as [0, 1].")
        return listed

    def shock_names(self, series: Sequence[str]) -> tuple[str, ...]:
        if len(self.restrictions) > len(series):
            raise SpecificationError(f"{len(series)} series have only {len(series)} shocks.")
        return tuple(self.restrictions)

    def _table(self, series: Sequence[str]) -> tuple[Array, Any]:
        """(shock, series) Signs, zeros and NaN, with most zeros first; and the order of that."""
        table = np.full((len(series), len(series)), np.nan)
        for row, (shock, signs) in zip(table, self.restrictions.items(), strict=False):
            row[places(f"The shock {shock!r}", signs, series)] = [*map(_SIGNS.get, signs.values())]
        order = np.argsort(-(zeros := np.sum(table == 0, axis=1)), kind="stable")
        if np.any(zeros[order] >= np.arange(len(series), 0, -1)):
            raise SpecificationError(
                f"There are too many zeros. With {len(series)} series, one shock can have "
                f"{len(series) - 1}, the next one fewer, and so on."
            )
        return table[order], order

    def rotations(
        self, fit: VARDynamics, lags: Array, roots: Array, rng: np.random.Generator
    ) -> Rotations:
        (table, order), horizons = self._table(fit.history.names), self._horizons()
        rows, bounds = _restricted_rows(
            table, horizons, impulse_responses(lags, roots, horizons[-1])
        )
        units = np.sqrt(np.vecdot(roots, roots).mean(axis=0))[:, None]
        found: list[tuple[Any, Array]] = []
        weights, work = np.empty(0), np.empty(roots.shape)
        while len(found) < self.max_tries and _effective(weights) < len(roots):
            densities = try_rotations(rng, rows, bounds, work)
            kept = np.flatnonzero(densities > -np.inf)
            found.append((kept, work[kept].mT))
            volumes = log_volumes(table, roots[kept] / units, found[-1][1])
            weights = np.append(weights, densities[kept] + volumes)
        rate = len(weights) / (len(found) * len(roots))
        picks = _resampled(weights, self._usable(weights, len(roots)), rng)
        draws, q = (np.concatenate(part)[picks] for part in zip(*found, strict=True))
        return Rotations(draws, q[..., np.argsort(order)], rate)

    def by_date(
        self, series: Sequence[str], lags: Array, roots: Array, rng: np.random.Generator
    ) -> Array:
        """The first rotation that passes at each date; NaN if none does."""
        (table, order), horizons, shape = self._table(series), self._horizons(), roots.shape
        lags = np.broadcast_to(lags, (*shape[:2], *lags.shape[2:])).reshape(-1, *lags.shape[2:])
        responses = impulse_responses(lags, roots.reshape(-1, *shape[2:]), horizons[-1])
        rows, bounds = _restricted_rows(table, horizons, responses)
        found, left = np.full((len(rows), *shape[2:]), np.nan), np.arange(len(rows))
        for _ in range(self.max_tries):
            passed = try_rotations(rng, rows[left], bounds, work := found[left]) > -np.inf
            found[left[passed]], left = work[passed], left[~passed]
            if not len(left):
                break
        return found.mT[..., np.argsort(order)].reshape(shape)

    def _usable(self, log_weights: Array, wanted: int) -> int:
        size, tries = min(wanted, int(_effective(log_weights))), self.max_tries * wanted
        remedy = "Check the signs against the data, use fewer horizons, or raise max_tries."
        if size == 0:
            raise NumericalError(f"None of {tries:,} rotations met the restrictions. {remedy}")
        if size < min(_FEW_DRAWS, wanted):
            warn(f"{tries:,} rotations gave only {size} draws that meet the restrictions. {remedy}")
        return size


def _restricted_rows(table: Array, horizons: list[int], responses: Array) -> tuple[Array, Any]:
    """The arguments `rows` and `bounds` of `try_rotations`."""
    rows, (n, _, k, _) = [], responses.shape
    for signs in table:
        signed = np.abs(signs) == 1
        rows.append(responses[:, 0, signs == 0])
        rows.append((signs[signed, None] * responses[:, horizons][:, :, signed]).reshape(n, -1, k))
    edges = np.cumsum([0, *(block.shape[1] for block in rows)])
    return np.concatenate(rows, axis=1), np.column_stack([edges[:-1:2], edges[1::2], edges[2::2]])


def log_volumes(table: Array, roots: Array, q: Array) -> Array:
    """The log of |D β D β'|^½, where β(A₀) lists the impacts that must be zero.

    The paper conditions the structural parameters on β = 0 by volume. By the coarea formula its
    importance weight is this, times the density of β at zero for the rotation's draw. The impacts
    Θ are the inverse of A₀', so the gradients of Θ_ij and Θ_ab have the product (ΘΘ')_ia (Θ'Θ)_jb.
    """
    shock, series = np.nonzero(table == 0)
    if not len(shock):
        return np.zeros(len(q))
    own, columns = roots[:, series], roots @ q[..., shock]
    return np.linalg.slogdet((own @ own.mT) * (columns.mT @ columns))[1] / 2


def _effective(log_weights: Array) -> float:
    weights = np.exp(log_weights - log_weights.max(initial=-np.inf))
    return weights.sum() ** 2 / max(weights @ weights, 1.0)


def _resampled(log_weights: Array, size: int, rng: np.random.Generator) -> Any:
    """Systematic resampling, which repeats nothing if the weights are equal."""
    totals = np.exp(log_weights - log_weights.max()).cumsum()
    return np.searchsorted(
        totals[:-1], (rng.random() + np.arange(size)) / size * totals[-1], "right"
    )
