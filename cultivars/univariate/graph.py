"""The univariate models as PyMC graphs."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from cultivars.graph.blocks import Block, grouped
from cultivars.graph.declaration import Declaration
from cultivars.graph.tails import claim_with_nu, declare_nu
from cultivars.graph.transforms import GivenPrecision, Increments, WhitenedElements
from cultivars.graph.volatility import declare_log_variance, declare_sd, declare_unrounded
from cultivars.graph.wrappers import walk
from cultivars.kernels.ucsv import NOISE, TREND
from cultivars.protocols import Tensor
from cultivars.univariate.sweeps import sv_sweep, ucsv_sweep


def declare_sv(graph: Declaration, model: Any, sampler: str) -> None:
    data, terms = graph.data("y_data", model.y, "time"), graph.group(model.terms)
    variables, correction = declare_unrounded(graph, model.rounding, data)
    mean = -correction
    if model.has_const:
        prior = pm.Normal.dist(terms["const_mean"], pt.sqrt(terms["const_variance"]))
        spread = model.y.mean(), model.y.std() / np.sqrt(len(model.y))
        variables["const"] = graph.variable("const", prior, WhitenedElements(), spread)
        mean += variables["const"]
    errors = data - mean if model.leverage else None
    names = ("mu", "phi", "sigma", "h")
    variables |= declare_log_variance(graph, names, terms, model._rough, errors=errors)
    sd, observed = pt.exp(variables["h"] / 2), {"observed": data, "dims": graph.dims("time")}
    nu, nu_inputs = declare_nu(graph, model._nu_terms())
    if nu is None:
        y = pm.Normal("y", mean, sd, **observed)
    else:
        y = pm.StudentT("y", nu, mu=mean, sigma=sd * pt.sqrt(1 - 2 / nu), **observed)
    if sampler != "nuts":
        prepare = partial(sv_sweep, model.shapes, model.rounding)
        block = Block(variables, [y], {"y": data} | grouped(terms=terms), prepare)
        claim_with_nu(graph, block, nu, nu_inputs)


def declare_ucsv(graph: Declaration, model: Any, sampler: str) -> None:
    data, terms = graph.data("y_data", model.y, "time"), graph.group(model.terms)
    variables, rough, dates = {}, model._rough, len(model.y)
    if model.estimated:
        variables["sigma"] = declare_sd(graph, "sigma", terms, (2,), "component")
    sigma, first_sd = (variables or terms)["sigma"], pt.sqrt(terms["h_variance"])
    path = walk(
        pm.Normal.dist(terms["h_mean"], first_sd, shape=2),
        pm.Normal.dist(0, sigma, shape=(dates - 1, 2)),
    )
    spread = rough["h"], terms["h_mean"], pt.full((dates, 2), sigma)[0].set(first_sd)
    h = graph.variable("h", path, Increments(), spread, "time", "component")
    prior = pm.Normal.dist(terms["trend_mean"], pt.sqrt(terms["trend_variance"]))
    spread = rough["initial_trend"], np.diff(model.y).std()  # type: ignore[assignment]
    initial, sd = graph.variable("initial_trend", prior, WhitenedElements(), spread), pt.exp(h / 2)
    path = walk(
        pm.Normal.dist(initial, sd[0, TREND]), pm.Normal.dist(0, sd[1:, TREND], shape=dates - 1)
    )
    transform: Any = None
    inputs: tuple[Any, ...] = (rough["trend"],)
    if sampler == "nuts":
        transform, inputs = GivenPrecision(), (rough["trend"], *_trend_given(data, initial, h))
    trend = graph.variable("trend", path, transform, inputs, "time")
    y = pm.Normal("y", trend, sd[:, NOISE], observed=data, dims=graph.dims("time"))
    if sampler != "nuts":
        variables |= {"h": h, "initial_trend": initial, "trend": trend}
        prepare = partial(ucsv_sweep, model.shapes)
        Block(variables, [y], {"y": data} | grouped(terms=terms), prepare).claim()


def _trend_given(y: Tensor, initial: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
    """The trend's conditional, as `GivenPrecision` takes it. Simpler forms leave NUTS a funnel."""
    noise, steps = pt.exp(-h[:, NOISE]), pt.exp(-h[:, TREND])
    precision = pt.diag((noise + steps)[:-1].inc(steps[1:]))
    precision -= pt.diag(steps[1:], 1) + pt.diag(steps[1:], -1)
    return pt.linalg.cholesky(precision), (noise * y)[0].inc(steps[0] * initial)
