"""The stationary moments of a pruned solution's second-order part, given the first's `covariance`.

The two parts are uncorrelated, since the first is linear in normal shocks and the second quadratic
(Andreasen, Fernández-Villaverde and Rubio-Ramírez 2018). A rule's last rows are the states.
"""

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.kernels.dsge.matrices import (
    add,
    columns,
    congruent,
    product,
    scaled,
    solve,
    stein,
    tensor_stein,
    transposed,
)
from cultivars.kernels.dsge.rule import Rule
from cultivars.protocols import Array


@kernel
def _inputs(rule: Rule, covariance: Array) -> Array:
    """The covariance of w, the states and then the shocks."""
    inputs = np.eye(len(covariance) + rule.impact.shape[1])
    for i in range(len(covariance)):
        for j in range(len(covariance)):
            inputs[i, j] = covariance[i, j]
    return inputs


@kernel
def second_order_mean(rule: Rule, covariance: Array) -> Array:
    """(m, 1)"""
    s, k = len(covariance), len(rule.steady) - len(covariance)
    forcing = product(rule.quadratic, _inputs(rule, covariance).reshape(-1, 1))
    add(forcing, rule.risk.reshape(-1, 1), 1.0)
    states = solve(add(np.eye(s), rule.lagged[k:], -1.0), forcing[k:])
    return add(forcing, product(rule.lagged, states), 1.0)


@kernel
def second_order_covariances(rule: Rule, covariance: Array, lags: int) -> Array:
    """(lags + 1, m, m) Of each date with each of those before it."""
    (m, s), lagged, inputs = rule.lagged.shape, rule.lagged, _inputs(rule, covariance)
    k, widen = m - s, transposed(columns(np.eye(len(inputs)), 0, s))
    transition, back = lagged[k:], transposed(lagged[k:])
    onward = add(product(transition, widen), product(rule.impact[k:], np.eye(len(inputs))[s:]), 1.0)
    on_states = congruent(rule.quadratic, transposed(widen))
    with_inputs = scaled(congruent(rule.quadratic, inputs), 2.0)  # Cov(quadratic term, w ⊗ w)
    with_squares = congruent(with_inputs, transposed(onward))  # with the new s ⊗ s
    held = tensor_stein(transition, with_squares[k:], back)
    add(with_squares, product(lagged, congruent(held, back)), 1.0)
    cross, out = product(product(lagged, held), transposed(on_states)), np.zeros((lags + 1, m, m))
    add(add(out[0], product(with_inputs, transposed(rule.quadratic)), 1.0), cross, 1.0)
    add(out[0], transposed(cross), 1.0)
    states = stein(transition, columns(out[0, k:], k, s), back)
    add(out[0], product(product(lagged, states), transposed(lagged)), 1.0)
    for lag in range(lags):
        add(out[lag + 1], product(lagged, out[lag, k:]), 1.0)
        add(out[lag + 1], product(on_states, transposed(with_squares)), 1.0)
        with_squares = congruent(with_squares, back)
    return out
