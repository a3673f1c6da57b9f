"""The factor model as a PyMC graph."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from cultivars.graph.blocks import Block, grouped
from cultivars.graph.declaration import Declaration
from cultivars.graph.transforms import WhitenedElements
from cultivars.graph.volatility import declare_log_variance, declare_unrounded
from cultivars.graph.wrappers import structural_rows
from cultivars.multivariate.factor.sweep import factor_sweep


def declare_factor_model(graph: Declaration, model: Any, sampler: str) -> None:
    data, rough = graph.data("y_data", model.data.values, "time", "series"), model._rough
    terms, shape = graph.group(model.terms), rough["loadings"].shape
    variables, correction = declare_unrounded(graph, model.rounding, data)
    width = model.terms["scales"] / np.sqrt(len(model.index))
    prior = pm.Normal.dist(terms["centre"], pt.sqrt(terms["const_variance"]))
    const = graph.variable("const", prior, WhitenedElements(), (rough["const"], width), "series")
    prior = pm.Normal.dist(0, terms["scales"][:, None], shape=shape)
    spread = rough["loadings"], width[:, None]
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
        prepare = partial(factor_sweep, model.shapes, model.rounding)
        Block(variables, [y], {"y": data} | grouped(terms=terms), prepare).claim()
