"""A VAR with stochastic volatility, as a PyMC graph."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from cultivars.bayes.priors.composition import Terms
from cultivars.graph.blocks import Block, grouped
from cultivars.graph.declaration import Declaration
from cultivars.graph.tails import claim_with_nu, declare_nu
from cultivars.graph.transforms import WhitenedElements
from cultivars.graph.volatility import declare_log_variance
from cultivars.graph.wrappers import structural_rows, unit_lower
from cultivars.multivariate.design import Centring
from cultivars.multivariate.graphs.shared import declare_coefficients, declare_sample
from cultivars.multivariate.sweeps import sweep_from_graph, volatile_sweep
from cultivars.protocols import Tensor


def declare_volatile_var(graph: Declaration, model: Any, sampler: str) -> None:
    design, layout, rough, k = model.design, model._layout(), model._rough, len(model.names)
    terms, shrinkage = Terms(*map(graph.numbers, model.terms)), graph.group(model._shrinkage)
    centring = Centring(**graph.group(vars(design.centring)))
    volatility, start = graph.group(model._volatility), model._rough_shocks
    variables = declare_coefficients(graph, layout, terms, shrinkage, centring, rough)
    sample = declare_sample(graph, design, np.linalg.norm(rough.right, axis=1))
    a, mixing = _declare_unmixing(graph, model, volatility["impact_variance"])
    variables |= mixing
    names = ("mu" * ("mu" in model.variables), "phi", "sigma_h", "h")
    variables |= declare_log_variance(graph, names, volatility, start["h"], *model.variables["phi"])
    (nu, nu_inputs), zeros = declare_nu(graph, model._nu_terms()), pt.zeros_like(sample.y)
    if nu is None:
        shocks = pm.MvNormal.dist(zeros, np.eye(k))
    else:
        shocks = pm.MvStudentT.dist(nu, mu=zeros, scale=(1 - 2 / nu) * np.eye(k))
    mean = sample.completed_x @ variables["beta"]
    rows = structural_rows(shocks, mean, a, variables["h"], sample.correction)
    y = graph.observe(rows, sample.y)
    if sampler != "nuts":
        inputs = {"x": sample.x, "y": sample.y} | grouped(
            centring=vars(centring),
            terms=terms._asdict(),
            volatility=volatility,
            shrinkage=shrinkage,
        )
        prepare = partial(sweep_from_graph, volatile_sweep, layout)
        block = Block(variables | sample.variables, [y], inputs, prepare)
        claim_with_nu(graph, block, nu, nu_inputs)


def _declare_unmixing(
    graph: Declaration, model: Any, variance: Tensor
) -> tuple[Tensor, dict[str, Tensor]]:
    """A, and the variable that holds it: unrestricted, or else unit lower triangular."""
    start, (nobs, k) = model._rough_shocks, model.design.y.shape
    if "structural" in start:
        size = np.abs(start["structural"]).max(1)
        spread = start["structural"], size[:, None] / np.sqrt(nobs)
        prior = pm.Normal.dist(0, pt.sqrt(variance)[:, None], shape=(k, k))
        free = graph.variable("structural", prior, WhitenedElements(), spread, "series", "shock")
        return free.T, {"structural": free}
    if k == 1:
        return unit_lower(None, k), {}
    prior = pm.Normal.dist(0, pt.sqrt(variance))
    spread = start["impact"], np.sqrt(model._volatility["impact_variance"] / nobs / 10)
    free = graph.variable("impact", prior, WhitenedElements(), spread, "pair")
    return unit_lower(free, k), {"impact": free}
