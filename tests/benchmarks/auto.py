"""AutoBVAR's one-step forecasts from 1990Q1 on, against a conjugate Minnesota VAR(4).

    python tests/benchmarks/auto.py FOLDER [CASE ...] [--draws N] [--jobs 2] [--time]

FOLDER holds us_growth.csv and us_levels.csv. AutoBVAR chooses again at every fourth origin, and is
fitted at each. The baseline has persistence="auto", and its tightness is chosen by evidence at each
origin. --draws runs one chain that keeps so many, in place of the default fit. --time gives the
seconds of one default fit to all rows, and no scores.
"""

import argparse
import time
import warnings
from pathlib import Path

import pandas as pd

import cultivars as cv
from cultivars.multivariate.selection import TIGHTNESS

START, CALM_UNTIL, EVERY, BURN = "1990", "2019", 4, 100
CASES = {
    "growth3": ("us_growth.csv", slice(3)),
    "growth7": ("us_growth.csv", slice(7)),
    "growth20": ("us_growth.csv", slice(20)),
    "levels3": ("us_levels.csv", slice(3)),
    "levels7": ("us_levels.csv", slice(7)),
    "levels20": ("us_levels.csv", slice(20)),
    "growth8-13": ("us_growth.csv", slice(7, 13)),
    "growth14-20": ("us_growth.csv", slice(13, 20)),
    "levels8-13": ("us_levels.csv", slice(7, 13)),
    "levels14-20": ("us_levels.csv", slice(13, 20)),
}


def load(folder, case):
    name, columns = CASES[case]
    data = pd.read_csv(Path(folder) / name, index_col=0, parse_dates=True)
    return data.iloc[:, columns].to_period("Q")


def baseline(rows):
    priors = (cv.NormalInverseWishartPrior(t, persistence="auto") for t in TIGHTNESS)
    models = (cv.BVAR(rows, order=4, prior=prior) for prior in priors)
    with warnings.catch_warnings(action="ignore", category=cv.ExtremeDatesWarning):
        return max(models, key=cv.BVAR.log_marginal_likelihood).fit(1000, seed=0)


class Automatic:
    def __init__(self, first, draws):
        self.first, self.choices = first, {}
        self.settings = {"n_draws": BURN + draws, "n_burn": BURN} if draws else {}

    def __call__(self, rows):
        known = len(rows) - (len(rows) - self.first) % EVERY
        if known not in self.choices:
            self.choices[known] = cv.AutoBVAR(rows.iloc[:known]).choose()
        return self.choices[known].fit(rows, seed=len(rows), **self.settings)


def scores(y, fit, n_jobs):
    run = cv.Backtest(y, fit, start=len(y.loc[: f"{int(START) - 1}"])).run(seed=0, n_jobs=n_jobs)
    density = pd.Series(-run.losses("log", joint=True), run.origins)
    return run, density.loc[:CALM_UNTIL].mean(), density.mean()


def report(case, y, draws, n_jobs):
    _, *base = scores(y, baseline, n_jobs)
    run, *ours = scores(y, Automatic(len(y.loc[: f"{int(START) - 1}"]), draws), n_jobs)
    for label, theirs, own in zip((CALM_UNTIL, y.index[-1]), base, ours, strict=True):
        print(f"{case} to {label}: {own:.3f} against {theirs:.3f}, a gain of {own - theirs:.3f}")
    covered = run.coverage(0.9)
    print(
        f"{case}: 90% bands cover {covered.mean():.1%} ({covered.min():.1%} to "
        f"{covered.max():.1%} by series); {len(run.warnings)} warnings",
        flush=True,
    )


def report_time(case, y):
    cv.AutoBVAR(y.iloc[:60, :2]).fit(50, seed=0)  # loads the compiled code
    wall, processor = time.perf_counter(), time.process_time()
    fit = cv.AutoBVAR(y).fit(seed=0)
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    print(f"{case}: {wall:.1f} s, {processor:.1f} of processor time. {fit.convergence()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("cases", nargs="*", default=["growth3", "growth7"], help=", ".join(CASES))
    parser.add_argument("--draws", type=int)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--time", action="store_true")
    options = parser.parse_args()
    for case in options.cases:
        data = load(options.folder, case)
        if options.time:
            report_time(case, data)
        else:
            report(case, data, options.draws, options.jobs)
