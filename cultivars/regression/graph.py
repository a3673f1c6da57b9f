"""The regressions as PyMC graphs. The t likelihood is marginal: weights live in the sweep."""

from collections.abc import Mapping

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from cultivars.graph.blocks import Block
from cultivars.graph.declaration import Declaration
from cultivars.graph.distributions import ScaleFree
from cultivars.graph.tails import declare_nu
from cultivars.graph.transforms import WhitenedScalar, WhitenedVector
from cultivars.protocols import Array, Tensor
from cultivars.regression.sweeps import normal_sweep, student_sweep


def declare_linear(
    graph: Declaration,
    data: Mapping[str, Array],
    prior: Mapping[str, Tensor],
    proper: bool,
    rough: tuple[Array, Array, float],
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Declare the data, `beta` and `sigma2`; return those variables, and the inputs of a sweep.

    `rough` is (β, F, σ²), with β + F z near the posterior for standard normal z.
    """
    inputs = {
        "y": graph.data("y_data", data["y_data"], "obs"),
        "x": graph.data("X", data["X"], "obs", "regressor"),
        **graph.group(prior),
    }
    n, m = data["X"].shape
    if proper:
        beta = pm.Normal.dist(inputs["mean"], inputs["sd"], shape=m)
        sigma2 = pm.InverseGamma.dist(inputs["a"], inputs["b"])
    else:
        beta, sigma2 = pm.Flat.dist(shape=m), ScaleFree.dist()
    spread = rough[2], 0.0, np.sqrt(3 / (n + 3))
    variables = {
        "beta": graph.variable("beta", beta, WhitenedVector(), rough[:2], "regressor"),
        "sigma2": graph.variable("sigma2", sigma2, WhitenedScalar(), spread),
    }
    return variables, inputs


def _errors(
    graph: Declaration, variables: Mapping[str, Tensor], inputs: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    return {
        "mu": inputs["x"] @ variables["beta"],
        "sigma": pt.sqrt(variables["sigma2"]),
        "observed": inputs["y"],
        "dims": graph.dims("obs"),
    }


def declare_normal(
    graph: Declaration, variables: dict[str, Tensor], inputs: dict[str, Tensor], gibbs: bool
) -> None:
    """Declare `y` with normal errors."""
    y = pm.Normal("y", **_errors(graph, variables, inputs))
    if gibbs:
        Block(variables, [y], inputs, normal_sweep).claim()


def declare_student(
    graph: Declaration,
    variables: dict[str, Tensor],
    inputs: dict[str, Tensor],
    nu_prior: Mapping[str, Tensor],
    rough: tuple[Array, float, float],
    gibbs: bool,
) -> None:
    """Declare `nu`, and `y` with t errors. `rough` is (β, σ², ν)."""
    nu, nu_inputs = declare_nu(graph, nu_prior, rough[2])
    y = pm.StudentT("y", nu, **_errors(graph, variables, inputs))
    if not gibbs:
        return
    inputs = {**inputs, "centre": rough[0], "sigma2": rough[1]}
    if nu in graph.model.free_RVs:
        Block({**variables, "nu": nu}, [y], inputs | nu_inputs, student_sweep).claim()
    Block(variables, [y], {**inputs, "grid": nu}, student_sweep).claim()
