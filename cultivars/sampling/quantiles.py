"""Quantiles of draws."""

import math
from collections.abc import Sequence

import numpy as np

from cultivars.arguments import probabilities
from cultivars.protocols import Array


def quantiles_of(draws: Array, levels: Sequence[float] | Array) -> Array:
    """Quantiles over the first axis, along a new last one. A sort is faster than `np.quantile`."""
    ordered = np.array(draws.reshape(len(draws), math.prod(draws.shape[1:])).T, order="C")
    ordered.sort(axis=1)
    share, below = np.modf(probabilities("quantiles", levels) * (len(draws) - 1))
    low, high = (ordered[:, np.minimum(below.astype(int) + i, len(draws) - 1)] for i in (0, 1))
    return (low + share * (high - low)).reshape(*draws.shape[1:], len(share))
