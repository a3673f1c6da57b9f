"""What both sides of a comparison share: the data, and how time and speed are measured."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

SIZES = (3, 7, 20)
DRAWS, LAGS, STEPS = 5000, 4, 8
HORIZON = 20
SIGNS = {"policy": {"FEDFUNDS": "+", "GDPC1": "-", "GDPCTPI": "-"}}
RATE_PATH = np.full(STEPS, 2.0)
REPEATS = 5


def regression_data():
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(120), rng.standard_normal((120, 2))])
    return x @ [2.0, 0.8, -0.5] + stats.t.rvs(df=4, size=120, random_state=rng), x


def read(folder, name):
    return pd.read_csv(Path(folder) / name, index_col=0, parse_dates=name != "primiceri.csv")


def macro_data(folder, name, k):
    return read(folder, name).loc[:"2019"].iloc[:, :k]


def keynesian_data(folder):
    us = read(folder, "us_growth.csv")
    return pd.DataFrame(
        {"growth": us["GDPC1"] / 4, "inflation": us["GDPCTPI"], "rate": us["FEDFUNDS"]}
    )


def demeaned_usd(folder):
    returns = read(folder, "fx_returns.csv")["USD"]
    return returns - returns.mean()


def stochvol_model(y, errors):
    """With stochvol's default priors."""
    import cultivars as cv

    nu = cv.ContinuousNu(1, 0.1) if errors == "t" else None
    return cv.SV(y, errors=errors, nu=nu, mean="zero", prior_mu=(0, 100**2))


def timed(call):
    """(processor seconds, value) for each of several calls, after one that warms up."""
    call(REPEATS)
    for seed in range(REPEATS):
        began = time.process_time()
        value = call(seed)
        yield time.process_time() - began, value


def seconds(call):
    return float(np.median([elapsed for elapsed, _ in timed(call)]))


def ess_per_second(call, tree=lambda value: value):
    """(minimum, median) over the parameters of bulk ESS a processor second."""
    import arviz as az

    speeds = []
    for elapsed, value in timed(call):
        table = az.ess(tree(value)["posterior"].to_dataset())
        ess = np.concatenate([np.ravel(column) for column in table.values()])
        speeds.append(np.array([ess.min(), np.median(ess)]) / elapsed)
    return np.median(speeds, axis=0).tolist()
