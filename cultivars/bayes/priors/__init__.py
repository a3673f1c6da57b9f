"""Priors, as frozen records. Their numbers are checked when a model is fitted or built."""

from cultivars.bayes.priors.by_series import SeriesMinnesotaPrior
from cultivars.bayes.priors.composition import ExplicitPrior, Prior, PriorSum
from cultivars.bayes.priors.drift import DriftPrior
from cultivars.bayes.priors.dummies import DummyInitialObservationPrior, SumOfCoefficientsPrior
from cultivars.bayes.priors.minnesota import (
    IndependentNormalWishartPrior,
    NormalInverseWishartPrior,
)
from cultivars.bayes.priors.nu import ContinuousNu, NuGrid
from cultivars.bayes.priors.regression import RegressionPrior
from cultivars.bayes.priors.shrinkage import (
    DirichletLaplacePrior,
    HorseshoePrior,
    NormalGammaPrior,
    SpikeAndSlabPrior,
)

__all__ = [
    "ContinuousNu",
    "DirichletLaplacePrior",
    "DriftPrior",
    "DummyInitialObservationPrior",
    "ExplicitPrior",
    "HorseshoePrior",
    "IndependentNormalWishartPrior",
    "NormalGammaPrior",
    "NormalInverseWishartPrior",
    "NuGrid",
    "Prior",
    "PriorSum",
    "RegressionPrior",
    "SeriesMinnesotaPrior",
    "SpikeAndSlabPrior",
    "SumOfCoefficientsPrior",
]
