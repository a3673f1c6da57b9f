"""Small VARs under fully stated priors, written without the package's own formulas."""

import numpy as np

import cultivars as cv
from cultivars.kernels.proposal import Proposal

PRESAMPLE, SCALES, ROWS = np.array([2.0, -1.0]), np.array([1.0, 2.0]), 6
GAPS = (np.array([2, 3, 3, 6]), np.array([0, 0, 1, 1]))
_MEAN = np.vstack([np.zeros(2), 0.3 * np.eye(2)])
_SHARED = {"persistence": 0.3, "scales": SCALES}
_PRIORS = {
    "conjugate": cv.NormalInverseWishartPrior(0.15, exogenous=4, **_SHARED),
    "hierarchical": cv.NormalInverseWishartPrior(0.2, exogenous=4, **_SHARED),
    "independent": cv.IndependentNormalWishartPrior(0.15, exogenous=4, **_SHARED),
    "horseshoe": cv.HorseshoePrior(0.3, exogenous=0.6, **_SHARED),
    "Normal-Gamma": cv.NormalGammaPrior(0.3, 0.3, exogenous=0.6, **_SHARED),
    "Dirichlet-Laplace": cv.DirichletLaplacePrior(0.25, exogenous=0.6, **_SHARED),
    "spike and slab": cv.SpikeAndSlabPrior(0.1, 0.8, exogenous=0.6, **_SHARED),
}


def stated_prior(kind):
    return _PRIORS[kind]


def draw_inverse_wishart(rng, df, scale):
    """By its definition, for a whole number of degrees of freedom."""
    root, normals = np.linalg.cholesky(scale), rng.standard_normal((df, len(scale)))
    return root @ np.linalg.solve(normals.T @ normals, root.T)


def draw_shrunk(kind, rng):
    """An adaptive prior's scales, and standardised lag coefficients, as the papers state them."""
    normal = rng.standard_normal((2, 2))
    if kind == "spike and slab":
        share = rng.random()
        return {"inclusion": share}, normal * np.where(rng.random((2, 2)) < share, 0.8, 0.1)
    if kind == "Dirichlet-Laplace":
        local = rng.dirichlet([0.25] * 4).reshape(2, 2) * rng.gamma(4 * 0.25, 2)
        return {"local_scale": local}, rng.laplace(0, local)
    overall = 0.3 * abs(rng.standard_cauchy())
    if kind == "horseshoe":
        local = np.abs(rng.standard_cauchy((2, 2)))
    else:
        local = np.sqrt(rng.gamma(0.3, 1 / 0.3, (2, 2)))
    return {"global_scale": overall, "local_scale": local}, overall * local * normal


def draw_independent(kind, rng):
    """Centred B, and any scales."""
    units = SCALES / np.r_[1, SCALES][:, None]
    if kind == "independent":
        sd = 0.15 * np.array([[4, 4], [1, 0.5], [0.5, 1]])
        return {"beta": _MEAN + sd * units * rng.standard_normal((3, 2))}
    scales, lags = draw_shrunk(kind, rng)
    return scales | {"beta": _MEAN + units * np.vstack([0.6 * rng.standard_normal(2), lags])}


def _draw_conjugate(rng, tightness, dummies):
    x, y = dummies[:, :3], dummies[:, 3:]
    before = np.diag((tightness * np.r_[4, 1 / SCALES]) ** -2.0)
    after = before + x.T @ x
    mean = np.linalg.solve(after, before @ _MEAN + x.T @ y)
    errors, moved = y - x @ mean, mean - _MEAN
    scale = np.diag(SCALES**2) + errors.T @ errors + moved.T @ before @ moved
    sigma = draw_inverse_wishart(rng, 4 + len(y), scale)
    noise = np.linalg.cholesky(np.linalg.inv(after)) @ rng.standard_normal((3, 2))
    return {"beta": mean + noise @ np.linalg.cholesky(sigma).T, "sigma": sigma}


def _draw_hierarchical(rng):
    """Gamma with mode 0.2 and sd 0.4, and with mode 1 and sd 1."""
    tightness, (soc, dio) = rng.gamma(1.640388, 0.312311), rng.gamma(2.618034, 0.618034, 2)
    sums = np.column_stack([np.zeros(2), np.diag(PRESAMPLE), np.diag(PRESAMPLE)])
    dummies = np.vstack([sums / soc, np.eye(1, 5) / dio])
    hyper = {"tightness": tightness, "soc": soc, "dio": dio}
    return hyper | _draw_conjugate(rng, tightness, dummies)


def draw_nu(prior, rng):
    if isinstance(prior, cv.NuGrid):
        return rng.choice(prior.values, p=np.divide(prior.weights, sum(prior.weights)))
    return next(nu for nu in rng.gamma(prior.shape, 1 / prior.rate, size=200) if nu > 2)


def uncentred(beta):
    return beta + np.outer([1, 0, 0], PRESAMPLE - PRESAMPLE @ beta[1:])


def run_forward(theta, errors, gaps):
    """The data, with the presample. With `gaps`, those cells move to `theta`."""
    rows = [PRESAMPLE]
    for error in errors:
        rows.append(theta["beta"][0] + rows[-1] @ theta["beta"][1:] + error)
    y = np.array(rows)
    if gaps:
        theta["missing"], y[GAPS] = y[GAPS], np.nan
    return y


def errors_of(theta, y):
    y = y.copy()
    y[np.isnan(y)] = theta.get("missing", 0)
    return y[1:] - theta["beta"][0] - y[:-1] @ theta["beta"][1:]


class VARWorld:
    """A bivariate VAR(1) with its scales and presample, and so its centring, frozen."""

    def __init__(self, make, kind, gaps=False, **options):
        self.make, self.kind, self.gaps, self.options = make, kind, gaps, options

    def draw_prior(self, rng):
        if self.kind == "hierarchical":
            theta = _draw_hierarchical(rng)
        elif self.kind == "conjugate":
            theta = _draw_conjugate(rng, 0.15, np.empty((0, 5)))
        else:
            theta = draw_independent(self.kind, rng)
            theta["sigma"] = draw_inverse_wishart(rng, 4, np.diag(SCALES**2))
        if "nu" in self.options:
            theta["nu"] = draw_nu(self.options["nu"], rng)
        if "volatility_break" in self.options:
            theta |= {"break_scale": 1 / rng.random(3), "break_decay": rng.beta(3.0357, 1.5089)}
        return theta | {"beta": uncentred(theta["beta"])}

    def _scales(self, theta):
        if "break_scale" not in theta:
            return np.ones((ROWS, 1))
        first, second, third = theta["break_scale"]
        return np.c_[[1, 1, first, second, third, 1 + (third - 1) * theta["break_decay"]]]

    def simulate(self, rng, theta):
        errors = rng.standard_normal((ROWS, 2)) @ np.linalg.cholesky(theta["sigma"]).T
        if "nu" in theta:
            errors /= np.sqrt(rng.chisquare(theta["nu"], (ROWS, 1)) / theta["nu"])
        return run_forward(theta, errors * self._scales(theta), self.gaps)

    def model(self, y):
        """Any proposal must do, and a fixed one saves a search for each posterior's mode."""
        model = self.make(y, order=1, prior=stated_prior(self.kind), **self.options)
        if size := 3 * (self.kind == "hierarchical") + 4 * ("volatility_break" in self.options):
            model._proposal = Proposal(
                np.outer([0.3, -1], np.ones(size)),
                np.multiply.outer([1, 0.7], np.eye(size)),
                np.array([0.7, 0.3]),
            )
        return model

    def standardised_errors(self, theta, y):
        errors = errors_of(theta, y) / self._scales(theta)
        return np.linalg.solve(np.linalg.cholesky(theta["sigma"]), errors.T).T
