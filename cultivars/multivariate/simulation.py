"""Running a VAR forward from draws of its parameters."""

from typing import NamedTuple

import numpy as np

from cultivars.kernels.normals import fill_normal
from cultivars.kernels.paths import correlate, propagate
from cultivars.multivariate.design import Design
from cultivars.protocols import Array, Draws, Sizes


class Shocks(NamedTuple):
    """Errors R ε, where ε has `sizes`. `matrix` is R R' if it `is_covariance`, and else R."""

    matrix: Array
    sizes: Sizes = Sizes()
    is_covariance: bool = True

    @property
    def root(self) -> Array:
        return np.linalg.cholesky(self.matrix) if self.is_covariance else self.matrix

    def drawn_sizes(
        self, dates: int, rng: np.random.Generator
    ) -> tuple[Array | None, Array | None]:
        """The sds of ε (draws, dates, 1 or k), None if they are 1; and any t weights in them."""
        centre, deviation, nu = self.sizes
        if np.ndim(centre) == 0 and nu is None:
            return None, None
        with np.errstate(over="ignore"):
            sd = np.exp((centre + (deviation(rng) if deviation else 0)) / 2)
        if nu is None:
            return sd, None
        weights = rng.chisquare(nu[:, None, None], (len(nu), dates, 1)) / nu[:, None, None]
        return sd / np.sqrt(weights), weights


def simulate(
    design: Design,
    first_row: int,
    known: Array,
    draws: Draws,
    shocks: Shocks,
    rng: np.random.Generator,
) -> Array:
    """(draws, steps, k) One path a draw, from the scored row `first_row` on.

    `known` (steps, m) holds the regressors, but for the lags.
    """
    beta, lags = draws["beta"], design.lags_at(first_row, draws)
    paths = np.empty((len(beta), len(known), beta.shape[2]))
    fill_normal(rng, paths.reshape(-1))
    if (sizes := shocks.drawn_sizes(len(known), rng)[0]) is not None:
        paths *= sizes
    if shocks.is_covariance:
        correlate(paths, _read_only(shocks.matrix))
    else:
        paths = paths @ shocks.matrix.mT
    propagate(paths, _read_only(beta), known, _read_only(lags), design.lag_rows.start)
    return paths


def _read_only(array: Array) -> Array:
    """As a result's draws are, so that numba compiles each kernel once."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
