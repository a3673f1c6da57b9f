"""AutoBVAR: what it chooses on known worlds, its parts against brute force, and its result."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from montecarlo import assert_same_moments
from scipy import stats
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

import cultivars as cv
from cultivars.multivariate.auto import choice, filtering, holdout, noise, tuning, weights
from cultivars.multivariate.auto.sample import Sample


def simulated(lags, rows=160, sd=1.0, seed=0):
    """Independent autoregressions; `lags` is (order, k)."""
    lags = np.array(lags, float)
    y = sd * np.random.default_rng(seed).standard_normal((rows, lags.shape[1]))
    for t in range(len(lags), rows):
        y[t] += np.sum(lags * y[t - len(lags) : t][::-1], axis=0)
    dates = pd.period_range("1970Q1", periods=rows, freq="Q")
    return pd.DataFrame(y, dates, list("abcdefgh")[: y.shape[1]])


def tuned(y):
    return tuning.tune(Sample.checked(y, None).widest_design())


@pytest.fixture(scope="module")
def stormy():
    """The second series has calm and stormy spells, and both have one outlier."""
    sd = np.column_stack([np.ones(130), np.repeat([1, 8, 0.5, 6, 0.3], 26)])
    y = simulated([[0.2, 0.9]], 130, sd)
    y.loc["1995Q1"] += [15, 60]
    return y


@pytest.fixture(scope="module")
def fit(stormy):
    return cv.AutoBVAR(stormy).fit(seed=0)


def test_the_prior_has_the_stated_sds():
    prior = cv.SeriesMinnesotaPrior({"b": 0.6, "a": 0.4}, [0.1, 0.2], [1, 2], [0, 1])
    model = cv.GibbsBVAR(simulated([[0, 0]], sd=[1, 30]), order=2, prior=prior)
    a, b = model.context.scales
    expected = [[20 * a, 20 * b], [0.4, 0.2 * b / a], [0.1 * a / b, 0.6]]
    expected += [[0.2, 0.05 * b / a], [0.05 * a / b, 0.15]]
    assert np.sqrt(model.terms.variance) == pytest.approx(np.array(expected))
    assert model.terms.mean[1:3].tolist() == [[0, 0], [0, 1]]


def test_prior_impact_is_the_variance_of_the_impact_matrix(stormy):
    model = cv.BVARSV(stormy, order=1, prior_impact=0.25)
    first, second = model.context.scales
    draws = model.prior_draws(400, seed=0)["impact"][:, 0] * first / second
    assert stats.kstest(draws, stats.norm(0, 0.5).cdf).pvalue > 1e-3


def test_grid_evidence_is_the_normal_marginal_density():
    y, rng = simulated([[0.5, 0.9]], 40), np.random.default_rng(1)
    design = Sample.checked(y, rng.standard_normal(40)).design(3)
    context, precisions = design.context(None), rng.uniform(0.5, 2, (37, 2))
    x, targets = np.split(design.rows, [8], axis=1)
    evidence = tuning.grid_evidence(x, targets, precisions, context)
    for i, d, o, c, r, p in rng.integers(evidence.shape, size=(12, 6)):
        settings = tuning.OWN[o], tuning.CROSS[c], tuning.DECAY[d], tuning.PERSISTENCE[r]
        prior = cv.SeriesMinnesotaPrior(*settings)
        variance = prior.coefficient_variance(context)[:, i] * (context.lag <= p + 1)
        covariance = x * variance @ x.T + np.diag(1 / precisions[:, i])
        exact = stats.multivariate_normal(x @ prior.coefficient_mean(context)[:, i], covariance)
        constant = np.log(precisions[:, i] / (2 * np.pi)).sum() / 2
        assert evidence[i, d, o, c, r, p] + constant == pytest.approx(exact.logpdf(targets[:, i]))


def test_each_series_gets_its_own_persistence():
    persistence = tuned(simulated([[0, 1, 0, 1]], 300)).prior.persistence
    assert np.round(list(persistence.values())).tolist() == [0, 1, 0, 1]


def test_lags_follow_the_data():
    assert tuned(simulated([[0, 0]], 300)).order == 1
    assert tuned(simulated([[0.2, 0.2], [0, 0], [0, 0], [0.6, 0.6]], 300)).order >= 4
    seasonal = simulated(np.eye(12)[:, -1:] * 0.7, 300)
    assert tuned(seasonal.set_axis(pd.period_range("1990-01", periods=300, freq="M"))).order >= 12


def test_only_a_series_that_follows_another_gets_loose_cross_lags():
    y = simulated([[0, 0, 0]], 300)
    y["c"] += 0.8 * y["a"].shift(fill_value=0)
    cross = tuned(y).prior.cross
    assert cross["c"] > 2 * max(cross["a"], cross["b"])


def test_heavy_tails_alone_are_not_taken_for_volatility():
    rng = np.random.default_rng(0)
    scores = np.array([noise.clustering(rng.standard_t(3, 200)) for _ in range(200)])
    assert np.mean(scores > 3) < 0.03
    assert noise.clustering(rng.standard_normal(200) * np.repeat([1, 3], 100)) > 3


def test_the_filter_agrees_with_particles():
    """With these steps the normal approximation to h costs a few hundredths a row at most."""
    rng, mu, phi, sigma, nu = np.random.default_rng(0), np.array([0.0, 2]), 0.95, 0.3, 6.0
    shocks = rng.standard_normal((30, 2)) * np.exp(mu / 2) * np.repeat([1, 3, 0.5], 10)[:, None]
    draws = {"mu": mu[None], "phi": phi, "sigma_h": sigma, "nu": np.array([nu]), "h": [[mu]]}
    draws = {name: np.array(value) for name, value in draws.items()}
    logs = filtering._filtered(shocks[None], np.ones(30, bool), draws)[0]
    h, exact, law = np.tile(mu, (50_000, 1)), [], stats.multivariate_t([0, 0], (nu - 2) / nu, nu)
    for shock in shocks:
        h = mu + phi * (h - mu) + sigma * rng.standard_normal(h.shape)
        each = law.logpdf(shock * np.exp(-h / 2)) - h.sum(axis=1) / 2
        exact.append(logsumexp(each) - np.log(len(h)))
        h = h[rng.choice(len(h), len(h), p=softmax(each))]
    assert np.abs(logs - exact).mean() < 0.03


def test_the_first_held_out_score_is_the_members_own_density(fit, stormy):
    sample = Sample.checked(stormy, None)
    for candidate in fit.choice.tried:
        member = candidate.model(sample.rows(0, 120)).fit(80, n_burn=40, sampler="gibbs", seed=0)
        design = sample.design(candidate.order, candidate.series)
        score = filtering.later_log_densities(member, design, slice(120 - candidate.order, None))[0]
        outcome = stormy[120:121]
        own = np.exp([member.log_predictive(outcome, seed=seed)[1][0] for seed in range(20)])
        assert np.exp(score) == pytest.approx(own.mean(), abs=4 * stats.sem(own) + 1e-3 * own[0])


def test_held_out_scores_do_not_look_ahead(fit, stormy):
    changed = stormy.copy()
    changed.iloc[-20] += 5
    before, after = (
        holdout.held_out_scores(Sample.checked(y, None), fit.choice.tried[:3])
        for y in (stormy, changed)
    )
    assert np.array_equal(before[:-20], after[:-20]) and np.all(before[-20] != after[-20])


def test_weights_are_the_mode_under_their_prior():
    scores = np.random.default_rng(0).normal([0, 0.5, -0.3], 1, (60, 3))
    prior = np.array([8.0, 2, 8])

    def loss(logits):
        w = softmax(logits)
        return -np.log(np.exp(scores) @ w).sum() - prior @ np.log(w)

    found = weights.posterior_mode(np.exp(scores), prior)
    assert found == pytest.approx(softmax(minimize(loss, np.zeros(3)).x), abs=1e-4)


def test_weights_keep_close_rivals_and_drop_the_beaten_and_the_unscored():
    scores = np.random.default_rng(0).normal([0, -0.05, -2, np.nan], 0.5, (60, 4))
    found = weights.mixture_weights(scores, np.ones(4, bool))
    assert found[:2].min() > 0.25 and found[2:].tolist() == [0, 0]


def test_the_error_model_follows_the_data(fit):
    table = fit.candidates
    assert table.groupby("volatility")["weight"].sum()["stochastic"] > 0.8
    assert set(table["errors"]) == {"t"} and table["weight"].sum() == pytest.approx(1)
    assert any("stormy spells in 'b'" in reason for reason in fit.reasons)
    assert fit.date_weights.idxmin() == pd.Period("1995Q1") and fit.date_weights.min() < 0.2
    calm = cv.AutoBVAR(simulated([[0.5, 0.5]], 110)).choose().candidates
    assert calm.groupby("volatility")["weight"].sum()["constant"] > 0.5
    assert calm.loc["normal", "weight"] > 0


def test_after_a_break_in_the_coefficients_recent_windows_take_the_weight():
    y = pd.concat([simulated([[0.9, 0.9]], 200)[:100], simulated([[-0.8, -0.8]], 200)[100:]])
    table = cv.AutoBVAR(y).choose().candidates
    assert table["weight"][table["rows"] != "all"].sum() > 0.6


def test_the_result_is_the_mixture_of_its_members_in_the_users_order(fit, stormy):
    assert ("b", "a") in [member.names for member in fit.results]
    outcome = pd.DataFrame({"a": [0.3], "b": [stormy["b"].iloc[-1]]})
    members = [member.log_predictive(outcome, seed=0)[1][0] for member in fit.results]
    joint = fit.log_predictive(outcome, seed=0)[1][0]
    assert joint == pytest.approx(logsumexp(members, b=fit.weights), abs=0.05)
    assert fit.forecast_paths(3, seed=0).shape == (fit.n_kept, 3, 2) == (4000, 3, 2)
    assert fit.forecast_frame(2, seed=0).index[0] == stormy.index[-1] + 1
    scenario = cv.conditional_forecast(fit, 2, {"b": 7.0}, seed=0).forecast_paths(2, seed=0)
    assert scenario[..., 1] == pytest.approx(7) and scenario[..., 0].std() > 0.5
    assert fit.convergence().converged and "forecast[8, b]" in fit.summary().index
    assert "beta" in fit.idata.posterior and fit.nobs == len(fit.date_weights)
    assert fit.best is fit.results[fit.weights.argmax()]
    cv.posterior_predictive_check(fit.best, seed=0)


def test_chains_that_disagree_are_run_longer_and_then_reported(fit, stormy, monkeypatch):
    monkeypatch.setattr(choice, "STRETCHES", (1, 2))
    monkeypatch.setattr(cv.ConvergenceTest, "converged", False)
    with pytest.warns(cv.ConvergenceWarning, match="Run longer"):
        assert fit.choice.fit(stormy, n_chains=1, seed=0).best.run.thin == 2


def test_files_and_pickles_bring_back_the_fit(fit, stormy, tmp_path):
    small = fit.choice.fit(stormy, 60, seed=0)
    small.save(tmp_path / "fit.nc")
    for copy in cv.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(small)):
        assert np.array_equal(copy.forecast_paths(seed=1), small.forecast_paths(seed=1))
        assert repr(copy) == repr(small) and copy.date_weights.equals(small.date_weights)
        assert copy.choice.tried == small.choice.tried


def test_units_and_shifts_change_nothing_but_monte_carlo_error(stormy):
    y, scale, shift = stormy[:80], np.array([1000, 0.01]), np.array([-5e4, 10])
    plain, moved = (cv.AutoBVAR(data).fit(2000, seed=0) for data in (y, y * scale + shift))
    assert moved.choice.tried == plain.choice.tried
    changes = moved.candidates["score"] - plain.candidates["score"]
    assert changes["constant"] == pytest.approx(-np.log(scale.prod()))
    paths = plain.forecast_paths(2, seed=0), (moved.forecast_paths(2, seed=1) - shift) / scale
    assert_same_moments(*(np.arcsinh(p.reshape(2, -1, 2, 2)) for p in paths))


def test_a_choice_is_refitted_in_a_backtest(stormy):
    chosen = cv.AutoBVAR(stormy[:70]).choose()
    refit = chosen.fit(stormy[:75][["b", "a"]], 40, seed=0)
    assert refit.names == ("b", "a") and refit.candidates.equals(chosen.candidates)
    run = cv.Backtest(stormy[:73], lambda rows: chosen.fit(rows, 40, seed=0), start=70).run(seed=0)
    assert np.isfinite(run.losses("log", joint=True)).sum() == 3
    with pytest.raises(cv.DataError, match="choose again"):
        chosen.fit(stormy[["a"]])


def test_exog_is_lined_up_in_every_window():
    y, x = simulated([[0.3, 0]], 130), simulated([[0]], 130, seed=1).add_prefix("x")
    y["a"] += 20 * x["xa"]
    y["b"] += 20 * x["xa"]
    fit = cv.AutoBVAR(y, exog=x).fit(100, seed=0)
    assert fit.candidates["score"].min() > -8 and "80" in set(fit.candidates["rows"])
    assert fit.forecast(1, seed=0, exog=[[2.0]])[0, 1, 1] == pytest.approx(40, abs=1)
    assert np.isfinite(fit.summary()["rhat"]).all()


def test_a_window_in_which_a_dummy_is_zero_is_not_tried():
    dummy = (np.arange(130) < 20).astype(float)
    assert set(cv.AutoBVAR(simulated([[0.5]], 130), exog=dummy).choose().candidates["rows"]) == {
        "all"
    }


def with_gaps(rows, column):
    y = simulated([[0.5, 1]], 80)
    y.iloc[rows, column] = np.nan
    return y


@pytest.mark.parametrize(
    "y",
    [
        simulated([[0.5]], 25)["a"].to_numpy(),
        simulated([[0.5] * 8], 25),
        simulated([[0.5, 1]], 4),
        simulated([[0.5, 1]], 40).set_axis(range(1950, 1990)),
        with_gaps([0, 50, -2, -1], 1),
        with_gaps(slice(70), 0),
        with_gaps(slice(30, None), 0),
    ],
    ids=["one series", "wide", "four rows", "annual", "ragged", "late start", "early end"],
)
def test_awkward_samples_give_a_forecast(y):
    fit = cv.AutoBVAR(y).fit(60, seed=0)
    low, _, high = fit.forecast(2, seed=0).T
    assert np.all(low < high) and fit.weights.sum() == pytest.approx(1)
    assert not any("nan" in reason for reason in fit.reasons)


def test_bad_input_is_refused_before_any_work(stormy):
    with pytest.raises(cv.DataError, match="4 values in a row, and column 'a'"):
        cv.AutoBVAR(with_gaps(slice(None, None, 2), 0))
    model = cv.AutoBVAR(stormy)
    for settings in {"n_draws": 10, "n_burn": 10}, {"seed": "x"}:
        with pytest.raises(cv.SpecificationError):
            model.fit(**settings)
    assert "_choice" not in vars(model)


def test_names_stay_text_in_html():
    fit = cv.AutoBVAR(simulated([[0.5]], 30).set_axis(["<script>"], axis=1)).fit(40, seed=0)
    assert "<script>" in repr(fit) and "&lt;script&gt;" in fit._repr_html_()
    assert "<script>" not in fit._repr_html_()


def test_pymc_is_not_imported():
    fit = "cv.AutoBVAR(cv.load_example('us_macro')[:30]).fit(40, seed=0).summary()"
    code = f"import sys, cultivars as cv; {fit}; assert 'pymc' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def monthly(**columns):
    frame = pd.DataFrame(columns)
    return frame.set_axis(pd.period_range("2000-03", periods=len(frame), freq="M"))


def test_a_december_peak_is_forecast_and_not_discounted():
    errors = simulated([[0, 0]], 96).to_numpy()
    y = monthly(sales=100 + errors[:, 0], other=errors[:, 1])
    y["sales"] += 10 * (y.index.month == 12)
    fit = cv.AutoBVAR(y).fit(600, seed=0)
    median = fit.forecast_frame(14, seed=0)["sales", "q50"]
    assert np.abs(median - 100 - 10 * (median.index.month == 12)).max() < 1.5
    assert np.isfinite(fit.candidates["score"]).all()
    assert "seasonal pattern in 'sales'," in repr(fit)
    dummies = pd.get_dummies(y.index.month, drop_first=True).set_axis(y.index).add_prefix("m")
    assert "seasonal" not in repr(cv.AutoBVAR(y, exog=dummies).choose())


def test_seasonal_dummies_are_those_that_exog_could_give():
    y = monthly(a=simulated([[0.5]], 40).to_numpy()[:, 0])
    dates = pd.period_range(y.index[0], periods=54, freq="M")
    dummies = pd.get_dummies(dates.month, drop_first=True).set_axis(dates).add_prefix("m")
    own, given = cv.BVAR(y, order=2, trend="cs"), cv.BVAR(y, order=2, exog=dummies[:40])
    np.testing.assert_allclose(
        own.fit(20, seed=0).forecast_paths(14, seed=0),
        given.fit(20, seed=0).forecast_paths(14, seed=0, exog=dummies[40:]),
    )
    first, second = (m.build().point_logps(round_vals=8, mode="FAST_COMPILE") for m in (own, given))
    assert first == second
    with pytest.raises(cv.DataError, match="monthly or quarterly"):
        cv.BVAR(y.to_numpy(), order=1, trend="cs").fit()


@pytest.mark.parametrize("rest", [40, 84])
def test_a_rate_at_its_floor_keeps_its_uncertainty(rest):
    errors = simulated([[0, 1]], 130 + rest).to_numpy()
    y = monthly(x=errors[:, 0], rate=np.r_[4 + 0.2 * errors[:130, 1], [0.25] * rest])
    fit = cv.AutoBVAR(y).fit(600, seed=0)
    low, high = fit.forecast_frame(12, seed=0)["rate"].iloc[-1][["q05", "q95"]]
    assert high - low > 0.2
    assert "equal values in a row in 'rate'" in repr(fit)


def test_a_late_event_dummy_leaves_the_rows_held_out_and_a_short_series_is_named():
    y = monthly(a=simulated([[0.5]], 70).to_numpy()[:, 0])
    event = monthly(event=1.0 * (np.arange(70) == 65))
    assert "35 held-out rows" in repr(cv.AutoBVAR(y, exog=event).choose())
    y["new"] = np.r_[[np.nan] * 62, simulated([[0]], 8, seed=1).to_numpy()[:, 0]]
    assert "few values of 'new'" in repr(cv.AutoBVAR(y).choose())
