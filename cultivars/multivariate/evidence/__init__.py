"""A VAR's evidence, by the route that its prior and its errors allow."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cultivars.arguments import generator
from cultivars.bayes.evidence.estimators import Estimate
from cultivars.bayes.evidence.fits import Route, fit_evidence
from cultivars.bayes.evidence.record import MarginalLikelihoodSelection
from cultivars.data.table import Table, place
from cultivars.exceptions import DataError, ExtremeDatesWarning, SpecificationError, warn
from cultivars.kernels.threads import serial_blas
from cultivars.multivariate.evidence import gaussian, hierarchical, student
from cultivars.multivariate.posterior import log_evidence
from cultivars.protocols import Seed


def var_evidence(result: Any, method: str | None, seed: Seed) -> MarginalLikelihoodSelection:
    """The record for `result` or, if it has missing values, for a fit to its complete rows."""
    model = result.model
    source = f"{type(model).__name__}({result.order}), {result.prior_label}"
    if model.adaptive:
        raise SpecificationError(
            f"There is no evidence under the adaptive prior {result.prior_label}: Chib's estimator "
            "would need reduced runs over every local scale. Compare by held-out score, with "
            "stacking or a Backtest."
        )
    if not len(model.design.gaps) or result.run.extended:
        return fit_evidence(result, method, seed, _routes, source)
    rng, rows = generator(seed), complete_rows(model.design.data, model.order)
    block = on_block(model, rows)
    with warnings.catch_warnings(action="ignore", category=ExtremeDatesWarning):  # said already
        fit = block.fit(sampler=block._quickest_sampler(), seed=rng)
    record = var_evidence(fit, method, rng)
    return replace(record, source=f"{source}, {_span(model.design.data, rows)}")


def evidence_without_draws(model: Any) -> float:
    """The log evidence of a conjugate model with normal errors."""
    if model._has_symbolic_prior() or not model.terms.conjugate or "nu" in model.variables:
        raise SpecificationError(
            f"The evidence of {model!r} has no closed form. It has with normal errors and a "
            "NormalInverseWishartPrior whose fields are numbers. Use marginal_likelihood(fit)."
        )
    if len(model.design.gaps):
        model = on_block(model, complete_rows(model.design.data, model.order))
    with serial_blas:
        if _has_hyperparameters(model):
            return hierarchical.importance(model, np.random.default_rng(0)).log_value
        return log_evidence(
            model.design.factor, len(model.index), model.terms, model.design.centring
        )


def complete_rows(data: Table, order: int) -> slice:
    """The longest run of complete rows, with a warning if that is not all of them."""
    rows = data.longest_complete()
    if (length := rows.stop - rows.start) == len(data):
        return rows
    if length < 2 * order + 2:
        raise DataError(
            f"With missing values, evidence needs a run of complete rows. The longest has "
            f"{length}; order {order} needs {2 * order + 2}. Leave out the series with most "
            "gaps, or compare by a Backtest."
        )
    warn(
        f"y has missing values, so the evidence is that of its longest run of complete rows: "
        f"{length} of {len(data)}, {_span(data, rows)}."
    )
    return rows


def on_block(model: Any, rows: slice) -> Any:
    """`model` on its complete `rows`."""
    block = model._on_rows(rows)
    if "break_scale" in model.variables.keys() - block.variables.keys():
        warn("The volatility break lies outside the complete rows, so their evidence ignores it.")
    return block


def _span(data: Table, rows: slice) -> str:
    return f"{place(data.index, rows.start)} to {place(data.index, rows.stop - 1)}"


def _has_hyperparameters(model: Any) -> bool:
    return bool(model._layout().hyperprior.variables)


def _routes(model: Any) -> dict[str, Route]:
    if _has_hyperparameters(model):
        return hierarchical.ROUTES
    routes: dict[str, Route] = {"bridge": gaussian.bridge, "mhm": gaussian.harmonic_mean}
    if "nu" in model.variables:
        routes = {"bridge": student.bridge}
    elif model.terms.conjugate:
        routes = {"analytic": lambda *_: Estimate(evidence_without_draws(model)), **routes}
    else:
        routes = {"chib": gaussian.chib, **routes}
    if model.terms.conjugate:
        return routes
    return {name: partial(gaussian.less_dummies, route) for name, route in routes.items()}
