"""The steady state of E_t f(y_(t+1), y_t, y_(t-1), u_t) = 0, and the derivatives there."""

import math
from typing import NamedTuple

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.kernels.dsge.matrices import magnitude, solve
from cultivars.kernels.dsge.status import NO_STEADY_STATE, SOLVED, UNDEFINED, WRONG_STEADY_STATE
from cultivars.kernels.dsge.tape import Indices, gather, run
from cultivars.protocols import Array

TOLERANCE = 1e-6
"""Of a given steady state: each residual, relative to what a unit change in y would make it."""

_NEWTON_TOLERANCE = 1e-13
_MOST_STEPS, _MOST_HALVINGS = 50, 20


class Equations(NamedTuple):
    """n equations, as code for `tape.run` and the slots where it leaves its results.

    Derivatives are by z = (forward variables at t + 1, all at t, states at t - 1, shocks).
    """

    slots: Array  # the parameters come first; unknown steady values hold a guess
    setup: Indices  # code for derived parameters, given steady values and sds
    first: Indices  # code for the residuals and first derivatives
    second: Indices  # code for the second derivatives
    steady: Indices  # (n,) slots
    residuals: Indices  # (n,) slots
    jacobian: Indices  # rows of (equation, place in z or -1, variable or -1, slot)
    hessian: Indices  # rows of (equation, place in z, place in z, slot)
    shock_sds: Indices  # slots
    error_sds: Indices  # slots, one for each observed variable
    forward: Indices  # the variables that have a lead
    states: Indices  # the variables that have a lag
    given: Indices  # the slots of steady values that are not solved for
    solves: bool  # whether any is


@kernel
def static_system(model: Equations, slots: Array) -> tuple[Array, Array, Array]:
    """With y constant: the residuals (n, 1), their Jacobian, and the scale of each."""
    run(model.first, slots)
    n = len(model.steady)
    jacobian, scales = np.zeros((n, n)), np.zeros(n)
    for entry in range(len(model.jacobian)):
        row, variable = model.jacobian[entry, 0], model.jacobian[entry, 2]
        if variable >= 0:
            slope = slots[model.jacobian[entry, 3]]
            jacobian[row, variable] += slope
            scales[row] += abs(slope) * max(1.0, abs(slots[model.steady[variable]]))
    return gather(slots, model.residuals).reshape(n, 1), jacobian, scales


@kernel
def _miss(residuals: Array, scales: Array) -> float:
    total = 0.0
    for i in range(len(scales)):
        if residuals[i, 0] != 0:
            total += (residuals[i, 0] / scales[i]) ** 2
    return math.sqrt(total)


@kernel
def _newton(model: Equations, slots: Array) -> bool:
    """Move the steady values in `slots` to a solution, halving steps that do not help."""
    residuals, jacobian, scales = static_system(model, slots)
    for _ in range(_MOST_STEPS):
        miss, before = _miss(residuals, scales), gather(slots, model.steady)
        if miss < _NEWTON_TOLERANCE:
            return True
        step, fixed_scales = solve(jacobian, residuals), scales
        for halvings in range(_MOST_HALVINGS + 1):
            length = 0.5**halvings
            for i in range(len(before)):
                moves = halvings < _MOST_HALVINGS
                slots[model.steady[i]] = before[i] - length * step[i, 0] if moves else before[i]
            residuals, jacobian, scales = static_system(model, slots)
            if _miss(residuals, fixed_scales) < miss:
                break
        else:
            return miss < 1e4 * _NEWTON_TOLERANCE  # as near as rounding allows
    return False


@kernel
def with_parameters(model: Equations, parameters: Array) -> Array:
    """The slots, once `setup` has run."""
    slots = model.slots.copy()
    for i in range(len(parameters)):
        slots[i] = parameters[i]
    run(model.setup, slots)
    return slots


@kernel
def _settle(model: Equations, slots: Array) -> int:
    stated = gather(slots, model.given)
    if not math.isfinite(magnitude(stated.reshape(1, len(stated)))):
        return NO_STEADY_STATE
    if not model.solves:
        residuals, _, scales = static_system(model, slots)
        if math.isnan(magnitude(residuals)):
            return NO_STEADY_STATE
        return WRONG_STEADY_STATE if _miss(residuals, scales) > TOLERANCE else SOLVED
    if not _newton(model, slots):
        return NO_STEADY_STATE
    for i in range(len(stated)):
        if abs(slots[model.given[i]] - stated[i]) > TOLERANCE * max(1.0, abs(stated[i])):
            return WRONG_STEADY_STATE
    return SOLVED


@kernel
def linearise(model: Equations, parameters: Array) -> tuple[int, Array, Array]:
    """A status, the slots at the steady state, and ∂f/∂z for shocks of unit variance."""
    slots, n = with_parameters(model, parameters), len(model.steady)
    status, shocks = _settle(model, slots), len(model.forward) + n + len(model.states)
    jacobian = np.zeros((n, shocks + len(model.shock_sds)))
    for entry in range(len(model.jacobian)):
        row, place = model.jacobian[entry, 0], model.jacobian[entry, 1]
        if place >= 0:
            scale = slots[model.shock_sds[place - shocks]] if place >= shocks else 1.0
            jacobian[row, place] = scale * slots[model.jacobian[entry, 3]]
    defined = math.isfinite(magnitude(jacobian))
    for sds in (model.shock_sds, model.error_sds):
        for slot in sds:
            defined &= 0 <= slots[slot] < math.inf
    return status if defined or status != SOLVED else UNDEFINED, slots, jacobian
