"""The conjugate VAR by dense textbook formulas, sharing no code with the package."""

from types import SimpleNamespace

import numpy as np
from scipy import stats
from scipy.special import multigammaln


def lagged(y, p):
    """(Y, X) with a constant."""
    rows = range(p, len(y))
    return y[p:], np.array([[1.0, *y[t - p : t][::-1].ravel()] for t in rows])


def ar_scales(y, p):
    fits = (lagged(column[:, None], p) for column in y.T)
    return np.sqrt([np.linalg.lstsq(x, t)[1][0] / (len(t) - p - 1) for t, x in fits])


def minnesota(y, p, tightness=0.2, decay=1, exogenous=100, persistence=1):
    """The conjugate prior, restated for the data as given."""
    k, level, s = y.shape[1], y[:p].mean(axis=0), ar_scales(y, p)
    sd = [tightness * exogenous]
    sd += [tightness / (lag**decay * s[j]) for lag in range(1, p + 1) for j in range(k)]
    mean = np.zeros((1 + k * p, k))
    mean[1 : k + 1] = persistence * np.eye(k)
    uncentre = np.eye(1 + k * p)
    uncentre[0, 1:] = -np.tile(level, p)
    mean = uncentre @ mean
    mean[0] += level
    omega = uncentre @ np.diag(np.square(sd)) @ uncentre.T
    return SimpleNamespace(mean=mean, omega=omega, scale=np.diag(s**2), df=k + 2)


def dummy_rows(y, p, soc, dio):
    level, k = y[:p].mean(axis=0), y.shape[1]
    rows = np.vstack([soc * np.diag(level), dio * level])
    return rows, np.column_stack([[0] * k + [dio], *[rows] * p])


def update(prior, y, x):
    """The posterior, with the log marginal density of the rows as `evidence`."""
    (n, k), errors = y.shape, y - x @ prior.mean
    spread = np.eye(n) + x @ prior.omega @ x.T
    gain = np.linalg.solve(spread, x @ prior.omega).T
    scale, df = prior.scale + errors.T @ np.linalg.solve(spread, errors), prior.df + n
    evidence = (
        multigammaln(df / 2, k)
        - multigammaln(prior.df / 2, k)
        - n * k / 2 * np.log(np.pi)
        - k / 2 * np.linalg.slogdet(spread)[1]
        + prior.df / 2 * np.linalg.slogdet(prior.scale)[1]
        - df / 2 * np.linalg.slogdet(scale)[1]
    )
    mean, omega = prior.mean + gain @ errors, prior.omega - gain @ x @ prior.omega
    sigma = scale / (df - k - 1)
    sd = np.sqrt(np.outer(np.diag(omega), np.diag(sigma)))
    return SimpleNamespace(
        mean=mean, omega=omega, scale=scale, df=df, evidence=evidence, sigma=sigma, sd=sd
    )


def predictive(belief, x):
    """The Student-t distribution of the next row, given its regressors."""
    df = belief.df - len(belief.scale) + 1
    return stats.multivariate_t(x @ belief.mean, (1 + x @ belief.omega @ x) * belief.scale / df, df)
