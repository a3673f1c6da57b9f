"""The evidence of users' PyMC models, on exact draws from conjugate posteriors."""

import arviz as az
import closed_forms as exact
import numpy as np
import pymc as pm
import pytensor
import pytest
from samples import contaminated, running_example
from scipy import stats
from scipy.special import gammaln, logsumexp
from test_evidence import assert_near

import cultivars as cv

SHAPE = (2, 2000)
COUNTS, CELLS = np.array([3, 0, 4, 2]), np.array([5, 1, 0, 8])


@pytest.fixture
def uncompiled():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def tree(**draws):
    return az.from_dict({"posterior": draws})


def assert_both_methods(idata, model, expected):
    for method in ("bridge", "mhm"):
        assert_near(cv.marginal_likelihood(idata, method, model=model, seed=0), expected)


@pytest.mark.slow
def test_positive_bounded_and_simplex_variables():
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        pm.Poisson("counts", pm.Gamma("rate", 2, 1.5), observed=COUNTS)
        pm.Binomial("heads", 12, pm.Beta("p", 2, 3), observed=10)
        pm.Multinomial("cells", 14, pm.Dirichlet("shares", np.full(4, 1.5)), observed=CELLS)
    idata = tree(
        rate=rng.gamma(11, 1 / 5.5, SHAPE),
        p=rng.beta(12, 5, SHAPE),
        shares=rng.dirichlet(1.5 + CELLS, SHAPE),
    )
    poisson = 2 * np.log(1.5) + gammaln(11) - 11 * np.log(5.5) - gammaln(COUNTS + 1).sum()
    others = stats.betabinom.logpmf(10, 12, 2, 3) + stats.dirichlet_multinomial.logpmf(
        CELLS, [1.5] * 4, 14
    )
    assert_both_methods(idata, model, poisson + others)


@pytest.mark.exhaustive
def test_priors_alone_integrate_to_one(uncompiled):
    """With bounds that depend on another variable, and with constraints."""
    with pm.Model() as model:
        pm.Uniform("inner", 0, pm.LogNormal("upper"))
        pm.ZeroSumNormal("effects", shape=3)
        pm.LKJCorr("correlation", n=3, eta=2)
        pm.LKJCholeskyCov("root", n=2, eta=2, sd_dist=pm.LogNormal.dist(), compute_corr=False)
    draws = zip(model.free_RVs, pm.draw(model.free_RVs, 800, random_seed=0), strict=True)
    idata = tree(**{rv.name: values[None] for rv, values in draws})
    assert_near(cv.marginal_likelihood(idata, model=model, seed=0), 0.0)


def test_a_bound_that_no_transform_removes(uncompiled):
    with pm.Model() as model:
        pm.HalfNormal("raw", default_transform=None)
    assert_both_methods(
        tree(raw=np.abs(np.random.default_rng(0).standard_normal(SHAPE))), model, 0.0
    )


@pytest.mark.parametrize("means", [[-0.5, 0, 1], 0])
def test_an_ordered_prior_is_renormalised(uncompiled, monkeypatch, means):
    monkeypatch.setattr("cultivars.bayes.evidence.support._PRIOR_DRAWS", 5000 if means else 0)
    with pm.Model() as model:
        pm.Normal("cuts", means, shape=3, transform=pm.distributions.transforms.ordered)
    draws = np.random.default_rng(0).normal(means, size=(30_000, 3))
    idata = tree(cuts=draws[(np.diff(draws) > 0).all(axis=1)][None, :3000])
    assert_near(cv.marginal_likelihood(idata, model=model, seed=0), 0.0)


def test_an_angle_is_counted_once(uncompiled):
    with pm.Model() as model:
        pm.VonMises("angle", 3.1, 0.5)
    assert_both_methods(tree(angle=np.random.default_rng(0).vonmises(3.1, 0.5, SHAPE)), model, 0.0)


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["nutpie", "pymc"])
def test_sampled_draws_are_scored_by_their_own_model_only(sampler):
    def declare(rate):
        with pm.Model() as model:
            pm.Poisson("counts", pm.Exponential("mean", rate), observed=COUNTS)
        return model

    model = declare(0.5)
    idata = pm.sample(
        model=model, chains=2, cores=1, nuts_sampler=sampler, random_seed=0, quiet=True
    )
    expected = np.log(0.5) + gammaln(10) - 10 * np.log(4.5) - gammaln(COUNTS + 1).sum()
    assert_near(cv.marginal_likelihood(idata, model=model, seed=0), expected)
    with pytest.raises(cv.DataError, match="not this model's"):
        cv.marginal_likelihood(idata, model=declare(3.0))


def test_draws_of_mixed_steps_are_accepted(uncompiled):
    with pm.Model() as model:
        pm.Normal("b", a := pm.Normal("a"))
        steps = [pm.Slice([a]), pm.NUTS([model["b"]])]
        idata = pm.sample(600, tune=100, chains=1, step=steps, random_seed=0, quiet=True)
    assert_near(cv.marginal_likelihood(idata, model=model, seed=0), 0.0)


def test_a_mixture_without_an_order_draws_a_warning():
    with pm.Model() as model:
        pm.NormalMixture("y", [0.5, 0.5], pm.Normal("means", shape=2), 1, observed=COUNTS)
    with pytest.raises(cv.CultivarsWarning, match="swap labels"):
        cv.marginal_likelihood(tree(means=np.zeros((*SHAPE, 2))), model=model)


@pytest.mark.slow
def test_our_own_graph_gives_the_analytic_answer_and_the_same_fingerprint():
    model = cv.BVAR(running_example()[1:], order=1)
    fit = model.fit(seed=0)
    record = cv.marginal_likelihood(fit.idata, model=model.build(), seed=0)
    assert_near(record, -482.249745)
    assert (record.nobs, record.fingerprint) == (158, fit.marginal_likelihood().fingerprint)


@pytest.mark.exhaustive
def test_a_hyperprior_is_integrated_over():
    y, grid = running_example(), np.linspace(0.01, 4, 400)
    fit = cv.BVAR(y, order=1, prior=cv.NormalInverseWishartPrior(pm.Gamma.dist(2, 5))).fit(
        2000, seed=0
    )
    logs = [exact.update(exact.minnesota(y, 1, t), *exact.lagged(y, 1)).evidence for t in grid]
    expected = logsumexp(logs + stats.gamma.logpdf(grid, 2, scale=0.2)) + np.log(0.01)
    assert_near(fit.marginal_likelihood(seed=0), expected)


def test_refusals():
    idata, (y, x) = tree(a=np.random.default_rng(0).standard_normal(SHAPE)), contaminated()
    with pm.Model() as discrete:
        pm.Poisson("a", 2)
    with pm.Model() as other:
        pm.Normal("b")
    dummies = cv.IndependentNormalWishartPrior() + cv.SumOfCoefficientsPrior()
    changed = cv.NormalRegression(y, x, prior=cv.RegressionPrior())
    pm.set_data({"X": 2 * x}, model=(graph := changed.build()))
    for model, message in [
        (discrete, "'a' is discrete"),
        (other, "no draws of 'b'"),
        (cv.NormalRegression(y, x).build(), "'beta' has an improper prior"),
        (cv.GibbsBVAR(running_example(), order=1, prior=dummies).build(), "normalising constant"),
        (changed, "pm.Model"),
    ]:
        with pytest.raises(cv.CultivarsError, match=message):
            cv.marginal_likelihood(idata, model=model)
    pm.set_data({"y_data": 2 * y}, model=graph)
    with pytest.raises(cv.DataError, match="differs from what was sampled"):
        cv.marginal_likelihood(changed.fit(99).idata, model=graph)
