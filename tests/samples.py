"""Data sets for the tests."""

import numpy as np
import pandas as pd
from scipy import stats


def simulate_var(lags, rows, seed=0, covariance=None, start=None):
    """A VAR with lag matrices `lags` (p, k, k), from zeros or from the rows `start`."""
    rng, (p, k, _) = np.random.default_rng(seed), np.shape(lags)
    root = np.eye(k) if covariance is None else np.linalg.cholesky(covariance)
    y = np.zeros((rows, k))
    y[:p] = 0 if start is None else start
    for t in range(p, rows):
        y[t] = np.einsum("lij,lj->i", lags, y[t - p : t][::-1]) + root @ rng.standard_normal(k)
    return y


def running_example():
    """The bivariate VAR(1) for which reference values are known."""
    return simulate_var([[[0.5, 0.2], [0.0, 0.6]]], 160)


def correlated_series(k, rows=120, seed=1):
    """Stationary series with means far from zero and correlated errors."""
    lags = [0.5 * np.eye(k) + 0.2 * np.eye(k, k=1)]
    return simulate_var(lags, rows, seed, 0.5 + 0.5 * np.eye(k)) + 3.0 * np.arange(1, k + 1)


def quarterly(values, start="1990Q1"):
    index = pd.period_range(start, periods=len(values), freq="Q")
    return pd.DataFrame(values, index=index, columns=[f"s{j}" for j in range(values.shape[1])])


def contaminated():
    """(y, X) with t(4) errors, for which reference values are known."""
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(120), rng.standard_normal((120, 2))])
    return x @ [2.0, 0.8, -0.5] + stats.t.rvs(df=4, size=120, random_state=rng), x
