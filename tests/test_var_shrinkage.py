"""Adaptive priors: against enumeration and importance sampling, and what their results show."""

import itertools

import closed_forms as exact
import numpy as np
import pymc as pm
import pytest
from montecarlo import FALSE_ALARM, assert_mean, assert_same_moments, chains
from samples import correlated_series, quarterly, simulate_var
from scipy import stats
from scipy.special import beta as beta_function
from scipy.special import softmax
from var_worlds import PRESAMPLE, draw_independent, stated_prior, uncentred

import cultivars as cv

PRIORS = [cv.HorseshoePrior, cv.NormalGammaPrior, cv.DirichletLaplacePrior, cv.SpikeAndSlabPrior]
KINDS = ["horseshoe", "Normal-Gamma", "Dirichlet-Laplace", "spike and slab"]
LAGS = np.array([[0.6, 0, 0], [0, 0, 0], [0.5, 0, 0.6]])
SPARSE = quarterly(simulate_var([LAGS], 400) * [1, 100, 0.01], "1920Q1")


@pytest.mark.parametrize("inclusion", [None, 0.3])
def test_inclusion_probabilities_against_enumeration(inclusion):
    y = simulate_var([[[0.2]], [[0.2]], [[0.0]]], 60)
    (rows, x), level, scale = exact.lagged(y, 3), y[:3].mean(), exact.ar_scales(y, 3)[0]
    rows, x[:, 1:] = rows[:, 0] - level, x[:, 1:] - level
    flags, variances = np.array([*itertools.product([0, 1], repeat=3)]), np.geomspace(0.3, 4, 60)
    on_grid = stats.invgamma.pdf(variances, 1.5, scale=scale**2 / 2) * variances
    masses = []
    for flag in flags:
        spread = (x * np.r_[20 * scale, np.where(flag, 0.5, 0.01)] ** 2) @ x.T
        fits = [stats.multivariate_normal.pdf(rows, cov=spread + v * np.eye(57)) for v in variances]
        n = flag.sum()
        prior = 0.3**n * 0.7 ** (3 - n) if inclusion else beta_function(1 + n, 4 - n)
        masses.append(prior * (on_grid @ fits))
    model = cv.GibbsBVAR(y, order=3, prior=cv.SpikeAndSlabPrior(inclusion=inclusion))
    estimates = [model.fit(1500, seed=seed).inclusion_probabilities() for seed in range(30)]
    assert_mean(np.array(estimates)[None, :, :, 0], softmax(np.log(masses)) @ flags)


@pytest.mark.parametrize("kind", KINDS)
def test_prior_draws_follow_the_stated_prior(kind):
    rng, y = np.random.default_rng(0), np.vstack([PRESAMPLE, correlated_series(2, 20)])
    stated = [uncentred(draw_independent(kind, rng)["beta"]).ravel() for _ in range(4000)]
    model = cv.GibbsBVAR(y, order=1, prior=stated_prior(kind))
    forward = pm.draw(model.build()["beta"], 1000, random_seed=0, mode="FAST_COMPILE")
    for draws in (model.prior_draws(4000, seed=0)["beta"], forward):
        assert stats.ks_2samp(draws.reshape(-1, 6), stated).pvalue.min() > FALSE_ALARM / 6


@pytest.mark.parametrize("prior", PRIORS)
def test_signals_stand_out_whatever_the_units(prior):
    result = cv.GibbsBVAR(SPARSE, order=2, prior=prior()).fit(seed=0)
    slab = prior is cv.SpikeAndSlabPrior
    table = result.inclusion_probabilities() if slab else result.shrinkage_scales()
    signals = {("s0.L1", "s0"), ("s0.L1", "s2"), ("s2.L1", "s2")}
    assert set(table.stack().nlargest(3).index) == signals
    assert "s2.L2" in [
        label.get_text() for label in result.plot_shrinkage().axes[0].get_xticklabels()
    ]
    assert not any(name.startswith("local") for name in result.convergence().names)
    with pytest.raises(cv.SpecificationError, match=r"shrinkage_scales|inclusion_probabilities"):
        result.shrinkage_scales() if slab else result.inclusion_probabilities()
    with pytest.raises(cv.SpecificationError, match=r"reduced runs.*held-out"):
        cv.marginal_likelihood(result)


def test_each_equation_conditions_on_all_the_others():
    """With strongly correlated errors and a tight prior, against the draw that is not by parts."""
    y = simulate_var([LAGS], 40, covariance=0.1 * np.eye(3) + 0.9)
    flat = cv.SpikeAndSlabPrior(spike=0.1, slab=0.1 + 1e-9, inclusion=0.5)
    same = cv.IndependentNormalWishartPrior(0.1, 0, 200, persistence=0, cross_equation=1)
    ours, theirs = (cv.GibbsBVAR(y, order=1, prior=p).fit(seed=0) for p in (flat, same))
    for name in ("beta", "sigma"):
        assert_same_moments(chains(ours, name), chains(theirs, name))


def test_scales_that_underflow_and_a_mean_that_hides_them_do_no_harm():
    prior = cv.DirichletLaplacePrior(1e-3, persistence=0.6)
    result = cv.GibbsBVAR(SPARSE, order=2, prior=prior).fit(2000, seed=0)
    assert np.isfinite(result.beta_draws).all()
    assert result.local_scale_draws.min() == 1e-100
    assert result.coefficients.loc["s0.L1", "s2"] == pytest.approx(0.005, abs=0.0015)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (cv.HorseshoePrior(0), "tightness must be"),
        (cv.NormalGammaPrior(-1), "shape must be"),
        (cv.DirichletLaplacePrior("a"), "concentration must be"),
        (cv.SpikeAndSlabPrior(spike=1), "narrower"),
        (cv.SpikeAndSlabPrior(inclusion=1), "below 1"),
        (cv.HorseshoePrior() + cv.NormalInverseWishartPrior(), "more than one part"),
    ],
)
def test_a_bad_prior_is_refused(prior, message):
    with pytest.raises(cv.SpecificationError, match=message):
        cv.GibbsBVAR(SPARSE, order=1, prior=prior).fit()
