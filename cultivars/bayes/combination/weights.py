"""The mixture weights with the highest log score."""

import numpy as np

from cultivars.exceptions import NumericalError
from cultivars.kernels.threads import serial_blas
from cultivars.protocols import Array

TOLERANCE = 1e-10
MOST_ITERATIONS = 500


def stacking_weights(log_density: Array) -> Array:
    """The w on the simplex that maximises mean_t log Σ_m w_m p_tm, for log p shaped (T, M).

    Each row needs a finite maximum. Equal columns share their weight equally, and the distinct
    ones are solved in sorted order, so even a tied optimum does not depend on the order given.
    """
    density = np.exp(log_density - log_density.max(axis=1, keepdims=True))
    keys = np.array([column.tobytes() for column in density.T], dtype=object)
    _, first, group, copies = np.unique(keys, True, True, True)
    with serial_blas:
        return (_maximise(density[:, first]) / copies)[group]


def _maximise(density: Array) -> Array:
    """Newton's method on the simplex (Wang 2007, JRSS B 69), which reaches exact zeros.

    With g_m = mean_t p_tm / (p_t' w), concavity puts the score within max g - 1 of its maximum.
    """
    weights = np.full(density.shape[1], 1 / density.shape[1])
    for _ in range(MOST_ITERATIONS):
        excess = density / (density @ weights)[:, None] - 1
        if excess.mean(axis=0).max() < TOLERANCE:
            return weights / weights.sum()
        direction = _newton_point(excess) - weights
        weights = weights + _step_length(excess @ direction) * direction
    raise NumericalError(
        f"The stacking weights did not converge in {MOST_ITERATIONS} iterations. Leave out models "
        "whose scores nearly repeat another's."
    )


def _newton_point(excess: Array) -> Array:
    """The x on the simplex that minimises |(excess - 1) x|², the score's quadratic expansion.

    That is homogeneous in x, so a penalty on Σ x - 1 and a rescaling impose the sum exactly.
    """
    from scipy.optimize import nnls

    rows, models = excess.shape
    system = np.vstack([(excess - 1) / np.sqrt(rows), np.ones(models)])
    point, _ = nnls(system, np.r_[np.zeros(rows), 1.0], maxiter=30 * models)
    return point / point.sum()


def _step_length(change: Array) -> float:
    """Armijo's step, where a whole one would multiply each row's density by 1 + `change`.

    No density may fall below a tenth, since Newton's method climbs back only by doubling.
    """
    step = 0.9 / max(-change.min(), 0.9)
    while step > 1e-12 and np.log1p(step * change).mean() < step * change.mean() / 4:
        step /= 2
    return step
