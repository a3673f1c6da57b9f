"""The adaptive priors of `kernels.shrinkage`, in a graph. Flags and ψ are integrated out."""

from collections.abc import Mapping

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from cultivars.graph.declaration import Declaration
from cultivars.graph.transforms import WhitenedScalar
from cultivars.graph.wrappers import square_root
from cultivars.kernels.shrinkage import DIRICHLET_LAPLACE, HORSESHOE, SPIKE_AND_SLAB
from cultivars.protocols import Tensor

_START = 0.1


def declare_scales(
    graph: Declaration, kind: int, numbers: Mapping[str, Tensor], shape: tuple[int, int]
) -> tuple[dict[str, Tensor], Tensor, Tensor]:
    """The scales by name; and the distribution and variance of the standardised lags given them."""

    def positive(name: str, dist: Tensor, start: Tensor, *dims: str) -> dict[str, Tensor]:
        return {name: graph.variable(name, dist, WhitenedScalar(), (start, 0.0, 1.0), *dims)}

    if kind == SPIKE_AND_SLAB:
        scales = {} if "inclusion" in numbers else {"inclusion": pm.Uniform("inclusion")}
        share, sds = (scales or numbers)["inclusion"], pt.stack([numbers["spike"], numbers["slab"]])
        mixture = pm.NormalMixture.dist(pt.stack([1 - share, share]), 0, sds, shape=shape)
        return scales, mixture, pt.full(shape, numbers["slab"] ** 2)
    ones, dims = np.ones(shape), ("lagged", "series")
    if kind == DIRICHLET_LAPLACE:
        gamma = pm.Gamma.dist(numbers["shape"], 0.5, shape=shape)
        [local] = (scales := positive("local_scale", gamma, _START * ones, *dims)).values()
        return scales, pm.Laplace.dist(0, local, shape=shape), 2 * local**2
    if kind == HORSESHOE:
        local = pm.HalfCauchy.dist(1, shape=shape)
    else:
        local = square_root(pm.Gamma.dist(numbers["shape"], numbers["shape"], shape=shape))
    scales = positive("global_scale", pm.HalfCauchy.dist(numbers["scale"]), _START)
    scales |= positive("local_scale", local, ones, *dims)
    sd = scales["global_scale"] * scales["local_scale"]
    return scales, pm.Normal.dist(0, sd, shape=shape), sd**2
