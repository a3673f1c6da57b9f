"""The state-path block: a Gaussian random walk, drawn whole from its banded precision.

    targets_t = loadings_t w_t + N(0, I),    w_1 ~ N(0, first⁻¹),    w_(t+1) ~ N(w_t, I/steps_t)

States are measured in units of their own innovations, so that the band is only as wide as one
date's state, and tiny innovations do no harm (Chan and Jeliazkov 2009).
"""

from typing import NamedTuple

import numpy as np

from cultivars.kernels.banded import band_cholesky, band_solve_lower, band_solve_transposed
from cultivars.kernels.compiler import kernel
from cultivars.kernels.linalg import sum_of_logs, sum_of_squares
from cultivars.protocols import Array


class Walk(NamedTuple):
    """For T dates, n states and r observations a date."""

    loadings: Array  # (T, r, n)
    targets: Array  # (T, r)
    first: Array  # (n, n)


class Factored(NamedTuple):
    """The posterior precision is L L', and the mean L⁻ᵀ `whitened`."""

    root: Array  # the band of L
    whitened: Array
    log_likelihood: float  # with the path integrated out, less terms in `targets` and `first`


@kernel
def factored(walk: Walk, steps: Array) -> Factored:
    """The posterior of the path, given the precisions (T - 1,) of its steps."""
    loadings, (dates, seen, n) = walk.loadings, walk.loadings.shape
    band, shift = np.zeros((dates * n, n + 1)), np.zeros(dates * n)
    for t in range(dates):
        before, after = steps[t - 1] if t else 0.0, steps[t] if t < dates - 1 else 0.0
        for i in range(np.uint64(n)):
            row = np.uint64(t * n) + i
            for s in range(seen):
                own = loadings[t, s, i]
                shift[row] += own * walk.targets[t, s]
                for d in range(np.uint64(n) - i):
                    band[row, d] += own * loadings[t, s, i + d]
            band[row, 0] += before + after
            band[row, n] = -after
    for j in range(n):
        for d in range(n - j):
            band[j, d] += walk.first[j + d, j]
    band_cholesky(band)
    band_solve_lower(band, shift)
    total = 0.5 * (sum_of_squares(shift) + n * sum_of_logs(steps)) - sum_of_logs(band[:, 0])
    return Factored(band, shift, total)


@kernel
def draw_path(rng: np.random.Generator, posterior: Factored) -> Array:
    """(T, n) One draw."""
    path, n = posterior.whitened.copy(), posterior.root.shape[1] - 1
    for i in range(len(path)):
        path[i] += rng.standard_normal()
    band_solve_transposed(posterior.root, path)
    return path.reshape((len(path) // n, n))
