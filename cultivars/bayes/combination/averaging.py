"""Weights from posterior model probabilities."""

import inspect
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cultivars.arguments import generator
from cultivars.bayes.combination.draws import child_seed
from cultivars.bayes.combination.members import model_names
from cultivars.bayes.combination.selection import ModelCombinationSelection
from cultivars.bayes.evidence.record import fingerprint_of
from cultivars.exceptions import SpecificationError
from cultivars.protocols import Seed
from cultivars.sampling.result import Result

if TYPE_CHECKING:
    from cultivars.bayes.evidence import MarginalLikelihoodSelection


def bayesian_model_average(
    *results: Any,
    names: Sequence[str] | None = None,
    records: "Sequence[MarginalLikelihoodSelection] | None" = None,
    prior_probabilities: Sequence[float] | None = None,
    seed: Seed = None,
) -> ModelCombinationSelection:
    """The mixture of `results` with weights w_m ∝ π_m m_m(y) (Hoeting et al. 1999).

    Args:
        results: Two or more fits that score the same observations.
        records: Their marginal likelihoods m_m(y), by default from `marginal_likelihood`.
        prior_probabilities: π, by default equal.
        seed: For the marginal likelihoods that need simulation.
    """
    from cultivars.bayes.evidence import (
        MarginalLikelihoodSelection,
        marginal_likelihood,
        model_probabilities,
        require_comparable,
    )

    labels = model_names(names, len(results))
    if records is None:
        rng, shortest = generator(seed), min(getattr(r, "nobs", math.inf) for r in results)
        records = [
            marginal_likelihood(result, seed=child_seed(rng), **_presample(result, shortest))
            for result in results
        ]
    records = list(records)
    if len(records) != len(results) or not all(
        isinstance(record, MarginalLikelihoodSelection) for record in records
    ):
        raise SpecificationError(
            f"records must hold a marginal_likelihood() record for each of the {len(results)} "
            "results."
        )
    require_comparable(records)
    for label, result, record in zip(labels, results, records, strict=True):
        plain = isinstance(result, Result) and not result.run.extended
        plain = plain and not np.isnan(result.observed).any()  # else a block was scored
        first = _presample(result, record.nobs).get("presample")
        if plain and record.fingerprint not in (None, fingerprint_of(result.observed[first:])):
            raise SpecificationError(
                f"The record for {label!r} scores other data than that fit. Pass each result's own."
            )
    return ModelCombinationSelection(
        "bayesian model average",
        labels,
        model_probabilities(records, prior_probabilities),
        np.array([record.log_value for record in records]),
        "log marginal likelihood",
        results,
    )


def _presample(result: Any, scored: float) -> dict[str, Any]:
    """The option that leaves only the last `scored` rows in its evidence, if `result` has one."""
    method = getattr(result, "marginal_likelihood", None)
    if method is None or "presample" not in inspect.signature(method).parameters:
        return {}
    return {"presample": result.nobs - scored}
