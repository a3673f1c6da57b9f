"""Random variates that the blocks share."""

import math
from typing import Any

import numpy as np

from cultivars.kernels.compiler import fused, inlined, kernel
from cultivars.kernels.linalg import (
    cholesky,
    inverse_from_root,
    row_products,
    solve_lower,
    solve_transposed,
)
from cultivars.protocols import Array

_SLICE_STEPS = 50


@fused
def _gamma(rng: np.random.Generator, shape: float) -> float:
    boosted = shape < 1
    d = shape + boosted - 1 / 3
    c = 1 / math.sqrt(9 * d)
    while True:
        z = rng.standard_normal()
        v = 1 + c * z
        if v > 0:
            v, z2, u = v * v * v, z * z, rng.random()
            if u < 1 - 0.0331 * z2 * z2 or math.log(u) < 0.5 * z2 + d * (1 - v + math.log(v)):
                return d * v * rng.random() ** (1 / shape) if boosted else d * v


@kernel
def draw_gamma(rng: np.random.Generator, shape: float) -> float:
    """A Gamma(shape, 1) draw, by Marsaglia and Tsang (2000)."""
    return _gamma(rng, shape)


@kernel
def fill_gamma(rng: np.random.Generator, shape: float, out: Array) -> None:
    """Many such draws, which share the set-up."""
    for i in range(len(out)):
        out[i] = _gamma(rng, shape)


@kernel
def draw_index(rng: np.random.Generator, log_weights: Array) -> int:
    """An index with probability proportional to exp(log_weights), which is overwritten."""
    top, total = -math.inf, 0.0
    for value in log_weights:
        top = max(top, value)
    for i in range(len(log_weights)):
        total += math.exp(log_weights[i] - top)
        log_weights[i] = total
    target, index = total * rng.random(), 0
    while log_weights[index] <= target and index < len(log_weights) - 1:
        index += 1
    return index


@kernel
def draw_opposite(rng: np.random.Generator, log_weights: Array, keys: Array) -> int:
    """From index 0 to the one at the opposite quantile, in the order of `keys` (Neal 1998).

    Like `draw_index`, this keeps probabilities proportional to exp(log_weights), which is
    overwritten. But it overshoots, which offsets the pull of augmented data to where they began.
    """
    top, total, n = -math.inf, 0.0, len(keys)
    for value in log_weights:
        top = max(top, value)
    for i in range(n):
        log_weights[i] = math.exp(log_weights[i] - top)
        total += log_weights[i]
    below = np.zeros(n)
    for i in range(n):
        for other in range(n):
            below[i] += log_weights[other] * (keys[other] < keys[i])
    target = total - below[0] - log_weights[0] * rng.random()
    for i in range(n):
        if below[i] <= target < below[i] + log_weights[i]:
            return i
    return 0


@kernel
def draw_gaussian(rng: np.random.Generator, precision_root: Array, shift: Array) -> None:
    """Overwrite `shift` with a draw from N(P⁻¹ shift, P⁻¹), given the Cholesky factor of P."""
    solve_lower(precision_root, shift)
    for i in range(len(shift)):
        shift[i] += rng.standard_normal()
    solve_transposed(precision_root, shift)


@kernel
def draw_inverse_wishart_root(rng: np.random.Generator, scale_root: Array, df: float) -> Array:
    """The Cholesky factor L of Σ ~ IW(S, df), given that of S, C.

    L solves L A = C, where A'A ~ W(I, df) is Bartlett's decomposition in reversed order.
    """
    k = len(scale_root)
    below, root = np.empty(k), np.zeros((k, k))
    for j in range(k - 1, -1, -1):  # the columns of A
        diagonal = math.sqrt(2 * draw_gamma(rng, 0.5 * (df - k + 1 + j)))
        for c in range(j + 1, k):
            below[c] = rng.standard_normal()
        for i in range(j, k):
            rest = scale_root[i, j]
            for c in range(np.uint64(j + 1), np.uint64(i + 1)):
                rest -= root[i, c] * below[c]
            root[i, j] = rest / diagonal
    return root


@kernel
def draw_covariance(rng: np.random.Generator, scale: Array, df: float, sigma: Array) -> Array:
    """Draw Σ ~ IW(scale, df) into `sigma`, and return its inverse. `scale` is overwritten."""
    cholesky(scale, scale)
    root = draw_inverse_wishart_root(rng, scale, df)
    row_products(root, sigma)
    return inverse_from_root(root)


@inlined
def slice_step(
    log_density: Any, rng: np.random.Generator, x: float, width: float, given: Any
) -> float:
    """Update x under `log_density(x, given)`, by stepping out and shrinking (Neal 2003)."""
    height = log_density(x, given) + math.log(1 - rng.random())
    left = x - width * rng.random()
    right = left + width
    steps_left = int(_SLICE_STEPS * rng.random())
    for _ in range(steps_left):
        if not log_density(left, given) > height:
            break
        left -= width
    for _ in range(_SLICE_STEPS - 1 - steps_left):
        if not log_density(right, given) > height:
            break
        right += width
    while right - left > 1e-12:
        trial = left + (right - left) * rng.random()
        if log_density(trial, given) >= height:
            return trial
        left, right = (trial, right) if trial < x else (left, trial)
    return x


@kernel
def draw_within(
    rng: np.random.Generator, x: float, mean: float, precision: float, bound: float
) -> float:
    """Update x, which is normal cut to ±`bound`, by one exact slice."""
    reach = math.sqrt((x - mean) ** 2 + 2 * rng.standard_exponential() / precision)
    low, high = max(-bound, mean - reach), min(bound, mean + reach)
    return low + (high - low) * rng.random()
