"""Second-order terms of the decision rule (Schmitt-Grohé and Uribe 2004)."""

import math

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.kernels.dsge.equations import Equations
from cultivars.kernels.dsge.first_order import contemporaneous
from cultivars.kernels.dsge.matrices import (
    add,
    block,
    columns,
    congruent,
    magnitude,
    product,
    scaled,
    solve,
    tensor_stein,
)
from cultivars.kernels.dsge.rule import Rule, first_order_rule
from cultivars.kernels.dsge.status import SOLVED, UNDEFINED
from cultivars.kernels.dsge.tape import run
from cultivars.protocols import Array


@kernel
def _loadings(model: Equations, rule: Rule, slots: Array) -> tuple[Array, Array]:
    """∂z/∂w, with shocks in their own units; and the rows of it for the states at t."""
    (n, n_states), n_forward = rule.lagged.shape, len(model.forward)
    width = n_states + len(model.shock_sds)
    out = np.zeros((n_forward + n + width, width))
    for j in range(width):
        for i in range(n):
            out[n_forward + i, j] = (
                rule.lagged[i, j] if j < n_states else rule.impact[i, j - n_states]
            )
        out[n_forward + n + j, j] = 1.0 if j < n_states else slots[model.shock_sds[j - n_states]]
    onward = block(out[n_forward:], model.states, 0, width)
    add(out[:n_forward], product(block(rule.lagged, model.forward, 0, n_states), onward), 1.0)
    return out, onward


@kernel
def _curvature(model: Equations, rule: Rule, slots: Array, loadings: Array) -> tuple[Array, Array]:
    """What the equations' own curvature adds: ½ f_zz on w ⊗ w (n, w²), and on next ε (n, 1)."""
    n, width, n_forward = len(rule.steady), loadings.shape[1], len(model.forward)
    known, expected = np.zeros((n, width * width)), np.zeros((n, 1))
    for entry in range(len(model.hessian)):
        row, a, b = model.hessian[entry, 0], model.hessian[entry, 1], model.hessian[entry, 2]
        half = 0.5 * slots[model.hessian[entry, 3]]
        for i in range(width):
            for j in range(width):
                known[row, i * width + j] += half * loadings[a, i] * loadings[b, j]
        if a < n_forward and b < n_forward:
            for e in range(len(model.shock_sds)):
                covariance = rule.impact[model.forward[a], e] * rule.impact[model.forward[b], e]
                expected[row, 0] += half * covariance
    return known, expected


@kernel
def second_order_rule(model: Equations, parameters: Array) -> tuple[int, Rule, Array]:
    """A status, the rule for every variable, and the slots."""
    status, rule, slots, jacobian = first_order_rule(model, parameters)
    if status != SOLVED:
        return status, rule, slots
    run(model.second, slots)
    forward, n_states = model.forward, len(model.states)
    loadings, onward = _loadings(model, rule, slots)
    known, expected = _curvature(model, rule, slots, loadings)
    matrix = contemporaneous(jacobian, block(rule.lagged, forward, 0, n_states), model.states)
    leads, width = columns(jacobian, 0, len(forward)), onward.shape[1]
    direct, carried = scaled(solve(matrix, known), -1.0), scaled(solve(matrix, leads), -1.0)

    # The forward variables' terms in s ⊗ s form a closed system, and the rest follow from them.
    states_only = columns(np.eye(width), 0, n_states)
    own = tensor_stein(
        block(carried, forward, 0, len(forward)),
        congruent(block(direct, forward, 0, width * width), states_only),
        columns(onward, 0, n_states),
    )
    quadratic = add(direct, product(carried, congruent(own, onward)), 1.0)

    for j in range(len(forward)):
        variance = 0.0
        for e in range(n_states, width):
            variance += quadratic[forward[j], e * width + e]
        for i in range(len(matrix)):
            expected[i, 0] += leads[i, j] * variance
            matrix[i, forward[j]] += leads[i, j]
    risk = scaled(solve(matrix, expected), -1.0)
    status = SOLVED if math.isfinite(magnitude(quadratic) + magnitude(risk)) else UNDEFINED
    return status, Rule(rule.steady, rule.lagged, rule.impact, quadratic, risk.ravel()), slots
