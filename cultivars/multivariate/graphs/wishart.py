"""A VAR with one Σ, as a PyMC graph."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from cultivars.bayes.priors.composition import Terms
from cultivars.graph.blocks import Block, grouped
from cultivars.graph.coefficients import dummy_squares
from cultivars.graph.declaration import Declaration
from cultivars.graph.distributions import InverseWishart
from cultivars.graph.tails import claim_with_nu, declare_nu
from cultivars.graph.transforms import WhitenedCovariance, WhitenedScalar
from cultivars.graph.wrappers import scaled_rows
from cultivars.multivariate.design import Centring, Design
from cultivars.multivariate.graphs.shared import (
    Sample,
    centred_dummies,
    declare_coefficients,
    declare_dummies,
    declare_sample,
)
from cultivars.multivariate.hyper import DECAY_PRIOR, Hyperprior, break_scales
from cultivars.multivariate.posterior import Rough, prior_df
from cultivars.multivariate.sweeps import Layout, sweep_from_graph, var_sweep
from cultivars.protocols import Array, Tensor

type Numbers = Mapping[str, Tensor]


def declare_var(
    graph: Declaration,
    design: Design,
    layout: Layout,
    stated: tuple[Terms, Numbers, Numbers],
    rough: Rough,
    sampler: str,
) -> None:
    """Declare every variable and `y`. `stated` holds the numbers that `var_sweep` takes."""
    base = Terms(*map(graph.numbers, stated[0]))
    shrinkage = graph.group(stated[2])
    centring = Centring(**graph.group(vars(design.centring)))
    variables = _declare_hyperparameters(graph, layout)
    terms = _rescaled(base, layout.hyperprior, variables)
    sigma = variables["sigma"] = _declare_covariance(graph, terms, centring, rough, len(design.y))
    variables |= declare_coefficients(graph, layout, terms, shrinkage, centring, rough, sigma)
    sample = declare_sample(graph, design, np.linalg.norm(rough.right, axis=1))
    nu, nu_inputs = declare_nu(graph, stated[1])
    scored = [_declare_y(graph, sample, variables, layout.hyperprior.break_row, nu)]
    if not terms.conjugate and terms.dummy_y.type.shape[0]:
        scored.append(declare_dummies(terms, shrinkage, variables["beta"], sigma))
    if sampler == "nuts":
        return
    variables |= sample.variables
    inputs = {"x": sample.x, "y": sample.y} | grouped(
        centring=vars(centring), terms=base._asdict(), shrinkage=shrinkage
    )
    block = Block(variables, scored, inputs, partial(sweep_from_graph, var_sweep, layout))
    claim_with_nu(graph, block, nu, nu_inputs, draw=sampler == "gibbs" or "grid" in nu_inputs)


def _declare_hyperparameters(graph: Declaration, layout: Layout) -> dict[str, Tensor]:
    hyperprior, variables = layout.hyperprior, {}
    start = hyperprior.named(layout.proposal.centres[0]) if layout.proposal else {}
    for name, (shape, rate) in hyperprior.gammas.items():
        gamma, spread = pm.Gamma.dist(*map(graph.numbers, (shape, rate))), (start[name], 0.0, 0.3)
        variables[name] = graph.variable(name, gamma, WhitenedScalar(), spread)
    if hyperprior.break_row is not None:
        pareto, spread = pm.Pareto.dist(1, 1, shape=3), (start["break_scale"], 1.0, 0.5)
        scale = graph.variable("break_scale", pareto, WhitenedScalar(), spread, "since_break")
        variables |= {"break_scale": scale, "break_decay": pm.Beta("break_decay", *DECAY_PRIOR)}
    return variables


def _rescaled(terms: Terms, hyperprior: Hyperprior, variables: Numbers) -> Terms:
    """The prior at the hyperparameters."""
    if not hyperprior.gammas:
        return terms
    terms = terms._replace(variance=terms.variance * variables["tightness"] ** 2)
    if not hyperprior.divides:
        return terms
    divisors = pt.stack([*(variables[name] for name in hyperprior.gammas), 1.0])
    divisor = divisors[hyperprior.groups(terms.dummy_y.type.shape[0]), None]
    return terms._replace(dummy_y=terms.dummy_y / divisor, dummy_x=terms.dummy_x / divisor)


def _declare_covariance(
    graph: Declaration, terms: Terms, centring: Centring, rough: Rough, nobs: int
) -> Tensor:
    k, n_dummy = len(rough.right), terms.dummy_y.type.shape[0]
    df, scale = prior_df(k), pt.diag(terms.scales**2)
    if terms.conjugate and n_dummy:
        df += n_dummy
        scale += dummy_squares(terms.mean, terms.variance, *centred_dummies(terms, centring))
    spread: tuple[Array, ...] = rough.right @ rough.right.T, rough.right, 1 / np.sqrt(nobs + k)
    prior = InverseWishart.dist(df, scale)
    return graph.variable("sigma", prior, WhitenedCovariance(k), spread, "series", "series_2")


def _declare_y(
    graph: Declaration, sample: Sample, variables: Numbers, break_row: int | None, nu: Tensor | None
) -> Tensor:
    def errors(mean: Tensor) -> Tensor:
        if nu is None:
            return pm.MvNormal.dist(mean, variables["sigma"])
        return pm.MvStudentT.dist(nu, mu=mean, scale=variables["sigma"])

    mean, scale = sample.completed_x @ variables["beta"], pt.ones(sample.y.shape[:1])
    if break_row is not None:
        since = pt.arange(sample.y.shape[0]) - graph.numbers(break_row).astype("int64")
        scale = break_scales(pt, variables["break_scale"], variables["break_decay"], since)
    if break_row is None and not sample.variables:
        rows = errors(mean)
    else:
        rows = scaled_rows(errors(pt.zeros_like(sample.y)), mean, scale, sample.correction)
    return graph.observe(rows, sample.y)
