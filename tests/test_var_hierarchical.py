"""Hyperparameters and volatility breaks, against quadrature over dense formulas."""

import closed_forms as exact
import numpy as np
import pandas as pd
import pytest
from montecarlo import assert_mean, assert_moments, chains, critical_z
from samples import correlated_series, quarterly, running_example, simulate_var
from scipy import stats
from scipy.special import logsumexp, softmax

import cultivars as cv

NO_DUMMIES = {"sum_of_coefficients": False, "dummy_initial_observation": False}
TIGHTNESS, DUMMY = stats.gamma(1.640388, scale=0.312311), stats.gamma(2.618034, scale=0.618034)


def test_the_hyperpriors_have_the_stated_modes_and_sds():
    for prior, mode, sd in ((TIGHTNESS, 0.2, 0.4), (DUMMY, 1, 1)):
        assert (prior.mean() - prior.kwds["scale"], prior.std()) == pytest.approx((mode, sd), 1e-5)
    draws = cv.HierarchicalBVAR(running_example(), order=1).prior_draws(3000, seed=0)
    for name, prior in (("tightness", TIGHTNESS), ("soc", DUMMY), ("dio", DUMMY)):
        assert_moments(draws[name][None], prior.mean(), prior.std())


def assert_evidence(record, expected, error=0.0):
    assert abs(record.log_value - expected) < critical_z(1) * np.hypot(record.mcse, error)
    assert record.mcse < 0.05


@pytest.mark.parametrize("method", [None, "bridge", "mhm"])
def test_the_reference_figures(method):
    result = cv.HierarchicalBVAR(running_example()[1:], order=1, **NO_DUMMIES).fit(seed=0)
    assert_mean(chains(result, "tightness"), 0.3183, error=1e-4)
    assert_evidence(cv.marginal_likelihood(result, method, seed=0), -483.027, error=1e-3)
    assert list(result.hyperparameters.index) == ["tightness"]


def test_all_three_hyperparameters_against_quadrature():
    y = correlated_series(2, 40)
    axes = [np.linspace(-3.5, 1, 14), *[np.linspace(-4, 2.6, 14)] * 2]
    points = np.exp(np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3))
    fits = [
        exact.update(
            exact.update(exact.minnesota(y, 2, t), *exact.dummy_rows(y, 2, 1 / soc, 1 / dio)),
            *exact.lagged(y, 2),
        )
        for t, soc, dio in points
    ]
    logs = np.array([fit.evidence for fit in fits]) + np.log(points).sum(axis=1)
    logs += TIGHTNESS.logpdf(points[:, 0]) + DUMMY.logpdf(points[:, 1:]).sum(axis=1)
    result, weights = cv.HierarchicalBVAR(y, order=2).fit(seed=0), softmax(logs)
    for name, mean in zip(("tightness", "soc", "dio"), weights @ points, strict=True):
        assert_mean(chains(result, name), mean)
    assert_mean(chains(result, "beta"), np.tensordot(weights, [fit.mean for fit in fits], 1))
    cell = sum(np.log(axis[1] - axis[0]) for axis in axes)
    assert_evidence(cv.marginal_likelihood(result, seed=0), logsumexp(logs) + cell)


def test_twenty_series_in_levels_need_no_tuning():
    walks = np.cumsum(0.5 + np.random.default_rng(0).standard_normal((200, 20)), axis=0) + 500
    result = cv.HierarchicalBVAR(walks, order=4).fit(1000, seed=0)
    assert result.convergence(include=["tightness", "soc", "dio"]).ess_bulk.min() > 100
    assert result.tightness_draws.mean() < 0.1  # the prior's centre is the truth


def test_a_prior_that_it_cannot_honour_is_refused():
    y, niw = running_example(), cv.NormalInverseWishartPrior()
    for options, message in [
        ({"prior": cv.HorseshoePrior()}, "needs a conjugate prior"),
        ({"prior": niw + cv.SumOfCoefficientsPrior()}, "sum_of_coefficients=False"),
        ({"dummy_initial_observation": "no"}, "True or False"),
    ]:
        with pytest.raises(cv.SpecificationError, match=message):
            cv.HierarchicalBVAR(y, order=1, **options).fit()


def shocked(after):
    """A VAR(1) whose shocks are 6, 20 and 12 times as large from row 100, and then fade."""
    sizes = np.r_[np.ones(100), 6, 20, 1 + 11 * 0.5 ** np.arange(after)][: 100 + after]
    y = sizes[:, None] * np.random.default_rng(3).standard_normal((len(sizes), 2))
    for t in range(1, len(y)):
        y[t] += 0.6 * y[t - 1]
    return quarterly(y, "1995Q1")


def test_a_break_against_importance_sampling_from_its_prior():
    frame, rng = quarterly(simulate_var([0.5 * np.eye(2)], 30), "2014Q1"), np.random.default_rng(0)
    frame.iloc[24:27] *= 3
    y, (rows, x) = frame.to_numpy(), exact.lagged(frame.to_numpy(), 1)
    prior = exact.minnesota(y, 1)
    sizes, decay = 1 / rng.random((6000, 3)), rng.beta(3.0357, 1.5089, (6000, 1))
    later = 1 + (sizes[:, 2:] - 1) * decay ** np.arange(1, 5)
    scales = np.hstack([np.ones((6000, 23)), sizes, later])[..., None]
    fits = [exact.update(prior, rows / s[:-1], x / s[:-1]) for s in scales]
    logs = np.array([fit.evidence for fit in fits]) - 2 * np.log(scales[:, :-1]).sum(axis=(1, 2))
    weights, ratios = softmax(logs), np.exp(logs - logs.max())

    def reference(values):
        mean = weights @ values
        return mean, np.sqrt(weights**2 @ (values - mean) ** 2)

    stated = cv.NormalInverseWishartPrior(scales=exact.ar_scales(y, 1))
    result = cv.BVAR(frame, order=1, prior=stated, volatility_break="2020Q1").fit(seed=0)
    assert_mean(np.log(chains(result, "break_scale")), *reference(np.log(sizes)))
    assert_mean(chains(result, "break_decay"), *reference(decay[:, 0]))
    error = ratios.std() / ratios.mean() / np.sqrt(6000)
    assert_evidence(cv.marginal_likelihood(result, seed=0), logsumexp(logs) - np.log(6000), error)

    outcome, last = np.array([4.0, -3.0]), np.r_[1, y[-1]]
    beliefs = [exact.predictive(f, last / s) for f, s in zip(fits, scales[:, -1], strict=True)]
    densities = [
        b.pdf(outcome / s) / s[0] ** 2 for b, s in zip(beliefs, scales[:, -1], strict=True)
    ]
    ahead = 1 + (result.break_scale_draws[:, 2] - 1) * result.break_decay_draws**4
    laws = zip(
        last @ result.beta_draws, ahead[:, None, None] ** 2 * result.sigma_draws, strict=True
    )
    ours = np.array([stats.multivariate_normal.pdf(outcome, *law) for law in laws])
    assert result.log_predictive(outcome[None])[1][0] == pytest.approx(np.log(ours.mean()))
    assert_mean(ours.reshape(4, -1), *reference(np.array(densities)))


@pytest.mark.parametrize("model", [cv.BVAR, cv.HierarchicalBVAR])
def test_forecasts_carry_the_break_forward(model):
    result = model(shocked(3), order=1, volatility_break="2020Q1").fit(seed=0)
    paths, beta = result.forecast_paths(6, seed=0), result.beta_draws
    before = np.concatenate([np.tile(result.observed[-1], (4000, 1, 1)), paths[:, :-1]], axis=1)
    errors = paths - beta[:, :1] - before @ beta[:, 1:]
    decays = result.break_decay_draws[:, None] ** np.arange(1, 7)
    scales = 1 + (result.break_scale_draws[:, 2:] - 1) * decays
    assert_moments((errors[..., 0] / scales / np.sqrt(result.sigma_draws[:, :1, 0]))[None], 0, 1)
    assert result.model.volatility_break == pd.Period("2020Q1")


@pytest.mark.parametrize("model", [cv.BVAR, cv.HierarchicalBVAR, cv.GibbsBVAR])
def test_a_gaussian_fit_that_a_few_dates_dominate_says_so(model):
    message = "'2020Q3'.*StudentBVAR.*volatility_break='2020Q1'"
    with pytest.warns(cv.ExtremeDatesWarning, match=message):
        model(shocked(12), order=1).fit(200, seed=0)
    model(shocked(0), order=1).fit(200, seed=0)  # a warning would be an error


def test_a_break_restores_the_clean_fit_and_wins_on_evidence():
    clean = cv.BVAR(shocked(0), order=1).fit(seed=0)
    result = cv.BVAR(shocked(12), order=1, volatility_break="2020Q1").fit(seed=0)
    for name in ("beta_draws", "sigma_draws"):
        ours, theirs = getattr(result, name), getattr(clean, name)
        assert np.all(np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) < theirs.std(axis=0))
    plain = cv.BVAR(shocked(12), order=1).log_marginal_likelihood()
    assert result.log_marginal_likelihood > plain + 50


def test_a_break_outside_the_sample():
    with pytest.warns(cv.CultivarsWarning, match="after the last row"):
        early = cv.BVAR(shocked(0), order=1, volatility_break="2020Q1")
    assert early.log_marginal_likelihood() == cv.BVAR(shocked(0), order=1).log_marginal_likelihood()
    with pytest.warns(cv.CultivarsWarning, match="not after the first scored row"):
        assert cv.BVAR(shocked(0), order=1, volatility_break="1990Q1").volatility_break is None
    with pytest.raises(cv.SpecificationError, match="a date such as"):
        cv.BVAR(shocked(0), order=1, volatility_break="soon")


@pytest.mark.parametrize("when", ["2020Q1", "2020-03", "2020-03-31"])
def test_any_day_finds_the_period_of_the_break(when):
    model = cv.BVAR(shocked(9).to_timestamp(), order=1, volatility_break=when)
    assert model.volatility_break == pd.Timestamp("2020-01-01")


@pytest.mark.parametrize("gap", [98, 101])
def test_evidence_says_when_the_complete_rows_leave_the_break_out(gap):
    y = shocked(3 if gap == 98 else 130)
    y.iloc[gap, 0] = np.nan
    with pytest.warns(cv.CultivarsWarning) as caught:
        cv.BVAR(y, order=1, volatility_break="2020Q1").log_marginal_likelihood()
    assert "ignores it" in str(caught[-1].message)


@pytest.mark.parametrize("seed", range(4))
def test_drift_gives_the_hyperparameters_two_modes_and_both_are_found(seed):
    rng = np.random.default_rng(seed)
    steps = rng.standard_normal((480, 6)) @ np.linalg.cholesky(0.5 + 0.5 * np.eye(6)).T
    result = cv.HierarchicalBVAR(400 + np.cumsum(0.5 * steps + 0.2, axis=0), order=4).fit(seed=0)
    assert result.run.thin <= 8
    first, second = (cv.marginal_likelihood(result, m, seed=0) for m in ("importance", "bridge"))
    assert_evidence(first, second.log_value, second.mcse)
