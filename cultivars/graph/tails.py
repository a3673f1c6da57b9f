"""The degrees of freedom of Student-t errors, in a graph."""

from collections.abc import Mapping
from dataclasses import replace

import pymc as pm

from cultivars.graph.blocks import Block, grouped
from cultivars.graph.declaration import Declaration
from cultivars.graph.distributions import Grid
from cultivars.graph.transforms import WhitenedScalar
from cultivars.protocols import Tensor

_START = 6.0


def declare_nu(
    graph: Declaration, prior: Mapping[str, Tensor], start: float | None = None
) -> tuple[Tensor, dict[str, Tensor]]:
    """`nu`, and the numbers of its prior as tensors of the graph. None if there is no prior."""
    if not (inputs := graph.group(prior)):
        return None, inputs
    if "grid" not in prior:
        gamma = pm.Gamma.dist(inputs["shape"], inputs["rate"])
        cut = pm.Truncated.dist(gamma, lower=inputs["lower"])
        spread = start or prior["lower"] + _START, prior["lower"], 1.0
        return graph.variable("nu", cut, WhitenedScalar(), spread), inputs
    if len(prior["grid"]) == 1:
        return pm.Deterministic("nu", inputs["grid"][0]), inputs
    return Grid("nu", prior["grid"], inputs["weights"]), inputs


def claim_with_nu(
    graph: Declaration, block: Block, nu: Tensor, prior: Mapping[str, Tensor], draw: bool = True
) -> None:
    """Claim `block` together with ν if it may `draw` that, and otherwise given ν."""
    if draw and nu in graph.model.free_RVs:
        variables, inputs = {**block.variables, "nu": nu}, {**block.inputs, **grouped(nu=prior)}
        replace(block, variables=variables, inputs=inputs).claim()
    replace(block, given={} if nu is None else {"nu": nu}).claim()
