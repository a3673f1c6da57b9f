"""Missing values: nowcasts against a Kalman smoother, and the rest of the workflow around them."""

import closed_forms as exact
import numpy as np
import pandas as pd
import pytest
from montecarlo import assert_mean, assert_moments, chains
from samples import correlated_series, quarterly
from scipy import stats
from scipy.special import logsumexp
from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother

import cultivars as cv
from cultivars.kernels.gaps import completed, conditional_of_gaps, draw_gaps
from cultivars.kernels.rows import shock_map

ORDER, FULL = 2, quarterly(correlated_series(3, 90))
RAGGED = FULL.copy()
RAGGED.iloc[:12, 2] = RAGGED.iloc[30:33, 0] = RAGGED.iloc[31] = np.nan
RAGGED.iloc[-2:, 0] = RAGGED.iloc[-1, 1] = np.nan
MODELS = [cv.BVAR, cv.GibbsBVAR, cv.HierarchicalBVAR, cv.StudentBVAR]


def fit(model, n_draws=400, **options):
    return model.fit(n_draws, **{"sampler": "gibbs", "seed": 0} | options)


def smoothed(frame, beta, sigma, ahead=0):
    """Means and variances of all rows, and of `ahead` more, by statsmodels in companion form."""
    k, size = frame.shape[1], ORDER * frame.shape[1]
    presample = frame[:ORDER][::-1]
    spread = 3 * frame.std(ddof=0) / frame.notna().mean()
    variances = (presample.isna() * spread**2).to_numpy().ravel()
    rows = np.vstack([np.full(k, np.nan), frame[ORDER:], np.full((ahead, k), np.nan)])
    smoother = KalmanSmoother(k, size, k)
    smoother.bind(np.ascontiguousarray(rows))
    smoother["design"], smoother["selection"] = np.eye(k, size), np.eye(size, k)
    smoother["transition"] = np.vstack([beta[1:].T, np.eye(size - k, size)])
    smoother["state_intercept"], smoother["state_cov"] = np.r_[beta[0], np.zeros(size - k)], sigma
    smoother.initialize_known(frame.bfill()[:ORDER][::-1].to_numpy().ravel(), np.diag(variances))
    smoother.tolerance = 0
    states = smoother.smooth()
    moments = states.smoothed_state.T, np.diagonal(states.smoothed_state_cov)
    return [np.vstack([x[0].reshape(ORDER, k)[::-1], x[1:, :k]]) for x in moments]


def test_at_fixed_parameters_the_gaps_follow_the_kalman_smoother():
    model, other = cv.BVAR(RAGGED, order=ORDER), fit(cv.BVAR(FULL, order=ORDER))
    beta, sigma, rows = other.beta_draws[0], other.sigma_draws[0].copy(), model._sweep().arrays.rows
    mean, variance = (x[RAGGED.isna()] for x in smoothed(RAGGED, beta, sigma))
    to_shocks = shock_map(model.design.centring.coefficients(beta[None])[0], sigma)
    start = model.design.gaps.guess
    given = completed(rows.values, rows.gaps, start), to_shocks, np.ones((len(rows.values), 3))

    band, shift = conditional_of_gaps(rows.gaps, *given, start)
    lower = sum(np.diag(band[: len(band) - back, back], -back) for back in range(band.shape[1]))
    covariance = np.linalg.inv(lower + np.tril(lower, -1).T)
    np.testing.assert_allclose(start + covariance @ shift, mean, rtol=1e-8)
    np.testing.assert_allclose(np.diag(covariance), variance, rtol=1e-7)

    rng, draws = np.random.default_rng(0), np.tile(start, (4000, 1))
    for draw in draws:
        draw_gaps(rng, rows.gaps, *given, draw)
    assert_moments(draws[None], mean, np.sqrt(variance))


@pytest.fixture(scope="module")
def ragged_fit():
    return fit(cv.BVAR(RAGGED, order=ORDER), 3000, thin=3)


def test_nowcasts_forecasts_and_densities_average_the_smoother(ragged_fit):
    pairs = zip(ragged_fit.beta_draws, ragged_fit.sigma_draws, strict=True)
    means, variances = map(np.array, zip(*(smoothed(RAGGED, *p, 2) for p in pairs), strict=True))
    absent = RAGGED.isna().to_numpy()
    for draws, mean, variance in [
        (ragged_fit.missing_draws, means[:, :-2][:, absent], variances[:, :-2][:, absent]),
        (ragged_fit.forecast_paths(2, seed=0), means[:, -2:], variances[:, -2:]),
    ]:
        assert_moments(((draws - mean) / np.sqrt(variance))[None], 0, 1)
    outcome = means[:, -2:].mean(axis=0) + 1
    densities = stats.norm.pdf(outcome, means[:, -2:], np.sqrt(variances[:, -2:]))
    ours = np.exp(ragged_fit.log_predictive(outcome)[0])
    assert_mean(densities[None], ours, error=ours / np.sqrt(ragged_fit.n_kept))


def test_nowcasts_are_dated_and_named(ragged_fit):
    table = ragged_fit.nowcasts()
    assert list(table.index) == [key for key, absent in RAGGED.isna().stack().items() if absent]
    last = table.loc[pd.Period("2012Q2"), "s1"]
    assert last["q50"] == pytest.approx(np.median(ragged_fit.missing_draws[:, -1]))
    assert "missing[2012Q2, s1]" in ragged_fit.summary().index
    assert ragged_fit.forecast_frame(1).index[0] == pd.Period("2012Q3")
    np.testing.assert_array_equal(ragged_fit.idata["observed_data"]["y"], RAGGED[ORDER:])
    assert [ax.get_title("left") for ax in ragged_fit.plot_nowcasts().axes] == list(RAGGED)
    assert len(ragged_fit.plot_forecast().axes) == 3
    assert fit(cv.BVAR(FULL, order=1)).nowcasts().empty


def test_the_conjugate_model_becomes_a_chain_and_is_judged():
    result = cv.BVAR(RAGGED, order=ORDER).fit(seed=0)
    assert (result.run.sampler, result.convergence().exact) == ("gibbs", False)
    assert result.convergence().converged
    assert not cv.BVAR(RAGGED, order=ORDER).fit(20, seed=0).convergence().converged


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "index",
    [
        FULL.index,
        FULL.index.to_timestamp(),
        pd.date_range("1990-01-31", periods=90, freq="ME"),
        pd.date_range("1990-01-05", periods=90, freq="W-FRI"),
        pd.date_range("1990-01-05", periods=90, freq="D"),
        pd.Index(np.arange(1901, 1991)),
        pd.RangeIndex(90),
    ],
)
def test_a_skipped_date_is_a_missing_row(model, index):
    holed = FULL.set_axis(index)
    holed.iloc[[20, 50, 51]] = np.nan
    skipped, explicit = (fit(model(y, order=ORDER), 20) for y in (holed.dropna(), holed))
    np.testing.assert_array_equal(skipped.beta_draws, explicit.beta_draws)
    assert list(skipped.history.index) == list(index)


def test_exogenous_rows_must_cover_a_skipped_date():
    y, exog = FULL.drop(FULL.index[20]), quarterly(correlated_series(1, 90, seed=5)).add_prefix("z")
    assert fit(cv.BVAR(y, order=1, exog=exog), 20).missing_draws.shape == (15, 3)
    for short in (exog.drop(exog.index[20]), np.delete(exog.to_numpy(), 20, axis=0)):
        with pytest.raises(cv.DataError, match="1995Q1"):
            cv.BVAR(y, order=1, exog=short)


def test_an_irregular_index_and_an_empty_column_are_refused():
    codes = [100 * year + month for year in range(1990, 1995) for month in range(1, 13)]
    with pytest.raises(cv.DataError, match="skips from 199012 to 199101"):
        cv.BVAR(FULL[:60].set_axis(codes), order=1)
    with pytest.raises(cv.DataError, match="'s1' of y has no values"):
        cv.BVAR(FULL.assign(s1=np.nan), order=1)
    with pytest.raises(cv.DataError, match="'s1' of y has too few"):
        cv.BVAR(FULL.assign(s1=FULL["s1"][::4]), order=1).fit()


def test_scales_never_reach_across_a_gap():
    column = RAGGED["s0"]
    rows = pd.concat([column.shift(lag) for lag in range(3)], axis=1).dropna().to_numpy()
    rss = np.linalg.lstsq(np.column_stack([np.ones(len(rows)), rows[:, 1:]]), rows[:, 0])[1][0]
    scale = cv.BVAR(RAGGED, order=ORDER).terms.scales[0]
    assert scale == pytest.approx(np.sqrt(rss / (len(rows) - 3)))


def test_evidence_and_lag_choice_use_the_longest_complete_block_and_say_so(ragged_fit):
    block, said = RAGGED[33:-2], "longest run of complete rows: 55 of 90, 1998Q2 to 2011Q4"
    y = block.to_numpy()
    expected = exact.update(exact.minnesota(y, ORDER), *exact.lagged(y, ORDER)).evidence
    with pytest.warns(cv.CultivarsWarning, match=said):
        record = cv.marginal_likelihood(ragged_fit)
    assert (record.log_value, record.nobs) == (pytest.approx(expected), 53)
    assert record.source.endswith("1998Q2 to 2011Q4")
    with pytest.warns(cv.CultivarsWarning, match=said):
        assert ragged_fit.log_marginal_likelihood == pytest.approx(expected)
    for table in (cv.lag_table, cv.evidence_table):
        with pytest.warns(cv.CultivarsWarning, match=said):
            pd.testing.assert_frame_equal(table(RAGGED, max_order=3), table(block, max_order=3))


def test_the_lag_table_scores_a_common_sample():
    y = FULL.to_numpy()
    expected = [
        exact.update(exact.minnesota(y[3 - p :], p, persistence=0), *exact.lagged(y[3 - p :], p))
        for p in (1, 2, 3)
    ]
    values = np.array([belief.evidence for belief in expected])
    table = cv.lag_table(FULL, max_order=3, prior=cv.NormalInverseWishartPrior(persistence=0))
    np.testing.assert_allclose(table["log_evidence"], values)
    np.testing.assert_allclose(table["probability"], np.exp(values - logsumexp(values)))


def test_the_lag_table_passes_options_on():
    options = {"exog": correlated_series(1, 90, seed=5), "volatility_break": "2010Q1"}
    table = cv.lag_table(FULL, max_order=3, model=cv.HierarchicalBVAR, **options)
    alone = cv.HierarchicalBVAR(FULL[2:], order=1, **options | {"exog": options["exog"][2:]})
    assert table.loc[1, "log_evidence"] == pytest.approx(alone.log_marginal_likelihood())


def test_checks_leave_out_the_same_cells_of_each_replication(ragged_fit):
    check = cv.posterior_predictive_check(ragged_fit, statistics=["mean", len], seed=0)
    np.testing.assert_allclose(check.observed, [RAGGED[2:].mean(), RAGGED[2:].count()])
    assert np.all(check.replicated[:, 1] == RAGGED[2:].count().to_numpy())
    assert np.isfinite(cv.prior_predictive_check(ragged_fit.model, seed=0).observed).all()


def test_backtests_pass_gaps_on_and_skip_unknown_outcomes():
    with pytest.warns(cv.CultivarsWarning, match="2 of 10 origins .* '2012Q1', '2012Q2'"):
        backtest = cv.Backtest(RAGGED, lambda rows: fit(cv.BVAR(rows, order=1), 100), start=80)
    assert np.isfinite(losses := backtest.run(seed=0).losses("log")).all()
    assert losses.shape == (8, 3)


def test_ragged_fits_stack(ragged_fit):
    other = fit(cv.StudentBVAR(RAGGED, order=1))
    with pytest.warns(cv.CultivarsWarning, match="missing outcome"):
        stack = cv.stacking({"normal": ragged_fit, "t": other}, start=80, n_draws=100, seed=0)
    assert np.isfinite(stack.forecast(2, seed=0)).all()
    with pytest.raises(cv.SpecificationError, match="latent"):
        cv.stacking({"normal": ragged_fit.idata, "t": ragged_fit.idata})
    assert chains(other, "missing").shape == (1, 300, RAGGED.isna().sum(axis=None))


def test_a_skipped_number_keeps_its_place_among_reversed_rows():
    newest_first = FULL[::-1].reset_index(drop=True).drop(20)
    assert set(cv.BVAR(newest_first[::-1], order=1).design.gaps.dates) == {69}
    with pytest.raises(cv.DataError, match="skips from 19 to 21"):
        cv.BVAR(newest_first.sample(frac=1, random_state=0), order=1)


def test_fits_with_a_late_start_average_and_stack():
    late = FULL.copy()
    late.iloc[:60, 2] = np.nan
    fits = [fit(cv.BVAR(late, order=1, prior=cv.NormalInverseWishartPrior(t))) for t in (0.1, 0.5)]
    with pytest.warns(cv.CultivarsWarning, match="complete rows"):
        values = [result.log_marginal_likelihood for result in fits]
    with pytest.warns(cv.CultivarsWarning, match="complete rows"):
        weights = cv.bayesian_model_average(*fits).weights
    np.testing.assert_allclose(weights, np.exp(values - logsumexp(values)))
    assert sum(
        cv.stacking(dict(zip("ab", fits, strict=True)), n_draws=60).weights
    ) == pytest.approx(1)
