"""Small models with latent paths under fully stated priors, as simulators and as densities."""

import numpy as np
from scipy import stats
from var_worlds import (
    ROWS,
    SCALES,
    draw_independent,
    draw_nu,
    errors_of,
    run_forward,
    stated_prior,
    uncentred,
)

import cultivars as cv

DYNAMICS = {"prior_phi": (4.0, 2.0), "prior_sigma2": (2.0, 3.0)}


def draw_dynamics(rng, size=None):
    return 2 * rng.beta(4, 2, size) - 1, np.sqrt(rng.gamma(2, 1 / 3, size))


def log_dynamics(phi, sigma):
    return np.sum(
        stats.beta.logpdf(phi, 4, 2, -1, 2) + stats.nakagami.logpdf(sigma, 2, 0, (2 / 3) ** 0.5)
    )


def draw_ar(rng, mu, phi, sigma, dates):
    h = [rng.normal(mu, sigma / np.sqrt(1 - phi**2))]
    for _ in range(dates - 1):
        h.append(rng.normal(mu + phi * (h[-1] - mu), sigma))
    return np.array(h)


def log_ar(h, mu, phi, sigma):
    first = stats.norm.logpdf(h[0], mu, sigma / np.sqrt(1 - phi**2))
    return np.sum(first) + stats.norm.logpdf(h[1:], mu + phi * (h[:-1] - mu), sigma).sum()


def log_nu(prior, nu):
    gamma = stats.gamma(prior.shape, scale=1 / prior.rate)
    return gamma.logpdf(nu) - gamma.logsf(2)


def rounded(theta, y, bound):
    """`y` with its small values at zero; they move to `theta`."""
    small = np.abs(y) < bound
    if small.any():
        theta["unrounded"] = y[small]
    return np.where(small, 0.0, y)


def unrounded(theta, y):
    y = y.copy()
    y[y == 0] = theta.get("unrounded", 0)
    return y


class SVWorld:
    """With `dates` above 40, the path is drawn in several blocks."""

    bound = 0.1

    def __init__(self, dates=6, nu=None, leverage=False):
        self.dates, self.nu, self.leverage = dates, nu, leverage

    def draw_prior(self, rng):
        phi, sigma = draw_dynamics(rng)
        theta = {
            "mu": rng.normal(-0.5, 0.7),
            "phi": phi,
            "sigma": sigma,
            "const": rng.normal(0.3, 1),
        }
        theta |= {"rho": 2 * rng.beta(2, 5) - 1} if self.leverage else {}
        return theta | ({"nu": draw_nu(self.nu, rng)} if self.nu else {})

    def simulate(self, rng, theta):
        mu, phi, sigma, rho, nu = (
            *map(theta.get, ("mu", "phi", "sigma")),
            theta.get("rho", 0),
            theta.get("nu"),
        )
        shocks = (
            rng.standard_t(nu, self.dates) * np.sqrt(1 - 2 / nu)
            if nu
            else rng.normal(size=self.dates)
        )
        h = [rng.normal(mu, sigma / np.sqrt(1 - phi**2))]
        for shock in shocks[:-1]:
            h.append(
                rng.normal(
                    mu + phi * (h[-1] - mu) + sigma * rho * shock, sigma * np.sqrt(1 - rho**2)
                )
            )
        theta["h"] = np.array(h)
        return rounded(theta, theta["const"] + np.exp(theta["h"] / 2) * shocks, self.bound)

    def model(self, y):
        priors = {
            "prior_mu": (-0.5, 0.49),
            "prior_const": (0.3, 1),
            "prior_rho": (2, 5),
            **DYNAMICS,
        }
        errors = {"errors": "t", "nu": self.nu} if self.nu else {}
        return cv.SV(y, leverage=self.leverage, rounding=self.bound, **errors, **priors)

    def standardised_errors(self, theta, y):
        shocks, h = (unrounded(theta, y) - theta["const"]) * np.exp(-theta["h"] / 2), theta["h"]
        steps = (h[1:] - theta["mu"] - theta["phi"] * (h[:-1] - theta["mu"])) / theta["sigma"]
        return np.column_stack([shocks, np.append(steps, 0)])

    def log_density(self, theta, y):
        (shocks, steps), rho, nu = (
            self.standardised_errors(theta, y).T,
            theta.get("rho", 0),
            theta.get("nu"),
        )
        total = (
            log_ar(theta["h"][:1], theta["mu"], theta["phi"], theta["sigma"]) - theta["h"].sum() / 2
        )
        total += np.sum(
            stats.norm.logpdf(steps, rho * shocks, np.sqrt(1 - rho**2))[:-1]
            - np.log(theta["sigma"])
        )
        total += (stats.t(nu, 0, np.sqrt(1 - 2 / nu)) if nu else stats.norm).logpdf(shocks).sum()
        total += stats.norm.logpdf(theta["mu"], -0.5, 0.7) + stats.norm.logpdf(theta["const"], 0.3)
        total += log_dynamics(theta["phi"], theta["sigma"]) + (log_nu(self.nu, nu) if nu else 0)
        total += stats.beta.logpdf(rho, 2, 5, -1, 2) * self.leverage
        return total - np.sum(y == 0) * np.log(2 * self.bound)


class UCSVWorld:
    def __init__(self, estimated):
        self.estimated = estimated

    def draw_prior(self, rng):
        theta = {"sigma": np.sqrt(rng.gamma(2, 1 / 8, 2))} if self.estimated else {}
        steps = rng.normal(0, theta.get("sigma", 0.5), (ROWS - 1, 2))
        h, initial = np.vstack([rng.normal(-1, 0.8, 2), steps]).cumsum(axis=0), rng.normal(2, 1)
        trend = initial + rng.normal(0, np.exp(h[:, 1] / 2)).cumsum()
        return theta | {"h": h, "initial_trend": initial, "trend": trend}

    def simulate(self, rng, theta):
        return rng.normal(theta["trend"], np.exp(theta["h"][:, 0] / 2))

    def model(self, y):
        priors = {"prior_sigma2": (2, 8), "prior_trend": (2, 1), "prior_h": (-1, 0.64)}
        return cv.UCSV(y, vol_of_vol="estimated" if self.estimated else 0.5, **priors)

    def standardised_errors(self, theta, y):
        errors = y - theta["trend"], np.diff(theta["trend"], prepend=theta["initial_trend"])
        return np.column_stack(errors) * np.exp(-theta["h"] / 2)

    def log_density(self, theta, y):
        h, sigma = theta["h"], theta.get("sigma", 0.5)
        total = stats.norm.logpdf(self.standardised_errors(theta, y)).sum() - h.sum() / 2
        total += (
            stats.norm.logpdf(h[0], -1, 0.8).sum() + stats.norm.logpdf(h[1:], h[:-1], sigma).sum()
        )
        total += stats.nakagami.logpdf(sigma, 2, 0, 0.5).sum() * self.estimated
        return total + stats.norm.logpdf(theta["initial_trend"], 2)


class VolatileVARWorld:
    """The impact matrix is dense, and the coefficients' prior informative."""

    def __init__(self, kind, nu=None, gaps=False):
        self.kind, self.nu, self.gaps = kind, nu, gaps

    def draw_prior(self, rng):
        theta, (phi, sigma) = draw_independent(self.kind, rng), draw_dynamics(rng, 2)
        mu = rng.normal(2 * np.log(SCALES), np.sqrt(10))
        theta |= {"mu": mu, "phi": phi, "sigma_h": sigma, "h": draw_ar(rng, mu, phi, sigma, ROWS)}
        theta |= {"nu": draw_nu(self.nu, rng)} if self.nu else {}
        return theta | {"impact": rng.normal(0, np.sqrt(40), 1), "beta": uncentred(theta["beta"])}

    def simulate(self, rng, theta):
        errors = rng.normal(0, np.exp(theta["h"] / 2))
        if self.nu:
            errors *= np.sqrt((theta["nu"] - 2) / rng.chisquare(theta["nu"], (ROWS, 1)))
        errors[:, 1] -= theta["impact"] * errors[:, 0]
        return run_forward(theta, errors, self.gaps)

    def model(self, y):
        errors = {"errors": "t", "nu": self.nu} if self.nu else {}
        return cv.BVARSV(y, order=1, prior=stated_prior(self.kind), **errors, **DYNAMICS)

    def standardised_errors(self, theta, y):
        errors = errors_of(theta, y)
        errors[:, 1] += theta["impact"] * errors[:, 0]
        return errors * np.exp(-theta["h"] / 2)

    def log_density(self, theta, y):
        """But for the coefficients' prior, which is that of the other VARs."""
        nu, shocks = theta.get("nu"), self.standardised_errors(theta, y)
        law = stats.multivariate_t(shape=(1 - 2 / nu) * np.eye(2), df=nu) if nu else stats.norm
        total = law.logpdf(shocks).sum() - theta["h"].sum() / 2 + (log_nu(self.nu, nu) if nu else 0)
        total += log_ar(theta["h"], theta["mu"], theta["phi"], theta["sigma_h"])
        total += stats.norm.logpdf(theta["mu"], 2 * np.log(SCALES), np.sqrt(10)).sum()
        total += stats.norm.logpdf(theta["impact"], 0, np.sqrt(40)).sum()
        return total + log_dynamics(theta["phi"], theta["sigma_h"])


class StructuralWorld:
    def draw_prior(self, rng):
        theta, (phi, sigma) = draw_independent("independent", rng), draw_dynamics(rng, 2)
        theta |= {"phi": phi, "sigma_h": sigma, "h": draw_ar(rng, 0, phi, sigma, ROWS)}
        structural = rng.normal(0, 5 / SCALES[:, None], (2, 2))
        return theta | {"structural": structural, "beta": uncentred(theta["beta"])}

    def simulate(self, rng, theta):
        errors = rng.normal(0, np.exp(theta["h"] / 2)) @ np.linalg.inv(theta["structural"])
        return run_forward(theta, errors, gaps=False)

    def model(self, y):
        prior = stated_prior("independent")
        return cv.StochasticVolatilitySVAR(y, order=1, prior=prior, **DYNAMICS)

    def standardised_errors(self, theta, y):
        return errors_of(theta, y) @ theta["structural"] * np.exp(-theta["h"] / 2)

    def log_density(self, theta, y):
        """But for the coefficients' prior, which is that of the other VARs."""
        total = stats.norm.logpdf(self.standardised_errors(theta, y)).sum() - theta["h"].sum() / 2
        total += ROWS * np.linalg.slogdet(theta["structural"])[1]
        total += stats.norm.logpdf(theta["structural"], 0, 5 / SCALES[:, None]).sum()
        total += log_ar(theta["h"], 0, theta["phi"], theta["sigma_h"])
        return total + log_dynamics(theta["phi"], theta["sigma_h"])


class FactorWorld:
    scales, centre, bound = np.array([1.0, 2.0, 0.5]), np.array([0.5, -1.0, 0.0]), 0.3

    def draw_prior(self, rng):
        (phi, sigma), (phi_factor, sigma_factor) = draw_dynamics(rng, 3), draw_dynamics(rng, 2)
        mu, g = (
            rng.normal(2 * np.log(self.scales), np.sqrt(10)),
            draw_ar(rng, 0, phi_factor, sigma_factor, ROWS),
        )
        return {
            "const": rng.normal(self.centre, 10 * self.scales),
            "loadings": rng.normal(0, self.scales[:, None], (3, 2)),
            "factors": rng.normal(0, np.exp(g / 2)),
            "h": draw_ar(rng, mu, phi, sigma, ROWS),
            "h_factor": g,
        } | {
            "mu": mu,
            "phi": phi,
            "sigma": sigma,
            "phi_factor": phi_factor,
            "sigma_factor": sigma_factor,
        }

    def _mean(self, theta):
        return theta["const"] + theta["factors"] @ theta["loadings"].T

    def simulate(self, rng, theta):
        return rounded(theta, rng.normal(self._mean(theta), np.exp(theta["h"] / 2)), self.bound)

    def model(self, y):
        stated = {"scales": self.scales, "centre": self.centre, "rounding": self.bound}
        return cv.FactorSV(y, n_factors=2, **stated, **DYNAMICS)

    def standardised_errors(self, theta, y):
        errors = (unrounded(theta, y) - self._mean(theta)) * np.exp(-theta["h"] / 2)
        return np.hstack([errors, theta["factors"] * np.exp(-theta["h_factor"] / 2)])

    def log_density(self, theta, y):
        total = stats.norm.logpdf(self.standardised_errors(theta, y)).sum()
        for end in ("", "_factor"):
            h, phi, sigma = (theta[name + end] for name in ("h", "phi", "sigma"))
            total += (
                log_ar(h, theta.get("mu" + end, 0), phi, sigma)
                + log_dynamics(phi, sigma)
                - h.sum() / 2
            )
        total += stats.norm.logpdf(theta["mu"], 2 * np.log(self.scales), np.sqrt(10)).sum()
        total += stats.norm.logpdf(theta["const"], self.centre, 10 * self.scales).sum()
        total += stats.norm.logpdf(theta["loadings"], 0, self.scales[:, None]).sum()
        return total - np.sum(y == 0) * np.log(2 * self.bound)
