"""The Nelson-Plosser regressions, with reference values from importance sampling.

The references sum the grid 2..40 out and use no MCMC. Their errors are about 0.1 in the mean of ν
and 0.01 in the log Bayes factor.
"""

import numpy as np
import pandas as pd

import cultivars as cv

ANALYSES = ("logged twice", "trend only", "five lags")

# For each analysis: the mean of ν; the gain of t over normal errors in the mean log likelihood;
# and their log Bayes factor.
REFERENCE = {
    "cpi": (24.05, -0.32, -0.33, 23.88, -0.29, -0.31, 2.42, 16.38, 11.83),
    "ip": (2.65, 9.19, 5.93, 4.53, 5.55, 3.31, 5.03, 7.03, 4.53),
    "gnp.nom": (3.32, 6.55, 3.39, 3.06, 6.97, 3.6, 6.92, 4.74, 2.79),
    "vel": (4.48, 6.2, 4.17, 22.4, -0.05, -0.04, 22.44, -0.16, -0.12),
    "emp": (3.3, 6.9, 3.88, 3.22, 7.01, 3.92, 12.59, 2.0, 1.15),
    "int.rate": (17.69, 1.09, 1.05, 17.69, 1.09, 1.05, 17.61, 0.64, 0.55),
    "nom.wages": (20.85, 0.01, 0.04, 17.23, 0.51, 0.37, 7.05, 4.38, 2.4),
    "gnp.def": (22.24, -0.08, -0.06, 21.56, -0.03, -0.01, 2.69, 13.86, 9.92),
    "money.stock": (27.05, -0.85, -0.97, 23.79, -0.27, -0.31, 8.8, 3.57, 2.2),
    "gnp.real": (3.02, 7.86, 4.88, 7.94, 3.32, 2.16, 16.79, 0.96, 0.68),
    "stock.prices": (25.28, -0.47, -0.53, 26.64, -0.75, -0.86, 17.77, 1.51, 1.42),
    "gnp.capita": (4.0, 6.24, 3.89, 5.74, 4.62, 2.91, 17.31, 0.81, 0.61),
    "real.wages": (16.38, 0.79, 0.65, 20.26, 0.15, 0.16, 19.08, 0.5, 0.46),
    "unemp": (21.55, -0.02, -0.01, 21.55, -0.02, -0.01, 19.08, 0.7, 0.63),
}


def reference(series, analysis):
    first = 3 * ANALYSES.index(analysis)
    return REFERENCE[series][first : first + 3]


def regression(series, analysis):
    """(y, X), to 1970."""
    y = cv.load_example("nelson_plosser")[series].dropna().loc[:1970]
    x = pd.DataFrame({"const": 1.0, "trend": y.index - 1940}, index=y.index)
    if analysis == "five lags":
        return y.iloc[5:], x.assign(**{f"lag{j}": y.shift(j) for j in range(1, 6)}).iloc[5:]
    y, x = y.loc[1909:], x.loc[1909:]
    return np.log(y) if analysis == "logged twice" and series not in ("int.rate", "unemp") else y, x
