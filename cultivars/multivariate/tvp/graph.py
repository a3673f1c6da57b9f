"""The time-varying VARs as PyMC graphs."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from cultivars.graph.blocks import Block
from cultivars.graph.declaration import Declaration
from cultivars.graph.distributions import InverseWishart
from cultivars.graph.drift import BlockCovariance, CorrelatedSteps, block_diagonal, mapped
from cultivars.graph.transforms import WhitenedCovariance, WhitenedScalar
from cultivars.graph.wrappers import structural_rows, unit_lower, walk
from cultivars.multivariate.design import regressor_matrix
from cultivars.multivariate.tvp.sweep import tvp_sweep
from cultivars.protocols import Array, Tensor

_START = 0.03


def declare_tvp(graph: Declaration, model: Any, sampler: str) -> None:
    data, k = model._data(), len(model.names)
    y_data = graph.data("y_data", data["y_data"], "time", "series")
    presample = graph.data("presample", data["presample"], "lag", "series")
    x = regressor_matrix(pt, pt.concatenate([presample, y_data]), None, model.order, "c")
    stated, variables = pt.stack([*map(graph.numbers, model._amounts)]), {}
    starts = np.full(len(model._amounts), _START) if model._has_symbolic_prior() else model._amounts
    start = model._starts(np.array(starts))
    if model.drift.learned:
        spread = start["drift"], 0.0, 1.0
        variables["drift"] = graph.variable(
            "drift", pm.HalfNormal.dist(stated), WhitenedScalar(), spread, "drifting"
        )
    for i, name in enumerate(model._walks):
        variables |= _declare_walk(graph, model, name, variables.get("drift", stated)[i], start)
    mean, zeros = (x[:, :, None] * variables["beta"]).sum(axis=1), pt.zeros_like(y_data)
    if model.volatile:
        shocks = pm.MvNormal.dist(zeros, np.eye(k))
        rows = structural_rows(
            shocks, mean, unit_lower(variables.get("impact"), k), variables["h"], zeros
        )
    else:
        sigma = model.trained.sigma
        prior = InverseWishart.dist(k + 2, graph.numbers(sigma))
        rough = sigma, np.linalg.cholesky(sigma), 0.1
        variables["sigma"] = graph.variable(
            "sigma", prior, WhitenedCovariance(k), rough, "series", "series_2"
        )
        rows = pm.MvNormal.dist(mean, variables["sigma"])
    y = graph.observe(rows, y_data)
    if sampler != "nuts":
        prepare = partial(tvp_sweep, model.shapes, model.trained, model.design.centring)
        Block(variables, [y], {"x": x, "y": y_data, "amounts": stated}, prepare).claim()


def _declare_walk(
    graph: Declaration, model: Any, name: str, amount: Tensor, start: dict[str, Array]
) -> dict[str, Tensor]:
    """A path, and the covariance of its steps."""
    prior, blocks, drift = getattr(model.trained, name), model.trained.blocks(name), f"{name}_drift"
    dist = block_diagonal(
        *(InverseWishart.dist(p.df, amount**2 * graph.numbers(p.scale)) for _, p in blocks)
    )
    transform = BlockCovariance([len(p.mean) for _, p in blocks])
    spread = start[drift], np.linalg.cholesky(start[drift])
    q = graph.variable(drift, dist, transform, spread, *model.variables[drift])
    size, dates = len(prior.mean), len(model.index)
    basis, offset = np.eye(size), np.zeros(start[name].shape[1:])
    if name == "beta":
        rows, offset = model.design.centring.undoing()
        basis = np.kron(rows, np.eye(len(model.names)))
    first_root = np.linalg.cholesky(np.linalg.inv(prior.first))
    mean, first_root, basis, offset = map(graph.numbers, (prior.mean, first_root, basis, offset))
    states = walk(
        pm.MvNormal.dist(mean, chol=first_root), pm.MvNormal.dist(np.zeros(size), q, size=dates - 1)
    )
    inputs = start[name], mean, first_root, pt.linalg.cholesky(q), basis, offset
    path = graph.variable(
        name, mapped(states, basis, offset), CorrelatedSteps(), inputs, *model.variables[name]
    )
    return {drift: q, name: path}
