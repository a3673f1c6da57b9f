"""A VAR's predictive density, against calculations that share no code with it."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from closed_forms import dummy_rows, lagged, minnesota, predictive, update
from montecarlo import assert_mean
from samples import correlated_series, quarterly
from scipy import stats
from scipy.special import logsumexp

from cultivars import load
from cultivars.bayes.priors import (
    DummyInitialObservationPrior,
    NormalInverseWishartPrior,
    SumOfCoefficientsPrior,
)
from cultivars.exceptions import DataError, SpecificationError
from cultivars.multivariate import predictive as module
from cultivars.multivariate.large_dim.bayesian import BVAR
from cultivars.multivariate.large_dim.gibbs import GibbsBVAR

Y = correlated_series(3, rows=64)
PAST, FUTURE = Y[:60], Y[60:]


def test_one_step_is_the_exact_student_t():
    prior = NormalInverseWishartPrior() + SumOfCoefficientsPrior() + DummyInitialObservationPrior()
    each, joint = BVAR(PAST, order=2, prior=prior).fit(n_draws=10, seed=0).log_predictive(FUTURE)
    belief = update(update(minnesota(PAST, 2), *dummy_rows(PAST, 2, 1, 1)), *lagged(PAST, 2))
    t = predictive(belief, lagged(Y[:61], 2)[1][-1])
    assert joint[0] == pytest.approx(t.logpdf(FUTURE[0]))
    margins = stats.t.logpdf(FUTURE[0], t.df, t.loc, np.sqrt(np.diag(t.shape)))
    np.testing.assert_allclose(each[0], margins)


def test_two_steps_match_the_integral_over_the_first():
    """p(y₂) = E p(y₂ | y₁), where both factors are exact Student-t densities."""
    belief, rng = update(minnesota(PAST, 2), *lagged(PAST, 2)), np.random.default_rng(0)
    x = lagged(Y[:61], 2)[1][-1]
    reference = [
        predictive(update(belief, y[None], x[None]), np.r_[1, y, PAST[-1]]).pdf(FUTURE[1])
        for y in predictive(belief, x).rvs(4000, random_state=rng)
    ]
    fits = (BVAR(PAST, order=2).fit(n_draws=500, seed=seed) for seed in range(20))
    ours = np.exp([fit.log_predictive(FUTURE[:2])[1][1] for fit in fits])
    assert_mean(np.array(reference)[None], ours.mean(), stats.sem(ours))


def test_every_step_matches_companion_powers(monkeypatch):
    monkeypatch.setattr(module, "_CHUNK", 200)  # several chunks, the last one short
    exog = np.random.default_rng(0).standard_normal((64, 1))
    result = GibbsBVAR(PAST, order=2, trend="ct", exog=exog[:60]).fit(n_draws=40, seed=0)
    logs = np.empty((result.n_kept, 4, 4))
    for d, (beta, sigma) in enumerate(zip(result.beta_draws, result.sigma_draws, strict=True)):
        companion = np.vstack([beta[2:8].T, np.eye(3, 6)])
        mean, covariance = np.r_[PAST[-1], PAST[-2]], np.zeros((6, 6))
        for h, y in enumerate(FUTURE):
            mean, covariance = companion @ mean, companion @ covariance @ companion.T
            mean[:3] += beta[0] + (61 + h) * beta[1] + exog[60 + h] * beta[8]
            covariance[:3, :3] += sigma
            logs[d, h, :3] = stats.norm.logpdf(y, mean[:3], np.sqrt(np.diag(covariance)[:3]))
            logs[d, h, 3] = stats.multivariate_normal.logpdf(y, mean[:3], covariance[:3, :3])
    ours = np.column_stack(result.log_predictive(FUTURE, exog=exog[60:]))
    np.testing.assert_allclose(ours, logsumexp(logs, axis=0, b=1 / result.n_kept))
    with pytest.raises(SpecificationError, match="exog"):
        result.log_predictive(FUTURE)


@pytest.mark.parametrize("model", [BVAR, GibbsBVAR])
def test_an_outcome_five_sd_out_with_200_draws(model):
    """With 200,000 rows, σ² is known to 0.3%, which moves 12.5 by 0.04."""
    y = np.random.default_rng(0).standard_normal(200_000)
    result = model(y, order=1).fit(n_draws=250, n_burn=50, seed=0)
    assert -result.log_predictive([[5.0]])[1][0] == pytest.approx(13.42, abs=0.2)
    assert np.isfinite(result.log_predictive([[500.0], [500.0]])[1]).all()


@pytest.mark.parametrize("hyperprior", [False, True])
def test_draws_of_an_extended_model_are_averaged_also_after_loading(hyperprior, tmp_path):
    exact = BVAR(PAST, order=2).fit(n_draws=30, seed=0)
    with pm.Model():
        prior = NormalInverseWishartPrior(tightness=pm.Gamma("t", 2, 10) if hyperprior else 0.2)
    run = replace(exact.run, sampler="pymc", extended=not hyperprior)
    result = type(exact)(BVAR(PAST, order=2, prior=prior), exact._draws, run)
    result.save(tmp_path / "fit.nc")
    x = lagged(Y[:61], 2)[1][-1]
    pairs = zip(x @ exact.beta_draws, exact.sigma_draws, strict=True)
    expected = np.log(np.mean([stats.multivariate_normal.pdf(FUTURE[0], *pair) for pair in pairs]))
    for fit in (result, load(tmp_path / "fit.nc")):
        assert fit.log_predictive(FUTURE[:1])[1][0] == pytest.approx(expected)


def test_units_shift_the_density_by_their_logarithm():
    units = np.array([1e6, 1.0, 1e-3])
    plain = BVAR(PAST, order=2).fit(n_draws=50, seed=0).log_predictive(FUTURE)
    moved = BVAR((PAST + 1e6) * units, order=2).fit(n_draws=50, seed=0)
    each, joint = moved.log_predictive((FUTURE + 1e6) * units)
    np.testing.assert_allclose(each, plain[0] - np.log(units), atol=1e-6)
    np.testing.assert_allclose(joint, plain[1] - np.log(units).sum(), atol=1e-6)


def test_outcomes_are_matched_by_name_and_date():
    frame = quarterly(Y)
    result = BVAR(frame[:60], order=1).fit(n_draws=50, seed=0)
    expected = result.log_predictive(FUTURE)[0]
    np.testing.assert_array_equal(result.log_predictive(frame.iloc[60:, ::-1])[0], expected)
    np.testing.assert_array_equal(result.log_predictive(frame.iloc[60])[0], expected[:1])
    for outcomes, message in (
        (frame[61:], "first step after the sample is 2005Q1"),
        (FUTURE[:, :2], "a column for each"),
        (FUTURE * np.nan, "missing"),
    ):
        with pytest.raises(DataError, match=message):
            result.log_predictive(outcomes)
