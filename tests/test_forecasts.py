import closed_forms as exact
import numpy as np
import pandas as pd
import pytest
from montecarlo import FALSE_ALARM, assert_mean
from samples import correlated_series, quarterly, simulate_var
from scipy import stats

import cultivars as cv

BOTH = pytest.mark.parametrize("model", [cv.BVAR, cv.GibbsBVAR])


def pinned(model, **settings):
    return type(model.default_prior)(tightness=1e-7, **settings)


@BOTH
def test_the_first_forecast_starts_from_the_last_row_one_period_on(model):
    y = simulate_var([[[0.5]]], 200)
    y[-2:, 0] = 0, 10
    fit = model(quarterly(y), order=1, prior=pinned(model, persistence=0.5)).fit(8000, seed=0)
    assert_mean(fit.forecast_paths(2, seed=0)[None, :, :, 0], [5, 2.5])
    assert list(fit.forecast_frame(2).index.astype(str)) == ["2040Q1", "2040Q2"]


@BOTH
def test_every_lag_advances(model):
    lags = np.array([[[0.7, 0.4], [-0.4, 0.8]], [[-0.2, 0.1], [0.0, -0.3]], [[0.4, 0], [0.1, 0.3]]])
    start = [[900, -400], [-600, 700], [300, 800]]
    y = simulate_var(lags, 40, covariance=1e-16 * np.eye(2), start=start)
    prior = cv.ExplicitPrior(variance=np.full(7 if model is cv.BVAR else (7, 2), 1e22), scales=1e-8)
    paths = model(y, order=3, prior=prior).fit(400, seed=0).forecast_paths(24, seed=0)
    companion = np.vstack([np.hstack(lags), np.eye(4, 6)])
    state = y[:-4:-1].ravel()
    expected = np.array([(np.linalg.matrix_power(companion, h + 1) @ state)[:2] for h in range(24)])
    assert np.abs(expected[-1]).max() > 1e-3
    np.testing.assert_allclose(np.median(paths, axis=0), expected, atol=1e-6)


def test_one_step_draws_follow_the_analytic_student_t():
    y = correlated_series(2, 14)
    y[-1] += 6  # far from the sample, so that the parameters' uncertainty matters
    posterior = exact.update(exact.minnesota(y, 2, 1.0), *exact.lagged(y, 2))
    law = exact.predictive(posterior, np.array([1, *y[-1], *y[-2]]))
    fit = cv.BVAR(y, order=2, prior=cv.NormalInverseWishartPrior(1.0)).fit(40_000, seed=0)
    errors = fit.forecast_paths(1, seed=0)[:, 0] - law.loc
    for direction in np.array([[1, 0], [0, 1], [1, -1]]):
        scores = errors @ direction / np.sqrt(direction @ law.shape @ direction)
        assert stats.kstest(scores, stats.t(law.df).cdf).pvalue > FALSE_ALARM


@BOTH
def test_paths_are_joint_over_steps_and_series(model):
    y = simulate_var([np.eye(2)], 3000, covariance=[[1, 0.9], [0.9, 1]])
    fit = model(y, order=1, prior=pinned(model)).fit(20_000, seed=0)
    paths = fit.forecast_paths(2, seed=0)
    scores = (paths - paths.mean(axis=0)) / paths.std(axis=0)
    assert_mean((scores[:, 0] * scores[:, 1])[None], np.sqrt(0.5))
    sampling_error = (1 - 0.9**2) / np.sqrt(3000)
    assert_mean(scores.prod(axis=2)[None], 0.9, sampling_error)


def test_trends_continue():
    time = np.arange(1.0, 64.0)
    line = 2 + 0.5 * time + 0.01 * time**2
    y = line[:60] + 1e-4 * np.random.default_rng(0).standard_normal(60)
    prior = cv.ExplicitPrior(variance=[1e16, 1e16, 1e16, 1e-4], scales=1e-4)
    forecast = cv.BVAR(y, order=1, trend="ctt", prior=prior).fit(seed=0).forecast(3, seed=0)
    np.testing.assert_allclose(forecast[:, 0, 1], line[60:], atol=1e-3)


@pytest.fixture(scope="module", params=[cv.BVAR, cv.GibbsBVAR])
def with_exog(request):
    exog = quarterly(np.random.default_rng(0).standard_normal((130, 2))).add_prefix("z")
    return request.param(quarterly(correlated_series(2)), order=2, exog=exog).fit(200, seed=0), exog


def test_exogenous_paths_move_step_one_by_coefficient_times_gap(with_exog):
    fit, _ = with_exog
    low, high = (fit.forecast_paths(2, seed=0, exog=[[z, 0], [0, 0]]) for z in (1, 4))
    np.testing.assert_allclose((high - low)[:, 0], 3 * fit.beta_draws[:, -2], atol=1e-12)


def test_exogenous_paths_are_matched_by_date_and_name(with_exog):
    fit, exog = with_exog
    expected = fit.forecast_paths(3, seed=0, exog=exog.to_numpy()[120:123])
    np.testing.assert_array_equal(
        fit.forecast_paths(3, seed=0, exog=exog.iloc[::-1, ::-1]), expected
    )
    np.testing.assert_array_equal(fit.model.design.x[:, -2:], exog[2:120])


def test_a_missing_or_wrong_exogenous_path_is_refused(with_exog):
    fit, exog = with_exog
    with pytest.raises(cv.SpecificationError, match="future of 'zs0', 'zs1'"):
        fit.forecast()
    for path, message in [
        (exog[:121], "no row for 2020Q2"),
        (np.zeros((3, 2)), "3 rows, not one for each of the 2 steps"),
        (exog[["zs0"]], "lacks 'zs1'"),
        ([[0, 0], [np.nan, 0]], "'zs0' of exog is missing at 2020Q2"),
    ]:
        with pytest.raises(cv.DataError, match=message):
            fit.forecast(2, exog=path)


@pytest.fixture(scope="module")
def fit():
    frame = quarterly(correlated_series(2)).set_axis(["a", "$b_$"], axis=1)
    return cv.BVAR(frame, order=1).fit(501, seed=0)


def test_summaries_are_quantiles_of_the_paths(fit):
    paths, frame = fit.forecast_paths(4, seed=3), fit.forecast_frame(4, seed=3)
    expected = np.quantile(paths, [0.16, 0.5, 0.84], axis=0)
    np.testing.assert_allclose(fit.forecast(4, seed=3), np.moveaxis(expected, 0, 2))
    assert list(frame["a"].columns) == ["q05", "q16", "q50", "q84", "q95"]
    np.testing.assert_allclose(frame["a", "q05"], np.quantile(paths[:, :, 0], 0.05, axis=0))


def test_the_fan_chart_shows_the_forecast(fit):
    figure = fit.plot_forecast(4, seed=3)
    figure.canvas.draw()
    [median] = [line for line in figure.axes[1].lines if line.get_label() == "median"]
    np.testing.assert_allclose(median.get_ydata()[1:], fit.forecast(4, seed=3)[:, 1, 1])
    assert pd.Timestamp(median.get_xdata()[1]) == pd.Timestamp("2020-01-01")


@pytest.mark.parametrize(
    "options", [{"steps": 0}, {"steps": 10**6}, {"exog": [1]}, {"quantiles": [5]}, {"seed": -1}]
)
def test_bad_requests_are_refused_by_name(fit, options):
    with pytest.raises(cv.SpecificationError, match=next(iter(options))):
        fit.forecast(**options)
