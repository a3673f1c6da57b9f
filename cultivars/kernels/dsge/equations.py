"""The steady state of E_t f(y_(t+1), y_t, y_(t-1), u_t) = 0, and the derivatives there."""

import math
from typing import NamedTuple

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.kernels.dsge.matrices import magnitude, solve_partly
from cultivars.kernels.dsge.status import NO_STEADY_STATE, SOLVED, UNDEFINED, WRONG_STEADY_STATE
from cultivars.kernels.dsge.tape import Indices, gather, run
from cultivars.protocols import Array

TOLERANCE = 1e-6
"""Of a given steady value, relative to its size; and of a residual, relative to its terms."""

_ROUNDING, _CONVERGED, _CONTRACTION = 1e-13, 1e-10, 0.3
_SHORTEST_STRIDE, _MOST_STRIDES = 1e-6, 400


class Equations(NamedTuple):
    """n equations, as code for `tape.run` and the slots where it leaves its results.

    Derivatives are by z = (forward variables at t + 1, all at t, states at t - 1, shocks).
    """

    slots: Array  # as calibrated, with the parameters first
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
    jacobian, scales, slopes = np.zeros((n, n)), np.zeros(n), np.zeros(n)
    for entry in range(len(model.jacobian)):
        row, variable = model.jacobian[entry, 0], model.jacobian[entry, 2]
        if variable >= 0:
            slope = slots[model.jacobian[entry, 3]]
            jacobian[row, variable] += slope
            scales[row] += abs(slope * slots[model.steady[variable]])
            slopes[row] += abs(slope)
    for row in range(n):  # room for rounding, where the variables are zero
        scales[row] += TOLERANCE * min(slopes[row], 1 / TOLERANCE)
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
    """Move the steady values in `slots` to a solution, if each step is far shorter than the last.

    So it fails rather than wander to another root, or creep to a singular one such as zero capital.
    """
    sizes, last = np.empty(len(model.steady)), math.inf
    while True:
        residuals, jacobian, scales = static_system(model, slots)
        miss = _miss(residuals, scales)
        if not miss > _ROUNDING or last < _CONVERGED:
            return miss < TOLERANCE
        step, length = solve_partly(jacobian, residuals)[0], 0.0
        for i, slot in enumerate(model.steady):
            if last == math.inf:
                sizes[i] = abs(slots[slot]) + abs(step[i, 0]) + TOLERANCE
            length += abs(step[i, 0]) / sizes[i]
        if not length < _CONTRACTION * last:
            return miss < 1e4 * _ROUNDING  # as near as rounding allows
        for i, slot in enumerate(model.steady):
            slots[slot] -= step[i, 0]
        last = length


@kernel
def with_parameters(model: Equations, start: Array, parameters: Array, share: float) -> Array:
    """The slots `start` once `setup` has run, that `share` of the way to `parameters`."""
    slots = start.copy()
    for i, value in enumerate(parameters):
        slots[i] = value if share == 1 else start[i] + share * (value - start[i])
    run(model.setup, slots)
    return slots


@kernel
def _settle(model: Equations, start: Array, parameters: Array) -> tuple[int, Array]:
    """Follow the steady state from the slots `start`, in strides that Newton's method can take."""
    left, stride = 1.0, 1.0
    for _ in range(_MOST_STRIDES):
        slots = with_parameters(model, start, parameters, stride / left)
        stated = gather(slots, model.given)
        defined = math.isfinite(magnitude(stated.reshape(1, len(stated))))
        if defined and _newton(model, slots):
            if stride == left:
                return _agreement(stated, gather(slots, model.given)), slots
            start, left = slots, left - stride
            stride = min(2 * stride, left)
        elif not model.solves:
            return WRONG_STEADY_STATE if defined else NO_STEADY_STATE, slots
        elif stride < _SHORTEST_STRIDE:
            break
        else:
            stride /= 2
    return NO_STEADY_STATE, slots


@kernel
def _agreement(stated: Array, solved: Array) -> int:
    for i, value in enumerate(solved):
        if abs(value - stated[i]) > TOLERANCE * (abs(value) + TOLERANCE):
            return WRONG_STEADY_STATE
    return SOLVED


@kernel
def linearise(model: Equations, start: Array, parameters: Array) -> tuple[int, Array, Array]:
    """A status, the slots at the steady state, and ∂f/∂z for shocks of unit variance.

    `start` holds the slots at other parameters: as a rule, `model.slots`.
    """
    (status, slots), n = _settle(model, start, parameters), len(model.steady)
    shocks = len(model.forward) + n + len(model.states)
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
