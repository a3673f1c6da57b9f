"""The models with latent paths on real data: reference values, convergence, and time by length.

python tests/benchmarks/volatility.py DATA_FOLDER
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from measures import demeaned_usd, read, stochvol_model

import cultivars as cv

STOCHVOL = {
    "normal": {"mu": (-0.932, 0.0013), "phi": (0.99295, 8e-5), "sigma": (0.0671, 4e-4)},
    "t": {"mu": (-0.913, 0.002), "phi": (0.99431, 7e-5), "sigma": (0.0583, 4e-4), "nu": (20, 0.4)},
}
BVARSV = {
    "1975Q1": (0.478, 0.357, 1.321),
    "1981Q3": (0.509, 0.391, 1.562),
    "1996Q1": (0.184, 0.134, 0.241),
}


def reference_values(folder):
    for errors, theirs in STOCHVOL.items():
        fit = stochvol_model(demeaned_usd(folder), errors).fit(
            20_000, n_chains=4, seed=0, thin_paths="last"
        )
        for name, (mean, error) in theirs.items():
            ours = fit.convergence(include=name)
            z = (ours.mean[0] - mean) / np.hypot(ours.mcse[0], error)
            print(f"SV, {errors}, {name}: {ours.mean[0]:.5g} against {mean}, z = {z:.1f}")
    sd = cv.TVPVARSV(read(folder, "primiceri.csv"), order=2).fit(seed=0).residual_sd()
    for date, theirs in BVARSV.items():
        ours = sd.sel(time=pd.Period(date).start_time).mean("draw").data
        print(f"TVPVARSV, {date}: {ours.round(3)} against {theirs}")


def default_fits(folder):
    returns, growth = read(folder, "fx_returns.csv"), read(folder, "us_growth.csv")
    models = [*(cv.SV(returns[name]) for name in returns), cv.UCSV(growth["GDPCTPI"])]
    for model in [
        *models,
        *(cv.BVARSV(growth.iloc[:, :7], order=4, errors=e) for e in ("normal", "t")),
    ]:
        began = time.perf_counter()
        report = model.fit(seed=0).convergence()
        print(f"{model}: {time.perf_counter() - began:.0f} s. {report}")


def time_by_length(folder):
    returns, growth = (
        read(folder, name).to_numpy() for name in ("fx_returns.csv", "us_growth.csv")
    )
    for make, data in [
        (cv.SV, returns[:, -1:]),
        (cv.UCSV, growth[:243, 1:2]),
        (lambda y: cv.BVARSV(y, order=4), growth[:243, :7]),
        (lambda y: cv.FactorSV(y, n_factors=4), returns[-1000:]),
        (lambda y: cv.TVPVARSV(y, order=2), growth[:243, :3]),
    ]:
        models = [make(np.tile(data, (times, 1))) for times in (1, 10)]
        short, long = (m.fit(300, seed=0, thin_paths="last").run.seconds / 0.3 for m in models)
        rows = " and ".join(f"{len(model.index):,}" for model in models)
        print(f"{type(models[0]).__name__}, {rows} rows: {short:.2f} and {long:.2f} ms a sweep")


if __name__ == "__main__":
    warnings.simplefilter("error", cv.ConvergenceWarning)
    for part in (reference_values, time_by_length, default_fits):
        part(sys.argv[1])
