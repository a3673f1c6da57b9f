"""The regressions, against reference values, closed forms and SciPy."""

import nelson_plosser
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from montecarlo import (
    FALSE_ALARM,
    assert_mean,
    assert_moments,
    assert_same_moments,
    chains,
    critical_z,
    mean_and_error,
)
from samples import contaminated
from scipy import stats
from scipy.special import logsumexp

import cultivars as cv
from cultivars.regression import (
    log_lik_normal,
    log_lik_t,
    normal_gibbs,
    posterior_summary,
    student_t_gibbs,
)

Y, X = contaminated()
# The references come from importance sampling. An error of 0.1 in the mean of ν, whose sd is 7,
# amounts to 5,000 independent draws, which sets the error of the others.
REFERENCE_ERROR = 1 / np.sqrt(5000)


def assert_reference(draws, expected):
    assert_mean(draws, expected, REFERENCE_ERROR * np.std(draws, axis=(0, 1)))


def total_log_likelihood(fit):
    return fit.idata["log_likelihood"]["y"].sum("obs").to_numpy()


@pytest.fixture(scope="module")
def grid_fit():
    return cv.StudentTRegression(Y, X, nu=cv.NuGrid()).fit(10_000, n_chains=4, seed=0)


@pytest.fixture(scope="module")
def normal_fit():
    return cv.NormalRegression(Y, X).fit(30_000, seed=0)


def test_reference_posterior_on_the_grid(grid_fit, normal_fit):
    beta, nu, mean = chains(grid_fit, "beta"), chains(grid_fit, "nu"), [2.0297, 0.7919, -0.6628]
    assert grid_fit.run.sampler == "gibbs"
    assert_reference(beta, mean)
    assert_reference((beta - mean) ** 2, np.square([0.1104, 0.1168, 0.1083]))
    assert_reference(chains(grid_fit, "sigma2"), 1.112)
    assert_reference(nu, 8.745)
    assert_reference(nu > 20, 0.0846)
    assert stats.mode(nu, axis=None).mode == 4
    assert_reference(total_log_likelihood(grid_fit), -197.93)
    assert_reference(total_log_likelihood(normal_fit), -202.40)


@pytest.mark.parametrize(("sampler", "used"), [("auto", "nuts"), ("gibbs", "gibbs")])
def test_reference_posterior_with_continuous_nu(sampler, used):
    fit = cv.StudentTRegression(Y, X).fit(8000, n_chains=4, sampler=sampler, seed=0)
    assert fit.run.sampler == used
    assert_reference(chains(fit, "beta"), [2.0309, 0.7910, -0.6639])
    assert_reference(chains(fit, "sigma2"), 1.123)
    assert_reference(chains(fit, "nu"), 8.503)


@pytest.mark.parametrize("analysis", nelson_plosser.ANALYSES)
@pytest.mark.parametrize("series", nelson_plosser.REFERENCE)
def test_nelson_plosser(series, analysis):
    y, x = nelson_plosser.regression(series, analysis)
    nu_mean, gain, _ = nelson_plosser.reference(series, analysis)
    student = cv.StudentTRegression(y, x, nu=cv.NuGrid()).fit(5000, n_chains=2, seed=0)
    normal, error = mean_and_error(total_log_likelihood(cv.NormalRegression(y, x).fit(seed=0)))
    gains = total_log_likelihood(student) - normal
    assert_mean(chains(student, "nu"), nu_mean, 0.1)
    assert_mean(gains, gain, np.hypot(error, REFERENCE_ERROR * gains.std()))


def test_normal_errors_give_the_classical_distributions(normal_fit):
    ols = sm.OLS(Y, X).fit()
    assert normal_fit.run.sampler == "exact"
    assert_moments(chains(normal_fit, "beta"), ols.params, ols.bse * np.sqrt(117 / 115))
    assert stats.kstest(ols.ssr / normal_fit.sigma2_draws, stats.chi2(117).cdf).pvalue > FALSE_ALARM
    new = np.array([[1, 0, 0], [1, 9, -9]])
    low, high = ols.get_prediction(new).conf_int(obs=True, alpha=0.1).T
    draws, table = normal_fit.predictive_paths(new, seed=0), normal_fit.predict(new, seed=0)
    assert_mean(((draws > low) & (draws < high))[None], 0.9)
    classical = stats.t(117, (low + high) / 2, (high - low) / 2 / stats.t.ppf(0.95, 117))
    tolerance = critical_z(4) * np.sqrt(0.05 * 0.95 / normal_fit.n_kept)
    np.testing.assert_allclose(classical.cdf(table["q05"]), 0.05, atol=tolerance)
    np.testing.assert_allclose(classical.cdf(table["q95"]), 0.95, atol=tolerance)
    np.testing.assert_allclose(table["mean"], new @ normal_fit.beta_draws.mean(axis=0))


def test_t_predictions_have_t_tails():
    fit = cv.StudentTRegression(Y, X, nu=3).fit(20_000, seed=0)
    errors = fit.predictive_paths([1, 0, 0], seed=0)[:, 0] - fit.beta_draws[:, 0]
    assert stats.kstest(errors / np.sqrt(fit.sigma2_draws), stats.t(3).cdf).pvalue > FALSE_ALARM
    [high] = fit.predict([1, 0, 0], quantiles=[0.99], seed=0)["q99"]
    below = stats.t.cdf(high, 3, fit.beta_draws[:, 0], np.sqrt(fit.sigma2_draws)).mean()
    assert below == pytest.approx(0.99, abs=critical_z(1) * np.sqrt(0.99 * 0.01 / fit.n_kept))


def test_waic_and_its_pointwise_differences(grid_fit, normal_fit, monkeypatch):
    monkeypatch.setattr("cultivars.regression.result._ROWS", 50)
    scale, nu = np.sqrt(grid_fit.sigma2_draws[:, None]), grid_fit.nu_draws[:, None]
    values = stats.t.logpdf(Y, nu, grid_fit.beta_draws @ X.T, scale)
    expected = logsumexp(values, axis=0) - np.log(len(values)) - values.var(axis=0)
    student, normal = grid_fit.waic(), normal_fit.waic()
    np.testing.assert_allclose(student.pointwise, expected)
    gain = student - normal
    # Published to one decimal from 3,000 draws, whose error in each elpd is about 0.1.
    published = pytest.approx([-200.9, -205.1, 4.2, 2.9], abs=0.15 * critical_z(4))
    assert [student.elpd, normal.elpd, gain.elpd, gain.se] == published
    assert abs(normal_fit.residuals[gain.pointwise.idxmax()]) > 3
    with pytest.raises(cv.SpecificationError, match="same y"):
        student - cv.NormalRegression(2 * Y, X).fit(10).waic()


def test_the_tail_check_rejects_normal_errors_only(grid_fit, normal_fit):
    for fit, published in ((normal_fit, 0.043), (grid_fit, 0.41)):
        check = fit.tail_check(seed=0)
        error = np.sqrt(published * (1 - published) / 1500)
        assert_mean((check.replicated >= check.observed)[None], published, error)
    simulated = np.random.default_rng(1).standard_t(grid_fit.nu_draws, (120, grid_fit.n_kept))
    assert stats.ks_2samp(np.abs(simulated).max(axis=0), check.replicated).pvalue > FALSE_ALARM


def test_the_five_calls(grid_fit):
    student = student_t_gibbs(Y, X, R=15000, burn=3000, seed=1, nprint=0)
    normal = normal_gibbs(Y, X, R=15000, burn=3000, seed=2, nprint=0)
    assert (student["lam"].shape, normal["beta"].shape) == ((12000, 120), (12000, 3))
    assert_mean(student["lam"][None], grid_fit.weights.to_numpy(), 0.3 / np.sqrt(20_000))
    table = posterior_summary(student["beta"], ["a", "b", "c"], true_vals=[2, 0.8, 5])
    assert list(table) == ["mean", "sd", "q025", "q975", "true", "covered"]
    assert table["covered"].to_dict() == {"a": True, "b": True, "c": False}
    for draws, function, law in (
        (student, log_lik_t, stats.t),
        (normal, log_lik_normal, stats.norm),
    ):
        beta, sigma2, *nu = (draws[key] for key in ("beta", "sigma2", "nu") if key in draws)
        totals = law.logpdf(Y[:, None], *nu, X @ beta.T, np.sqrt(sigma2)).sum(axis=0)
        assert function(Y, X, beta, sigma2, *nu) == pytest.approx((totals.mean(), totals.std()))


@pytest.mark.parametrize("size", [20, 1e12])
def test_gross_outliers_are_named_and_leave_the_fit_near_the_clean_one(size):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.standard_normal(200)}, index=pd.period_range("1974Q1", periods=200, freq="Q")
    )
    frame["y"] = 1 + 2 * frame.x + rng.standard_normal(200)
    clean = sm.OLS(frame.y, sm.add_constant(frame.x)).fit()
    frame.loc["2020Q1":"2020Q3", "y"] += size * np.array([1, -1, 1])
    model = cv.StudentTRegression.from_formula("y ~ x", frame, prior=None)
    fit = model.fit(sampler="gibbs", seed=0)
    assert set(fit.outliers().index[:3].astype(str)) == {"2020Q1", "2020Q2", "2020Q3"}
    assert np.all(np.abs(fit.beta_draws.mean(axis=0) - clean.params) < 2 * clean.bse)


@pytest.mark.parametrize("sampler", ["gibbs", "nuts"])
def test_huge_levels_leave_the_slopes(sampler):
    plain, shifted = (
        cv.StudentTRegression(Y + s, X + np.array([0, s, 0])).fit(sampler=sampler, seed=0)
        for s in (0, 1e8)
    )
    assert_same_moments(chains(shifted, "beta")[..., 1:], chains(plain, "beta")[..., 1:])


def test_compiled_nuts_is_reused_with_the_new_data_and_prior():
    from cultivars.sampling import nuts

    cv.StudentTRegression(Y, X).fit(400, seed=0)
    compiled = set(nuts._compiled)
    other = cv.StudentTRegression(50 - 10 * Y[:70], X[:70], nu=cv.ContinuousNu(20, 1, lower=15))
    first, second = other.fit(seed=0), other.fit(seed=0)
    assert set(nuts._compiled) == compiled
    np.testing.assert_array_equal(first.beta_draws, second.beta_draws)
    gibbs = other.fit(sampler="gibbs", seed=0)
    for name in other.variables:
        assert_same_moments(chains(first, name), chains(gibbs, name))


def mostly_exact(exact_rows, columns=2):
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(100), rng.standard_normal((100, columns - 1))])
    return x @ np.full(columns, 0.3) + (np.arange(100) >= exact_rows) * rng.normal(2, 3, 100), x


@pytest.mark.parametrize(
    ("nu", "exact_rows", "columns"),
    [(None, 55, 2), (cv.NuGrid(), 70, 2), (4, 90, 3), (None, 75, 15)],
)
def test_an_improper_posterior_is_refused_and_a_proper_prior_cures_it(nu, exact_rows, columns):
    y, x = mostly_exact(exact_rows, columns)
    with pytest.raises(
        cv.DataError, match=f"{exact_rows} of the 100 rows.*improper.*RegressionPrior"
    ):
        cv.StudentTRegression(y, x, nu=nu)
    fit = cv.StudentTRegression(y, x, nu=nu, prior=cv.RegressionPrior()).fit(
        sampler="gibbs", seed=0
    )
    assert fit.convergence().converged


def test_a_response_that_is_mostly_zero_is_improper_too():
    y, x = mostly_exact(0)
    with pytest.raises(cv.DataError, match="80 of the 100 rows"):
        cv.StudentTRegression(y * (np.arange(100) >= 80), x)


def test_exact_rows_below_the_bound_are_fitted():
    fit = cv.StudentTRegression(*mostly_exact(60), nu=cv.NuGrid()).fit(seed=0)
    assert fit.convergence().converged


def test_a_collapse_that_the_check_misses_is_still_an_error(monkeypatch):
    monkeypatch.setattr(cv.StudentTRegression, "_require_proper_posterior", lambda self: None)
    with pytest.raises(cv.NumericalError, match="improper"):
        cv.StudentTRegression(*mostly_exact(95), nu=cv.NuGrid()).fit(seed=0)


def test_a_second_mode_that_no_chain_visits_is_reported():
    rng = np.random.default_rng(0)
    x, noise = np.r_[rng.standard_normal(150), np.full(24, 12.0)], 0.1 * rng.standard_normal(174)
    y = np.where(x < 10, x, -x) + noise
    model = cv.StudentTRegression(y, np.column_stack([np.ones(174), x]), nu=3)
    best, other = model._modes
    assert abs(best.beta[1] - other.beta[1]) > 1
    model._modes[1] = other._replace(log_mass=best.log_mass)
    with pytest.warns(cv.ConvergenceWarning, match="separate modes"):
        model.fit(seed=0)


@pytest.mark.parametrize("model", [cv.StudentTRegression, cv.NormalRegression])
@pytest.mark.parametrize(
    ("y", "x", "message"),
    [
        (Y, X[:, [0, 1, 2, 1]], "'x4' duplicates 'x2'"),
        (Y, np.column_stack([X, 0 * Y]), "'x4' is all zeros"),
        (0 * Y + 3, X, "is constant"),
        (X @ [1, 2, 3], X, "fits the regressors exactly"),
        (Y[:3], X[:3], "3 rows and 3 regressors"),
        (Y[1:], X, "120 rows of X"),
        (X, Y, r"\(y, X\)"),
        (np.r_[np.nan, Y[1:]], X, "missing at row 0"),
        (pd.Series(Y)[::-1], pd.DataFrame(X), "different row labels"),
    ],
)
def test_unusable_data_are_refused_with_the_cause(model, y, x, message):
    with pytest.raises(cv.DataError, match=message):
        model(y, x)


def test_a_proper_prior_allows_more_regressors_than_rows():
    x = np.random.default_rng(0).standard_normal((5, 8))
    prior = cv.RegressionPrior(mean=1, sd=2, shape=1e6, scale=1e6)  # σ² is all but known to be 1
    covariance = np.linalg.inv(x.T @ x + np.eye(8) / 4)
    mean = covariance @ (x.T @ Y[:5] + 1 / 4)
    for model in (
        cv.NormalRegression(Y[:5], x, prior=prior),
        cv.StudentTRegression(Y[:5], x, nu=1e5, prior=prior),
    ):
        assert_moments(chains(model.fit(seed=0), "beta"), mean, np.sqrt(np.diag(covariance)))


@pytest.mark.parametrize(
    "options",
    [
        {"nu": 0},
        {"nu": np.inf},
        {"nu": "grid"},
        {"nu": cv.NuGrid([3, 3])},
        {"nu": cv.NuGrid([])},
        {"nu": cv.NuGrid([3, 4], weights=[0, 0])},
        {"nu": cv.ContinuousNu(rate=0)},
        {"prior": cv.RegressionPrior(sd=[1, 2])},
        {"prior": cv.NormalInverseWishartPrior()},
    ],
)
def test_bad_priors_are_refused(options):
    with pytest.raises(cv.SpecificationError):
        cv.StudentTRegression(Y, X, **options).fit(10, sampler="gibbs")


def test_every_figure_draws_its_numbers(grid_fit, normal_fit):
    truth = [2, 0.8, -0.5]
    assert len(grid_fit.plot_coefficients(normal_fit, truth=truth).axes) == 3
    bars = grid_fit.plot_nu(truth=4).axes[0].patches
    assert bars[2].get_height() == np.mean(grid_fit.nu_draws == 4)
    crosses = grid_fit.plot_weights().axes[0].lines[1]
    assert set(crosses.get_xdata()) == set(grid_fit.outliers().index)
    points = grid_fit.plot_weights_against_residuals().axes[0].lines[0].get_xydata()
    assert stats.spearmanr(points).statistic < -0.99
    (x0, y0), (x1, y1) = grid_fit.plot_fit(normal_fit, x="x3").axes[0].lines[1].get_xydata()
    assert (y1 - y0) / (x1 - x0) == pytest.approx(normal_fit.coefficients["x3"])
    assert "mean 1.11" in grid_fit.plot_scale(normal_fit).axes[0].get_legend_handles_labels()[1][0]
    labels = normal_fit.plot_tail_check(grid_fit, seed=0).axes[0].get_legend_handles_labels()[1]
    assert f"Normal, p = {normal_fit.tail_check(seed=0).pvalue:.3f}" in labels
    assert grid_fit.plot_qq().axes[0].lines[0].get_ydata().max() > 4
    gain = grid_fit.waic() - normal_fit.waic()
    assert f"{gain.elpd:.1f}" in grid_fit.plot_waic(normal_fit).axes[0].get_title()
    fits = {"a": grid_fit, "b": grid_fit}
    assert [ax.get_title() for ax in cv.plot_nu_panel(fits).axes] == ["a", "b"]
    image = cv.plot_weight_heatmap(fits).axes[0].images[0].get_array()
    np.testing.assert_array_equal(image[1], grid_fit.weights)
