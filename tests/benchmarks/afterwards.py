"""Each step that follows a fit, on large simulated inputs. Prints processor seconds.

python tests/benchmarks/afterwards.py [PART_OF_A_NAME]
"""

import io
import sys
import tempfile
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from simulated import Case, print_table, timed

import cultivars as cv

PATIENCE = 5.0

# Each case, with its iterations and further options.
FITS = {
    Case("BVAR", 720, 7, 13): (10_000, {}),
    Case("BVAR", 720, 50, 4): (4000, {}),
    Case("BVAR", 720, 50, 13): (4000, {}),
    Case("GibbsBVAR", 720, 7, 13): (10_000, {}),
    Case("GibbsBVAR", 720, 20, 13): (10_000, {}),
    Case("GibbsBVAR", 720, 50, 4): (4000, {}),
    Case("HierarchicalBVAR", 720, 20, 4): (10_000, {}),
    Case("StudentBVAR", 720, 7, 13): (10_000, {}),
    Case("BVARSV", 720, 7, 13): (2000, {}),
    Case("TVPVARSV", 720, 3, 2): (2000, {}),
    Case("SV", 100_000): (1000, {"thin_paths": 100}),
    Case("SV", 3000): (10_000, {}),
    Case("FactorSV", 1000, 50): (1000, {}),
    Case("StudentTRegression", 100_000, 10): (2000, {}),
    Case("PerturbationDSGE", 200, 3): (10_000, {}),
}


def save(figure):
    figure.savefig(io.BytesIO())
    plt.close(figure)


def steps(path):
    return {
        "idata": lambda fit: fit.idata,
        "convergence": lambda fit: repr(fit.convergence()),
        "summary": lambda fit: fit.summary(),
        "forecast": lambda fit: fit.forecast_frame() if hasattr(fit, "forecast") else fit.waic(),
        "check": lambda fit: repr(cv.posterior_predictive_check(fit)),
        "evidence": cv.marginal_likelihood,
        "plot": lambda fit: save(
            fit.plot_forecast() if hasattr(fit, "forecast") else fit.plot_weights()
        ),
        "save": lambda fit: fit.save(path),
        "load": lambda _: cv.load(path),
    }


def marked(seconds, fitting):
    return (
        "" if np.isnan(seconds) else f"{seconds:.1f}" + r"\*" * (seconds > max(fitting, PATIENCE))
    )


def step_row(case, later):
    (n_draws, options), data = FITS[case], case.data()
    warm = case.model(data).fit(8, sampler="gibbs", **options)
    timed(later["plot"], warm), warm.summary()
    fitting, fit = timed(case.model(data).fit, n_draws, sampler="gibbs", seed=0, **options)
    times = (marked(timed(step, fit)[0], fitting) for step in later.values())
    return [case, f"{n_draws:,}", f"{fitting:.1f}", *times]


def figures(k):
    """The figures that have a panel, or several, for each of k series."""
    case, volatile = Case("BVAR", 720, k, 4), Case("FactorSV", 720, k)
    fit, paths = (c.model(c.data()).fit(500, seed=0) for c in (case, volatile))
    shocks, check = fit.identify(cv.Cholesky()), cv.posterior_predictive_check(fit)
    backtest = cv.Backtest(case.data(), lambda y: case.model(y).fit(100, seed=0), start=700).run(
        seed=0
    )
    return {
        "forecast": fit.plot_forecast,
        "responses to one shock": lambda: shocks.plot_irf(shocks=shocks.identified[:1]),
        "responses, 100 panels": lambda: shocks.plot_irf(shocks=shocks.identified[: 100 // k]),
        "variance shares": shocks.plot_fevd,
        "historical decomposition": shocks.plot_historical_decomposition,
        "shocks": shocks.plot_shocks,
        "paths": lambda: paths.plot_path("h"),
        "predictive check": check.plot,
        "PIT": backtest.plot_pit,
    }


def figure_rows(*sizes):
    makers = [figures(k) for k in sizes]
    save(makers[0]["forecast"]())
    for name in makers[0]:
        yield [name, *(marked(timed(lambda f: save(f()), m[name])[0], 0) for m in makers)]


def main(wanted=""):
    plt.switch_backend("Agg")
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        later = steps(Path(folder) / "fit.nc")
        rows = (step_row(case, later) for case in FITS if wanted in str(case))
        print_table(["Model, rows × series", "Iterations", "fit", *later], rows)
    if wanted in "Figure":
        print_table(
            ["Figure of 500 draws, with `savefig`", "20 series", "50 series"], figure_rows(20, 50)
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
