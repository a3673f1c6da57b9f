"""The proper prior of the regressions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cultivars.arguments import numbers
from cultivars.protocols import Array, Tensor
from cultivars.sampling.records import Record, by_name

_WIDTH = 10.0


@dataclass(frozen=True)
class RegressionPrior(Record):
    """β_j ~ N(mean_j, sd_j²) and σ² ~ InverseGamma(shape, scale), all independent.

    Attributes:
        mean, sd: One number, or one a regressor (a sequence, or a mapping by name). The default
            `sd` lets each regressor explain ten times the spread of y, in any units.
        shape, scale: The default `scale` is `shape` times a robust estimate of σ², which makes
            the prior worth 2 · shape observations.
    """

    mean: Any = 0.0
    sd: Any = None
    shape: Tensor = 1.0
    scale: Tensor = None

    def terms(self, y: Array, x: Array, names: Sequence[str], sigma2: float) -> dict[str, Tensor]:
        """The checked numbers, with defaults filled in from the data and the estimate `sigma2`."""
        m = len(names)
        sd = _default_sd(y, x) if self.sd is None else by_name("sd", self.sd, tuple(names))
        mean = by_name("mean", self.mean, tuple(names))
        shape = numbers("shape", self.shape, sign="positive", variable="sigma2_shape")
        if self.scale is None:
            scale = shape * sigma2
        else:
            scale = numbers("scale", self.scale, sign="positive", variable="sigma2_scale")
        return {
            "mean": numbers("mean", mean, m, variable="beta_mean"),
            "sd": numbers("sd", sd, m, sign="positive", variable="beta_sd"),
            "a": shape,
            "b": scale,
        }


def _default_sd(y: Array, x: Array) -> Array:
    """With a constant, slopes answer to the spread about the mean, and it absorbs their levels."""
    means = x.mean(axis=0)
    constant = np.ptp(x, axis=0) == 0
    spreads = np.where(constant, 0.0, [column.std() for column in x.T])
    size = np.hypot(y.mean(), y.std()) or 1.0
    if not (constant & (means != 0)).any():
        return _WIDTH * size / np.where(constant, 1.0, np.hypot(means, spreads))
    slopes = _WIDTH * (y.std() or size) / np.where(constant, np.inf, spreads)
    level = np.hypot(_WIDTH * size, np.linalg.norm(slopes * means))
    return np.where(constant, level / np.where(means == 0, 1.0, np.abs(means)), slopes)
