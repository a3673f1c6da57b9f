"""The VAR with t errors."""

import closed_forms as exact
import numpy as np
import pymc as pm
import pytest
from montecarlo import assert_mean, assert_same_moments, chains, critical_z
from samples import correlated_series, quarterly, running_example
from scipy import stats
from scipy.special import logsumexp

import cultivars as cv

HEAVY = quarterly(correlated_series(2, 80))
HEAVY.iloc[50] += [9.0, -7.0]


def fit(model, n_draws=None, **options):
    return model.fit(n_draws, **{"sampler": "gibbs", "seed": 0} | options)


@pytest.mark.exhaustive
def test_by_default_nuts_takes_nu_alone_and_agrees_with_the_compiled_loop():
    model = cv.StudentBVAR(HEAVY, order=1)
    graph, result = model.build(), model.fit(seed=0)
    assert {rv.name for rv in graph.free_RVs if cv.Gibbs.competence(rv, True)} == {"beta", "sigma"}
    assert result.run.sampler == "gibbs+nuts"
    assert result.nu_draws.min() > 2
    for name in model.variables:
        assert_same_moments(chains(result, name), chains(fit(model), name))


@pytest.mark.parametrize("options", [{"nu": cv.NuGrid()}, {"nu": 4}, {"df": 4}])
def test_a_grid_or_a_fixed_nu_runs_in_the_compiled_loop(options):
    result = cv.StudentBVAR(HEAVY, order=1, **options).fit(200, seed=0)
    assert result.run.sampler == "gibbs"
    assert set(result.nu_draws) <= (set(range(2, 41)) if options == {"nu": cv.NuGrid()} else {4})


def test_nu_is_stated_once():
    with pytest.raises(cv.SpecificationError, match="not both"):
        cv.StudentBVAR(HEAVY, order=1, nu=4, df=4)


def test_weights_and_outliers_are_dated():
    result = fit(cv.StudentBVAR(HEAVY, order=1), 400)
    errors = HEAVY.to_numpy()[50] - np.r_[1, HEAVY.iloc[49]] @ result.beta_draws
    distances = np.einsum("di,dij,dj->d", errors, np.linalg.inv(result.sigma_draws), errors)
    expected = np.mean((result.nu_draws + 2) / (result.nu_draws + distances))
    assert result.weights["2002Q3"] == pytest.approx(expected)
    assert str(result.outliers().index[0]) == "2002Q3"
    assert "2002Q3" in [text.get_text() for text in result.plot_weights().axes[0].texts]


@pytest.mark.parametrize("nu", [cv.ContinuousNu(2, 0.3), cv.NuGrid([3, 10], [1, 3]), 4])
def test_evidence_against_weights_drawn_from_their_prior(nu):
    y, rng, n = running_example()[:7], np.random.default_rng(0), 8000
    prior, (rows, x) = exact.minnesota(y, 1, persistence=0.5, exogenous=3), exact.lagged(y, 1)
    if isinstance(nu, cv.ContinuousNu):
        nus = stats.gamma.isf(rng.random(n) * stats.gamma.sf(0.6, 2), 2) / 0.3
    else:
        nus = rng.choice([3, 10], n, p=[0.25, 0.75]) if nu != 4 else np.full(n, 4)
    roots = np.sqrt(rng.gamma(nus[:, None] / 2, 2 / nus[:, None], (n, 6)))[..., None]
    logs = [exact.update(prior, rows * r, x * r).evidence + 2 * np.log(r).sum() for r in roots]
    ratios = np.exp(logs - np.max(logs))
    stated = cv.NormalInverseWishartPrior(persistence=0.5, exogenous=3)
    record = cv.marginal_likelihood(fit(cv.StudentBVAR(y, order=1, prior=stated, nu=nu)), seed=0)
    error = np.hypot(record.mcse, ratios.std() / ratios.mean() / np.sqrt(n))
    assert abs(record.log_value - logsumexp(logs) + np.log(n)) < critical_z(1) * error < 0.1


def test_evidence_under_independent_variances_against_draws_from_the_prior():
    y, n = running_example()[:6], 20_000
    prior = cv.IndependentNormalWishartPrior(exogenous=2, scales=1) + cv.SumOfCoefficientsPrior()
    model = cv.StudentBVAR(y + 1, order=1, prior=prior, nu=cv.NuGrid([3, 10]))
    draws, (rows, x) = model.prior_draws(n, seed=0), exact.lagged(y + 1, 1)
    errors = (rows - x @ draws["beta"]) @ np.linalg.inv(np.linalg.cholesky(draws["sigma"])).mT
    each = [stats.multivariate_t(shape=np.eye(2), df=nu).logpdf(errors).sum(1) for nu in (3, 10)]
    ratios = np.exp(each).mean(axis=0) * np.linalg.det(draws["sigma"]) ** (-5 / 2)
    record = cv.marginal_likelihood(fit(model), seed=0)
    assert_mean(ratios[None] / np.exp(record.log_value), 1, record.mcse)


def test_with_a_huge_nu_it_is_the_gaussian_model():
    y = running_example()[1:]
    record = cv.marginal_likelihood(fit(cv.StudentBVAR(y, order=1, nu=1e6)), seed=0)
    assert record.log_value == pytest.approx(-482.249745, abs=1e-3 + critical_z(1) * record.mcse)


def test_predictive_densities_and_paths_have_t_shocks():
    result = fit(cv.StudentBVAR(HEAVY, order=1, nu=3), 5000, n_chains=4)
    paths, outcome = (
        result.forecast_paths(3, seed=0),
        HEAVY.mean().to_numpy() + [[3, -2]] * np.ones((3, 1)),
    )
    each, joint = result.log_predictive(outcome, seed=1)
    roots = np.linalg.cholesky(result.sigma_draws)
    scales = np.linalg.norm(roots, axis=2)
    for step, before in enumerate(
        [np.tile(HEAVY.iloc[-1], (len(paths), 1)), *paths.swapaxes(0, 1)[:2]]
    ):
        errors = (
            outcome[step] - result.beta_draws[:, 0] - np.vecmat(before, result.beta_draws[:, 1:])
        )
        whitened = np.linalg.solve(roots, errors[..., None])[..., 0]
        together = stats.multivariate_t(shape=np.eye(2), df=3).pdf(whitened) / np.linalg.det(roots)
        densities = np.column_stack([stats.t.pdf(errors / scales, 3) / scales, together])
        ours = np.exp([*each[step], joint[step]])
        if step == 0:
            np.testing.assert_allclose(ours, densities.mean(axis=0))
        # Ours has less Monte Carlo error than this plain average.
        assert_mean(densities[None], ours, densities.std(axis=0) / np.sqrt(len(paths)))


def test_the_prior_check_passes_df_through():
    model = cv.StudentBVAR(HEAVY, order=1, prior=cv.NormalInverseWishartPrior(0.05, persistence=0))
    heavy, light = (
        cv.prior_predictive_check(model, statistics="kurtosis", seed=0, df=df) for df in (2.5, 200)
    )
    assert np.median(heavy.replicated) > 2 > 0.5 > np.median(light.replicated)
    with pytest.raises(cv.SpecificationError, match="which takes 'df'"):
        cv.prior_predictive_check(model, dof=3)
    with pytest.raises(cv.SpecificationError, match="df must be"):
        cv.prior_predictive_check(model, df=-1)


def test_a_potential_on_a_grid_nu_is_honoured():
    tilted = fit(cv.StudentBVAR(HEAVY, order=1, nu=cv.NuGrid([3, 10], [1, np.exp(3.5)])))
    with cv.StudentBVAR(HEAVY, order=1, nu=cv.NuGrid([3, 10])).build() as graph:
        pm.Potential("tilt", 0.5 * graph["nu"])
        options = {"chains": 2, "cores": 1, "quiet": True, "compute_convergence_checks": False}
        idata = pm.sample(
            800, tune=50, random_seed=0, compile_kwargs={"mode": "FAST_COMPILE"}, **options
        )
    assert_same_moments(idata["posterior"]["nu"].to_numpy(), chains(tilted, "nu"))
