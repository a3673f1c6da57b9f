"""Conditional forecasts."""

import numpy as np
import pandas as pd
import pytest
from cases import example, over_cases
from montecarlo import assert_mean, assert_moments
from samples import correlated_series, quarterly
from scipy import stats
from scipy.special import softmax

import cultivars as cv
from cultivars.sampling.plan import Run, Sampled

DATA, N = quarterly(correlated_series(2, 40)), 20_000
BETA = np.array([[0.5, 1.0], [0.5, 0.1], [0.2, 0.6], [0.1, 0.0], [-0.2, 0.1]])
SIGMA = np.array([[1.0, 0.6], [0.6, 2.0]])


def fixed(model, n=N, **values):
    draws = {name: np.broadcast_to(v, (1, n, *np.shape(v))).copy() for name, v in values.items()}
    return model.result_type(model, Sampled(draws), Run("gibbs"))


@pytest.fixture(scope="module")
def gaussian():
    return fixed(cv.BVAR(DATA, order=2), beta=BETA, sigma=SIGMA)


def joint(steps):
    """The mean of the stacked future, and its loadings on the Cholesky shocks."""
    system = np.eye(2 * (steps + 2))
    for lag, block in enumerate((BETA[1:3].T, BETA[3:].T), 1):
        system[4:] -= np.kron(np.eye(steps + 2, k=-lag), block)[4:]
    inverse = np.linalg.inv(system)[4:]
    mean = inverse @ np.r_[DATA[-2:].to_numpy().ravel(), np.tile(BETA[0], steps)]
    return mean, inverse[:, 4:] @ np.kron(np.eye(steps), np.linalg.cholesky(SIGMA))


@pytest.mark.parametrize("sd", [0.0, 0.7])
def test_against_the_dense_gaussian_formula(gaussian, sd):
    conditions = {"s1": [np.nan, np.nan, np.nan, 12.0, np.nan], "s0": {"2000Q2": 1.0}}
    result = cv.conditional_forecast(gaussian, 5, conditions, sd={"s1": sd}, seed=0)
    (mean, loadings), cells, targets = joint(5), [2, 7], np.array([1.0, 12.0])
    covariance = loadings @ loadings.T
    gain = np.linalg.solve(covariance[np.ix_(cells, cells)], covariance[cells]).T
    centre = mean + gain @ (targets - mean[cells])
    spread = covariance - gain @ covariance[cells] + sd**2 * np.outer(gain[:, 1], gain[:, 1])
    free, paths = np.diag(spread) > 1e-9, result.paths.reshape(N, -1)
    np.testing.assert_array_equal(paths[:, ~free], np.tile(centre[~free].round(9), (N, 1)))
    whitened = np.linalg.solve(
        np.linalg.cholesky(spread[np.ix_(free, free)]), (paths - centre)[:, free].T
    )
    assert_moments(whitened.T[None], 0, 1)
    distance = (targets - mean[cells]) @ np.linalg.solve(
        covariance[np.ix_(cells, cells)], targets - mean[cells]
    )
    assert sd or result.plausibility == pytest.approx(stats.chi2.sf(distance, 2))


def test_soft_conditions_at_the_forecast_itself_change_nothing(gaussian):
    mean, loadings = joint(4)
    sd = np.linalg.norm(loadings, axis=1)
    result = cv.conditional_forecast(gaussian, 4, {"s1": mean[1::2]}, sd={"s1": sd[1::2]}, seed=0)
    assert_moments(np.linalg.solve(loadings, (result.paths.reshape(N, -1) - mean).T).T[None], 0, 1)
    assert result.plausibility == pytest.approx(0.5, abs=4 / np.sqrt(12 * N))


def test_whole_numbers_are_steps(gaussian):
    result = cv.conditional_forecast(gaussian, 3, {"s0": {3: 7.0, 1: 5.0}}, seed=0)
    np.testing.assert_array_equal(result.conditions["s0"], [5, np.nan, 7])


def test_a_shock_that_hardly_moves_its_series_is_reported():
    scheme = cv.SignRestrictions({"a": {"s0": "+", "s1": "+"}})
    identified = cv.BVAR(DATA, order=2).fit(1000, seed=0).identify(scheme, seed=0)
    with pytest.warns(cv.CultivarsWarning, match="beyond 10 sd"):
        result = cv.conditional_forecast(identified, 8, {"s0": 9.0}, shocks="a", seed=0)
    assert np.isfinite(result.paths).all()


def test_a_combination_is_conditioned_member_by_member():
    fits = [cv.BVAR(DATA[2 - p :], order=p).fit(100, seed=0) for p in (1, 2)]
    average = cv.bayesian_model_average(*fits)
    scenario = cv.conditional_forecast(average, 12, {"s0": 4.0}, seed=0)
    assert len(scenario.forecast_frame(seed=0)) == scenario.forecast_paths().shape[1] == 12
    np.testing.assert_array_equal(scenario.weights, average.weights)
    assert (scenario.forecast_frame(seed=0)["s0"] == 4).all(axis=None)
    assert average.results == tuple(fits)


def test_only_the_chosen_shocks_bring_a_scenario_about(gaussian):
    result = cv.conditional_forecast(gaussian.identify(), 3, {"s1": 9.0}, shocks="s1", seed=0)
    (mean, loadings), shocks = joint(3), result.shocks.data
    assert_moments(shocks[None, :, :, 0], 0, 1)
    np.testing.assert_allclose(
        result.paths.reshape(N, -1), mean + shocks.reshape(N, -1) @ loadings.T
    )
    with pytest.raises(cv.SpecificationError, match="cannot move"):
        cv.conditional_forecast(gaussian.identify(), 3, {"s0": 9.0}, shocks="s1")


def test_under_t_errors_an_extreme_condition_widens_the_rest():
    """Given one element, the other is t with ν + 1 degrees of freedom and a larger scale."""
    result = fixed(cv.StudentBVAR(DATA, order=2, nu=4), beta=BETA, sigma=SIGMA, nu=4.0)
    mean = joint(1)[0]
    scenario = cv.conditional_forecast(result, 1, {"s0": mean[0] + 8}, seed=0)
    law = stats.t(5, mean[1] + 0.6 * 8, np.sqrt((4 + 64) / 5 * (2 - 0.36)))
    assert_moments(law.cdf(scenario.paths[None, :, 0, 1]), 0.5, np.sqrt(1 / 12))
    tail = 2 * stats.t.sf(8, 4)
    assert scenario.plausibility == pytest.approx(tail, abs=4 * np.sqrt(tail / N))


def test_under_stochastic_volatility_a_large_shock_raises_the_next_variance():
    model = cv.BVARSV(DATA[["s0"]], order=1)
    zeros = {"beta": np.zeros((2, 1)), "mu": [0.0], "h": np.zeros((39, 1))}
    result = fixed(model, phi=[0.9], sigma_h=[0.6], **zeros)
    paths = cv.conditional_forecast(result, 2, {"s0": [8.0, np.nan]}, seed=0).paths
    h = np.linspace(-5, 7, 500)
    weights = softmax(stats.norm.logpdf(h, 0, 0.6) + stats.norm.logpdf(8, 0, np.exp(h / 2)))
    assert_mean(paths[None, :, 1, 0] ** 2, weights @ np.exp(0.9 * h + 0.18))


@over_cases(lambda case: case.family in ("var", "drifting"))
def test_a_condition_drawn_from_the_forecast_leaves_it_as_it_is(case):
    """So each model's scenario has the errors of its own forecast."""
    fit = example(case, order=1).fit(60, n_burn=59, sampler="gibbs", seed=0)
    result = fixed(fit.model, 150, **fit._take(0))
    free = np.concatenate([result.forecast_paths(2, seed=seed) for seed in range(30)])
    given = [
        cv.conditional_forecast(result, 2, {"s0": [path[0, 0], np.nan]}, seed=seed).paths
        for seed, path in enumerate(free[:50])
    ]
    centre, sd = np.median(free, axis=0), free.std(axis=0)
    ours, theirs = (np.arcsinh(np.abs(x - centre) / sd) for x in (np.array(given), free))
    assert_mean(
        ours.mean(axis=1)[None], theirs.mean(axis=0), theirs.std(axis=0) / np.sqrt(len(free))
    )


def test_a_scenario_is_dated_fanned_and_combined(gaussian):
    frame = pd.DataFrame({"s1": [7.0, 7.5]}, index=["2000Q1", "2000Q3"])
    low, high = (cv.conditional_forecast(gaussian, 4, frame + add, seed=0) for add in (0, 1))
    assert low.forecast_frame()["s1", "q05"].loc["2000Q3"] == 7.5
    assert low.forecast().shape == (4, 2, 3)
    assert cv.fan_chart(low).axes[1].lines[1].get_ydata()[1] == 7.0
    records = [cv.MarginalLikelihoodSelection(value) for value in np.log([0.25, 0.75])]
    mixed = cv.bayesian_model_average(low, high, records=records).forecast_paths(4, seed=0)
    assert np.mean(mixed[:, 0, 1] == 8.0) == pytest.approx(0.75, abs=1 / N)


def test_exogenous_paths_reach_the_scenario():
    exog = correlated_series(1, 40, seed=4)
    result = fixed(
        cv.BVAR(DATA, order=2, exog=exog), 5, beta=np.vstack([BETA, [0, 2.0]]), sigma=SIGMA
    )
    low, high = (
        cv.conditional_forecast(result, 1, {"s0": 3}, exog=[[x]], seed=0).paths for x in (0, 1)
    )
    np.testing.assert_allclose(high - low, np.tile([0, 2.0], (5, 1, 1)), atol=1e-12)


@pytest.mark.parametrize(
    ("conditions", "options", "message"),
    [
        ({"gdp": 1.0}, {}, "names 'gdp'"),
        ({"s0": [1.0, 2.0]}, {}, "2 values for 3 steps"),
        ({"s0": {"2005Q1": 1.0}}, {}, "outside the forecast, 2000Q1 to 2000Q3"),
        ({"s0": np.inf}, {}, "infinite"),
        ({"s0": np.nan}, {}, "set 0 cells"),
        ({"s0": 1.0}, {"sd": {"s1": 1.0}}, "only for cells with conditions"),
        ({"s0": {1: 1.0}}, {"sd": {"s0": {2: 1.0}}}, "only for cells with conditions"),
        ({"s0": {4: 1.0}}, {}, "steps 1 to 3"),
        ({"s0": 1.0}, {"shocks": "s0"}, "identify"),
        ([1.0, 2.0, 3.0], {}, "must be like"),
    ],
)
def test_bad_scenarios_are_refused(gaussian, conditions, options, message):
    with pytest.raises(cv.CultivarsError, match=message):
        cv.conditional_forecast(gaussian, 3, conditions, **options)
