"""A time-varying VAR's sweep from numbers, for the compiled loop and the PyMC step alike."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cultivars.kernels import tvp
from cultivars.kernels.drift import DriftPrior
from cultivars.kernels.sweep import Sweep
from cultivars.multivariate.design import Centring
from cultivars.multivariate.tvp.training import Trained
from cultivars.protocols import Array


def tvp_sweep(
    shapes: Mapping[str, tuple[int, ...]],
    trained: Trained,
    centring: Centring,
    x: Array,
    y: Array,
    amounts: Array,
) -> Sweep:
    parts = (*np.hsplit(centring.rows(x, y), [x.shape[1]]), centring.origin, centring.level)
    arrays: list[Any] = [np.array(part, order="C") for part in parts]
    for prior in (trained.beta, trained.impact, trained.h):
        arrays.append(DriftPrior._make([*(np.array(a, order="C") for a in prior[:3]), prior.df]))
    arrays += [trained.sigma, np.array(amounts)]
    return Sweep.over(tvp.tvp_loop, tvp.TVPArrays._make(arrays), tvp.STATE, shapes)
