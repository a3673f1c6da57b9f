"""The decision rule, and its pruned simulation (Kim, Kim, Schaumburg and Sims 2008).

With w_t = (first-order states at t - 1, ε_t), the variables are steady + first + second:

    first_t = linear w_t
    second_t = linear (second-order states at t - 1, 0) + quadratic(w_t) + risk
"""

from typing import NamedTuple

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.kernels.dsge.equations import Equations, linearise
from cultivars.kernels.dsge.first_order import solve_first_order
from cultivars.kernels.dsge.matrices import add, block, product
from cultivars.kernels.dsge.status import SOLVED
from cultivars.kernels.dsge.tape import Indices, gather
from cultivars.protocols import Array


class Rule(NamedTuple):
    """For m variables. To be simulated or filtered, the last of them must be the s states."""

    steady: Array  # (m,)
    lagged: Array  # (m, s)
    impact: Array  # (m, shocks) of shocks with unit variance
    quadratic: Array  # (m, w²) half the second derivatives; (m, 0) at first order
    risk: Array  # (m,)


@kernel
def linear_rule(model: Equations, slots: Array, linear: Array) -> Rule:
    every, n_states = np.arange(len(linear)), len(model.states)
    return Rule(
        gather(slots, model.steady),
        block(linear, every, 0, n_states),
        block(linear, every, n_states, len(model.shock_sds)),
        np.empty((len(linear), 0)),
        np.zeros(len(linear)),
    )


@kernel
def first_order_rule(model: Equations, parameters: Array) -> tuple[int, Rule, Array, Array]:
    """A status, the rule for every variable, and the slots and Jacobian that it came from."""
    status, slots, jacobian = linearise(model, model.slots, parameters)
    linear = jacobian
    if status == SOLVED:
        status, linear = solve_first_order(jacobian, model.forward, model.states)
    return status, linear_rule(model, slots, linear), slots, jacobian


@kernel
def select(rule: Rule, rows: Indices) -> Rule:
    return Rule(
        gather(rule.steady, rows),
        block(rule.lagged, rows, 0, rule.lagged.shape[1]),
        block(rule.impact, rows, 0, rule.impact.shape[1]),
        block(rule.quadratic, rows, 0, rule.quadratic.shape[1]),
        gather(rule.risk, rows),
    )


@kernel
def advance(rule: Rule, first: Array, second: Array, shocks: Array) -> tuple[Array, Array]:
    """One period of N paths: the two parts (m, N), from those of the states (s, N)."""
    later, (n_states, n) = product(rule.lagged, second), first.shape
    if rule.quadratic.shape[1]:
        width = n_states + len(shocks)
        pairs = np.empty((width * width, n))
        for i in range(width):
            left = first[i] if i < n_states else shocks[i - n_states]
            for j in range(width):
                right, pair = (
                    first[j] if j < n_states else shocks[j - n_states],
                    pairs[i * width + j],
                )
                for path in range(n):
                    pair[path] = left[path] * right[path]
        add(later, product(rule.quadratic, pairs), 1.0)
        for i in range(len(later)):
            for path in range(n):
                later[i, path] += rule.risk[i]
    return add(product(rule.lagged, first), product(rule.impact, shocks), 1.0), later


@kernel
def simulate(rule: Rule, first: Array, second: Array, shocks: Array) -> Array:
    """(T, m - s, N) Deviations from the steady state, under `shocks` (T, shocks, N)."""
    k = len(rule.steady) - len(first)
    paths = np.zeros((len(shocks), k, first.shape[1]))
    for t in range(len(shocks)):
        first, second = advance(rule, first, second, shocks[t])
        add(add(paths[t], first, 1.0), second, 1.0)
        first, second = first[k:], second[k:]
    return paths
