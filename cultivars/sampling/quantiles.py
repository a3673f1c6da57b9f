"""Quantiles of draws."""

import math
from collections.abc import Sequence

import numpy as np

from cultivars.arguments import probabilities
from cultivars.protocols import Array

_NUMBERS_AT_ONCE = 2**18


def quantiles_of(draws: Array, levels: Sequence[float] | Array) -> Array:
    """Quantiles over the first axis, along a new last one. A sort is faster than `np.quantile`."""
    columns = draws.reshape(len(draws), math.prod(draws.shape[1:])).T
    share, below = np.modf(probabilities("quantiles", levels) * (len(draws) - 1))
    ranks = np.minimum(below.astype(int) + np.c_[[0, 1]], len(draws) - 1)
    out, width = np.empty((len(columns), len(share))), max(8, _NUMBERS_AT_ONCE // len(draws))
    for first in range(0, len(columns), width):
        ordered = np.array(columns[first : first + width], order="C")
        ordered.sort(axis=1)
        ordered[np.isnan(ordered[:, -1])] = np.nan
        low, high = ordered[:, ranks].swapaxes(0, 1)
        out[first : first + width] = low + share * (high - low)
    return out.reshape(*draws.shape[1:], len(share))
