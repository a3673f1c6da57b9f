"""The factor model's sweep from numbers, for the compiled loop and the PyMC step alike."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cultivars.bayes.priors import volatility as priors
from cultivars.data.rounding import Rounding
from cultivars.kernels import factor_sv
from cultivars.kernels.sweep import Sweep
from cultivars.protocols import Array


def factor_sweep(
    shapes: Mapping[str, tuple[int, ...]], rounding: Rounding, y: Array, terms: Mapping[str, Any]
) -> Sweep:
    prior = priors.kernel_prior(terms)
    arrays = factor_sv.FactorArrays(
        (y - terms["centre"]).T.copy(),
        np.array(terms["centre"]),
        np.array(terms["const_variance"]),
        np.square(terms["scales"]),
        rounding.cells,
        rounding.bound,
        np.array(terms["mu_mean"]),
        prior,
        prior._replace(mu_variance=0.0),
    )
    return Sweep.over(factor_sv.factor_loop, arrays, factor_sv.STATE, shapes)
