"""Weights from posterior model probabilities."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cultivars.bayes.combination.members import model_names
from cultivars.bayes.combination.selection import ModelCombinationSelection
from cultivars.exceptions import SpecificationError

if TYPE_CHECKING:
    from cultivars.bayes.evidence import MarginalLikelihoodSelection


def bayesian_model_average(
    *results: Any,
    names: Sequence[str] | None = None,
    records: "Sequence[MarginalLikelihoodSelection] | None" = None,
    prior_probabilities: Sequence[float] | None = None,
) -> ModelCombinationSelection:
    """The mixture of `results` with weights w_m ∝ π_m m_m(y) (Hoeting et al. 1999).

    Args:
        results: Two or more fits that score the same observations.
        records: Their marginal likelihoods m_m(y), by default from `marginal_likelihood`.
        prior_probabilities: π, by default equal.
    """
    from cultivars.bayes.evidence import (
        MarginalLikelihoodSelection,
        marginal_likelihood,
        model_probabilities,
        require_comparable,
    )

    labels = model_names(names, len(results))
    records = [*(map(marginal_likelihood, results) if records is None else records)]
    if len(records) != len(results) or not all(
        isinstance(record, MarginalLikelihoodSelection) for record in records
    ):
        raise SpecificationError(
            f"records must hold a marginal_likelihood() record for each of the {len(results)} "
            "results."
        )
    require_comparable(records)
    return ModelCombinationSelection(
        "bayesian model average",
        labels,
        model_probabilities(records, prior_probabilities),
        np.array([record.log_value for record in records]),
        "log marginal likelihood",
        results,
    )
