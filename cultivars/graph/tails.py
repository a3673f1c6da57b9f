"""The degrees of freedom of Student-t errors, in a graph."""

from collections.abc import Mapping

import pymc as pm

from cultivars.graph.declaration import Declaration
from cultivars.graph.distributions import Grid
from cultivars.graph.transforms import WhitenedScalar
from cultivars.protocols import Tensor


def declare_nu(
    graph: Declaration, prior: Mapping[str, Tensor], start: float
) -> tuple[Tensor, dict[str, Tensor]]:
    """`nu`, and the numbers of its prior as tensors of the graph."""
    inputs = {name: graph.numbers(value) for name, value in prior.items()}
    if "grid" not in prior:
        gamma = pm.Gamma.dist(inputs["shape"], inputs["rate"])
        cut = pm.Truncated.dist(gamma, lower=inputs["lower"])
        return graph.variable("nu", cut, WhitenedScalar(), (start, prior["lower"], 1.0)), inputs
    if len(prior["grid"]) == 1:
        return pm.Deterministic("nu", inputs["grid"][0]), inputs
    return Grid("nu", prior["grid"], inputs["weights"]), inputs
