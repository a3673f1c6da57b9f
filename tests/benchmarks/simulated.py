"""Simulated data of any size, and a model of each family to fit to them."""

import sys
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import cultivars as cv

sys.path.append(str(Path(__file__).parents[1]))
import dsge_models
from samples import simulate_var


def monthly(rows, k):
    values = simulate_var([0.6 * np.eye(k) + 0.2 * np.eye(k, k=1)], rows, 0, 0.3 + 0.7 * np.eye(k))
    index = pd.period_range("1960-01", periods=rows, freq="M")
    return pd.DataFrame(values + 2, index).add_prefix("s")


def returns(rows, k):
    rng = np.random.default_rng(0)
    sds = np.exp(0.1 * simulate_var([0.98 * np.eye(k + 1)], rows, 0))
    shocks = sds * rng.standard_normal((rows, k + 1))
    return shocks[:, 1:] + (k > 1) * shocks[:, :1]


def outcome_and_regressors(rows, k):
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(rows), rng.standard_normal((rows, k - 1))])
    return np.column_stack([x.sum(axis=1) + rng.standard_t(4, rows), x])


def keynesian_data(rows, k):
    columns = ["growth", "inflation", "rate"][:k]
    return dsge_models.simulated(dsge_models.new_keynesian(), columns, rows)


def keynesian(data):
    priors = dsge_models.new_keynesian_priors()
    return cv.PerturbationDSGE(**dsge_models.new_keynesian(), priors=priors, data=data)


# Each family's data, and its model of them. Any other is a VAR of `monthly`.
_FAMILIES = {
    "SV": (returns, cv.SV),
    "UCSV": (monthly, cv.UCSV),
    "FactorSV": (returns, partial(cv.FactorSV, n_factors=1)),
    "StudentTRegression": (
        outcome_and_regressors,
        lambda z: cv.StudentTRegression(z[:, 0], z[:, 1:]),
    ),
    "PerturbationDSGE": (keynesian_data, keynesian),
}


class Case(NamedTuple):
    family: str
    rows: int
    k: int = 1
    lags: int = 0

    def data(self):
        return (monthly if self.lags else _FAMILIES[self.family][0])(self.rows, self.k)

    def model(self, data):
        if self.lags:
            return getattr(cv, self.family)(data, order=self.lags)
        return _FAMILIES[self.family][1](data)

    def __str__(self):
        return f"{self.family}, {self.rows:,} × {self.k}" + f", {self.lags} lags" * bool(self.lags)


def timed(step, *arguments, **options):
    """The processor seconds and the value; NaN for a step that the model refuses."""
    began = time.process_time()
    try:
        value = step(*arguments, **options)
    except (cv.SpecificationError, cv.NumericalError):
        return np.nan, None
    return time.process_time() - began, value


def print_table(columns, rows):
    """As markdown, each row when it is ready."""
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
