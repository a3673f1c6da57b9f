"""Predicting from several models at once, weighted by evidence or by held-out scores."""

from cultivars.bayes.combination.averaging import bayesian_model_average
from cultivars.bayes.combination.selection import ModelCombinationSelection
from cultivars.bayes.combination.stack import stacking

__all__ = ["ModelCombinationSelection", "bayesian_model_average", "stacking"]
