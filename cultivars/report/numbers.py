"""Numbers as text, with as many digits as their uncertainty warrants."""

import math

import numpy as np

from cultivars.protocols import Array

_WIDEST_FIXED = 10


def formatted(values: Array, spread: float) -> list[list[str]]:
    """Rows of `values` in one notation, which shows `spread` to about three digits."""
    size = float(np.abs(values).max())
    place = _exponent(spread or size) - 2
    digits = _exponent(float(np.median(np.abs(values)))) - place
    fixed, scientific = f"z.{max(0, -place)}f", f".{min(max(digits, 2), 15)}e"
    room = max(_WIDEST_FIXED, len(format(-size, scientific)))
    notation = fixed if len(format(-size, fixed)) <= room else scientific
    return [[format(value, notation) for value in row] for row in values]


def _exponent(value: float) -> int:
    return math.floor(math.log10(value)) if 0 < value < math.inf else 0
