"""What `pm.sample` and `Backtest` add to `fit()`, in processor time, on simulated inputs.

    python tests/benchmarks/interfaces.py [PART_OF_A_NAME]

Set-up runs from `build()` to the end of the first draw. Most of it is PyMC compiling what it
records of a draw, which PyTensor keeps on disk for the same data: a second run is shorter. A DSGE
`fit()` spreads its search for modes over its draws, where `pm.sample` counts that as set-up.
"""

import sys
import time
import warnings

import numpy as np
import pymc as pm
from simulated import Case, print_table, timed

import cultivars as cv

ORIGINS, STEPS = 3, 8

# Each case, and its iterations.
CASES = {
    Case("BVAR", 200, 3, 4): 1000,
    Case("BVAR", 720, 50, 4): 500,
    Case("GibbsBVAR", 200, 3, 4): 1000,
    Case("GibbsBVAR", 720, 7, 13): 1000,
    Case("HierarchicalBVAR", 200, 3, 4): 1000,
    Case("HierarchicalBVAR", 720, 20, 4): 1000,
    Case("StudentBVAR", 200, 3, 4): 1000,
    Case("StudentBVAR", 720, 7, 13): 300,
    Case("BVARSV", 200, 3, 4): 1000,
    Case("BVARSV", 720, 7, 13): 100,
    Case("TVPVARSV", 200, 2, 2): 300,
    Case("TVPVARSV", 720, 3, 2): 100,
    Case("SV", 1000): 1000,
    Case("SV", 100_000): 50,
    Case("UCSV", 200): 1000,
    Case("UCSV", 3000): 300,
    Case("FactorSV", 200, 5): 1000,
    Case("FactorSV", 1000, 50): 100,
    Case("StudentTRegression", 120, 3): 1000,
    Case("StudentTRegression", 100_000, 10): 50,
    Case("PerturbationDSGE", 200, 3): 1000,
}


def fitted(case, n_draws, data):
    return case.model(data).fit(n_draws, n_burn=0, sampler="gibbs", seed=0)


def through_pymc(case, n_draws):
    """Seconds of set-up; and milliseconds an iteration of `fit()` and of `pm.sample`."""
    data, ends = case.data(), []
    fitted(case, 8, data)
    own = fitted(case, n_draws, data).run.seconds / n_draws
    model, began = case.model(data), time.process_time()
    pm.sample(
        n_draws,
        tune=0,
        chains=1,
        model=model.build(sampler="gibbs"),
        random_seed=0,
        quiet=True,
        compute_convergence_checks=False,
        callback=lambda **_: ends.append(time.process_time()),
    )
    return f"{ends[0] - began:.1f}", f"{1e3 * own:.3f}", f"{1e3 * np.diff(ends).mean():.3f}"


def through_backtest(case, n_draws):
    """Milliseconds of a fit with its forecast and predictive density, and of an origin."""
    data = case.data()
    past, future = data[:-STEPS], np.asarray(data[-STEPS:])
    fitting, fit = timed(fitted, case, n_draws, past)
    if not hasattr(fit, "forecast_paths"):
        return [""] * 4
    start = len(data) - STEPS - ORIGINS + 1
    backtest = cv.Backtest(
        data, lambda rows: fitted(case, n_draws, rows), start=start, horizons=STEPS
    )
    cv.DensityScore(fit, future).compute()  # loads the compiled code
    forecast, density = timed(fit.forecast_paths, STEPS)[0], timed(fit.log_predictive, future)[0]
    origin = timed(backtest.run, seed=0)[0] / ORIGINS
    return [f"{1e3 * seconds:,.0f}" for seconds in (fitting, forecast, density, origin)]


def main(wanted=""):
    warnings.simplefilter("ignore")
    for measure, columns in {
        through_pymc: ["Set-up, s", "`fit()`, ms a draw", "`pm.sample`, ms a draw"],
        through_backtest: ["Fit, ms", "Forecast, ms", "Density, ms", "`Backtest`, ms an origin"],
    }.items():
        rows = ((c, f"{n:,}", *measure(c, n)) for c, n in CASES.items() if wanted in str(c))
        print_table(["Model, rows × series", "Iterations", *columns], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
