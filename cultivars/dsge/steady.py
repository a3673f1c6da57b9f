"""The first search for a steady state, which is then followed to other parameters."""

from collections.abc import Iterator

import numpy as np

from cultivars.kernels.dsge.equations import Equations, linearise, static_system, with_parameters
from cultivars.kernels.dsge.status import NO_STEADY_STATE
from cultivars.kernels.dsge.tape import Indices
from cultivars.protocols import Array

_RANDOM_STARTS = 30


def with_steady_state(
    model: Equations, parameters: Array, unknown: Indices, guessed: Array
) -> Equations:
    """`model`, with the best values found for the slots `unknown`. `guessed` is NaN if unstated."""
    best, least = model, np.inf
    for start in _starts(guessed):
        slots = model.slots.copy()
        slots[unknown], miss = _search(model, parameters, unknown, start)
        trial = model._replace(slots=slots)
        status, settled, _ = linearise(trial, slots, parameters)
        if status != NO_STEADY_STATE and np.isfinite(miss):
            slots[unknown] = settled[unknown]
            return trial
        if miss < least or best is model:
            best, least = trial, miss
    return best


def _starts(guessed: Array) -> Iterator[Array]:
    """Ones suit a model in levels, and zeros one in logs or deviations."""
    rng = np.random.default_rng(0)
    random = np.exp(rng.normal(-0.5, 1, (_RANDOM_STARTS, len(guessed))))
    for values in (1.0, 0.0, 0.5, *random):
        yield np.where(np.isnan(guessed), values, guessed)


def _search(
    model: Equations, parameters: Array, unknown: Indices, start: Array
) -> tuple[Array, float]:
    """Least squares with a trust region, which steps back from where a formula is undefined."""
    from scipy.optimize import least_squares

    slots, columns = (
        with_parameters(model, model.slots, parameters, 1.0),
        np.isin(model.steady, unknown),
    )
    helpers = ~columns & ~np.isin(model.steady, model.given)

    def residuals(values: Array) -> Array:
        slots[unknown] = values
        misses, jacobian, _ = static_system(model, slots)
        return misses[:, 0] if np.isfinite(jacobian).all() else np.full(len(misses), np.inf)

    def slopes(values: Array) -> Array:
        slots[unknown] = values
        jacobian = static_system(model, slots)[1]
        own = jacobian[helpers]  # the helpers follow the variables that they stand for
        following = np.linalg.solve(own[:, helpers], own[:, columns])
        return jacobian[:, columns] - jacobian[:, helpers] @ following

    with np.errstate(all="ignore"):
        if not np.isfinite(residuals(start) @ residuals(start)):
            return start, np.inf
        found = least_squares(
            residuals, start, slopes, xtol=1e-15, ftol=1e-15, gtol=1e-15, max_nfev=400
        )
    return found.x, found.cost
