"""A small time-varying VAR(1) under Primiceri's priors, from one frozen training sample."""

import numpy as np
from samples import correlated_series
from scipy import stats
from var_worlds import draw_inverse_wishart

import cultivars as cv

TRAINING, DATES = 14, 5
AMOUNTS = {"beta": 0.3, "h": 0.05, "impact": 0.6}


class DriftWorld:
    """`priors` holds each block's first mean and covariance, and its Q's scale and df."""

    def __init__(self, k, volatile, learned=False):
        self.k, self.volatile, self.learned = k, volatile, learned
        self.early = correlated_series(k, TRAINING + 1)
        self.level = self.early[0]
        x, y = np.c_[np.ones(TRAINING), self.early[:-1] - self.level], self.early[1:] - self.level
        estimate = np.linalg.lstsq(x, y)[0]
        errors = y - x @ estimate
        self.sigma = errors.T @ errors / TRAINING
        v = np.kron(np.linalg.inv(x.T @ x), self.sigma)
        self.priors = {"beta": [(estimate.ravel(), 4 * v, TRAINING * v, TRAINING)]}
        if volatile:
            variances, self.priors["h"], self.priors["impact"] = [self.sigma[0, 0]], [], []
            for i in range(1, k):
                slopes, [rss], *_ = np.linalg.lstsq(errors[:, :i], -errors[:, i])
                variances.append(rss / TRAINING)
                v = variances[-1] * np.linalg.inv(errors[:, :i].T @ errors[:, :i])
                self.priors["impact"].append((slopes, 4 * v, (i + 1) * v, i + 1))
            self.priors["h"].append((np.log(variances), np.eye(k), (k + 1) * np.eye(k), k + 1))
        self.stated = np.array([AMOUNTS[name] for name in self.priors])

    def draw_prior(self, rng):
        theta = {"drift": np.abs(rng.normal(0, self.stated))} if self.learned else {}
        for (name, blocks), amount in zip(
            self.priors.items(), theta.get("drift", self.stated), strict=True
        ):
            size, part = sum(len(block[0]) for block in blocks), slice(0, 0)
            path, drift = np.empty((DATES, size)), np.zeros((size, size))
            for mean, first, scale, df in blocks:
                part = slice(part.stop, part.stop + len(mean))
                drift[part, part] = draw_inverse_wishart(rng, df, amount**2 * scale)
                roots = np.linalg.cholesky([first, *[drift[part, part]] * (DATES - 1)])
                steps = np.matvec(roots, rng.normal(size=(DATES, len(mean))))
                path[:, part] = mean + steps.cumsum(axis=0)
            theta |= {name: path, f"{name}_drift": drift}
        if not self.volatile:
            theta["sigma"] = draw_inverse_wishart(rng, self.k + 2, self.sigma)
        return theta | {"beta": self._shifted(theta["beta"].reshape(DATES, -1, self.k), 1)}

    def _shifted(self, beta, sign):
        beta = beta.copy()
        beta[:, 0] += sign * (self.level - self.level @ beta[:, 1:])
        return beta

    def _whitening(self, theta):
        if not self.volatile:
            return np.tile(np.linalg.inv(np.linalg.cholesky(theta["sigma"])), (DATES, 1, 1))
        a = np.tile(np.eye(self.k), (DATES, 1, 1))
        a[:, *np.tril_indices(self.k, -1)] = theta["impact"]
        return a * np.exp(-theta["h"][..., None] / 2)

    def simulate(self, rng, theta):
        rows = [*self.early]
        for beta, whitening in zip(theta["beta"], self._whitening(theta), strict=True):
            rows.append(
                np.r_[1, rows[-1]] @ beta + np.linalg.solve(whitening, rng.normal(size=self.k))
            )
        return np.array(rows)

    def model(self, y):
        model, drift = (
            cv.TVPVARSV if self.volatile else cv.TVPVAR,
            cv.DriftPrior(*AMOUNTS.values(), self.learned),
        )
        return model(y, order=1, training=TRAINING, drift=drift)

    def standardised_errors(self, theta, y):
        errors = y[-DATES:] - np.vecmat(np.c_[np.ones(DATES), y[-DATES - 1 : -1]], theta["beta"])
        return np.matvec(self._whitening(theta), errors)

    def log_density(self, theta, y):
        total = stats.norm.logpdf(self.standardised_errors(theta, y)).sum()
        total += np.linalg.slogdet(self._whitening(theta))[1].sum()
        total += stats.halfnorm.logpdf(theta["drift"], 0, self.stated).sum() if self.learned else 0
        total += (
            0 if self.volatile else stats.invwishart.logpdf(theta["sigma"], self.k + 2, self.sigma)
        )
        paths = theta | {"beta": self._shifted(theta["beta"], -1).reshape(DATES, -1)}
        for (name, blocks), amount in zip(
            self.priors.items(), theta.get("drift", self.stated), strict=True
        ):
            part = slice(0, 0)
            for mean, first, scale, df in blocks:
                part = slice(part.stop, part.stop + len(mean))
                path, q = paths[name][:, part], theta[f"{name}_drift"][part, part]
                total += stats.invwishart.logpdf(q, df, amount**2 * scale)
                total += stats.multivariate_normal.logpdf(path[0], mean, first)
                total += stats.multivariate_normal.logpdf(np.diff(path, axis=0), cov=q).sum()
        return total
