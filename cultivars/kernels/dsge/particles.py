"""An unbiased particle estimate of the pruned second-order likelihood.

Each particle draws its shocks from their first-order conditional distribution given the next row,
which for a linear model is the optimal proposal (Herbst and Schorfheide 2015, chapter 8). The
states start normal, with their stationary means and covariances.
"""

import math

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.kernels.dsge.equations import Equations
from cultivars.kernels.dsge.kalman import Sample, stationary_covariance
from cultivars.kernels.dsge.matrices import add, magnitude, product, scaled, solve, transposed
from cultivars.kernels.dsge.moments import second_order_covariances, second_order_mean
from cultivars.kernels.dsge.rule import Rule, advance, select
from cultivars.kernels.dsge.second_order import second_order_rule
from cultivars.kernels.dsge.status import SINGULAR, SOLVED, UNIT_ROOT
from cultivars.kernels.dsge.tape import gather
from cultivars.kernels.normals import fill_normal
from cultivars.protocols import Array


@kernel
def semidefinite_root(matrix: Array) -> Array:
    """A lower-triangular L with L L' = `matrix`, which may be singular."""
    lower = np.zeros(matrix.shape)
    for j in range(len(matrix)):
        for i in range(j, len(matrix)):
            rest = matrix[i, j]
            for c in range(j):
                rest -= lower[i, c] * lower[j, c]
            if i == j and not rest > 1e-13 * matrix[j, j]:
                break
            lower[i, j] = math.sqrt(rest) if i == j else rest / lower[j, j]
    return lower


@kernel
def stationary_start(rule: Rule, covariance: Array) -> tuple[Array, Array]:
    """The mean (2s, 1) of the states' two parts, end to end, and a root of their covariance."""
    s, k = len(covariance), len(rule.steady) - len(covariance)
    mean, both = np.zeros((2 * s, 1)), np.zeros((2 * s, 2 * s))
    add(mean[s:], second_order_mean(rule, covariance)[k:], 1.0)
    second = second_order_covariances(rule, covariance, 0)[0]
    for i in range(s):
        for j in range(s):
            both[i, j], both[s + i, s + j] = covariance[i, j], second[k + i, k + j]
    return mean, semidefinite_root(both)


@kernel
def _misses(rule: Rule, row: Array, first: Array, second: Array) -> Array:
    """(k, N) The data less each particle's variables; zero where the data are missing."""
    misses = np.zeros((len(row), first.shape[1]))
    for i in range(len(row)):
        if not math.isnan(row[i]):
            for j in range(first.shape[1]):
                misses[i, j] = row[i] - rule.steady[i] - first[i, j] - second[i, j]
    return misses


@kernel
def _gain(loading: Array, noise: Array, row: Array) -> tuple[Array, Array]:
    """For v = loading · N(0, I) + N(0, noise) where `row` is known: E[· | v] per v, and a root."""
    known, spread = scaled(loading, 1.0), scaled(noise, 1.0)
    for i in range(len(row)):
        if math.isnan(row[i]):
            add(known[i : i + 1], loading[i : i + 1], -1.0)
            for j in range(len(row)):
                spread[i, j] = spread[j, i] = i == j
    identity = np.eye(loading.shape[1])
    weighted = transposed(solve(spread, known))
    covariance = solve(add(product(weighted, known), identity, 1.0), identity)
    return product(covariance, weighted), semidefinite_root(covariance)


@kernel
def _draw(rng: np.random.Generator, centre: Array, root: Array, log_weights: Array) -> Array:
    """Normal draws about `centre`, weighted so that they stand for standard normal ones."""
    normal = np.empty(centre.size)
    fill_normal(rng, normal)
    standard = normal.reshape(centre.shape)
    draws = add(product(root, standard), centre, 1.0)
    for i in range(len(draws)):
        log_sd = math.log(root[i, i])
        for j in range(len(log_weights)):
            log_weights[j] += log_sd + 0.5 * (standard[i, j] ** 2 - draws[i, j] ** 2)
    return draws


@kernel
def _resample(
    rng: np.random.Generator, log_weights: Array, first: Array, second: Array
) -> tuple[float, Array, Array]:
    """The log of the mean weight, and a systematic resample."""
    n, top, total = len(log_weights), log_weights.max(), 0.0
    if not math.isfinite(top):
        return -math.inf, first, second
    reach = np.empty(n)
    for j in range(n):
        total += math.exp(log_weights[j] - top)
        reach[j] = total
    firsts, seconds, parent, offset = np.empty_like(first), np.empty_like(second), 0, rng.random()
    for j in range(n):
        while reach[parent] < (j + offset) * total / n and parent < n - 1:
            parent += 1
        for i in range(len(first)):
            firsts[i, j], seconds[i, j] = first[i, parent], second[i, parent]
    return top + math.log(total / n), firsts, seconds


@kernel
def particle_filter(
    rng: np.random.Generator, rule: Rule, error_sds: Array, y: Array, n: int
) -> tuple[int, Array, Array, Array]:
    """A status, each row's log density given those before, and the last states' two parts."""
    (rows, k), covariance = y.shape, stationary_covariance(rule)
    terms, noise, s = np.zeros(rows), np.zeros((k, k)), len(covariance)
    first, second, no_shocks = (
        np.zeros((s, n)),
        np.zeros((s, n)),
        np.zeros((rule.impact.shape[1], n)),
    )
    if math.isnan(magnitude(covariance)):
        return UNIT_ROOT, terms, first, second
    for i in range(k):
        noise[i, i] = error_sds[i] ** 2
        if not noise[i, i] > 0:
            return SINGULAR, terms, first, second
    observed, log_weights = select(rule, np.arange(k)), np.zeros(n)

    # The first row guides the starting states as well as the shocks.
    mean, spread = stationary_start(rule, covariance)
    add(second, product(mean[s:], np.ones((1, n))), 1.0)
    unexplained = add(product(observed.impact, transposed(observed.impact)), noise, 1.0)
    loading = product(observed.lagged, add(spread[:s].copy(), spread[s:], 1.0))
    gain, root = _gain(loading, unexplained, y[0])
    centre = product(gain, _misses(rule, y[0], *advance(observed, first, second, no_shocks)))
    gaps = product(spread, _draw(rng, centre, root, log_weights))
    first, second = gaps[:s], add(second, gaps[s:], 1.0)
    for t in range(rows):
        gain, root = _gain(observed.impact, noise, y[t])
        centre = product(gain, _misses(rule, y[t], *advance(observed, first, second, no_shocks)))
        # One Gauss-Newton step allows for the terms that are not linear in the shocks.
        misses = _misses(rule, y[t], *advance(observed, first, second, centre))
        centre = product(gain, add(misses, product(observed.impact, centre), 1.0))
        first, second = advance(rule, first, second, _draw(rng, centre, root, log_weights))
        misses = _misses(rule, y[t], first, second)
        for i in range(k):
            if not math.isnan(y[t, i]):
                terms[t] -= 0.5 * math.log(2 * math.pi * noise[i, i])
                for j in range(n):
                    log_weights[j] -= 0.5 / noise[i, i] * misses[i, j] ** 2
        log_mean, first, second = _resample(rng, log_weights, first[k:], second[k:])
        terms[t], log_weights = terms[t] + log_mean, np.zeros(n)
    return SOLVED, terms, first, second


@kernel
def particle_terms(
    rng: np.random.Generator, model: Equations, sample: Sample, parameters: Array, n: int
) -> tuple[int, Array]:
    """A status, and an estimate of each row's log density given those before it."""
    status, rule, slots = second_order_rule(model, parameters)
    if status != SOLVED:
        return status, np.zeros(len(sample.y))
    error_sds = gather(slots, model.error_sds)
    return particle_filter(rng, select(rule, sample.rows), error_sds, sample.y, n)[:2]
