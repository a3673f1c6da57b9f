"""How the size of errors (rows, k) moves over time, judged without sampling."""

import numpy as np
from numpy.typing import NDArray

from cultivars.kernels.paths import autoregress
from cultivars.multivariate.design.scales import OUTLYING, robust_sd
from cultivars.protocols import Array

_MEMORY, _NU, _SMOOTHINGS, _LEAST_SCALE = 0.85, 5.0, 8, 1e-3


def local_variances(errors: Array, seen: NDArray[np.bool_]) -> Array:
    """As under t errors whose scale is that of nearby dates. `errors` are of about unit size."""
    squares, counts = errors**2 * seen, _nearby(seen.astype(float)) + 1e-9
    scale = np.ones_like(errors)
    for _ in range(_SMOOTHINGS):
        scale = _nearby((_NU + 1) * squares / (_NU + squares / scale)) / counts + _LEAST_SCALE
    return (_NU * scale + squares) / (_NU + 1)


def clustering(errors: Array) -> float:
    """A z-score, for one series, of how far large errors lie near other large ones.

    It uses ranks, so that heavy tails alone do not raise it.
    """
    places = np.abs(errors).argsort().argsort()[:, None]
    ranks = (places - places.mean()) / places.std()
    variance = 4 * len(ranks) * _MEMORY**2 / (1 - _MEMORY**2)
    return float(np.sum(ranks * _nearby(ranks)) / np.sqrt(variance))


def has_outliers(errors: Array) -> bool:
    """Whether any error of one series exceeds `OUTLYING` robust standard deviations."""
    return bool(np.abs(errors).max() > OUTLYING * robust_sd(errors))


def _nearby(values: Array) -> Array:
    """Each date's sum over the others, with weights that fall with their distance."""
    both = np.stack([values, values[::-1]])
    forward, backward = autoregress(np.zeros(1), np.full(1, _MEMORY), both)
    return forward + backward[::-1] - 2 * values
