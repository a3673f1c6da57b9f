"""The gradient of the Kalman log likelihood, at the cost of about four evaluations.

It runs backwards through the filter and the solution to the equations' Jacobian. Only the last
link, from the parameters to that Jacobian and the steady state, is a central difference.
"""

import math

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.kernels.dsge.equations import Equations, linearise
from cultivars.kernels.dsge.first_order import contemporaneous
from cultivars.kernels.dsge.kalman import Filtered, Sample, kalman_filter, mean_scores
from cultivars.kernels.dsge.matrices import (
    add,
    block,
    columns,
    product,
    scaled,
    solve,
    stein,
    transposed,
)
from cultivars.kernels.dsge.rule import Rule, first_order_rule, select
from cultivars.kernels.dsge.status import SOLVED
from cultivars.kernels.dsge.tape import Indices, gather
from cultivars.protocols import Array

_STEP = 1e-6


@kernel
def _uncondition(information: Array, gains: Array, i: int) -> None:
    """Add observed value i to the variance of the mean's score."""
    m, total = len(information), gains[i, i]
    for a in range(i + 1, m):
        carried = 0.0
        for b in range(i + 1, m):
            carried += information[a, b] * gains[i, b]
        information[a, i] = information[i, a] = -carried
        total += carried * gains[i, a]
    information[i, i] = total


@kernel
def _filter_slopes(rule: Rule, filtered: Filtered, y: Array, scores: Array) -> tuple[Array, Array]:
    """The slopes in `lagged`, and twice those in the covariance that each date adds."""
    (m, s), (rows, k) = rule.lagged.shape, y.shape
    in_lagged, in_fresh = product(transposed(scores), filtered.means[:-1]), np.zeros((m, m))
    lagged_t, later, slope = transposed(rule.lagged), np.zeros((s, s)), np.zeros((m, m))
    for t in range(rows - 1, -1, -1):
        information = np.zeros((m, m))
        for a in range(s):
            for b in range(s):
                information[k + a, k + b] = later[a, b]
        for i in range(k - 1, -1, -1):
            if not math.isnan(y[t, i]):
                _uncondition(information, filtered.gains[t], i)
        for a in range(m):
            for b in range(m):
                slope[a, b] = scores[t, a] * scores[t, b] - information[a, b]
        add(in_fresh, slope, 1.0)
        add(in_lagged, product(slope, product(rule.lagged, filtered.covariances[t])), 1.0)
        later = product(lagged_t, product(information, rule.lagged))
    # The first date's covariance is the stationary one, which the rule decides too.
    transition = rule.lagged[k:]
    start = stein(
        transposed(transition), product(lagged_t, product(slope, rule.lagged)), transition
    )
    add(in_lagged[k:], product(start, product(transition, filtered.covariances[0])), 1.0)
    for a in range(s):
        for b in range(s):
            in_fresh[k + a, k + b] += start[a, b]
    return in_lagged, in_fresh


@kernel
def _scattered(values: Array, rows: Indices, n: int) -> Array:
    """The transpose of taking `rows` from a matrix of n rows."""
    out = np.zeros((n, values.shape[1]))
    for i in range(len(rows)):
        for j in range(values.shape[1]):
            out[rows[i], j] += values[i, j]
    return out


@kernel
def _jacobian_slopes(
    model: Equations, rule: Rule, jacobian: Array, in_lagged: Array, in_impact: Array
) -> Array:
    """From slopes in the rule to those in [A B C D], by the implicit function theorem."""
    (n, s), forward, states = rule.lagged.shape, model.forward, model.states
    expected, transition = block(rule.lagged, forward, 0, s), block(rule.lagged, states, 0, s)
    inverse = transposed(solve(contemporaneous(jacobian, expected, states), np.eye(n)))
    back = _scattered(transposed(columns(jacobian, 0, len(forward))), forward, n)
    carried = scaled(product(inverse, back), -1.0)
    impact = block(rule.impact, states, 0, rule.impact.shape[1])
    of_shocks = product(inverse, in_impact)
    own = add(
        product(inverse, in_lagged), product(carried, product(of_shocks, transposed(impact))), 1.0
    )
    of_states = stein(carried, own, transposed(transition))
    current = add(
        product(of_states, transposed(rule.lagged)),
        product(of_shocks, transposed(rule.impact)),
        1.0,
    )
    leads = product(transposed(block(transposed(current), states, 0, n)), transposed(expected))
    out, first = np.empty(jacobian.shape), 0
    for part in (leads, current, of_states, of_shocks):
        for i in range(n):
            for j in range(part.shape[1]):
                out[i, first + j] = -part[i, j]
        first += part.shape[1]
    return out


@kernel
def kalman_score(
    model: Equations, sample: Sample, parameters: Array, estimated: Indices
) -> tuple[float, Array]:
    """The log likelihood, and its gradient in the parameters `estimated`; or -inf and zeros."""
    gradient, (rows, k) = np.zeros(len(estimated)), sample.y.shape
    status, full, slots, jacobian = first_order_rule(model, parameters)
    if status != SOLVED:
        return -math.inf, gradient
    rule, n = select(full, sample.rows), len(full.steady)
    filtered = kalman_filter(rule, gather(slots, model.error_sds), sample.y, np.bool_(True))
    if filtered.status != SOLVED:
        return -math.inf, gradient
    scores = mean_scores(rule, filtered, sample.y)
    in_lagged, in_fresh = _filter_slopes(rule, filtered, sample.y, scores)
    in_impact = _scattered(product(in_fresh, rule.impact), sample.rows, n)
    slopes = _jacobian_slopes(
        model, full, jacobian, _scattered(in_lagged, sample.rows, n), in_impact
    )
    in_steady = product(np.ones((1, rows)), scores)[0]
    for j, place in enumerate(estimated):
        step, moved = _STEP * max(abs(parameters[place]), 1e-3), parameters.copy()
        moved[place] += step
        _, above, higher = linearise(model, slots, moved)
        moved[place] -= 2 * step
        _, below, lower = linearise(model, slots, moved)
        rise = 0.0
        for a in range(n):
            for b in range(slopes.shape[1]):
                rise += slopes[a, b] * (higher[a, b] - lower[a, b])
        for i in range(k):
            mean, sd = model.steady[sample.rows[i]], model.error_sds[i]
            rise += in_steady[i] * (above[mean] - below[mean])
            rise += in_fresh[i, i] * slots[sd] * (above[sd] - below[sd])
        gradient[j] = rise / (2 * step) if math.isfinite(rise) else 0.0
    return filtered.terms.sum(), gradient
