"""Predictive checks: locating the data among data sets that a model simulates."""

from cultivars.bayes.checks.record import PredictiveCheck
from cultivars.bayes.checks.running import (
    posterior_predictive_check,
    prior_predictive_check,
    replication_check,
)

__all__ = [
    "PredictiveCheck",
    "posterior_predictive_check",
    "prior_predictive_check",
    "replication_check",
]
