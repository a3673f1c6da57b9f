"""Running `Dynamics` forward, for any number of draws."""

from collections.abc import Iterator

import numpy as np

from cultivars.kernels import responses
from cultivars.protocols import Array

_NUMBERS_AT_ONCE = 2**19


def parts(n_draws: int, width: int) -> Iterator[slice]:
    """Slices of the draws, for work that takes `width` numbers a draw."""
    length = max(1, _NUMBERS_AT_ONCE // width)
    return (slice(first, first + length) for first in range(0, n_draws, length))


def dense(array: Array) -> Array:
    """As the kernels take their inputs, so that each is compiled once."""
    return np.require(array, float, ["C", "W"])


def respond(
    lags: Array, inputs: Array, start: Array | None = None, driven: int | None = None
) -> Array:
    """`kernels.responses.respond`, which overwrites `inputs`. By default `start` is zero."""
    start = np.zeros((1, lags.shape[2])) if start is None else dense(start)
    for part in parts(len(inputs), lags[0].size):
        own = start[part] if len(start) > 1 else start
        responses.respond(dense(lags[part]), own, inputs[part], driven or inputs.shape[1])
    return inputs


def impulse_responses(lags: Array, impact: Array, horizon: int) -> Array:
    """(draws, horizon + 1, k, shocks) From one date's `lags`, and `impact` (draws, k, shocks)."""
    out = np.empty((len(impact), horizon + 1, *impact.shape[1:]))
    out[:, 0] = impact
    return respond(lags[:, None], out, driven=1) if horizon else out
