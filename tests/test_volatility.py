"""SV and UCSV, and the blocks that they share with the multivariate models."""

import numpy as np
import pandas as pd
import pytest
from montecarlo import FALSE_ALARM, assert_mean, assert_moments, assert_same_moments, chains
from scipy import stats
from scipy.special import softmax
from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother

import cultivars as cv
from cultivars.kernels import banded, mixture, states, volatility
from cultivars.kernels.variates import draw_opposite
from cultivars.kernels.volatility_filter import Linear, log_likelihoods
from cultivars.kernels.volatility_parameters import VolatilityPrior


def returns(n=300, seed=0, rho=0.0):
    rng = np.random.default_rng(seed)
    shocks, h = rng.standard_normal(n), np.zeros(n)
    for t in range(1, n):
        h[t] = 0.95 * h[t - 1] + 0.3 * (rho * shocks[t - 1] + np.sqrt(1 - rho**2) * rng.normal())
    return pd.Series(np.exp(h / 2) * shocks, pd.bdate_range("2001-01-01", periods=n), name="fx")


@pytest.fixture(scope="module")
def levered():
    return cv.SV(returns(600, rho=-0.7), errors="t", leverage=True).fit(8000, thin=2, seed=0)


def test_the_band_routines_equal_dense_ones():
    rng = np.random.default_rng(0)
    root = np.tril(np.triu(rng.random((9, 9)), -3)) + np.eye(9)
    band = np.array([np.pad(np.diag(root @ root.T, -d), (0, d)) for d in range(4)]).T.copy()
    banded.band_cholesky(band)
    solved = (vector := rng.random(9)).copy()
    banded.band_solve_lower(band, solved)
    banded.band_solve_transposed(band, solved)
    np.testing.assert_allclose(solved, np.linalg.solve(root @ root.T, vector))


def test_the_state_path_block_equals_a_kalman_smoother():
    rng, (dates, seen, n) = np.random.default_rng(0), (12, 2, 3)
    walk = states.Walk(
        rng.normal(size=(dates, seen, n)), rng.normal(size=(dates, seen)), 0.5 * np.eye(n)
    )
    gaps = []
    for steps in rng.gamma(2, 1, (2, dates - 1)):
        smoother = KalmanSmoother(seen, n, n)
        smoother.bind(walk.targets)
        smoother["design"], smoother["obs_cov"] = walk.loadings.transpose(1, 2, 0), np.eye(seen)
        smoother["transition"] = smoother["selection"] = np.eye(n)
        smoother["state_cov"] = np.eye(n)[..., None] / np.append(steps, 1)
        smoother.initialize_known(np.zeros(n), 2 * np.eye(n))
        expected, posterior = smoother.smooth(), states.factored(walk, steps)
        gaps.append(expected.llf - posterior.log_likelihood)
    assert gaps[0] == pytest.approx(gaps[1])
    draws = np.array([[states.draw_path(rng, posterior) for _ in range(4000)]])
    assert_moments(
        draws, expected.smoothed_state.T, np.sqrt(np.diagonal(expected.smoothed_state_cov))
    )


def test_the_filter_over_many_trials_equals_a_dense_normal():
    rng, n = np.random.default_rng(0), 70
    z, v, trials = (
        rng.normal(size=n),
        rng.uniform(0.1, 7, n),
        rng.uniform(0.1, 0.9, (16, 3)) * [1, 1, 0],
    )
    ours = log_likelihoods(Linear(z, v, np.zeros(n), np.zeros(n), np.nan), trials) @ [1, 0.4, -0.08]
    lags = np.abs(np.subtract.outer(range(n), range(n)))
    for value, (phi, sigma, _) in zip(ours, trials, strict=True):
        covariance = sigma**2 / (1 - phi**2) * phi**lags + np.diag(v)
        expected = stats.multivariate_normal.logpdf(z - 0.4, cov=covariance)
        assert value - n / 2 * np.log(2 * np.pi) == pytest.approx(expected)


@pytest.mark.parametrize("x", [-40.0, -3.21, 1.7, 3.4, 20.0])
def test_indicators_are_drawn_with_the_probabilities_that_the_correction_uses(x):
    drawn = mixture.draw_indicators(np.random.default_rng(0), np.full(20_000, x), np.zeros(20_000))
    shares = np.array([mixture.probability(x, np.uint8(s)) for s in range(len(mixture.MEANS))])
    assert shares.sum() == pytest.approx(1)
    for count, share in zip(np.bincount(drawn, minlength=len(shares)), shares, strict=True):
        assert stats.binomtest(count, 20_000, min(share, 1)).pvalue > FALSE_ALARM / len(shares)


def test_the_opposite_draw_keeps_its_probabilities():
    rng, logs, keys = (
        np.random.default_rng(0),
        np.log([0.1, 0.5, 0.15, 0.25]),
        np.array([2.0, 0, 3, 1]),
    )
    counts = np.zeros(4)
    for start in rng.choice(4, 20_000, p=softmax(logs)):
        order = np.roll(np.arange(4), -start)
        counts[order[draw_opposite(rng, logs[order], keys[order])]] += 1
    assert stats.chisquare(counts, 20_000 * softmax(logs)).pvalue > FALSE_ALARM


@pytest.mark.parametrize("shock", [1e-9, 1.0, 40.0])
def test_the_block_is_exact_where_the_mixture_is_not(shock):
    """Two dates by quadrature, under a prior so tight that the error stays far in a tail."""
    rng, prior = np.random.default_rng(0), VolatilityPrior(0.0, 0.05)
    squares, h, draws = np.array([shock, 1.0]) ** 2, np.zeros(2), np.empty((20_000, 2))
    for draw in draws:
        volatility.draw_volatility(rng, prior, 0.0, squares, squares[:0], (0.0, 1.0, 0.2, 0.0), h)
        draw[:] = h
    grid = np.stack(np.meshgrid(*[np.linspace(-2, 5, 400)] * 2), axis=-1).reshape(-1, 2)
    logs = -(grid[:, 0] ** 2) / 0.1 - np.diff(grid)[:, 0] ** 2 / 0.08
    weights = softmax(logs - np.sum(grid + squares * np.exp(-grid), axis=1) / 2)
    assert_moments(
        draws[None, 500:], weights @ grid, np.sqrt(weights @ (grid - weights @ grid) ** 2)
    )


def test_a_long_sample_with_a_crash_still_moves():
    y = returns(30_000).to_numpy().copy()
    y[9000] = 60.0
    result = cv.SV(y).fit(200, n_burn=100, thin_paths=1000, seed=0)
    assert np.mean(np.diff(result.sigma_draws) != 0) > 0.3
    assert result.sigma_draws.mean() == pytest.approx(0.3, abs=0.05)


def test_units_and_exact_zeros():
    percent = returns().round(3)
    percent.iloc[10:200:19] = 0.0
    fits = [cv.SV(percent / units).fit(8000, thin=4, seed=units) for units in (1, 100)]
    assert fits[0].n_zeros == (percent == 0).sum() >= 10
    assert f"taken as rounded: {fits[0].n_zeros}" in repr(fits[0])
    assert np.abs(fits[0].unrounded_draws).max() < percent[percent != 0].abs().min() / 2
    assert_same_moments(
        chains(fits[0], "h")[..., ::19], chains(fits[1], "h")[..., ::19] + 2 * np.log(100)
    )
    assert cv.SV(percent - percent.mean()).fit(8, seed=0).n_zeros == fits[0].n_zeros


def test_leverage_is_recovered(levered):
    assert abs(levered.rho_draws.mean() + 0.7) < 3 * levered.rho_draws.std() < 0.4


def test_forecasts_simulate_the_volatility_forward(levered):
    draws = levered._parameters
    mu, phi, sigma, rho, h = *map(draws.get, ("mu", "phi", "sigma", "rho")), draws["h"][:, -1]
    shock = (levered.observed[-1, 0] - draws["const"]) * np.exp(-h / 2)
    variance = np.exp(mu + phi * (h - mu) + sigma * rho * shock + sigma**2 * (1 - rho**2) / 2)
    paths = np.array([levered.forecast_paths(2, seed=seed)[..., 0] for seed in range(10)])
    errors = paths - draws["const"][:, None]
    assert_mean(errors[..., 0] ** 2 / variance, 1)
    assert np.corrcoef(errors[..., 0].ravel(), np.abs(errors[..., 1]).ravel())[0, 1] < -0.03


def test_thinned_paths_keep_their_dates_and_the_same_forecasts(tmp_path):
    model = cv.SV(y := returns(103))
    whole, thinned, last = (model.fit(100, seed=0, thin_paths=n) for n in (1, 10, "last"))
    np.testing.assert_array_equal(thinned.h_draws, whole.h_draws[:, 2::10])
    assert list(thinned.idata["posterior"].indexes["path_time"]) == list(y.index[2::10])
    pd.testing.assert_frame_equal(thinned.path_frame(), whole.path_frame()[2::10])
    last.save(tmp_path / "fit.nc")
    last = cv.load(tmp_path / "fit.nc")
    assert last.h_draws.shape == (75, 1)
    np.testing.assert_array_equal(last.forecast_paths(seed=0), whole.forecast_paths(seed=0))
    with pytest.raises(cv.SpecificationError, match="thin_paths"):
        cv.SV(returns(30_000)).fit(10**6)
    with pytest.raises(cv.SpecificationError, match="has no paths"):
        cv.BVAR(y, order=1).fit(thin_paths=2)


def test_paths_are_dated_and_plotted(levered):
    frame = levered.path_frame(quantiles=[0.5])
    np.testing.assert_allclose(frame["q50"], np.median(np.exp(levered.h_draws / 2), axis=0))
    assert frame.index.equals(returns(600).index)
    [ax] = levered.plot_path().axes
    np.testing.assert_allclose(ax.lines[0].get_ydata(), frame["q50"])
    assert {"mu", "phi", "sigma", "rho", "nu", "h[599]"} <= set(levered.convergence().names)


def test_the_prior_check_passes_its_settings_through():
    def spread(**settings):
        check = cv.prior_predictive_check(
            model, statistics=["sd", "acf1", "arch1"], seed=0, **settings
        )
        return np.median(check.replicated[..., 0], axis=0)

    model = cv.SV(returns(), mean="zero")
    assert spread(prior_mu=(6, 1e-4), prior_sigma2=(1, 1e6))[0] == pytest.approx(
        np.exp(3), rel=0.02
    )
    assert spread(prior_phi=(200, 4))[2] > 0.1 > spread(prior_phi=(100, 100))[2]


def test_ucsv_forecasts_add_the_trend_and_the_noise():
    rng = np.random.default_rng(0)
    y = rng.normal(0, 0.3, 120).cumsum() + rng.normal(0, 0.6, 120)
    result = cv.UCSV(y).fit(4000, seed=0)
    growth, last = np.exp(0.2**2 / 2 * np.arange(1, 5)), np.exp(result.h_draws[:, -1])
    variances = last[:, :1] * growth + last[:, 1:] * growth.cumsum()
    errors = result.forecast_paths(4, seed=0)[..., 0] - result.trend_draws[:, -1:]
    assert_moments((errors / np.sqrt(variances))[None], 0, 1)
    assert [ax.get_title("left") for ax in result.plot_path("volatility").axes] == [
        "volatility: noise",
        "volatility: trend",
    ]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda y: cv.SV(y, errors="t", nu=cv.NuGrid()), "nu above 2"),
        (lambda y: cv.SV(y, errors="t", nu=2), "nu above 2"),
        (lambda y: cv.SV(y, nu=5), 'needs errors="t"'),
        (lambda y: cv.SV(y, mean="none"), "mean must be one of"),
        (lambda y: cv.SV(y, prior_phi=5), "prior_phi must be a pair"),
        (lambda y: cv.SV(y, prior_mu=(0, -1)), "prior_mu must be finite and positive"),
        (lambda y: cv.SV(pd.concat([y, y**2], axis=1, keys=["a", "b"])), "takes one series"),
        (lambda y: cv.SV(y.mask(y.index == "2001-01-10")), "'fx' of y is missing at 2001-01-10"),
        (lambda y: cv.SV(0 * y), "'fx' of y is constant"),
        (lambda y: cv.UCSV(y, vol_of_vol="learned"), 'if not "estimated"'),
        (lambda y: cv.UCSV(y[:3]), "at least 4"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(cv.CultivarsError, match=message):
        make(returns(30)).fit(4)
