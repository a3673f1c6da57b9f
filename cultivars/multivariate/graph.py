"""The Gaussian VAR as a PyMC graph."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from cultivars.bayes.priors.composition import Terms
from cultivars.exceptions import SpecificationError
from cultivars.graph.blocks import Block
from cultivars.graph.coefficients import (
    ConjugateCoefficients,
    IndependentCoefficients,
    dummy_squares,
)
from cultivars.graph.declaration import Declaration, is_random
from cultivars.graph.distributions import InverseWishart
from cultivars.graph.transforms import WhitenedCovariance, WhitenedMatrix
from cultivars.multivariate.design import Design, regressor_matrix
from cultivars.multivariate.posterior import prior_df, sweep_from_graph
from cultivars.protocols import Array, Tensor


def declare_var(
    graph: Declaration, design: Design, stated: Terms, rough: tuple[Array, ...], gibbs: bool
) -> None:
    """Declare `sigma`, `beta` and `y`. `rough` is (B, F, L), with B + F Z L' near the posterior."""
    y, x = _declare_data(graph, design)
    terms = Terms(*map(graph.numbers, stated))
    origin, level = graph.numbers(design.centring.origin), graph.numbers(design.centring.level)
    k, n_dummy = len(design.data.names), terms.dummy_y.type.shape[0]
    dummy_x = terms.dummy_x - terms.dummy_x[:, :1] * origin if n_dummy else terms.dummy_x
    dummy_y = terms.dummy_y - terms.dummy_x[:, :1] * level if n_dummy else terms.dummy_y

    df, scale = prior_df(k), pt.diag(terms.scales**2)
    if terms.conjugate and n_dummy:
        df, scale = (
            df + n_dummy,
            scale + dummy_squares(terms.mean, terms.variance, dummy_y, dummy_x),
        )
    spread = rough[2] @ rough[2].T, rough[2], 1 / np.sqrt(len(design.y) + k)
    prior = InverseWishart.dist(df, scale)
    sigma = graph.variable("sigma", prior, WhitenedCovariance(k), spread, "series", "series_2")

    if terms.conjugate:
        given = (sigma, dummy_y, dummy_x)
        prior = ConjugateCoefficients.dist(terms.mean, terms.variance, *given, origin, level)
    else:
        prior = IndependentCoefficients.dist(terms.mean, terms.variance, origin, level)
    beta = graph.variable("beta", prior, WhitenedMatrix(), rough, "regressor", "series")

    scored = [pm.MvNormal("y", x @ beta, sigma, observed=y, dims=graph.dims("time", "series"))]
    if n_dummy and not terms.conjugate:
        scored.append(_declare_dummies(terms, beta, sigma))
    if gibbs:
        inputs = {"x": x, "y": y, "origin": origin, "level": level, **terms._asdict()}
        Block({"beta": beta, "sigma": sigma}, scored, inputs, sweep_from_graph).claim()


def _declare_data(graph: Declaration, design: Design) -> tuple[Tensor, Tensor]:
    """Y, and X built from it in the graph, so that changing the data changes the lags too."""
    y = graph.data("y_data", design.y, "time", "series")
    presample = graph.data("presample", design.data.values[: design.order], "lag", "series")
    exog = design.exog and graph.data("exog", design.exog.values, "time", "exogenous")
    return y, regressor_matrix(pt, pt.concatenate([presample, y]), exog, design.order, design.trend)


def _declare_dummies(terms: Terms, beta: Tensor, sigma: Tensor) -> Tensor:
    """Under independent variances dummy rows have no closed form, so they are a potential."""
    if any(map(is_random, terms)):
        raise SpecificationError(
            "With independent coefficients and dummy rows, the prior's normalising constant "
            "depends on its hyperparameters and has no closed form, so they cannot be PyMC random "
            "variables. Use NormalInverseWishartPrior, or drop the dummy rows."
        )
    rows = pm.MvNormal.dist(terms.dummy_x @ beta, sigma)
    potential = pm.Potential("dummies", pm.logp(rows, terms.dummy_y).sum())
    potential.tag.unnormalised_prior = True
    return potential
