"""Marginal likelihoods m(y) = ∫ p(y | θ) p(θ) dθ, and the comparison of models by them."""

from cultivars.bayes.evidence.comparison import (
    EvidenceTable,
    compare,
    model_probabilities,
    require_comparable,
)
from cultivars.bayes.evidence.entry import (
    bridge_sampling,
    marginal_likelihood,
    modified_harmonic_mean,
)
from cultivars.bayes.evidence.record import MarginalLikelihoodSelection

__all__ = [
    "EvidenceTable",
    "MarginalLikelihoodSelection",
    "bridge_sampling",
    "compare",
    "marginal_likelihood",
    "model_probabilities",
    "modified_harmonic_mean",
    "require_comparable",
]
