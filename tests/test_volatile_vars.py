"""BVARSV, FactorSV and the time-varying VARs; and what holds for every model with paths."""

import numpy as np
import pandas as pd
import pytest
from cases import example, over_cases
from montecarlo import assert_mean, assert_moments, assert_same_moments
from samples import correlated_series, quarterly

import cultivars as cv

over_paths = over_cases(lambda case: case.paths)
DATA = quarterly(correlated_series(3, 140), "1980Q1")


@over_paths
def test_evidence_is_refused_with_the_alternative(case):
    result = example(case).fit(20, seed=0)
    with pytest.raises(cv.SpecificationError, match=r"latent paths.*held-out"):
        cv.marginal_likelihood(result)
    with pytest.raises(cv.SpecificationError, match="latent"):
        cv.stacking({"a": result.idata, "b": result.idata})


@over_paths
def test_predictive_densities_are_those_of_the_simulated_paths(case):
    """For any density g, the mean of g(y)/p(y) over draws of y from p is 1."""
    result = example(case).fit(400, n_burn=200, seed=0)
    paths = result.forecast_paths(3, seed=0)
    centre, sd = np.median(paths, axis=0), np.subtract(*np.quantile(paths, [0.7, 0.3], axis=0))
    ratios = []
    for seed, path in enumerate(np.vstack([result.forecast_paths(3, seed=s) for s in (1, 2, 3)])):
        each, joint = result.log_predictive(path, seed=seed)
        narrow = -(((path - centre) / sd * 1.5) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * sd / 1.5)
        ratios.append(np.exp([*(narrow - each).ravel(), *(narrow.sum(axis=1) - joint)]))
    assert_mean(np.array(ratios)[None], 1)


@over_paths
def test_every_path_has_a_frame_and_a_plot_and_can_be_dropped(case):
    model = example(case)
    whole, last = (model.fit(40, seed=0, thin_paths=n) for n in (1, "last"))
    for name in ("volatility", *model.paths):
        frame = whole.path_frame(name)
        assert frame.index.equals(model.index)
        assert len(whole.plot_path(name).axes) == frame.shape[1] / 5
        pd.testing.assert_frame_equal(last.path_frame(name), frame[-1:])
    np.testing.assert_array_equal(last.forecast_paths(seed=0), whole.forecast_paths(seed=0))
    assert "log_likelihood" not in last.idata.children


@pytest.mark.parametrize(
    "prior", [cv.NormalGammaPrior(), cv.DirichletLaplacePrior(), cv.SpikeAndSlabPrior()]
)
def test_with_volatility_held_still_bvarsv_is_the_constant_model(prior):
    y, exog = correlated_series(1, 300), correlated_series(1, 300, seed=3)
    still = {"prior_sigma2": (1, 1e8), "prior_phi": (50, 50)}
    ours = cv.BVARSV(y, order=3, prior=prior, exog=exog, **still).fit(6000, seed=0)
    theirs = cv.GibbsBVAR(y, order=3, prior=prior, exog=exog).fit(6000, seed=1)
    assert_same_moments(ours.beta_draws[None], theirs.beta_draws[None])


def test_bvarsv_forecasts_and_covariances():
    result = cv.BVARSV(DATA, order=1).fit(4000, seed=0)
    a = np.tile(np.eye(3), (result.n_kept, 1, 1))
    a[:, [1, 2, 2], [0, 0, 1]] = result.impact_draws
    precision = a.mT @ (a * np.exp(-result.h_draws[:, 39, :, None]))
    np.testing.assert_allclose(result.covariance("1990Q1"), np.linalg.inv(precision), rtol=1e-8)
    sd = result.residual_sd().sel(time="1990-01-01")
    np.testing.assert_allclose(sd**2, np.diagonal(np.linalg.inv(precision), axis1=1, axis2=2))
    errors = result.forecast_paths(1, seed=0)[:, 0] - np.r_[1, DATA.iloc[-1]] @ result.beta_draws
    mu, phi, sigma = result.mu_draws, result.phi_draws, result.sigma_h_draws
    variances = np.exp(mu + phi * (result.h_draws[:, -1] - mu) + sigma**2 / 2)
    assert_moments((np.matvec(a, errors) / np.sqrt(variances))[None], 0, 1)
    assert "depend on the order" in repr(result)
    for date in ("1980Q1", "2015Q1"):
        with pytest.raises(cv.SpecificationError, match="run from 1980Q2 to 2014Q4"):
            result.covariance(date)


def test_bvarsv_refuses_a_prior_that_needs_one_sigma():
    soc = cv.IndependentNormalWishartPrior() + cv.SumOfCoefficientsPrior()
    for prior in (cv.NormalInverseWishartPrior(), soc):
        with pytest.raises(cv.SpecificationError, match="need one Σ"):
            cv.BVARSV(DATA, order=1, prior=prior).fit()


@pytest.fixture(scope="module")
def factor_data():
    rng = np.random.default_rng(0)
    loadings = np.array([[0, 0.7], [1.5, 0], [1.2, 0.5], [-1, 0.6], [0.8, -0.8], [1, 0]])
    logs = 1.5 * np.sin(np.arange(400)[:, None] / [25, 41])
    values = rng.normal(0, np.exp(logs / 2)) @ loadings.T + rng.normal(0, 0.5, (400, 6))
    return quarterly(values, "1920Q1"), loadings


def test_factors_are_recovered_and_labelled_alike_in_every_chain(factor_data, monkeypatch):
    frame, truth = factor_data
    model, start = cv.FactorSV(frame, n_factors=2), cv.FactorSV._start
    flips = iter([[1, 1], [-1, 1], [1, -1], [-1, -1]])

    def scrambled(self, rng):
        point, signs = start(self, rng), next(flips)
        return point | {"loadings": (point["loadings"] * signs)[:, :: signs[0]]}

    monkeypatch.setattr(cv.FactorSV, "_start", scrambled)
    result = model.fit(1200, n_chains=4, seed=0)
    assert result.convergence(include=["loadings", "phi_factor"]).rhat.max() < 1.05
    cosines = np.sum(result.loadings * truth, axis=0) / np.linalg.norm(truth, axis=0)
    assert np.all(np.abs(cosines) / np.linalg.norm(result.loadings, axis=0) > 0.98)
    assert "covariance[0,1]" in result.convergence().names
    assert not any(name.startswith("loadings") for name in result.convergence().names)
    common = result.factors_draws[:, 7, None] @ result.loadings_draws.mT
    assert np.abs(common.mean(axis=0) - frame.iloc[7].to_numpy()).max() < 1.5
    np.testing.assert_allclose(result.correlations()[9], result.correlation(9).mean("draw"))


def test_the_factor_model_ignores_the_order_of_the_columns(factor_data):
    frame = factor_data[0][:150]
    fits = (cv.FactorSV(y, n_factors=1).fit(5000, seed=0) for y in (frame, frame.iloc[:, ::-1]))
    first, second = (fit.correlation().sel(series=list(frame), series_2="s1") for fit in fits)
    assert_same_moments(*(np.delete(x.to_numpy(), 1, axis=1)[None] for x in (first, second)))


def test_paths_after_a_training_sample_carry_their_own_dates():
    result = cv.TVPVARSV(DATA, order=2).fit(40, seed=0)
    assert (result.model.training, result.nobs) == (40, 98)
    assert result.path_frame("beta").index[0] == pd.Period("1990Q3")
    assert result.residual_sd().indexes["time"][0] == pd.Timestamp("1990-07-01")
    assert result.idata["posterior"].indexes["time"][0] == pd.Timestamp("1990-07-01")
    np.testing.assert_allclose(result.coefficients("1990Q4"), result.beta_draws[:, 1].mean(axis=0))
    assert result.forecast_frame(1).index[0] == pd.Period("2015Q1")
    assert len(result.plot_path("beta", select="s0").axes) == 7
    assert "Minnesota" in repr(cv.TVPVAR(DATA, order=2, training=0).fit(8, seed=0))


def test_drifting_coefficients_are_simulated_forward():
    result = cv.TVPVAR(DATA[["s0"]], order=1, drift=cv.DriftPrior(4.0)).fit(4000, seed=0)
    last, level = DATA["s0"].iloc[-1], DATA["s0"].iloc[0]
    errors = result.forecast_paths(1, seed=0)[:, 0] - [1, last] @ result.beta_draws[:, -1]
    drift = result.beta_drift_draws @ [1, last - level] @ [1, last - level]
    assert drift.mean() > 0.1 * result.sigma_draws.mean()
    assert_moments((errors[:, 0] / np.sqrt(result.sigma_draws[:, 0, 0] + drift))[None], 0, 1)


def test_the_amount_of_drift_is_learned():
    rng, amounts = np.random.default_rng(0), []
    for swing in (0.0, 0.8):
        y = rng.standard_normal(400)
        for t in range(1, 400):
            y[t] += swing * np.sin(max(t - 40, 0) / 40) * y[t - 1]
        amounts.append(cv.TVPVAR(y, order=1, drift="learned").fit(2000, seed=0).drift_draws)
    assert np.quantile(amounts[0], 0.9) < np.quantile(amounts[1], 0.1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cv.TVPVAR(DATA, order=1, training=138), "leaves fewer than 2"),
        (lambda: cv.TVPVAR(DATA, order=1, drift=0.1), "DriftPrior"),
        (lambda: cv.TVPVARSV(correlated_series(10), order=4), "limit is 400"),
        (lambda: cv.TVPVARSV(DATA.drop(DATA.index[9]), order=1), "skips from 1982Q1"),
        (lambda: cv.FactorSV(DATA, n_factors=3), "fewer factors"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(cv.CultivarsError, match=message):
        make().fit(4)
