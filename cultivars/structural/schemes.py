"""Ways to choose the rotation Q that turns a root R of the errors' covariance into impacts R Q."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cultivars.arguments import quoted
from cultivars.data.exogenous import on_scored_rows
from cultivars.exceptions import DataError, NumericalError, SpecificationError, warn
from cultivars.kernels.paths import is_explosive
from cultivars.protocols import Array, VARDynamics
from cultivars.structural.responses import parts

_WEAK_BELOW, _LEAST_ROWS = 10.0, 10


class Rotations(NamedTuple):
    """The posterior `draws` that are kept, perhaps repeated, each with its Q; None for I."""

    draws: Any
    q: Array | None
    acceptance_rate: float = 1.0


class Scheme:
    """Names the shocks that it identifies, and finds their rotations."""

    def shock_names(self, series: Sequence[str]) -> tuple[str, ...]:
        raise NotImplementedError

    def rotations(
        self, fit: VARDynamics, lags: Array, roots: Array, rng: np.random.Generator
    ) -> Rotations:
        """For one date's `lags` (draws, k p, k) and `roots` (draws, k, k)."""
        return Rotations(slice(None), self.rule(fit.history.names, lags, roots))

    def rule(self, series: Sequence[str], lags: Array, roots: Array) -> Array | None:
        """Q for stacks of any shape, if it follows from the parameters at each date."""
        return None

    def by_date(
        self, series: Sequence[str], lags: Array, roots: Array, rng: np.random.Generator
    ) -> Array | None:
        """Without a rule: Q (draws, dates, k, k), if that of the last date will not do for all."""
        return None


def places(what: str, names: Any, known: Sequence[str]) -> list[int]:
    """Where each of `names` is among `known`."""
    names = list(names) if pd.api.types.is_list_like(names) else [names]
    if unknown := [name for name in names if name not in known]:
        raise SpecificationError(f"{what} names {quoted(unknown)}. Choose among {quoted(known)}.")
    return [known.index(name) for name in names]


def _triangulating(matrices: Array) -> Array:
    """The Q that makes each M Q lower triangular, with a positive diagonal."""
    q, r = np.linalg.qr(matrices.mT)
    return q * np.copysign(1.0, np.diagonal(r, axis1=-2, axis2=-1))[..., None, :]


@dataclass(frozen=True)
class _Recursive(Scheme):
    order: Sequence[str] | None = None

    def shock_names(self, series: Sequence[str]) -> tuple[str, ...]:
        return tuple(series[j] for j in self._order(series))

    def _order(self, series: Sequence[str]) -> list[int]:
        order = places("order", series if self.order is None else self.order, series)
        if sorted(order) != [*range(len(series))]:
            raise SpecificationError(f"order must name each of {quoted(series)} once.")
        return order


@dataclass(frozen=True)
class Cholesky(_Recursive):
    """On impact, a shock moves only its own series and those after it in `order` (Sims 1980)."""

    def rule(self, series: Sequence[str], lags: Array, roots: Array) -> Array | None:
        if self.order is None and not roots[..., *np.triu_indices(len(series), 1)].any():
            return None
        return _triangulating(roots[..., self._order(series), :])


@dataclass(frozen=True)
class LongRun(_Recursive):
    """The same for the summed responses at all horizons (Blanchard and Quah 1989).

    An explosive draw has no such sum, and is left out.
    """

    def rule(self, series: Sequence[str], lags: Array, roots: Array) -> Array:
        k = len(series)
        total = lags.reshape(*lags.shape[:-2], -1, k, k).sum(axis=-3).mT
        return _triangulating(
            np.linalg.solve(np.eye(k) - total, roots)[..., self._order(series), :]
        )

    def rotations(
        self, fit: VARDynamics, lags: Array, roots: Array, rng: np.random.Generator
    ) -> Rotations:
        if not len(stable := np.flatnonzero(~is_explosive(lags))):
            raise NumericalError(
                "Every draw is explosive, so none has a long-run response. Fit the VAR to "
                "stationary series, such as growth rates."
            )
        q = self.rule(fit.history.names, lags[stable], roots[stable])
        return Rotations(stable, q, len(stable) / len(lags))


@dataclass(frozen=True)
class Own(Scheme):
    """The shocks of a model that identifies them itself."""

    names: tuple[str, ...]

    def shock_names(self, series: Sequence[str]) -> tuple[str, ...]:
        return self.names


@dataclass(frozen=True, eq=False)
class Proxy(Scheme):
    """The one shock with which `instrument` is correlated (Mertens and Ravn 2013).

    `instrument` is a dated series, or has a value for each row of the data or each scored row.
    NaN marks dates without one. Each draw weights the dates by a Bayesian bootstrap (Rubin 1981),
    so that the bands include the error in the instrument's covariance with the shocks.
    """

    instrument: Any = field(repr=False)
    name: str | None = None

    def shock_names(self, series: Sequence[str]) -> tuple[str, ...]:
        own = self.instrument.name if isinstance(self.instrument, pd.Series) else None
        return (str(self.name or own or "proxy"),)

    def rotations(
        self, fit: VARDynamics, lags: Array, roots: Array, rng: np.random.Generator
    ) -> Rotations:
        z = on_scored_rows(self.instrument, fit.history.index, fit.nobs, "instrument")
        z = z[known := ~np.isnan(z)]
        if len(z) < _LEAST_ROWS or np.ptp(z) == 0:
            raise DataError(
                f"The instrument has {len(z)} values on the scored rows. It needs at least "
                f"{_LEAST_ROWS}, not all the same."
            )
        (n, k, _), total = roots.shape, np.zeros(())
        columns = rng.standard_normal((n, k, k))
        for part in parts(n, fit.nobs * k * k):
            shocks = fit.sample_dynamics(part).shocks()[:, known]
            weights = rng.dirichlet(np.ones(len(z)), len(shocks))
            columns[part, :, 0] = np.vecmat(weights * (z - (weights @ z)[:, None]), shocks)
            total = total + shocks.sum(axis=0)
        _warn_if_weak(z, total / n)
        return Rotations(slice(None), _triangulating(columns.mT))


def _warn_if_weak(z: Array, shocks: Array) -> None:
    """By the Wald statistic of the instrument on all shocks, less its mean under irrelevance."""
    z, k = z - z.mean(), shocks.shape[1]
    fitted = (shocks := shocks - shocks.mean(axis=0)) @ np.linalg.lstsq(shocks, z)[0]
    strength = (len(z) - k - 1) * (fitted @ fitted) / max(np.sum((z - fitted) ** 2), 1e-300) - k + 1
    if strength < _WEAK_BELOW:
        warn(
            f"The instrument is weak: its first-stage F is about {max(strength, 0):.1f}, below "
            f"{_WEAK_BELOW:g}. The responses may mislead; check its dates, or find a stronger one."
        )
