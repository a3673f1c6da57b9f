"""Drawing the future given the values of some of its cells (Waggoner and Zha 1999).

For one draw of the parameters, the cells are linear in the future shocks. Given the shocks'
variances those are normal, so conditioning is exact. Under t errors or stochastic volatility the
conditions tell of the variances too, which are then updated by a Markov chain. It runs longer
the further the scenario lies from the forecast.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

from cultivars.kernels.normals import fill_normal
from cultivars.kernels.responses import cell_loadings, meet_conditions
from cultivars.protocols import Array, Dynamics, Sizes
from cultivars.structural.responses import dense, respond

_LEAST_SWEEPS, _SWEEPS_PER_SD, _MOST_SWEEPS = 30, 20, 600
_STEP_SIZES = (0.9, 0.5, 0.5, 0.25)


class Conditioned(NamedTuple):
    """Paths and shocks (draws, steps, k), and each draw's chance of a scenario as unusual.

    That is NaN for a draw whose shocks cannot meet the conditions.
    """

    paths: Array
    shocks: Array
    tail: Array


class Variances:
    """One draw of the shocks' variances, exp(centre + deviation)/λ, for each posterior draw."""

    def __init__(self, sizes: Sizes, shape: tuple[int, ...], rng: np.random.Generator) -> None:
        self.sizes, self.shape = sizes, shape
        self.deviation = sizes.deviation(rng) if sizes.deviation else np.zeros(())
        self.weights = np.ones(())
        if sizes.nu is not None:
            self._redraw_weights(0, np.zeros((*shape[:2], 1)), rng)

    def values(self, deviation: Array | None = None) -> Array:
        """(draws, steps k)."""
        logs = self.sizes.centre + (self.deviation if deviation is None else deviation)
        return np.full(self.shape, np.exp(logs) / self.weights).reshape(self.shape[0], -1)

    def _redraw_weights(self, k: int, squares: Array, rng: np.random.Generator) -> None:
        nu = np.reshape(self.sizes.nu, (-1, 1, 1))  # type: ignore[arg-type]
        self.weights = rng.chisquare(nu + k, squares.shape) / (nu + squares)

    def update(self, loadings: Array, gaps: Array, step: float, rng: np.random.Generator) -> None:
        """The weights by Gibbs; the log variances by a Crank-Nicolson step (Cotter et al. 2013)."""
        if self.sizes.nu is not None:
            shocks = _drawn(variances := self.values(), rng)
            meet_conditions(loadings, variances, gaps, shocks)
            squares = (shocks**2 / variances).reshape(self.shape).sum(axis=2, keepdims=True)
            self._redraw_weights(self.shape[2], squares / self.weights, rng)
        if self.sizes.deviation:
            trial = np.sqrt(1 - step**2) * self.deviation + step * self.sizes.deviation(rng)
            before, after = (
                _measured(loadings, self.values(deviation), gaps) @ [-0.5, -1.0]
                for deviation in (self.deviation, trial)
            )
            accepted = rng.standard_exponential(len(gaps)) > before - after
            self.deviation[accepted] = trial[accepted]


def _drawn(variances: Array, rng: np.random.Generator) -> Array:
    shocks = np.empty(variances.shape)
    fill_normal(rng, shocks.reshape(-1))
    return shocks * np.sqrt(variances)


def _measured(loadings: Array, variances: Array, gaps: Array) -> Array:
    return meet_conditions(loadings, variances, gaps, np.zeros(variances.shape))


def _standardised(loadings: Array, variances: Array, sds: Array, rng: np.random.Generator) -> Array:
    """Standard normal draws of the cells with the model's own correlations, if any is soft."""
    if not sds.any():
        return np.zeros(loadings.shape[:2])
    return np.matvec(loadings, _drawn(variances, rng)) / np.sqrt(np.matvec(loadings**2, variances))


def conditioned(
    future: Dynamics, sizes: Sizes, means: Array, sds: Array, movers: Any, rng: np.random.Generator
) -> Conditioned:
    """Paths whose cells are N(`means`, `sds`²) (steps, k) where those are not NaN.

    Only the shocks `movers` (k,), a mask, depart from their own distribution.
    """
    shape, cells = future.constants.shape, np.argwhere(~np.isnan(means)).copy()
    future = future._replace(lags=dense(future.lags))
    baseline = respond(future.lags, future.constants[..., None].copy(), future.start)[..., 0]
    loadings = cell_loadings(future.lags, dense(future.roots), cells, shape[1])
    variances, movers = Variances(sizes, shape, rng), np.tile(movers, shape[1])
    targets = means[*cells.T] + sds[*cells.T] * _standardised(
        loadings, variances.values(), sds, rng
    )
    gaps = dense(targets - baseline[:, *cells.T])
    distance, half_log_det = _measured(loadings, variances.values() * movers, gaps).T
    sweeps = int(
        min(
            _MOST_SWEEPS,
            _LEAST_SWEEPS + _SWEEPS_PER_SD * np.sqrt(np.median(np.nan_to_num(distance))),
        )
    )
    for sweep in range(sweeps if sizes.deviation or sizes.nu is not None else 0):
        variances.update(loadings, gaps, _STEP_SIZES[sweep % len(_STEP_SIZES)], rng)
    shocks = _drawn(drawn := variances.values(), rng)
    meet_conditions(loadings, drawn * movers, gaps, shocks)
    shocks = shocks.reshape(shape)
    errors = (
        shocks @ future.roots[:, 0].mT
        if future.roots.shape[1] == 1
        else np.matvec(future.roots, shocks)
    )
    paths = baseline + respond(future.lags, dense(errors[..., None]))[..., 0]
    paths[:, *cells.T] = targets  # as it is, but for rounding
    return Conditioned(paths, shocks, chdtrc(len(cells), distance) + 0 * half_log_det)
