"""The Kalman filter and smoother of a first-order rule, from its stationary distribution.

The rule's rows are the k observed variables and then the states. Each date's joint normal of them
is conditioned on one observed value at a time (Koopman and Durbin 2000), skipping any NaN.
"""

import math
from typing import NamedTuple

import numpy as np

from cultivars.kernels.compiler import fused, kernel
from cultivars.kernels.dsge.equations import Equations
from cultivars.kernels.dsge.matrices import (
    SMALL_PRODUCT,
    add,
    magnitude,
    product,
    stein,
    transposed,
)
from cultivars.kernels.dsge.rule import Rule, first_order_rule, select
from cultivars.kernels.dsge.status import SINGULAR, SOLVED, UNIT_ROOT
from cultivars.kernels.dsge.tape import Indices, gather
from cultivars.protocols import Array

_SETTLED = 1e-13
_LEAST_VARIANCE = 1e-12  # both relative to the stationary variance


class Sample(NamedTuple):
    y: Array  # (T, k), NaN where missing
    rows: Indices  # the observed variables, then the states


class Filtered(NamedTuple):
    """Without `keep`, the last four hold only the last date.

    Kernels pass `keep` as a NumPy bool, since numba compiles again for each literal.
    """

    status: int
    terms: Array  # (T,) log p(y_t | earlier rows)
    means: Array  # (T + 1, s) of the states, before the first row and after each
    covariances: Array  # (T + 1, s, s)
    errors: Array  # (T, k) each value's surprise over its variance
    gains: Array  # (T, k, m) right of the diagonal; on it, each surprise's precision


@kernel
def stationary_covariance(rule: Rule) -> Array:
    """Of the first-order states; NaN if they have a unit root."""
    k = len(rule.steady) - rule.lagged.shape[1]
    transition, impact = rule.lagged[k:], rule.impact[k:]
    return stein(transition, product(impact, transposed(impact)), transposed(transition))


@fused
def _predict(lagged: Array, covariance: Array, fresh: Array, half: Array, joint: Array) -> None:
    """The upper triangle of lagged · covariance · lagged' + fresh, for a small model."""
    m, s = lagged.shape
    for a in range(m):
        for b in range(s):
            total = 0.0
            for c in range(s):
                total += lagged[a, c] * covariance[b, c]
            half[a, b] = total
    for a in range(m):
        for b in range(a + 1):
            total = fresh[a, b]
            for c in range(s):
                total += half[a, c] * lagged[b, c]
            joint[b, a] = total


@fused
def _condition(joint: Array, gains: Array, y: Array, t: int, floors: Array) -> float:
    """Take row t as known in the upper triangle of `joint`; give its log density's constant.

    That is NaN if a value has no variance left. Unsigned indices spare numba a check of each.
    """
    m, logs, volume = np.uint64(len(joint)), 0.0, 1.0
    for i in range(len(gains)):
        if math.isnan(y[t, i]):
            continue
        variance = joint[i, i] if joint[i, i] > floors[i] else math.nan
        gains[i, i], volume = 1 / variance, volume * (2 * math.pi * variance)
        if not 1e-100 < volume < 1e100:
            logs, volume = logs + math.log(volume), 1.0
        for a in range(np.uint64(i + 1), m):
            gains[i, a] = gain = joint[i, a] * gains[i, i]
            for b in range(np.uint64(a), m):
                joint[a, b] -= gain * joint[i, b]
    return -0.5 * (logs + math.log(volume))


@fused
def _carry(joint: Array, covariance: Array, start: Array) -> bool:
    """Copy the states' part of `joint`, and tell whether it has stopped changing."""
    settled, k = True, len(joint) - len(start)
    for a in range(len(start)):
        settled &= abs(joint[k + a, k + a] - covariance[a, a]) <= _SETTLED * start[a, a]
        for b in range(a, len(start)):
            covariance[a, b] = covariance[b, a] = joint[k + a, k + b]
    return settled


@kernel
def kalman_filter(rule: Rule, error_sds: Array, y: Array, keep: bool | np.bool_) -> Filtered:
    (m, s), (rows, k) = rule.lagged.shape, y.shape
    depth, start = rows if keep else 1, stationary_covariance(rule)
    terms, errors, gains = np.zeros(rows), np.zeros((depth, k)), np.zeros((depth, k, m))
    means, covariances = np.zeros((depth + keep, s)), np.zeros((depth + keep, s, s))
    lagged, lagged_t, steady = rule.lagged, transposed(rule.lagged), rule.steady
    fresh = product(rule.impact, transposed(rule.impact))
    covariance, gain, mean, floors = start.copy(), np.zeros((k, m)), np.zeros(m), np.empty(k)
    half, joint = np.empty((m, s)), product(product(lagged, start), lagged_t)
    for i in range(k):
        fresh[i, i] += error_sds[i] ** 2
        floors[i] = _LEAST_VARIANCE * (joint[i, i] + fresh[i, i])
    settled, constant = False, 0.0
    for t in range(rows):
        if keep:
            _store(covariance, covariances, t)
        complete = True
        for i in range(k):
            complete &= not math.isnan(y[t, i])
        if not (settled and complete):  # once settled, the last gains hold for every full row
            if m * s * s > SMALL_PRODUCT:
                add(np.dot(np.dot(lagged, covariance, half), lagged_t, joint), fresh, 1.0)
            else:
                _predict(lagged, covariance, fresh, half, joint)
            constant = _condition(joint, gain, y, t, floors)
            settled = _carry(joint, covariance, start) and complete
        for a in range(m):
            total = 0.0
            for b in range(s):
                total += lagged[a, b] * means[t * keep, b]
            mean[a] = total
        terms[t] = constant
        for i in range(k):
            if not math.isnan(y[t, i]):
                surprise = y[t, i] - steady[i] - mean[i]
                errors[t * keep, i] = surprise * gain[i, i]
                terms[t] -= 0.5 * surprise * surprise * gain[i, i]
                for a in range(np.uint64(i + 1), np.uint64(m)):
                    mean[a] += gain[i, a] * surprise
        for a in range(s):
            means[(t + 1) * keep, a] = mean[k + a]
        if keep:
            _store(gain, gains, t)
    _store(covariance, covariances, len(covariances) - 1)
    status = SINGULAR if math.isnan(terms.sum()) else SOLVED
    status = UNIT_ROOT if math.isnan(magnitude(start)) else status
    return Filtered(status, terms, means, covariances, errors, gains)


@kernel
def _store(matrix: Array, out: Array, t: int) -> None:
    for i in range(matrix.shape[0]):
        for j in range(matrix.shape[1]):
            out[t, i, j] = matrix[i, j]


@kernel
def mean_scores(rule: Rule, filtered: Filtered, y: Array) -> Array:
    """(T, m) The slope of the log likelihood in each date's predicted mean.

    Times `impact` it is the smoothed shocks. Needs a filter run with `keep`.
    """
    (m, s), (rows, k) = rule.lagged.shape, y.shape
    scores = np.zeros((rows, m))
    for t in range(rows - 1, -1, -1):
        for i in range(k - 1, -1, -1):
            if not math.isnan(y[t, i]):
                score = filtered.errors[t, i]
                for a in range(i + 1, m):
                    score -= filtered.gains[t, i, a] * scores[t, a]
                scores[t, i] = score
        for a in range(m if t else 0):
            for b in range(s):
                scores[t - 1, k + b] += rule.lagged[a, b] * scores[t, a]
    return scores


@kernel
def kalman_terms(model: Equations, sample: Sample, parameters: Array) -> tuple[int, Array]:
    """A status, and each row's log density given those before it."""
    status, rule, slots, _ = first_order_rule(model, parameters)
    if status != SOLVED:
        return status, np.zeros(len(sample.y))
    error_sds, keep = gather(slots, model.error_sds), np.bool_(False)
    filtered = kalman_filter(select(rule, sample.rows), error_sds, sample.y, keep)
    return filtered.status, filtered.terms
