"""A DSGE model's evidence, under its prior renormalised over the region where it can be solved."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cultivars.arguments import count, generator
from cultivars.bayes.evidence.estimators import Estimate, from_kernel, log_mean
from cultivars.bayes.evidence.fits import Route, fit_evidence
from cultivars.bayes.evidence.record import MarginalLikelihoodSelection, fingerprint_of
from cultivars.exceptions import IdentificationWarning
from cultivars.protocols import Array, Seed

_PRIOR_DRAWS, _LEAST_SOLVED, _MOST_BATCHES = 5000, 2500, 40


def dsge_evidence(
    result: Any, method: str | None, presample: int, seed: Seed
) -> MarginalLikelihoodSelection:
    """log m(y), less log m of the first `presample` rows, which takes a fit to them."""
    model, rng = result.model, generator(seed)
    presample = count("presample", presample, 0, result.nobs - 1)
    whole = fit_evidence(result, method, rng, _routes, f"PerturbationDSGE(order={model.order})")
    scored = result.observed[presample:]
    whole = replace(whole, nobs=len(scored), fingerprint=fingerprint_of(scored))
    if not presample:
        return whole
    with warnings.catch_warnings(action="ignore", category=IdentificationWarning):  # said already
        first = dsge_evidence(model._on_rows(slice(presample)).fit(seed=rng), "bridge", 0, rng)
    given = Estimate(whole.log_value, whole.mcse).minus(Estimate(first.log_value, first.mcse))
    return replace(whole, **given._asdict(), source=f"{whole.source}, given {presample} rows")


def _routes(_: Any) -> dict[str, Route]:
    return {method: partial(_estimate, method) for method in ("mhm", "bridge")}


def _estimate(method: str, result: Any, rng: np.random.Generator) -> Estimate:
    posterior, particles = result.model._posterior, result.model.particles
    points = np.array([*map(posterior.point, result._thetas)])

    def kernel(rows: Array) -> Array:
        return np.array([posterior.log_density(np.array(row), particles, rng) for row in rows])

    estimate = from_kernel(
        method,
        points.reshape(result.n_chains, -1, points.shape[1]),
        kernel,
        rng,
        log_kernel=_at_draws(result, points),
        bounded=True,
    )
    return estimate.minus(_prior_mass(posterior, rng))


def _at_draws(result: Any, points: Array) -> Array:
    """With particles, the estimators are right only at the very estimates that the chain held."""
    if result.run.sampler in ("metropolis", "particle"):
        return result._draws.stats["lp"]
    density, particles = result.model._posterior.log_density, result.model.particles
    rngs = map(generator, result.particle_seed_draws) if particles else [None] * len(points)
    return np.array([density(p, particles, rng) for p, rng in zip(points, rngs, strict=True)])


def _prior_mass(posterior: Any, rng: np.random.Generator) -> Estimate:
    solved: list[bool] = []
    while sum(solved) < _LEAST_SOLVED and len(solved) < _MOST_BATCHES * _PRIOR_DRAWS:
        solved += list(posterior.likelihood.statuses(posterior.draw_prior(_PRIOR_DRAWS, rng)) == 0)
    return log_mean(np.where(solved, 0.0, -np.inf)[None])
