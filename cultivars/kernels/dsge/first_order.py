"""The stable solution y_t = G (s_(t-1), ε_t) of A f_(t+1) + B y_t + C s_(t-1) + D ε_t = 0.

s are the variables with a lag, and f those with a lead. One period maps (s_(t-1), f_(t+1)) to
(s_t, f_t), and joining two such maps gives that of two periods: structure-preserving doubling. The
solution is unique and stable exactly when the influence of each far end on the other dies out, so
the iteration is also the test of Blanchard and Kahn (1980).
"""

import math

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.kernels.dsge.matrices import add, block, columns, magnitude, product, scaled, solve
from cultivars.kernels.dsge.status import EXPLOSIVE, INDETERMINATE, RANK_FAILURE, SOLVED
from cultivars.kernels.dsge.tape import Indices
from cultivars.protocols import Array

STABLE_BELOW = 1 + 1e-6
"""A unit root counts as stable."""

_MOST_DOUBLINGS = 34
_VANISHED, _EXPLODED = 1e-14, 1e30


@kernel
def contemporaneous(jacobian: Array, expected: Array, states: Indices) -> Array:
    """B + A X: the coefficients of y_t, once E_t f_(t+1) = `expected` s_t is put in."""
    matrix = columns(jacobian, len(expected), len(jacobian))
    through = product(columns(jacobian, 0, len(expected)), expected)
    for i in range(len(matrix)):
        for j in range(len(states)):
            matrix[i, states[j]] += through[i, j]
    return matrix


@kernel
def _double(jacobian: Array, guess: Array, forward: Indices, states: Indices) -> tuple[int, Array]:
    """X in f_t = X s_(t-1), by doubling on the gap from `guess`."""
    n, n_forward, n_states = len(jacobian), len(forward), len(states)
    matrix = contemporaneous(jacobian, guess, states)
    inputs = columns(jacobian, 0, n_forward + n_states)
    for i in range(n):
        for j in range(n_states):
            inputs[i, n_forward + j] = jacobian[i, n_forward + n + j]
    period = scaled(solve(matrix, inputs), -1.0)
    # Each is named for the effect of its second letter on its first.
    ss = scaled(block(period, states, n_forward, n_states), 1 / STABLE_BELOW)
    ff = scaled(block(period, forward, 0, n_forward), STABLE_BELOW)
    sf = block(period, states, 0, n_forward)
    fs = add(block(period, forward, n_forward, n_states), guess, -1.0)
    identity = np.eye(n_forward)
    for _ in range(_MOST_DOUBLINGS):
        past, future = magnitude(ss), magnitude(ff)
        if max(past, future) < 1 and past * future < _VANISHED:
            return SOLVED, add(fs, guess, 1.0)
        if not past + future < _EXPLODED:
            break
        feedback = solve(add(np.eye(n_forward), product(fs, sf), -1.0), identity)
        from_past, from_future = product(feedback, product(fs, ss)), product(feedback, ff)
        onward = product(ss, sf)
        add(fs, product(ff, from_past), 1.0)
        add(sf, product(onward, from_future), 1.0)
        ss = add(product(ss, ss), product(onward, from_past), 1.0)
        ff = product(ff, from_future)
    past, future = magnitude(ss), magnitude(ff)
    return INDETERMINATE if future > past else EXPLOSIVE if past > future else RANK_FAILURE, fs


@kernel
def solve_first_order(jacobian: Array, forward: Indices, states: Indices) -> tuple[int, Array]:
    """A status and G, from `jacobian` = [A B C D].

    B may be singular, as when an equation has only leads, so a failure is tried again from an
    arbitrary guess. A solution is put back in the equations, and refined if it misses them.
    """
    n_forward, n_states = len(forward), len(states)
    first = n_forward + len(jacobian)
    inputs = scaled(columns(jacobian, first, jacobian.shape[1] - first), -1.0)
    guess, arbitrary = np.zeros((n_forward, n_states)), False
    for _ in range(4):
        status, expected = _double(jacobian, guess, forward, states)
        if status == SOLVED:
            rule = solve(contemporaneous(jacobian, expected, states), inputs)
            guess = block(rule, forward, 0, n_states)
            miss = magnitude(add(expected, guess, -1.0))
            if miss <= 1e-10 * magnitude(rule):
                return SOLVED, rule
            if miss < 1e-3 * magnitude(rule):
                continue
        if arbitrary:
            return RANK_FAILURE if status == SOLVED else status, inputs
        arbitrary = True
        for i in range(n_forward):
            for j in range(n_states):
                guess[i, j] = 0.5 * math.sin((1.0 + i * n_states + j) ** 2)
    return RANK_FAILURE, inputs
