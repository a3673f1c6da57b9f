"""Times the peers that install from PyPI, in their own environment. Prints JSON.

python tests/benchmarks/peers.py DATA_FOLDER gibbs|nuts|NUMBER_OF_SERIES
"""

import json
import sys

import bambi
import impulso
import nutpie
import pandas as pd
import pymc as pm
from measures import (
    DRAWS,
    HORIZON,
    LAGS,
    RATE_PATH,
    SIGNS,
    STEPS,
    ess_per_second,
    macro_data,
    regression_data,
    seconds,
)

y, x = regression_data()


def nutpie_speed():
    with pm.Model() as graph:
        beta, log_sigma, nu = pm.Flat("beta", shape=3), pm.Flat("log_sigma"), pm.Gamma("nu", 2, 0.1)
        pm.StudentT("y", nu, mu=x @ beta, sigma=pm.math.exp(log_sigma), observed=y)
    compiled, options = nutpie.compile_pymc_model(graph), {"cores": 1, "progress_bar": False}
    return ess_per_second(
        lambda seed: nutpie.sample(compiled, draws=5000, chains=4, seed=seed, **options)
    )[0]


def bambi_speed():
    frame = pd.DataFrame({"y": y, "a": x[:, 1], "b": x[:, 2]})

    def fit(seed):
        model = bambi.Model("y ~ a + b", frame, family="t")
        return model.fit(chains=4, cores=1, random_seed=seed, progressbar=False)

    return ess_per_second(fit)[0]


def conjugate(k):
    data = macro_data(sys.argv[1], "us_levels.csv", k)

    def fit(seed):
        model = impulso.ConjugateVAR(lags=LAGS, prior=impulso.NIWPrior(), draws=DRAWS, seed=seed)
        return model.fit(impulso.VARData.from_df(data, endog=list(data.columns)))

    def responses(scheme):
        return fitted.set_identification_strategy(scheme).impulse_response(HORIZON)

    fitted, path = fit(0), [impulso.VariablePath(variable="FEDFUNDS", values=RATE_PATH)]
    signs = {series: {"policy": sign} for series, sign in SIGNS["policy"].items()}
    return {
        f"fit {k}": seconds(fit),
        f"forecast {k}": seconds(lambda seed: fitted.forecast(STEPS, seed=seed)),
        f"conditional {k}": seconds(
            lambda seed: fitted.conditional_forecast(STEPS, path, seed=seed)
        ),
        f"cholesky {k}": seconds(lambda _: responses(impulso.Cholesky(ordering=list(data)))),
        f"signs {k}": seconds(
            lambda seed: responses(impulso.SignRestriction(restrictions=signs, random_seed=seed))
        ),
    }


match sys.argv[2]:
    case "gibbs":
        print(json.dumps({"t gibbs": nutpie_speed()}))
    case "nuts":
        print(json.dumps({"t nuts": bambi_speed()}))
    case size:
        print(json.dumps(conjugate(int(size))))
