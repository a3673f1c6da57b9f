import closed_forms as exact
import numpy as np
import pytest
from cases import DUMMIES, joint_draw, over_cases
from montecarlo import FALSE_ALARM, assert_mean, critical_z
from samples import contaminated, correlated_series, running_example, simulate_var
from scipy import stats
from scipy.special import softmax
from statsmodels.tsa.stattools import acf

import cultivars as cv
from cultivars.bayes.checks import (
    posterior_predictive_check,
    prior_predictive_check,
    replication_check,
)

RNG = np.random.default_rng(0)
DATA, REPLICATED = RNG.standard_t(3, (50, 2)), RNG.standard_normal((40, 50, 2))
INDEPENDENT = {
    "mean": np.mean,
    "sd": stats.tstd,
    "min": min,
    "max": max,
    "skewness": stats.skew,
    "kurtosis": stats.kurtosis,
    "acf1": lambda x: acf(x, nlags=1)[1],
    "arch1": lambda x: acf((x - x.mean()) ** 2, nlags=1)[1],
}


def test_the_eight_statistics_equal_users_own_versions():
    ours = replication_check(DATA, REPLICATED, statistics=list(INDEPENDENT))
    theirs = replication_check(DATA, REPLICATED, statistics=INDEPENDENT)
    assert ours.statistics == theirs.statistics
    np.testing.assert_allclose(ours.observed, theirs.observed)
    np.testing.assert_allclose(ours.replicated, theirs.replicated)
    assert ours.pvalue("max", "y2") == np.mean(REPLICATED[:, :, 1].max(1) > DATA[:, 1].max())
    expected = np.quantile(REPLICATED.mean(axis=1), [0.05, 0.5, 0.95], axis=0)
    np.testing.assert_allclose(ours.replicated_quantiles()[:, 0], expected)


def test_ties_count_as_one_half():
    replicated = np.repeat([[0, 1, 2], [0, 1, 3], [0, 0, 1], [0, 0, 1]], 5, axis=0)
    assert replication_check([2, 0, 1], replicated, statistics="max").pvalue("max") == 0.375


def test_heavy_tails_fail_on_kurtosis_alone():
    rng = np.random.default_rng(3)
    heavy = stats.zscore(rng.standard_t(3, size=(200, 1)))
    check = replication_check(heavy, rng.standard_normal((300, 200, 1)), names=["r"])
    assert (check.extreme(), check.adequate()) == (("kurtosis[r]",), False)


def test_a_right_var_reproduces_the_published_tail_probabilities():
    fit = cv.BVAR(running_example()[1:], order=1, names=("gdp", "infl")).fit(seed=0)
    check = posterior_predictive_check(fit, n_replications=4000, seed=0)
    published = np.array([[0.54, 0.52], [0.6, 0.65], [0.57, 0.6], [0.06, 0.62], [0.36, 0.76]])
    assert check.statistics == ("mean", "sd", "acf1", "kurtosis", "arch1")
    assert_mean(
        (check.replicated > check.observed)[None],
        published,
        np.sqrt(published * (1 - published) / 200),
    )
    assert (check.adequate(), check.explosive_share, check.notes) == (True, 0, ())


def test_a_check_finds_the_wrong_error_law_in_a_regression():
    _, x = contaminated()
    y = x @ [2, 0.8, -0.5] + np.random.default_rng(0).standard_cauchy(120)
    fits = cv.NormalRegression(y, x).fit(seed=0), cv.StudentTRegression(y, x, nu=1).fit(seed=0)
    normal, student = (posterior_predictive_check(f, statistics="kurtosis", seed=0) for f in fits)
    assert (normal.extreme(), student.extreme()) == (("kurtosis[y1]",), ())


def test_a_random_walk_prior_explodes_and_says_so():
    y = running_example()
    walk, calm = (
        prior_predictive_check(
            cv.BVAR(y, order=1, prior=cv.NormalInverseWishartPrior(persistence=persistence)),
            statistics=["sd", "acf1"],
            n_replications=2000,
            seed=0,
        )
        for persistence in (1, 0.5)
    )
    np.testing.assert_array_equal(walk.observed[:, 0].round(2), [1.23, 0.57])
    low, median, high = calm.replicated_quantiles()[:, 0, 0]
    assert low < 1.23 < high < 1e3 < walk.replicated_quantiles()[1, 0, 0]
    prior, rng = exact.minnesota(y, 1), np.random.default_rng(1)
    roots = np.linalg.cholesky(stats.invwishart.rvs(4, prior.scale, 20_000, random_state=rng))
    lags = np.eye(2) + np.sqrt(prior.omega[1:, 1:]) @ rng.standard_normal(roots.shape) @ roots.mT
    expected = np.mean(np.abs(np.linalg.eigvals(lags)).max(axis=1) > 1)
    assert abs(walk.explosive_share - expected) < critical_z(1) * np.sqrt(
        0.25 / 2000 + 0.25 / 20_000
    )
    assert f"{walk.explosive_share:.0%} of replications" in " ".join(walk.notes)
    assert median < 2
    figure = walk.plot()
    figure.canvas.draw()
    assert figure.axes[0].get_xlabel() == "log10 sd"


def test_replications_that_overflow_are_counted_and_reported():
    model = cv.BVAR(simulate_var([[[0.5]]], 6000), order=1)
    check = prior_predictive_check(model, seed=0)
    assert check.replicated_quantiles()[2, 1, 0] == np.inf
    assert np.isfinite(check.pvalues).all()
    assert "overflows" in check.notes[-1]
    check.plot().canvas.draw()


@over_cases(lambda case: case.world)
def test_prior_replications_follow_the_stated_world(case):
    world, rng = case.world, np.random.default_rng(0)
    model = world.model(joint_draw(world, rng)[1])
    samples = [world.simulate(rng, world.draw_prior(rng)) for _ in range(4000)]
    ours = model.prior_replications(4000, seed=1)
    expected = np.reshape([y[-len(model.index) :] for y in samples], (-1, *ours.shape[1:]))
    ours = np.where(np.abs(ours) < getattr(world, "bound", 0), 0, ours)
    known = ~np.isnan(expected[0])
    pvalues = stats.ks_2samp(ours[:, known], expected[:, known]).pvalue
    assert pvalues.min() > FALSE_ALARM / pvalues.size


def test_prior_draws_under_independent_variances_honour_dummy_rows():
    y = correlated_series(2) / 3
    prior = cv.IndependentNormalWishartPrior(exogenous=3, persistence=0.5)
    base = cv.GibbsBVAR(y, order=1, prior=prior).prior_draws(200_000, seed=0)
    rows, x = exact.dummy_rows(y, 1, 0.5, 2.0)
    errors = rows - x @ base["beta"]
    squares = np.einsum("dti,dij,dtj->d", errors, np.linalg.inv(base["sigma"]), errors)
    weights = softmax(-(squares + len(rows) * np.linalg.slogdet(base["sigma"])[1]) / 2)
    mean = np.tensordot(weights, base["beta"], 1)
    error = np.sqrt(np.tensordot(weights**2, (base["beta"] - mean) ** 2, 1))
    ours = cv.GibbsBVAR(y, order=1, prior=prior + DUMMIES).prior_draws(4000, seed=0)
    assert_mean(ours["beta"][None], mean, error)


def test_a_hyperprior_is_integrated_out():
    import pymc as pm
    import pytensor

    prior = cv.IndependentNormalWishartPrior(pm.Uniform.dist(0.1, 1.0))
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        beta = cv.GibbsBVAR(running_example(), order=1, prior=prior).prior_draws(1500, seed=0)[
            "beta"
        ]
    assert_mean((beta[None, :, 1, 0] - 1) ** 2, (1 - 0.1**3) / 3 / 0.9)


class Own:
    observed = DATA

    def prior_replications(self, n_replications=200, *, seed=None, df=3):
        return np.random.default_rng(seed).standard_t(df, (n_replications, 50, 2))

    def posterior_replications(self, n_replications=200, *, seed=None):
        return self.prior_replications(n_replications, seed=seed)


def test_a_users_own_class_and_its_settings():
    heavy, light = (prior_predictive_check(Own(), seed=0, df=df) for df in (3, 300))
    assert heavy.pvalue("sd", "y1") > 0.05 > light.pvalue("sd", "y1")
    np.testing.assert_array_equal(posterior_predictive_check(Own(), seed=0).pvalues, heavy.pvalues)
    with pytest.raises(cv.SpecificationError, match=r"'nu' is not .* takes 'df'"):
        prior_predictive_check(Own(), nu=3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: replication_check(DATA, REPLICATED[:19]), "at least 20"),
        (lambda: replication_check(DATA, REPLICATED[:, 1:]), r"must be \(R, 50, 2\)"),
        (lambda: replication_check(0 * DATA, REPLICATED), "acf1 is undefined"),
        (lambda: replication_check(DATA, REPLICATED, statistics=["median"]), "not 'median'"),
        (lambda: replication_check(DATA, REPLICATED, statistics=np.sort), "one number"),
        (
            lambda: replication_check(DATA, REPLICATED, statistics=[lambda x: 1, lambda x: 2]),
            "own name",
        ),
        (lambda: posterior_predictive_check(cv.BVAR(DATA, order=1)), "result of `fit"),
        (lambda: prior_predictive_check(cv.BVAR(DATA, order=1).fit(5)), "unfitted model"),
        (lambda: prior_predictive_check(cv.BVAR(DATA, order=1), df=4), "'df' is not"),
        (lambda: prior_predictive_check(cv.NormalRegression(*contaminated())), "improper"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(cv.CultivarsError, match=message):
        call()
