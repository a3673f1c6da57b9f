"""Standard normal draws in bulk, by the ziggurat of Marsaglia and Tsang (2000).

The density is covered by 256 layers of one area. NumPy's ziggurat branches on a random sign, which
a processor mispredicts half the time; here one uniform gives the layer and a signed position.
"""

import math

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.protocols import Array

_LAYERS, _TAIL = 256, 3.6541528853610088


def _half_widths() -> Array:
    """From the lowest layer, which stands for the tail too, up to the point at the top."""
    height = math.exp(-(_TAIL**2) / 2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    widths = [area / height, _TAIL]
    while len(widths) < _LAYERS:
        height += area / widths[-1]
        widths.append(math.sqrt(-2 * math.log(height)))
    return np.array([*widths, 0.0])


_WIDTHS = _half_widths()
_HEIGHTS = np.exp(-(_WIDTHS**2) / 2)


@kernel
def _at_the_edge(rng: np.random.Generator, layer: int, x: float) -> float:
    """For an x that the layer above does not cover: a draw, or NaN to start again."""
    if layer > 0:
        height = _HEIGHTS[layer] + rng.random() * (_HEIGHTS[layer + 1] - _HEIGHTS[layer])
        return x if height < math.exp(-x * x / 2) else math.nan
    while True:
        excess = -math.log(1 - rng.random()) / _TAIL
        if -2 * math.log(1 - rng.random()) > excess * excess:
            return math.copysign(_TAIL + excess, x)


@kernel
def fill_normal(rng: np.random.Generator, out: Array) -> None:
    i = 0
    while i < len(out):
        uniform = _LAYERS * rng.random()
        layer = int(uniform)
        x = (2 * (uniform - layer) - 1) * _WIDTHS[np.uint64(layer)]
        if abs(x) >= _WIDTHS[np.uint64(layer + 1)]:
            x = _at_the_edge(rng, layer, x)
            if math.isnan(x):
                continue
        out[i], i = x, i + 1
