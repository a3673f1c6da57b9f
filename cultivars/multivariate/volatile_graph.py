"""The multivariate stochastic volatility models as PyMC graphs."""

from collections.abc import Callable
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
from cultivars.graph.volatility import declare_log_variance, declare_unrounded
from cultivars.graph.wrappers import structural_rows, unit_lower
from cultivars.kernels.sweep import Sweep
from cultivars.multivariate.chains import sweep_from_graph, volatile_sweep
from cultivars.multivariate.declarations import declare_coefficients, declare_sample
from cultivars.multivariate.design import Centring


def declare_volatile_var(graph: Declaration, model: Any, sampler: str) -> None:
    design, layout, rough, k = model.design, model._layout(), model._rough, len(model.names)
    terms, shrinkage = Terms(*map(graph.numbers, model.terms)), graph.group(model._shrinkage)
    centring, volatility = (
        Centring(**graph.group(vars(design.centring))),
        graph.group(model._volatility),
    )
    variables = declare_coefficients(graph, layout, terms, shrinkage, centring, rough)
    sample, start = (
        declare_sample(graph, design, np.linalg.norm(rough.right, axis=1)),
        model._rough_shocks,
    )
    if "structural" in start:
        sd, size = (
            pt.sqrt(volatility["impact_variance"])[:, None],
            np.abs(start["structural"]).max(1),
        )
        spread = start["structural"], size[:, None] / np.sqrt(len(design.y))
        prior, dims = pm.Normal.dist(0, sd, shape=(k, k)), model.variables["structural"]
        variables["structural"] = graph.variable(
            "structural", prior, WhitenedElements(), spread, *dims
        )
    elif k > 1:
        prior = pm.Normal.dist(0, pt.sqrt(volatility["impact_variance"]))
        spread = start["impact"], np.sqrt(model._volatility["impact_variance"] / len(design.y) / 10)
        variables["impact"] = graph.variable("impact", prior, WhitenedElements(), spread, "pair")
    names = ("mu" * ("mu" in model.variables), "phi", "sigma_h", "h")
    variables |= declare_log_variance(graph, names, volatility, start["h"], *model.variables["phi"])
    (nu, nu_inputs), zeros = declare_nu(graph, model._nu_terms()), pt.zeros_like(sample.y)
    if nu is None:
        shocks = pm.MvNormal.dist(zeros, np.eye(k))
    else:
        shocks = pm.MvStudentT.dist(nu, mu=zeros, scale=(1 - 2 / nu) * np.eye(k))
    mean = sample.completed_x @ variables["beta"]
    a = (
        variables["structural"].T
        if "structural" in start
        else unit_lower(variables.get("impact"), k)
    )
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
        claim_with_nu(
            graph, Block(variables | sample.variables, [y], inputs, prepare), nu, nu_inputs
        )


def declare_factor_model(
    graph: Declaration, model: Any, prepare: Callable[..., Sweep], sampler: str
) -> None:
    data, rough = graph.data("y_data", model.data.values, "time", "series"), model._rough
    terms, shape = graph.group(model.terms), rough["loadings"].shape
    variables, correction = declare_unrounded(graph, model.rounding, data)
    width = model.terms["scales"] / np.sqrt(len(model.index))
    prior = pm.Normal.dist(terms["centre"], pt.sqrt(terms["const_variance"]))
    const = graph.variable("const", prior, WhitenedElements(), (rough["const"], width), "series")
    prior, spread = (
        pm.Normal.dist(0, terms["scales"][:, None], shape=shape),
        (rough["loadings"], width[:, None]),
    )
    loadings = graph.variable("loadings", prior, WhitenedElements(), spread, "series", "factor")
    variables |= declare_log_variance(
        graph, ("mu", "phi", "sigma", "h"), terms, rough["h"], "series"
    )
    names = ("", "phi_factor", "sigma_factor", "h_factor")
    variables |= declare_log_variance(graph, names, terms, rough["h_factor"], "factor")
    prior = pm.Normal.dist(0, pt.exp(variables["h_factor"] / 2))
    factors = graph.variable("factors", prior, None, [rough["factors"]], "time", "factor")
    mean, zeros = const + factors @ loadings.T, pt.zeros_like(data)
    shocks = pm.MvNormal.dist(zeros, np.eye(shape[0]))
    y = graph.observe(
        structural_rows(shocks, mean, np.eye(shape[0]), variables["h"], correction), data
    )
    if sampler != "nuts":
        variables |= {"const": const, "loadings": loadings, "factors": factors}
        Block(variables, [y], {"y": data} | grouped(terms=terms), prepare).claim()
