"""The models that the proofs run over. A new model joins all three by adding a `Case`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from drift_worlds import DriftWorld
from samples import correlated_series, quarterly
from var_worlds import VARWorld
from volatility_worlds import FactorWorld, StructuralWorld, SVWorld, UCSVWorld, VolatileVARWorld

import cultivars as cv
from cultivars.data.table import as_frame


@dataclass(frozen=True)
class Case:
    """How to make a model, and what it claims about the world.

    Attributes:
        make: `(frame, order) -> model`. A regression explains the first column by the others.
        world: The model under a fully stated prior, for the joint-distribution test.
        planted_bug: Breaks the sweep's arrays in a way that test must catch.
        family: "var" has constant coefficients; "one" takes the first column only.
        paths: Whether it has latent paths. Its world then states the whole density too.
        key: A variable that every fit has.
    """

    name: str
    make: Callable
    world: object = None
    planted_bug: Callable | None = None
    family: str = "var"
    paths: bool = False
    key: str = "beta"

    @property
    def time_series(self):
        return self.family != "regression"

    @property
    def shifts(self):
        """Whether a constant can be added to a column. A sum-of-coefficients prior feels it."""
        prior = getattr(example(self), "prior", None)
        return self.name != "hierarchical" and "SumOfCoefficients" not in repr(prior)

    @property
    def permutes(self):
        """Whether column order is free. It decides Cholesky volatility, and where gaps are put."""
        return not any(word in self.name for word in ("VARSV", "gaps"))


class RegressionWorld:
    """Six observations on two regressors. `nu` is a prior with a function that draws from it."""

    x = np.column_stack([np.ones(6), [-1.0, 0.0, 0.5, 1.0, 2.0, 4.0]])
    prior = cv.RegressionPrior(mean=[1.0, -0.5], sd=[1.0, 0.5], shape=3.0, scale=2.0)

    def __init__(self, nu=None, draw_nu=None):
        self.nu, self.draw_nu = nu, draw_nu

    def draw_prior(self, rng):
        theta = {"beta": rng.normal([1.0, -0.5], [1.0, 0.5]), "sigma2": 2.0 / rng.gamma(3.0)}
        return theta | ({"nu": self.draw_nu(rng)} if self.nu else {})

    def simulate(self, rng, theta):
        errors = rng.standard_t(theta["nu"], 6) if self.nu else rng.standard_normal(6)
        return self.x @ theta["beta"] + np.sqrt(theta["sigma2"]) * errors

    def model(self, y):
        if self.nu:
            return cv.StudentTRegression(y, self.x, nu=self.nu, prior=self.prior)
        return cv.NormalRegression(y, self.x, prior=self.prior)

    def standardised_errors(self, theta, y):
        return ((y - self.x @ theta["beta"]) / np.sqrt(theta["sigma2"]))[:, None]


def _cut_gamma(rng):
    return next(nu for nu in rng.gamma(2.0, 1 / 0.4, size=50) if nu > 1)


def _var(model, prior=None, **options):
    return lambda frame, order: model(frame, order=order, prior=prior, **options)


def _one(model, **options):
    def make(data, order):
        frame = as_frame(data, "y")
        return model(frame.iloc[:, 0], **options)

    return make


def _ragged(make):
    """With a late start, an interior gap and a ragged last row."""

    def with_gaps(data, order):
        frame = as_frame(data, "y").copy()
        frame.iloc[:3, -1] = frame.iloc[40:42, 0] = frame.iloc[-1, -1] = np.nan
        return make(frame, order)

    return with_gaps


def _replaced(path, change):
    """A bug that changes one field of the sweep's nested arrays."""

    name, _, inner = path.partition(".")
    changed = _replaced(inner, change) if inner else change
    return lambda arrays: arrays._replace(**{name: changed(getattr(arrays, name))})


def _regression(model, **options):
    def make(frame, order):
        return model(frame.iloc[:, 0], frame.iloc[:, 1:].assign(const=1.0), **options)

    return make


def _missing_jacobian(arrays):
    """Moving log σ² with the density of σ²."""
    return arrays._replace(tails=arrays.tails._replace(a=arrays.tails.a + 1))


DUMMIES = cv.SumOfCoefficientsPrior(0.5) + cv.DummyInitialObservationPrior(2.0)
_GRID = cv.NuGrid([1.5, 3, 10], weights=[3, 2, 1])

CASES = [
    Case(
        "conjugate",
        _var(cv.BVAR),
        VARWorld(cv.BVAR, "conjugate"),
        planted_bug=lambda arrays: arrays._replace(df=arrays.df - 1),
    ),
    Case("conjugate with dummies", _var(cv.BVAR, cv.NormalInverseWishartPrior() + DUMMIES)),
    Case(
        "independent",
        _var(cv.GibbsBVAR),
        VARWorld(cv.GibbsBVAR, "independent"),
        planted_bug=lambda arrays: arrays._replace(singular=arrays.singular**2),
    ),
    Case(
        "independent with dummies", _var(cv.GibbsBVAR, cv.IndependentNormalWishartPrior() + DUMMIES)
    ),
    Case(
        "hierarchical",
        _var(cv.HierarchicalBVAR),
        VARWorld(cv.HierarchicalBVAR, "hierarchical"),
        planted_bug=_replaced("model.gammas", lambda gammas: gammas - [1, 0]),  # no Jacobian
    ),
    Case(
        "break, gaps",
        _ragged(_var(cv.BVAR, volatility_break=70)),
        VARWorld(cv.BVAR, "conjugate", volatility_break=3, gaps=True),
        planted_bug=_replaced("rows.gaps.level", lambda level: 0 * level),
    ),
    Case(
        "t VAR",
        _var(cv.StudentBVAR),
        VARWorld(cv.StudentBVAR, "conjugate", nu=cv.ContinuousNu(2, 1.0)),
        planted_bug=_replaced("rows.tails.k", lambda k: 1),
    ),
    Case(
        "t VAR, grid, independent, gaps",
        _ragged(_var(cv.StudentBVAR, cv.IndependentNormalWishartPrior() + DUMMIES, nu=_GRID)),
        VARWorld(cv.StudentBVAR, "independent", nu=_GRID, gaps=True),
    ),
    Case(
        "horseshoe",
        _var(cv.GibbsBVAR, cv.HorseshoePrior()),
        VARWorld(cv.GibbsBVAR, "horseshoe"),
        planted_bug=_replaced("prior.shrinkage.scale", lambda scale: 2 * scale),
    ),
    Case(
        "Normal-Gamma",
        _var(cv.GibbsBVAR, cv.NormalGammaPrior(0.5, persistence=0.3)),
        VARWorld(cv.GibbsBVAR, "Normal-Gamma"),
    ),
    Case(
        "Dirichlet-Laplace",
        _var(cv.GibbsBVAR, cv.DirichletLaplacePrior(0.5)),
        VARWorld(cv.GibbsBVAR, "Dirichlet-Laplace", gaps=True),
    ),
    Case(
        "spike and slab",
        _var(cv.GibbsBVAR, cv.SpikeAndSlabPrior(spike=0.08)),
        VARWorld(cv.GibbsBVAR, "spike and slab"),
    ),
    Case("normal", _regression(cv.NormalRegression), family="regression"),
    Case(
        "normal, proper prior",
        _regression(cv.NormalRegression, prior=cv.RegressionPrior()),
        RegressionWorld(),
        family="regression",
    ),
    Case(
        "t, continuous nu",
        _regression(cv.StudentTRegression),
        RegressionWorld(cv.ContinuousNu(2, 0.4), _cut_gamma),
        planted_bug=_missing_jacobian,
        family="regression",
    ),
    Case(
        "t, grid nu, proper prior",
        _regression(cv.StudentTRegression, nu=_GRID, prior=cv.RegressionPrior()),
        RegressionWorld(_GRID, lambda rng: rng.choice([1.5, 3, 10], p=[3 / 6, 2 / 6, 1 / 6])),
        family="regression",
    ),
    Case(
        "t, fixed nu",
        _regression(cv.StudentTRegression, nu=4),
        RegressionWorld(4, lambda rng: 4.0),
        family="regression",
    ),
]
_NU = cv.ContinuousNu(2, 0.7)
_ONE = {"family": "one", "paths": True, "key": "h"}
CASES += [
    Case("SV", _one(cv.SV), SVWorld(), **_ONE),
    Case(
        "SV, t, leverage",
        _one(cv.SV, errors="t", leverage=True),
        SVWorld(60, _NU, leverage=True),
        **_ONE,
    ),
    Case("UCSV", _one(cv.UCSV), UCSVWorld(estimated=False), **_ONE),
    Case("UCSV, estimated", _one(cv.UCSV, vol_of_vol="estimated"), UCSVWorld(True), **_ONE),
    Case("BVARSV", _var(cv.BVARSV), VolatileVARWorld("independent"), paths=True),
    Case(
        "BVARSV, t, horseshoe, gaps",
        _ragged(_var(cv.BVARSV, cv.HorseshoePrior(), errors="t")),
        VolatileVARWorld("horseshoe", _NU, gaps=True),
        paths=True,
    ),
    Case(
        "SVAR",
        _var(cv.StochasticVolatilitySVAR),
        StructuralWorld(),
        planted_bug=_replaced("impact_variance", lambda variances: variances[::-1].copy()),
        paths=True,
    ),
    Case(
        "FactorSV",
        lambda frame, order: cv.FactorSV(frame, n_factors=1),
        FactorWorld(),
        family="factor",
        paths=True,
        key="h",
    ),
    Case(
        "TVPVAR, learned",
        lambda frame, order: cv.TVPVAR(frame, order=order, drift="learned"),
        DriftWorld(2, volatile=False, learned=True),
        family="drifting",
        paths=True,
    ),
    Case(
        "TVPVARSV",
        lambda frame, order: cv.TVPVARSV(frame, order=order),
        DriftWorld(3, volatile=True),
        family="drifting",
        paths=True,
    ),
]


def over_cases(wanted=lambda case: True, marks=lambda case: ()):
    marked = [pytest.param(c, id=c.name, marks=marks(c)) for c in CASES if wanted(c)]
    return pytest.mark.parametrize("case", marked)


def example(case, k=2, order=2, rows=80):
    return case.make(quarterly(correlated_series(k, rows)), order)


def joint_draw(world, rng):
    """Wild or blank data are drawn again: a rule on the data alone changes no posterior."""
    while True:
        theta = world.draw_prior(rng)
        y = world.simulate(rng, theta)
        if np.nanmax(np.abs(y)) < 1e4 and np.all(np.sum(y != 0, axis=0) > 3):
            return theta, y
