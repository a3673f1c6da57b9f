"""Indicators that make x = log ε², for standard normal ε, a normal variable.

Given its indicator s, x is taken for N(MEANS[s], VARIANCES[s]). That is only ever a proposal, so
any rule q(s | x) will do if the acceptance step uses the same one, and a table makes it quick.

The first ten components are the mixture of Omori, Chib, Shephard and Nakajima (2007). Its tail is
too heavy beyond |ε| = 4.5, where a crash would stop a chain. There its excess goes to components
that each expand the exact density around an anchor.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from cultivars.kernels.compiler import inlined, kernel
from cultivars.protocols import Array

_SHARES, _MEANS, _VARIANCES = np.array(
    [
        (0.00609, 1.92677, 0.11265),
        (0.04775, 1.34744, 0.17788),
        (0.13057, 0.73504, 0.26768),
        (0.20674, 0.02266, 0.40611),
        (0.22715, -0.85173, 0.62699),
        (0.18842, -1.97278, 0.98583),
        (0.12047, -3.46788, 1.57469),
        (0.05591, -5.55246, 2.54498),
        (0.01575, -8.68384, 4.16591),
        (0.00115, -14.65000, 7.33342),
    ]
).T
_BULK, _TAIL_FROM = len(_SHARES), 2.75
_ANCHORS, _REACH = np.arange(3.0, 7.1, 0.25), 0.25
_LOWEST, _HIGHEST, _PER_UNIT = -24.0, 8.0, 32

_curvatures = np.exp(_ANCHORS) / 2 + _REACH**-2
MEANS = np.r_[_MEANS, _ANCHORS + (1 - np.exp(_ANCHORS)) / 2 / _curvatures]
VARIANCES = np.r_[_VARIANCES, 1 / _curvatures]


def _tabulate() -> Array:
    x = np.arange(_LOWEST, _HIGHEST + 1.5 / _PER_UNIT, 1 / _PER_UNIT)[:, None]
    parts = np.log(_SHARES) - (np.log(_VARIANCES) + (x - _MEANS) ** 2 / _VARIANCES) / 2
    shortfall = (x - np.exp(x)) / 2 - logsumexp(parts, axis=1, keepdims=True)
    kept = np.where(x > _TAIL_FROM, np.exp(np.minimum(shortfall, 0)), 1.0)
    near = softmax(-(((x - _ANCHORS) / _REACH) ** 2) / 2, axis=1)
    return np.hstack([kept * softmax(parts, axis=1), (1 - kept) * near])


_TABLE = _tabulate()


@inlined
def _place(x: float) -> tuple[np.uint64, float]:
    """The row of the table below x, and the share of the way to the next."""
    position = ((x if x < _HIGHEST else _HIGHEST) - _LOWEST if x > _LOWEST else 0.0) * _PER_UNIT
    row = np.uint64(position)
    return row, position - row


@inlined
def _between(row: np.uint64, share: float, s: np.uint8) -> float:
    below = _TABLE[row, s]
    return below + share * (_TABLE[row + np.uint64(1), s] - below)


@inlined
def probability(x: float, s: np.uint8) -> float:
    """q(s | x)."""
    row, share = _place(x)
    return _between(row, share, s)


@kernel
def draw_indicators(rng: np.random.Generator, logs: Array, h: Array) -> NDArray[np.uint8]:
    """One for each date, given its log squared error and its log variance."""
    indicators = np.empty(len(h), np.uint8)
    for t in range(len(h)):
        x, left, s = logs[t] - h[t], rng.random(), 0
        row, share = _place(x)
        for j in range(_BULK - 1):
            left -= _between(row, share, np.uint8(j))
            s += left >= 0
        for j in range(_BULK - 1, len(MEANS) - 1 if x > _TAIL_FROM else 0):
            left -= _between(row, share, np.uint8(j))
            s += left >= 0
        indicators[t] = s
    return indicators
