"""A log marginal likelihood, with what is needed to compare it with another."""

import bisect
import hashlib
import math
from dataclasses import dataclass, field

import numpy as np

from cultivars.exceptions import SpecificationError, warn
from cultivars.protocols import Array

_STRENGTHS = ("not worth more than a bare mention", "positive", "strong", "very strong")


def fingerprint_of(*arrays: Array) -> str:
    """A digest of each column of `arrays`, with its rows in order. The columns' order is free."""
    tables = (np.atleast_1d(np.asarray(array, dtype=float)) + 0.0 for array in arrays)
    columns = (
        column for table in tables if table.size for column in table.reshape(len(table), -1).T
    )
    digests = sorted(hashlib.sha256(column.tobytes()).digest() for column in columns)
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


def strength(log_bayes_factor: float) -> str:
    """Kass and Raftery's (1995) word for the size of a Bayes factor, whichever way it points."""
    return _STRENGTHS[bisect.bisect((2, 6, 10), 2 * abs(log_bayes_factor))]


@dataclass(frozen=True)
class MarginalLikelihoodSelection:
    """log m(y), with its Monte Carlo standard error.

    Attributes:
        method: "analytic", "importance", "chib", "bridge" or "mhm".
        nobs: The number of rows scored; 0 if unknown.
        fingerprint: A digest of the data scored, if they are known.
        improper: Under the regressions' reference prior, a digest of the regressors. The value
            then has an arbitrary constant, which cancels only between equal digests.
    """

    log_value: float
    mcse: float = 0.0
    method: str = "analytic"
    source: str = "model"
    nobs: int = 0
    n_draws: int = 0
    fingerprint: str | None = field(default=None, repr=False)
    improper: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not (self.log_value < math.inf and self.mcse >= 0):
            raise SpecificationError(
                f"log_value must be a number and mcse non-negative, not {self.log_value} and "
                f"{self.mcse}."
            )

    def mismatch(self, other: "MarginalLikelihoodSelection") -> str:
        """Why the two scored different data, or "". An improper prior's constant must cancel."""
        if (self.improper or other.improper) and (
            (self.improper, self.fingerprint) != (other.improper, other.fingerprint)
        ):
            raise SpecificationError(
                "Evidence under the improper reference prior has an arbitrary constant, so it "
                "compares only with another such fit to the same y and X. Give each regression a "
                "RegressionPrior."
            )
        if self.fingerprint and self.fingerprint == other.fingerprint:
            return ""
        if self.nobs and other.nobs and self.nobs != other.nobs:
            return (
                f"The marginal likelihoods score different numbers of observations, {self.nobs} "
                f"and {other.nobs}. Drop leading rows from the model with fewer lags."
            )
        if self.fingerprint and other.fingerprint:
            return (
                "The marginal likelihoods score different data. Fit the models to the same rows, "
                "in the same order and units."
            )
        return ""

    def log_bayes_factor(self, other: "MarginalLikelihoodSelection") -> float:
        """log m(y) less that of `other`; positive favours this model."""
        if fault := self.mismatch(other):
            warn(fault)
        return self.log_value - other.log_value

    def bayes_factor_strength(self, other: "MarginalLikelihoodSelection") -> str:
        """How strong the evidence between the two is, in words."""
        return strength(self.log_bayes_factor(other))
