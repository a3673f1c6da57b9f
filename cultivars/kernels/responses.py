"""How a VAR answers its shocks, and the shocks that make it meet conditions.

`lags` is (draws, dates, k p, k) and `roots` (draws, dates, k, k). One date stands for all.
"""

import math

import numpy as np
from numpy.typing import NDArray

from cultivars.kernels.compiler import kernel
from cultivars.kernels.linalg import solve_lower, solve_transposed
from cultivars.protocols import Array

_UNREACHABLE = 1e-12


@kernel
def respond(lags: Array, start: Array, paths: Array, driven: int) -> None:
    """Turn inputs (draws, dates, k, columns) u into y_t = lags' (y_(t-1), ...) + u_t, in place.

    Only the first `driven` dates hold inputs. The last column has the lags `start` (draws or 1,
    k p) at the first date, and the others have none.
    """
    n, dates, k, columns = paths.shape
    width = lags.shape[2]
    oldest_first, past = np.empty((k, width)), np.empty((width + dates * k, columns))
    for d in range(n):
        for r in range(width):
            for c in range(columns):
                past[r, c] = 0.0
            past[r, columns - 1] = start[min(d, len(start) - 1), width - k - r // k * k + r % k]
        for t in range(dates):
            for r in range(width if t < lags.shape[1] else 0):
                for i in range(k):
                    oldest_first[i, r] = lags[d, t, width - k - r // k * k + r % k, i]
            new = past[width + t * k : width + (t + 1) * k]
            np.dot(oldest_first, past[t * k : width + t * k], new)
            flat, out = new.ravel(), paths[d, t].ravel()
            for i in range(len(flat) if t < driven else 0):
                flat[i] += out[i]
            for i in range(len(flat)):
                out[i] = flat[i]


@kernel
def cell_loadings(lags: Array, roots: Array, cells: NDArray[np.int64], steps: int) -> Array:
    """(draws, cells, steps k) The effect of each step's shocks on each cell (step, series)."""
    n, _, width, k = lags.shape
    out, effects = np.zeros((n, len(cells), steps * k)), np.empty(width + steps * k)
    for d in range(n):
        for cell in range(len(cells)):
            last = cells[cell, 0]
            for i in range(len(effects)):  # of the series at the cell's step, the one before, ...
                effects[i] = i == cells[cell, 1]
            for back in range(last + 1):
                t, own, earlier = last - back, effects[back * k :], effects[(back + 1) * k :]
                root, slopes = (
                    roots[d, min(t, roots.shape[1] - 1)],
                    lags[d, min(t, lags.shape[1] - 1)],
                )
                loadings = out[d, cell, t * k :]
                for i in range(k):
                    for j in range(k):
                        loadings[j] += own[i] * root[i, j]
                for r in range(min(width, t * k)):
                    total = 0.0
                    for i in range(k):
                        total += slopes[r, i] * own[i]
                    earlier[r] += total
    return out


@kernel
def meet_conditions(loadings: Array, variances: Array, gaps: Array, shocks: Array) -> Array:
    """Move `shocks` (draws, steps k), of those `variances`, so that loadings @ shocks = `gaps`.

    Shocks from N(0, variances) become draws given the conditions, and those of variance zero stay.
    Returns (draws, 2): the gaps' squared Mahalanobis distance, and half their covariance's log
    determinant. That is NaN where the shocks cannot move some cell by itself.
    """
    n, q, size = loadings.shape
    out, root, scaled = np.zeros((n, 2)), np.empty((q, q)), np.empty((q, size))
    rest, distance = np.empty(q), np.empty(q)
    for d in range(n):
        for i in range(q):
            own, reach, total = loadings[d, i], 0.0, gaps[d, i]
            for c in range(size):
                scaled[i, c] = variances[d, c] * own[c]
                reach += own[c] ** 2 * (variances[d, c] if variances[d, c] else 1.0)
                total -= own[c] * shocks[d, c]
            rest[i], distance[i] = total, gaps[d, i]
            for j in range(i + 1):
                total = 0.0
                for c in range(size):
                    total += own[c] * scaled[j, c]
                for c in range(j):
                    total -= root[i, c] * root[j, c]
                root[i, j] = total / root[j, j] if j < i else math.sqrt(total)
            out[d, 1] += (
                math.log(root[i, i]) if root[i, i] ** 2 > _UNREACHABLE * reach else math.nan
            )
        solve_lower(root, distance)
        solve_lower(root, rest)
        solve_transposed(root, rest)
        for i in range(q):
            out[d, 0] += distance[i] ** 2
            for c in range(size):
                shocks[d, c] += rest[i] * scaled[i, c]
    return out
