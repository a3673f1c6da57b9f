"""A time-varying VAR's sweep and prior draws, from numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cultivars.kernels import tvp
from cultivars.kernels.drift import DriftPrior
from cultivars.kernels.sweep import Sweep
from cultivars.multivariate.design import Centring
from cultivars.multivariate.evidence.densities import draw_inverse_wishart
from cultivars.multivariate.tvp.simulation import walks
from cultivars.multivariate.tvp.training import Trained
from cultivars.protocols import Array


def tvp_sweep(
    shapes: Mapping[str, tuple[int, ...]],
    trained: Trained,
    centring: Centring,
    x: Array,
    y: Array,
    amounts: Array,
) -> Sweep:
    """For the compiled loop and the PyMC step alike."""
    parts = (*np.hsplit(centring.rows(x, y), [x.shape[1]]), centring.origin, centring.level)
    arrays: list[Any] = [np.array(part, order="C") for part in parts]
    for prior in (trained.beta, trained.impact, trained.h):
        arrays.append(DriftPrior._make([*(np.array(a, order="C") for a in prior[:3]), prior.df]))
    arrays += [trained.sigma, np.array(amounts)]
    return Sweep.over(tvp.tvp_loop, tvp.TVPArrays._make(arrays), tvp.STATE, shapes)


def draw_prior_walk(
    prior: DriftPrior, amounts: Array, dates: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """A path (draws, dates, n) and the covariance of its steps, for each κ in `amounts`."""
    n = len(amounts)
    q = amounts[:, None, None] ** 2 * draw_inverse_wishart(prior.scale, prior.df, n, rng)
    normal = rng.standard_normal((len(prior.mean), n))
    first = prior.mean + np.linalg.solve(np.linalg.cholesky(prior.first).T, normal).T
    return np.concatenate([first[:, None], walks(first, q, dates - 1, rng)], axis=1), q
