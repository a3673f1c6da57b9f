"""How processor time and peak memory grow at ten times the rows, draws or origins.

    python tests/benchmarks/scaling.py [PART_OF_A_NAME]

A cell is "time ratio / memory ratio", or a dash if even the larger job is too small to tell.
"""

import sys
import tempfile
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from afterwards import steps
from simulated import Case, print_table, timed

import cultivars as cv

SMALL = 0.05, 1e6  # seconds and bytes

# Each case, and its iterations.
CASES = {
    Case("BVAR", 300, 7, 4): 1000,
    Case("GibbsBVAR", 300, 7, 4): 1000,
    Case("HierarchicalBVAR", 300, 7, 4): 1000,
    Case("StudentBVAR", 300, 3, 4): 1000,
    Case("BVARSV", 300, 3, 4): 400,
    Case("TVPVARSV", 200, 2, 2): 400,
    Case("SV", 1000): 1000,
    Case("UCSV", 300): 1000,
    Case("FactorSV", 300, 5): 400,
    Case("StudentTRegression", 2000, 10): 1000,
    Case("PerturbationDSGE", 40, 3): 2000,
}


def peak(step, *arguments):
    """Bytes, numba's included. Tracing slows a step, so it has a run of its own."""
    tracemalloc.start()
    timed(step, *arguments)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def costs(make, later):
    """(seconds, bytes) of `make()`, and of each later step on a new result."""
    seconds, made = timed(make)
    times = [seconds, *(timed(step, made)[0] for step in later)]
    kept = []
    peaks = [peak(lambda: kept.append(make())), *(peak(step, *kept) for step in later)]
    return np.column_stack([times, peaks])


def cells(small, large):
    for before, after in zip(small, large, strict=True):
        ratios = (
            f"{a / b:.1f}" if a > s else "–" for a, b, s in zip(after, before, SMALL, strict=True)
        )
        yield "" if np.isnan(after[0]) else " / ".join(ratios)


def fit_rows(wanted, later):
    def fitter(case, n_draws):
        return partial(case.model(case.data()).fit, n_draws, sampler="gibbs", seed=0)

    for case, n_draws in CASES.items():
        if wanted in str(case):
            warm = fitter(case, n_draws)()
            for step in later:
                timed(step, warm)
            base, longer = costs(fitter(case, n_draws), later), case._replace(rows=10 * case.rows)
            for what, larger in {"rows": (longer, n_draws), "draws": (case, 10 * n_draws)}.items():
                yield [case, f"{n_draws:,}", what, *cells(base, costs(fitter(*larger), later))]


def backtest_rows(path):
    def scores(origins=30, rows=300, draws=500):
        case = Case("BVAR", rows + origins + 7, 7, 4)
        fit = lambda y: case.model(y).fit(draws, seed=0)  # noqa: E731
        backtest = cv.Backtest(case.data(), fit, start=rows, horizons=8, scheme="rolling")

        def run():
            path.unlink(missing_ok=True)
            return backtest.run(seed=0, checkpoint=path)

        return costs(
            run, [lambda _: backtest.run(checkpoint=path), repr, cv.BacktestResult.to_frame]
        )

    scores(origins=2)
    base = scores()
    for larger in ({"origins": 300}, {"rows": 3000}, {"draws": 5000}):
        yield [*larger, *cells(base, scores(**larger))]


def main(wanted=""):
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        later = steps(Path(folder) / "fit.nc")
        del later["plot"]  # it draws quantiles, whose cost is that of the forecast
        columns = ["Model, rows × series", "Iterations", "Ten times the", "fit", *later]
        print_table(columns, fit_rows(wanted, later.values()))
        if wanted in "Backtest":
            columns = ["`Backtest`: ten times the", "run", "resume", "summary", "to_frame"]
            print_table(columns, backtest_rows(Path(folder) / "origins.db"))


if __name__ == "__main__":
    main(*sys.argv[1:])
