"""The parts of a graph that every VAR has: its data, its gaps and its coefficients."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from cultivars.bayes.priors.composition import Terms
from cultivars.exceptions import SpecificationError
from cultivars.graph.coefficients import (
    ConjugateCoefficients,
    IndependentCoefficients,
    shrunk_coefficients,
)
from cultivars.graph.declaration import Declaration, is_random
from cultivars.graph.distributions import Unknown
from cultivars.graph.shrinkage import declare_scales
from cultivars.graph.transforms import ShrunkMatrix, WhitenedElements, WhitenedMatrix
from cultivars.multivariate.design import Centring, Design
from cultivars.multivariate.posterior import Rough
from cultivars.multivariate.sweeps import Layout
from cultivars.protocols import Array, Tensor


class Sample(NamedTuple):
    """`x` and `y` hold placeholders in their gaps. `correction` takes those of `y` to the draws."""

    x: Tensor
    y: Tensor
    completed_x: Tensor
    correction: Tensor
    variables: dict[str, Tensor]


def declare_sample(graph: Declaration, design: Design, error_sd: Array) -> Sample:
    """X is built from Y in the graph, so that changing the data changes the lags too."""
    y = graph.data("y_data", design.y, "time", "series")
    presample = graph.data("presample", design.filled[: design.order], "lag", "series")
    exog = design.exog and graph.data("exog", design.exog.values, "time", "exogenous")
    series, gaps = pt.concatenate([presample, y]), design.gaps
    x = design.regressors_of(pt, series, exog)
    if not len(gaps):
        return Sample(x, y, x, pt.zeros_like(y), {})
    prior = Unknown.dist(*map(graph.numbers, (gaps.guess, gaps.prior_precision)))
    spread = gaps.guess, error_sd[gaps.series]
    missing = graph.variable("missing", prior, WhitenedElements(), spread, "cell")
    series = series[gaps.dates, gaps.series].set(missing)
    completed_x = design.regressors_of(pt, series, exog)
    return Sample(x, y, completed_x, series[design.order :] - y, {"missing": missing})


def centred_dummies(terms: Terms, centring: Centring) -> tuple[Tensor, Tensor]:
    """(Y, X)."""
    if not terms.dummy_y.type.shape[0]:
        return terms.dummy_y, terms.dummy_x
    constant = terms.dummy_x[:, :1]
    return terms.dummy_y - constant * centring.level, terms.dummy_x - constant * centring.origin


def declare_coefficients(
    graph: Declaration,
    layout: Layout,
    terms: Terms,
    shrinkage: Mapping[str, Tensor],
    centring: Centring,
    rough: Rough,
    sigma: Tensor = None,
) -> dict[str, Tensor]:
    """`beta`, and the scales of an adaptive prior."""
    frame, dims = (centring.origin, centring.level), ("regressor", "series")
    if layout.shrinkage is None:
        if terms.conjugate:
            given = (sigma, *centred_dummies(terms, centring))
            prior = ConjugateCoefficients.dist(terms.mean, terms.variance, *given, *frame)
        else:
            prior = IndependentCoefficients.dist(terms.mean, terms.variance, *frame)
        return {"beta": graph.variable("beta", prior, WhitenedMatrix(), rough[:3], *dims)}
    shape = layout.lags.stop - layout.lags.start, len(rough.right)
    scales, standard, variance = declare_scales(graph, layout.shrinkage, shrinkage, shape)
    sd = pt.sqrt(terms.variance)
    prior = shrunk_coefficients(standard, layout.lags.start, terms.mean, sd, *frame)
    variance = terms.variance * pt.ones_like(sd)[layout.lags].set(variance)
    error = np.outer(rough.centred_variance, (rough.right**2).sum(axis=1))
    spread = rough.centre, error, terms.mean, variance, *frame
    return scales | {"beta": graph.variable("beta", prior, ShrunkMatrix(), spread, *dims)}


def declare_dummies(
    terms: Terms, shrinkage: Mapping[str, Tensor], beta: Tensor, sigma: Tensor
) -> Tensor:
    """Under independent variances dummy rows have no closed form, so they are a potential."""
    if any(map(is_random, (*terms, *shrinkage.values()))):
        raise SpecificationError(
            "With independent coefficients and dummy rows, the prior's normalising constant "
            "depends on its hyperparameters and has no closed form, so they cannot be PyMC random "
            "variables. Use NormalInverseWishartPrior, or drop the dummy rows."
        )
    rows = pm.MvNormal.dist(terms.dummy_x @ beta, sigma)
    potential = pm.Potential("dummies", pm.logp(rows, terms.dummy_y).sum())
    potential.tag.unnormalised_prior = True
    return potential
