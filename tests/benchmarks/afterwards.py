"""Each step that follows a fit, on large simulated inputs. Prints processor seconds.

python tests/benchmarks/afterwards.py [PART_OF_A_NAME]
"""

import io
import sys
import tempfile
import time
import warnings
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd

import cultivars as cv

sys.path.append(str(Path(__file__).parents[1]))
import dsge_models
from samples import simulate_var

PATIENCE = 5.0


def monthly(k, rows=720):
    values = simulate_var([0.6 * np.eye(k) + 0.2 * np.eye(k, k=1)], rows, 0, 0.3 + 0.7 * np.eye(k))
    index = pd.period_range("1960-01", periods=rows, freq="M")
    return pd.DataFrame(values + 2, index).add_prefix("s")


def returns(rows, k=1):
    rng = np.random.default_rng(0)
    sds = np.exp(0.1 * simulate_var([0.98 * np.eye(k + 1)], rows, 0))
    shocks = sds * rng.standard_normal((rows, k + 1))
    return shocks[:, 1:] + (k > 1) * shocks[:, :1]


def regression(rows):
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(rows), rng.standard_normal((rows, 9))])
    return cv.StudentTRegression(x.sum(axis=1) + rng.standard_t(4, rows), x)


def keynesian():
    spec = dsge_models.new_keynesian()
    data = dsge_models.simulated(spec, ["growth", "inflation", "rate"], 200)
    return cv.PerturbationDSGE(**spec, priors=dsge_models.new_keynesian_priors(), data=data)


# The model, its iterations and further options.
FITS = {
    "BVAR, 7 series, 13 lags": (lambda: cv.BVAR(monthly(7), order=13), 10_000, {}),
    "BVAR, 50 series, 4 lags": (lambda: cv.BVAR(monthly(50), order=4), 4000, {}),
    "GibbsBVAR, 7 series, 13 lags": (lambda: cv.GibbsBVAR(monthly(7), order=13), 10_000, {}),
    "HierarchicalBVAR, 20 series, 4 lags": (
        lambda: cv.HierarchicalBVAR(monthly(20), order=4),
        10_000,
        {},
    ),
    "StudentBVAR, 7 series, 13 lags": (lambda: cv.StudentBVAR(monthly(7), order=13), 10_000, {}),
    "BVARSV, 7 series, 13 lags": (lambda: cv.BVARSV(monthly(7), order=13), 2000, {}),
    "TVPVARSV, 3 series, 2 lags": (lambda: cv.TVPVARSV(monthly(3), order=2), 2000, {}),
    "SV, 100,000 returns": (lambda: cv.SV(returns(100_000)), 1000, {"thin_paths": 100}),
    "SV, 3,000 returns": (lambda: cv.SV(returns(3000)), 10_000, {}),
    "FactorSV, 50 series, 1,000 days": (
        lambda: cv.FactorSV(returns(1000, 50), n_factors=1),
        1000,
        {},
    ),
    "StudentTRegression, 100,000 rows": (lambda: regression(100_000), 2000, {}),
    "PerturbationDSGE, 200 rows": (keynesian, 10_000, {}),
}


def steps(path):
    def plot(fit):
        figure = fit.plot_forecast() if hasattr(fit, "plot_forecast") else fit.plot_weights()
        figure.savefig(io.BytesIO())

    return {
        "idata": lambda fit: fit.idata,
        "convergence": lambda fit: repr(fit.convergence()),
        "summary": lambda fit: fit.summary(),
        "forecast": lambda fit: fit.forecast_frame() if hasattr(fit, "forecast") else fit.waic(),
        "check": lambda fit: repr(cv.posterior_predictive_check(fit)),
        "evidence": cv.marginal_likelihood,
        "plot": plot,
        "save": lambda fit: fit.save(path),
        "load": lambda _: cv.load(path),
    }


def timed(step, *arguments, **options):
    """The seconds and the value; NaN for a step that this model refuses."""
    began = time.process_time()
    try:
        value = step(*arguments, **options)
    except cv.SpecificationError:
        return np.nan, None
    return time.process_time() - began, value


def row(make, n_draws, options, later):
    warm = make().fit(8, sampler="gibbs", **options)
    timed(later["plot"], warm), warm.summary()
    fitting, fit = timed(make().fit, n_draws, sampler="gibbs", seed=0, **options)
    times = (timed(step, fit)[0] for step in later.values())
    marked = ("" if np.isnan(t) else f"{t:.1f}{'*' * (t > max(fitting, PATIENCE))}" for t in times)
    return [f"{n_draws:,}", f"{fitting:.1f}", *marked]


def main(wanted=""):
    matplotlib.use("Agg")
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        later = steps(Path(folder) / "fit.nc")
        print("| Model | Iterations | fit |", " | ".join(later), "|\n" + "|---" * 12 + "|")
        for name, settings in FITS.items():
            if wanted in name:
                print(f"| {name} |", " | ".join(row(*settings, later)), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
