"""The part of the prior in which a model can be solved."""

import math
from collections.abc import Callable

import numpy as np

from cultivars.dsge.likelihood import Likelihood
from cultivars.exceptions import SolutionError, SpecificationError, SteadyStateError
from cultivars.kernels.dsge.status import SOLVED, WRONG_STEADY_STATE
from cultivars.protocols import Array

MOST_PRIOR_DRAWS = 20_000
"""If none of so many can be solved, the search for one ends."""


def draw_solvable(likelihood: Likelihood, n: int, draw: Callable[[int], Array]) -> Array:
    """(n, d) The first of `draw(size)` that can be solved."""
    kept, size = np.empty((0, len(likelihood.estimated))), n + n // 10 + 100
    while len(kept) < n:
        thetas = draw(size)
        solved = likelihood.statuses(thetas) == SOLVED
        if not solved.any() and size > MOST_PRIOR_DRAWS:
            raise nowhere_solvable(likelihood, thetas)
        kept = np.vstack([kept, thetas[solved]])
        size = min(10 * size, 100 + math.ceil(size * (n - len(kept)) / max(solved.sum(), 0.1)))
    return kept[:n]


def require_steady_formulas(likelihood: Likelihood, thetas: Array) -> None:
    """A steady state that holds only at the calibration would silently cut the prior."""
    wrong = likelihood.statuses(thetas) == WRONG_STEADY_STATE
    if wrong.mean() > 0.02:
        try:
            likelihood.solved(thetas[wrong.argmax()])
        except SteadyStateError as error:
            raise SteadyStateError(
                f"The steady state is wrong at {wrong.mean():.0%} of the prior's draws, so it must "
                f"be given as formulas in the estimated parameters. At one draw: {error}"
            ) from None


def nowhere_solvable(likelihood: Likelihood, thetas: Array) -> SpecificationError:
    parameters = likelihood.parameters(np.median(thetas, axis=0))
    opening = f"The data have no density at any of {len(thetas):,} draws from the prior."
    try:
        likelihood.system.require(likelihood.filter(parameters)[0], parameters)
    except SpecificationError as error:
        return type(error)(f"{opening} At its median: {error}")
    return SolutionError(f"{opening} Centre it on parameters at which the model can be solved.")
