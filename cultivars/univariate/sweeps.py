"""The univariate sweeps from numbers, for the compiled loop and the PyMC step alike."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cultivars.bayes.priors import volatility as priors
from cultivars.data.rounding import Rounding
from cultivars.kernels import sv, ucsv
from cultivars.kernels.sweep import Sweep
from cultivars.kernels.tails import tail_prior
from cultivars.protocols import Array


def sv_sweep(
    shapes: Mapping[str, tuple[int, ...]],
    rounding: Rounding,
    y: Array,
    terms: Mapping[str, Any],
    nu: Mapping[str, Any] = {},
) -> Sweep:
    arrays = sv.SVArrays(
        np.array(y),
        rounding.cells[:, 0].copy(),
        float(rounding.bound[0]),
        float(terms["mu_mean"]),
        priors.kernel_prior(terms),
        float(terms["const_mean"]),
        float(terms["const_variance"]),
        tail_prior(len(y), 0, 0, **nu),
    )
    return Sweep.over(sv.sv_loop, arrays, sv.STATE, shapes)


def ucsv_sweep(shapes: Mapping[str, tuple[int, ...]], y: Array, terms: Mapping[str, Any]) -> Sweep:
    prior = priors.kernel_prior({**terms, "mu_variance": 0, "first_variance": terms["h_variance"]})
    levels = (float(terms[name]) for name in ("trend_mean", "trend_variance", "h_mean"))
    arrays = ucsv.UCSVArrays._make([np.array(y), *levels, prior, float(terms.get("sigma", np.nan))])
    return Sweep.over(ucsv.ucsv_loop, arrays, ucsv.STATE, shapes)
