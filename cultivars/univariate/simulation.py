"""Simulating the log variances and the returns of `SV`."""

import numpy as np

from cultivars.bayes.priors import volatility as priors
from cultivars.forecast.densities import unit_shocks
from cultivars.protocols import Array, Draws


def variances_and_shocks(
    draws: Draws, dates: int, rng: np.random.Generator, last: tuple[Array, Array] | None = None
) -> tuple[Array, Array]:
    """Log variances and shocks (draws, dates): after the `last` of each, or else stationary."""
    size, rho = (len(draws["mu"]), dates), np.reshape(draws.get("rho", 0.0), (-1, 1))
    shocks, normal = unit_shocks(draws.get("nu"), size, rng), rng.standard_normal(size)
    normal[:, 1:] = rho * shocks[:, :-1] + np.sqrt(1 - rho**2) * normal[:, 1:]
    if last:
        normal[:, :1] = rho * last[1][:, None] + np.sqrt(1 - rho**2) * normal[:, :1]
    h = priors.log_variances(draws["mu"], draws["phi"], draws["sigma"], normal, last and last[0])
    return h, shocks


def returns(draws: Draws, h: Array, shocks: Array) -> Array:
    """(draws, dates, 1) The series at these log variances and shocks."""
    with np.errstate(over="ignore"):
        return (const_of(draws) + np.exp(h / 2) * shocks)[..., None]


def const_of(draws: Draws) -> Array:
    """(draws, 1) c, which is zero in a model without it."""
    return draws.get("const", np.zeros(len(draws["mu"])))[:, None]
