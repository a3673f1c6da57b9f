"""R-hat and effective sample sizes (Vehtari et al. 2021), as ArviZ defines them.

A quantity's draws are sorted once, and its ranks, folded ranks and quantiles all follow from that
order. Autocovariances are summed only as far as they are needed, which is mostly a few lags.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cultivars.kernels.compiler import kernel
from cultivars.protocols import Array

TAILS = (0.05, 0.95)
_MOST_LAGS = 1000


class Split(NamedTuple):
    """Chains cut into shorter ones, which leaves out the middle draw of an odd number.

    Attributes:
        places: Where each draw goes in the flattened pieces, or -1.
        scores: Blom's normal score at each half rank, from the lowest.
    """

    n_pieces: int
    length: int
    places: NDArray[np.int64]
    scores: Array

    @classmethod
    def of(cls, n_chains: int, n_draws: int, times: int = 1) -> Self:
        from scipy.special import ndtri

        pieces = np.arange(n_chains * n_draws).reshape(n_chains, n_draws)
        for _ in range(times):
            half = pieces.shape[1] // 2
            pieces = np.vstack([pieces[:, :half], pieces[:, -half:]])
        places = np.full(n_chains * n_draws, -1)
        places[pieces.ravel()] = np.arange(pieces.size)
        scores = ndtri((np.arange(2 * pieces.size) / 2 + 5 / 8) / (pieces.size + 1 / 4))
        return cls(*pieces.shape, places, scores)


@kernel
def _autocovariance(chains: Array, lag: int) -> float:
    total = 0.0
    for c in range(len(chains)):
        early, late = chains[c], chains[c, lag:]
        for t in range(len(late)):
            total += early[t] * late[t]
    return total / chains.size


@kernel
def _centre(chains: Array) -> tuple[float, float]:
    """Take out each chain's mean. Returns the variance within chains, and the pooled one."""
    (n_chains, n), overall, squares = chains.shape, 0.0, 0.0
    for c in range(n_chains):
        chain, mean = chains[c], 0.0
        for t in range(n):
            mean += chain[t]
        mean /= n
        for t in range(n):
            chain[t] -= mean
        step = mean - overall
        overall += step / (c + 1)
        squares += step * (mean - overall)
    within = _autocovariance(chains, np.int64(0))  # type: ignore[arg-type]
    return within * n / (n - 1), within + squares / (n_chains - 1)


@kernel
def effective_size(chains: Array) -> float:
    """By Geyer's (1992) initial monotone sequence. `chains` is overwritten.

    NaN if the sequence is so long that an FFT would find it faster.
    """
    within, pooled = _centre(chains)
    if pooled == 0:
        return float(chains.size)
    lag, total, least = 0, 0.0, math.inf
    while lag < _MOST_LAGS:
        even = 1 - (within - _autocovariance(chains, lag)) / pooled if lag else 1.0
        pair = even + 1 - (within - _autocovariance(chains, lag + 1)) / pooled
        if not pair > 0 or lag + 4 >= chains.shape[1]:
            last = even if even > 0 or pair >= 0 else 0.0
            return chains.size / max(2 * total - 1 + last, 1 / math.log10(chains.size))
        least = min(least, pair)
        lag, total = lag + 2, total + least
    return math.nan


@kernel
def _ranked(ordered: Array, order: NDArray[np.int64], split: Split) -> Array:
    """The pieces of normal scores. `ordered` is draws `order`; ties share their average rank."""
    out, first, rank = np.empty(split.n_pieces * split.length), 0, 0
    while first < len(order):
        last, tied = first, 0
        while last == first or (last < len(order) and ordered[last] == ordered[first]):
            tied += int(split.places[order[last]] >= 0)
            last += 1
        for i in range(first, last):
            place = split.places[order[i]]
            if place >= 0:
                out[place] = split.scores[2 * rank + tied - 1]
        first, rank = last, rank + tied
    return out.reshape((split.n_pieces, split.length))


@kernel
def _folded(ordered: Array, order: NDArray[np.int64], split: Split) -> Array:
    """`_ranked` for distances from the median: those below it are merged with those above."""
    n, seen, median = len(order), 0, 0.0
    for i in range(n):
        if split.places[order[i]] >= 0:
            seen += 1
            if 0 <= seen - split.n_pieces * split.length // 2 <= 1:
                median += ordered[i] / 2
    distances, merged, low, high = np.empty(n), np.empty_like(order), 0, n - 1
    for i in range(n - 1, -1, -1):
        below, above = abs(ordered[low] - median), abs(ordered[high] - median)
        lower = int(below > above)
        distances[i], merged[i] = max(below, above), order[high + lower * (low - high)]
        low, high = low + lower, high - 1 + lower
    return _ranked(distances, merged, split)


@kernel
def _under_quantile(values: Array, ordered: Array, level: float, split: Split) -> Array:
    """The pieces of 1 where a draw is at most the quantile, and 0 elsewhere."""
    out = np.empty(split.n_pieces * split.length)
    quantile = ordered[int(level * (len(ordered) - 1))]
    for i in range(len(values)):
        if split.places[i] >= 0:
            out[split.places[i]] = values[i] <= quantile
    return out.reshape((split.n_pieces, split.length))


@kernel
def judge(
    columns: Array, orders: NDArray[np.int64], for_rhat: Split, for_ess: Split, out: Array
) -> None:
    """Write each quantity's R-hat, bulk ESS and the ESS of both `TAILS` in its row of `out`.

    `columns` (quantities, draws) has the chains end to end, and `orders` sorts each.
    """
    ordered = np.empty(columns.shape[1])
    for j in range(len(columns)):
        values, order = columns[j], orders[j]
        for i in range(len(order)):
            ordered[i] = values[order[i]]
        within, pooled = _centre(_ranked(ordered, order, for_rhat))
        folded_within, folded_pooled = _centre(_folded(ordered, order, for_rhat))
        out[j, 0] = math.sqrt(np.fmax(pooled / within, folded_pooled / folded_within))
        out[j, 1] = effective_size(_ranked(ordered, order, for_ess))
        for side in range(2):
            out[j, 2 + side] = effective_size(
                _under_quantile(values, ordered, TAILS[side], for_ess)
            )
