"""Our speed against the fastest peers'. `docs/performance.md` gives the method.

python tests/benchmarks/run.py DATA_FOLDER [--peers PYTHON] [--rscript RSCRIPT] [--geconpy PYTHON]
    [--dynare FOLDER]
"""

import argparse
import sys
from copy import copy
from typing import NamedTuple

import dsge
import xarray as xr
from beside import OUR_FIRST, YARDSTICK_SECONDS, Beside, process_seconds, yardstick
from measures import (
    DRAWS,
    HORIZON,
    LAGS,
    RATE_PATH,
    SIGNS,
    SIZES,
    STEPS,
    demeaned_usd,
    ess_per_second,
    macro_data,
    read,
    regression_data,
    seconds,
    stochvol_model,
)
from threadpoolctl import threadpool_limits

import cultivars as cv


class Row(NamedTuple):
    """`stated` is the peer's figure on a machine whose yardstick takes YARDSTICK_SECONDS."""

    work: str
    ours: float
    unit: str
    peer: str
    key: str
    stated: float
    target: float


def regression_rows():
    y, x = regression_data()
    grid = {"nu": cv.NuGrid()}
    for work, options, n_draws, peer in [
        ("t regression, grid, 20,000 iterations", grid, 20_000, ("nutpie", "t gibbs", 27_000)),
        ("t regression, grid, default fit", grid, None, ("nutpie", "t gibbs", 27_000)),
        ("t regression, default NUTS", {}, None, ("bambi", "t nuts", 1700)),
    ]:
        speed = fit_speed(lambda o=options: cv.StudentTRegression(y, x, **o), n_draws)
        yield Row(work, speed[0], "ESS/s", *peer, 2)


def fit_speed(make, n_draws, **options):
    """Over the static parameters."""

    def static(fit):
        left_out = {"local_scale", "unrounded", *fit.model.paths} & fit.model.variables.keys()
        return {
            "posterior": fit.idata["posterior"].map_over_datasets(lambda d: d.drop_vars(left_out))
        }

    return ess_per_second(lambda seed: make().fit(n_draws, seed=seed, **options), static)


def conjugate_rows(folder, k):
    data, column = macro_data(folder, "us_levels.csv", k), SIZES.index(k)
    fit = cv.BVAR(data, order=LAGS).fit(DRAWS, seed=0)
    ours = seconds(lambda seed: cv.BVAR(data, order=LAGS).fit(DRAWS, seed=seed))
    stated = (0.018, 0.030, 0.32)[column]
    yield Row(f"Conjugate fit, k = {k}", ours, "s", "impulso", f"fit {k}", stated, 2)
    ours = seconds(lambda seed: fit.forecast_paths(STEPS, seed=seed))
    stated = (0.009, 0.020, 0.15)[column]
    yield Row(f"Forecast paths, k = {k}", ours, "s", "impulso", f"forecast {k}", stated, 2)
    ours = seconds(lambda seed: fit.forecast(STEPS, seed=seed))
    yield Row(f"Forecast quantiles, k = {k}", ours, "s", "impulso", f"forecast {k}", stated, 2)
    yield from structural_rows(fit, k)


def structural_rows(fit, k):
    def conditional(seed):
        return cv.conditional_forecast(fit, STEPS, {"FEDFUNDS": RATE_PATH}, seed=seed)

    def responses(scheme):
        return lambda seed: copy(fit).identify(scheme, seed=seed).irf(HORIZON)  # nothing is cached

    for work, key, call, stated, target in [
        ("Conditional forecast", "conditional", conditional, (0.086, 0.13, 0.61), 3),
        ("Cholesky responses", "cholesky", responses(cv.Cholesky()), (0.037, 0.065, 1.3), 2),
        (
            "Sign-restricted responses",
            "signs",
            responses(cv.SignRestrictions(SIGNS)),
            (1.1, 1.2, 2.3),
            5,
        ),
    ]:
        figure = stated[SIZES.index(k)]
        yield Row(f"{work}, k = {k}", seconds(call), "s", "impulso", f"{key} {k}", figure, target)


def minnesota_rows(folder):
    data = macro_data(folder, "us_growth.csv", 7)
    prior = cv.IndependentNormalWishartPrior(persistence=0)
    for run, n_draws in (("10,000 iterations", 10_000), ("default fit", None)):
        speeds = fit_speed(lambda: cv.GibbsBVAR(data, order=LAGS, prior=prior), n_draws)
        yield from both_rows(f"Minnesota Gibbs, {run}", speeds, "bayesianVARs", (208, 1320), (5, 5))


def hierarchical_rows(folder):
    for k, lags, stated in ((7, 5, 114), (20, LAGS, 58)):
        data = macro_data(folder, "us_levels.csv", k)
        speed = fit_speed(lambda d=data, p=lags: cv.HierarchicalBVAR(d, order=p), 5000)[0]
        yield Row(f"Hierarchical, k = {k}, min", speed, "ESS/s", "R BVAR", "", stated, 20)


def shrinkage_rows(folder):
    for name, prior, k, stated, target in [
        ("Horseshoe", cv.HorseshoePrior(), 7, (33, 542), 10),
        ("Horseshoe", cv.HorseshoePrior(), 20, (None, 39), 10),
        ("Dirichlet-Laplace", cv.DirichletLaplacePrior(), 7, (1.8, 313), 5),
        ("Normal-Gamma", cv.NormalGammaPrior(), 7, (23, 291), 5),
        ("Spike and slab", cv.SpikeAndSlabPrior(), 7, (0.3, 1120), 5),
    ]:
        data = macro_data(folder, "us_growth.csv", k)
        speeds = fit_speed(lambda d=data, p=prior: cv.GibbsBVAR(d, order=LAGS, prior=p), 10_000)
        yield from both_rows(f"{name}, k = {k}", speeds, "bayesianVARs", stated, (target, target))


def volatility_rows(folder):
    options, y = {"n_burn": 1000, "thin_paths": "last"}, demeaned_usd(folder)
    for errors, stated in (("normal", 40), ("t", 7.7)):
        speed = fit_speed(lambda e=errors: stochvol_model(y, e), 10_000, **options)[0]
        yield Row(f"SV, {errors} errors, min", speed, "ESS/s", "stochvol", errors, stated, 10)
    for k, n_draws, stated, targets in ((7, 8000, (9.1, 285), (5, 3)), (20, 2000, (0, 32), (0, 5))):
        data, prior = macro_data(folder, "us_growth.csv", k), cv.HorseshoePrior()
        speeds = fit_speed(lambda d=data, p=prior: cv.BVARSV(d, order=LAGS, prior=p), n_draws)
        yield from both_rows(f"Horseshoe with SV, k = {k}", speeds, "bayesianVARs", stated, targets)
    growth, prior = (
        macro_data(folder, "us_growth.csv", 3),
        cv.IndependentNormalWishartPrior(persistence=0),
    )
    speeds = fit_speed(lambda: cv.StochasticVolatilitySVAR(growth, order=LAGS, prior=prior), 10_000)
    yield from both_rows("SVAR with SV, k = 3", speeds, "bsvars", (4.5, 189), (10, 10))
    data = read(folder, "fx_returns.csv")[-1000:]
    speed = fit_speed(lambda: cv.FactorSV(data, n_factors=4), 2000)[1]
    yield Row("Factor SV, median", speed, "ESS/s", "factorstochvol", "", 2.6, 3)


def drift_rows(folder):
    data = read(folder, "primiceri.csv")

    def residual_sds(fit):
        return {"posterior": xr.DataTree(fit.residual_sd().expand_dims("chain").to_dataset())}

    speed = ess_per_second(lambda s: cv.TVPVARSV(data, order=2).fit(5000, seed=s), residual_sds)[0]
    yield Row("TVP-VAR-SV, min over residual sds", speed, "ESS/s", "bvarsv", "", 1.1, 5)


def dsge_rows(folder):
    speed = dsge.densities_per_second(folder)
    yield Row("DSGE log posterior", speed, "a second", "gEconpy", "dsge density", 1050, 10)
    speed = fit_speed(lambda: dsge.keynesian_model(folder), None)[0]
    yield Row("DSGE default fit, min", speed, "ESS/s", "Dynare", "dsge sampling", 1.8, 50)


def both_rows(work, speeds, peer, stated, targets):
    """The minimum and the median, where the peer has a figure."""
    for kind, ours, theirs, target in zip(("min", "median"), speeds, stated, targets, strict=True):
        if theirs:
            yield Row(f"{work}, {kind}", ours, "ESS/s", peer, "", theirs, target)


def all_rows(folder):
    yield from regression_rows()
    for k in SIZES:
        yield from conjugate_rows(folder, k)
    ours = process_seconds(sys.executable, folder, OUR_FIRST)
    yield Row("New process to first forecast", ours, "s", "impulso", "process", 1.2, 1)
    yield from minnesota_rows(folder)
    yield from hierarchical_rows(folder)
    yield from shrinkage_rows(folder)
    yield from volatility_rows(folder)
    yield from drift_rows(folder)
    yield from dsge_rows(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="folder with the four data files")
    parser.add_argument("--peers", metavar="PYTHON", help="has impulso, bambi and nutpie")
    parser.add_argument("--rscript", metavar="RSCRIPT", help="has stochvol")
    parser.add_argument("--geconpy", metavar="PYTHON", help="has gEconpy")
    parser.add_argument("--dynare", metavar="FOLDER", help="holds dynare.m, for Octave")
    arguments = parser.parse_args()
    beside, short, yardsticks = Beside(**vars(arguments)), 0, []
    print("| Work | Ours | Peer | Its figure | Ratio | Target |\n|---|---|---|---|---|---|")
    for row in all_rows(arguments.data):
        sign, theirs = 1 if row.unit == "s" else -1, beside.figure(row.peer, row.key)
        if scaled := theirs is None:
            yardsticks.append(yardstick())
            theirs = row.stated * (yardsticks[-1] / YARDSTICK_SECONDS) ** sign
        ratio, form = (theirs / row.ours) ** sign, ".3g" if row.unit == "s" else ",.0f"
        short += ratio < row.target
        print(
            f"| {row.work} | {row.ours:{form}} {row.unit} | {row.peer} "
            f"| {theirs:{form if theirs > 20 else '.3g'}}{'*' * scaled} "
            f"| {ratio:.1f}× "
            f"| {row.target}×{' missed' if ratio < row.target else ''} |",
            flush=True,
        )
    print(f"\n* Scaled by a yardstick that took {min(yardsticks):.2f} to {max(yardsticks):.2f} s.")
    return int(short > 0)


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main())
