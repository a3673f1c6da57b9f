"""Time and memory of 120 origins of a 20-series conjugate VAR(4) at 1,000 draws.

    python tests/benchmarks/backtest.py FOLDER [--horizons 1 8] [--repeats 3]

FOLDER holds us_levels.csv. A new process runs the backtest twice: the first run pays for starting
the workers, and the second reuses them. Memory is the peak of the resident sizes of that process
and its workers, summed.
"""

import argparse
import json
import subprocess
import sys
import time

import numpy as np
import psutil
from measures import LAGS, macro_data

ORIGINS, SERIES, DRAWS = 120, 20, 1000


def run(folder, horizons, n_jobs):
    from cultivars.forecast.backtest import Backtest
    from cultivars.multivariate.large_dim.bayesian import BVAR

    y = macro_data(folder, "us_levels.csv", SERIES)
    backtest = Backtest(
        y,
        lambda rows: BVAR(rows, order=LAGS).fit(n_draws=DRAWS, seed=0),
        start=len(y) - ORIGINS - horizons + 1,
        horizons=horizons,
    )
    seconds = []
    for _ in range(2):
        began = time.perf_counter()
        result = backtest.run(seed=0, n_jobs=n_jobs)
        seconds.append(time.perf_counter() - began)
    assert result.n_origins == ORIGINS
    print(json.dumps([seconds, result.scores.crps.sum(), result.scores.joint_log_score.sum()]))


def measure(folder, horizons, n_jobs):
    """(seconds of each run, peak bytes, sums of scores) of one process."""
    command = [sys.executable, __file__, folder, f"--horizons={horizons}", f"--one-run={n_jobs}"]
    process, peak = psutil.Popen(command, stdout=subprocess.PIPE), 0
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.2)
    seconds, *sums = json.loads(process.stdout.read())
    return seconds, peak, sums


def report(folder, horizons, repeats):
    runs = [[measure(folder, horizons, n_jobs) for n_jobs in (1, 2)] for _ in range(repeats)]
    assert all(one[2] == two[2] for one, two in runs), "the scores depend on n_jobs"
    seconds = np.median([[run[0] for run in pair] for pair in runs], axis=0)
    peak = np.max([[run[1] for run in pair] for pair in runs], axis=0) / 1e9
    print(f"horizons={horizons}: {peak[0]:.2f} GB on one core, {peak[1]:.2f} GB on two")
    for label, (one, two) in zip(("first run", "second run"), seconds.T, strict=True):
        print(f"  {label}: {one:.2f} s on one core, {two:.2f} s on two; speed-up {one / two:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--horizons", type=int, nargs="+", default=[1, 8])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--one-run", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    for horizons in options.horizons:
        if options.one_run:
            run(options.folder, horizons, options.one_run)
        else:
            report(options.folder, horizons, options.repeats)
