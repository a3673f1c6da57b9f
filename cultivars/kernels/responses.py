"""How a VAR answers its shocks, and the shocks that make it meet conditions.

`lags` is (draws, dates, k p, k) and `roots` (draws, dates, k, k). One date stands for all.
"""

import math

import numpy as np
from numpy.typing import NDArray

from cultivars.kernels.compiler import inlined, kernel
from cultivars.kernels.linalg import solve_lower, solve_transposed
from cultivars.protocols import Array

_UNREACHABLE, _LARGEST_BY_HAND = 1e-12, 9


@inlined
def _small_product(
    slopes: Array, first: int, past: Array, row: int, width: int, k: int, columns: int
) -> None:
    """lags' past on flat arrays, where a call to BLAS would cost more than the sums."""
    for i in range(k):
        for c in range(columns):
            total, left, right = 0.0, np.uint64(first + i), np.uint64(row * columns + c)
            for _ in range(width):
                total += slopes[left] * past[right]
                left, right = left + np.uint64(k), right + np.uint64(columns)
            past[np.uint64((row - k + i) * columns + c)] = total


@kernel
def respond(lags: Array, start: Array, paths: Array, driven: int) -> None:
    """Turn inputs (draws, dates, k, columns) u into y_t = lags' (y_(t-1), ...) + u_t, in place.

    Only the first `driven` dates hold inputs. The last column has the lags `start` (draws or 1,
    k p) at the first date, and the others have none.
    """
    n, dates, k, columns = paths.shape
    width, size, last = lags.shape[2], k * columns, dates * k
    past = np.zeros((last + width, columns))  # the newest date comes first, as in `lags`
    flat, out, slopes, turned = past.ravel(), paths.ravel(), lags.ravel(), np.empty((k, width))
    for d in range(n):
        for r in range(width):
            past[last + r, columns - 1] = start[min(d, len(start) - 1), r]
        for t in range(dates):
            date, row = min(t, lags.shape[1] - 1), last - t * k
            new, place = np.uint64((row - k) * columns), np.uint64((d * dates + t) * size)
            if columns > 1 and size > _LARGEST_BY_HAND:
                for r in range(width if date == t else 0):  # BLAS is slower on a transposed view
                    for i in range(np.uint64(k)):
                        turned[i, r] = lags[d, date, r, i]
                np.dot(turned, past[row : row + width], past[row - k : row])
            else:
                first = (d * lags.shape[1] + date) * width * k
                _small_product(slopes, first, flat, row, width, k, columns)
            for i in range(np.uint64(size if t < driven else 0)):
                flat[new + i] += out[place + i]
            for i in range(np.uint64(size)):
                out[place + i] = flat[new + i]


@kernel
def _fill_loadings(lags: Array, roots: Array, last: int, effects: Array, out: Array) -> None:
    """Work back from a cell at step `last`. `effects` are those of each step's series on it."""
    _, width, k = lags.shape
    for back in range(last + 1):
        t, own = last - back, np.uint64(back * k)
        root, slopes = roots[min(t, len(roots) - 1)], lags[min(t, len(lags) - 1)]
        for i in range(np.uint64(k)):
            for j in range(np.uint64(k)):
                out[np.uint64(t * k) + j] += effects[own + i] * root[i, j]
        for r in range(np.uint64(min(width, t * k))):
            total = 0.0
            for i in range(np.uint64(k)):
                total += slopes[r, i] * effects[own + i]
            effects[own + np.uint64(k) + r] += total


@kernel
def cell_loadings(lags: Array, roots: Array, cells: NDArray[np.int64], steps: int) -> Array:
    """(draws, cells, steps k) The effect of each step's shocks on each cell (step, series).

    The cells are in order of steps. With constant parameters, a series' last cell gives the rest.
    """
    n, _, width, k = lags.shape
    out, effects = np.zeros((n, len(cells), steps * k)), np.empty(width + steps * k)
    constant, latest = lags.shape[1] == 1 and roots.shape[1] == 1, np.empty(k, np.int64)
    for cell in range(len(cells)):
        latest[cells[cell, 1]] = cell
    for d in range(n):
        for cell in range(len(cells) - 1, -1, -1):
            step, later = cells[cell, 0], latest[cells[cell, 1]]
            if constant and later > cell:
                skipped = np.uint64((cells[later, 0] - step) * k)
                for c in range(np.uint64((step + 1) * k)):
                    out[d, cell, c] = out[d, later, skipped + c]
                continue
            for i in range(len(effects)):
                effects[i] = i == cells[cell, 1]
            _fill_loadings(lags[d], roots[d], step, effects, out[d, cell])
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
