"""Estimating DSGE models, against quadrature, NUTS and the joint distribution."""

import pickle
from dataclasses import replace
from functools import cache
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from dsge_models import new_keynesian, new_keynesian_priors, simulated
from montecarlo import (
    FALSE_ALARM,
    assert_mean,
    assert_moments,
    assert_same_moments,
    chains,
    critical_z,
)
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

import cultivars as cv
from cultivars.dsge.metropolis import MetropolisSweep

Y = np.array([0.9, 1.1, 0.3, -0.4, -0.9, -0.2, 0.6, 1.4, 0.8, 0.1, -0.7, -1.2])
FISHER = {
    "equations": ["pi(+1) + r = phi*pi", "r = rho*r(-1) + e"],
    "variables": "pi r",
    "shocks": {"e": 0.4},
    "parameters": {},
}
"""pi = r/(phi - rho), an autoregression, wherever phi > 1."""


def fisher(y=Y, phi=None, **options):
    priors = {"phi": pm.Normal.dist(1.1, 0.5) if phi is None else phi, "rho": pm.Beta.dist(3, 3)}
    data = pd.DataFrame({"pi": y}, pd.period_range("2000Q1", periods=len(y), freq="Q"))
    return cv.PerturbationDSGE(**FISHER | options, priors=priors, data=data)


class Quadrature:
    """That model's posterior on a grid, with the prior renormalised over phi > 1."""

    def __init__(self, y=Y, error=0.0, tilt=0.0):
        phi, rho = np.meshgrid(1 + (np.arange(150) + 0.5) / 60, (np.arange(100) + 0.5) / 100)
        self.phi, self.rho, known = phi.ravel(), rho.ravel(), np.flatnonzero(~np.isnan(y))
        self.sd = 0.4 / (self.phi - self.rho)
        decay = self.rho[:, None, None] ** abs(np.subtract.outer(known, known))
        covariance = (self.sd**2 / (1 - self.rho**2))[:, None, None] * decay + error**2 * np.eye(
            len(known)
        )
        logs = -np.linalg.slogdet(2 * np.pi * covariance)[1] / 2 + tilt * self.phi
        logs -= np.linalg.solve(covariance, y[known]) @ y[known] / 2
        logs += stats.truncnorm.logpdf(self.phi, -0.2, np.inf, 1.1, 0.5) + stats.beta.logpdf(
            self.rho, 3, 3
        )
        self.log_evidence, self.weights = (
            logsumexp(logs) - np.log(6000),
            np.exp(logs - logsumexp(logs)),
        )

    def assert_matches(self, tree, prefix=""):
        for name, grid in (("phi", self.phi), ("rho", self.rho)):
            mean = self.weights @ grid
            sd = np.sqrt(self.weights @ (grid - mean) ** 2)
            assert_moments(tree["posterior"][prefix + name].to_numpy(), mean, sd)


def assert_evidence(record, expected):
    assert abs(record.log_value - expected) < critical_z(10) * record.mcse < 0.3


@cache
def small_fit():
    return fisher().fit(seed=0)


@cache
def keynesian_fit():
    data = simulated(new_keynesian(), ["growth", "inflation", "rate"], 60)
    data.iloc[-1, 0] = data.iloc[7, 1] = np.nan
    model = cv.PerturbationDSGE(**new_keynesian(), priors=new_keynesian_priors(), data=data)
    return model.fit(seed=0)


def test_the_posterior_is_quadratures_and_indeterminate_trials_are_counted():
    result = small_fit()
    Quadrature().assert_matches(result.idata)
    assert (result.run.sampler, result.n_kept, result.convergence().converged) == (
        "metropolis",
        4000,
        True,
    )
    assert result.phi_draws.min() > 1
    assert result.rejections["indeterminate"] == result.rejections.sum() > 100
    assert f"{result.rejections.sum():,} indeterminate" in repr(result)


@pytest.mark.parametrize("method", [None, "bridge"])
def test_evidence_is_under_the_renormalised_prior(method):
    record = cv.marginal_likelihood(small_fit(), method, seed=0)
    assert (record.method, record.nobs) == (method or "mhm", 12)
    assert_evidence(record, Quadrature().log_evidence)


def test_evidence_given_a_presample_compares_with_a_vars():
    record = small_fit().marginal_likelihood(presample=2, seed=0)
    assert_evidence(record, Quadrature().log_evidence - Quadrature(Y[:2]).log_evidence)
    var = cv.BVAR(small_fit().history.to_frame(), order=2).fit(100, seed=0)
    assert (
        len(cv.compare(record, var.marginal_likelihood()).to_frame()) == 2
    )  # and without a warning
    average = cv.bayesian_model_average(small_fit(), var, seed=0)
    assert_evidence(replace(record, log_value=average.scores[0]), record.log_value)


def test_particle_metropolis_and_its_evidence_are_exact_with_few_particles():
    model = fisher(measurement_errors={"pi": 0.4}, order=2, particles=15)
    result, exact = model.fit(12_000, thin=3, n_chains=2, seed=0), Quadrature(error=0.4)
    exact.assert_matches(result.idata)
    for method in ("mhm", "bridge"):
        assert_evidence(result.marginal_likelihood(method, seed=0), exact.log_evidence)
    linear = fisher(measurement_errors={"pi": 0.4}).fit(seed=0)
    assert_same_moments(*(r.forecast_paths(2, seed=0).reshape(2, -1, 2) for r in (result, linear)))
    with pytest.raises(cv.SpecificationError, match="order=1"):
        result.states()


def test_the_number_of_particles_gives_an_sd_near_one():
    model = cv.PerturbationDSGE(
        "x = c + e + 0.2*e^2",
        variables="x",
        shocks={"e": 1},
        parameters={},
        priors={"c": pm.Normal.dist(0, 0.1)},
        data={"x": np.tile(Y, 4) + 0.5},
        measurement_errors={"x": 0.1},
        order=2,
    )
    peak, rng = {"c": model._peak[0]}, np.random.default_rng(1)
    values = [model.log_likelihood(peak, particles=model.particles, seed=rng) for _ in range(100)]
    assert model.particles > 100
    assert 0.4 < np.std(values) < 1.5


def joint_distribution_pvalue(model, plant=lambda chain: chain):
    """Geweke's test, with the sweep as it was tuned on other data."""
    rng, error, tuned = (
        np.random.default_rng(0),
        model.system.spec.error_sds.get("pi", 0),
        model._sweep(),
    )

    def joint(n):
        phi, rho = stats.truncnorm(-0.2, np.inf, 1.1, 0.5).rvs(n, rng), rng.beta(3, 3, n)
        r = np.empty((n, 4))
        r[:, 0] = rng.normal(0, 0.4 / np.sqrt(1 - rho**2))
        for t in range(1, 4):
            r[:, t] = rho * r[:, t - 1] + rng.normal(0, 0.4, n)
        return phi, rho, r / (phi - rho)[:, None] + rng.normal(0, float(error), r.shape)

    def statistics(phi, rho, y):
        errors = (y[:, 1:] - rho[:, None] * y[:, :-1]) * (phi - rho)[:, None]
        return np.column_stack(
            [phi, rho, np.sum(errors**2, axis=1), np.sum(errors * y[:, :-1], axis=1)]
        )

    phi, rho, ys = joint(5000)
    swept = []
    for *theta, y in zip(phi, rho, ys, strict=True):
        sample = tuned.arrays.sample._replace(y=y[:, None].copy())
        chain = tuned.arrays._replace(sample=sample, jump_share=0.3, moves=1)  # mostly local steps
        sweep = MetropolisSweep.of(plant(chain), tuned.names)
        drawn = sweep.step(rng, dict(zip(tuned.names, theta, strict=True)), 12)
        swept.append([drawn["phi"], drawn["rho"]])
    assert np.mean(np.array(swept)[:, 0] != phi) > 0.8
    tests = stats.ks_2samp(
        statistics(*np.transpose(swept), ys), statistics(*joint(20_000)), method="asymp"
    )
    return 4 * tests.pvalue.min()


@pytest.mark.parametrize(
    "options", [{}, {"order": 2, "particles": 5, "measurement_errors": {"pi": 0.4}}]
)
def test_the_sweep_keeps_the_joint_distribution_and_a_planted_bug_does_not(options):
    model = fisher(Y[:4], **options)
    assert joint_distribution_pvalue(model) > FALSE_ALARM
    flatter = cv.PerturbationDSGE(
        **FISHER, priors={"phi": pm.Normal.dist(1.1, 0.5), "rho": pm.Beta.dist(2, 2)}
    )
    no_jacobian = flatter._posterior.priors  # without ρ(1 - ρ), Beta(3, 3) would be this
    assert (
        joint_distribution_pvalue(model, lambda chain: chain._replace(priors=no_jacobian))
        < FALSE_ALARM
    )


def test_the_graph_has_the_samplers_density_and_gradient():
    result = keynesian_fit()
    graph, posterior = result.model.build(sampler="nuts"), result.model._posterior
    logp, dlogp = (make(mode="FAST_COMPILE") for make in (graph.compile_logp, graph.compile_dlogp))
    for theta in result._thetas[::1000]:
        point = posterior.point(theta)
        values = {value.name: x for value, x in zip(graph.value_vars, point, strict=True)}
        density, gradient = posterior.with_gradient(point)
        assert_allclose(logp(values), density, rtol=1e-6)
        assert_allclose(dlogp(values), gradient, rtol=1e-4, atol=1e-4)


@pytest.mark.slow
def test_pm_sample_uses_the_registered_step_and_the_graphs_evidence_is_renormalised():
    gappy = np.where(np.arange(12) == 3, np.nan, Y)
    model, exact = fisher(gappy), Quadrature(gappy)
    with model.build("a") as graph:
        tree = pm.sample(1500, tune=50, chains=2, cores=1, random_seed=0, quiet=True)
        pm.compute_log_likelihood(tree, progressbar=False)
    assert "energy" not in tree["sample_stats"]
    np.testing.assert_array_equal(tree["observed_data"]["a::y"][:, 0], gappy)
    exact.assert_matches(tree, "a::")
    assert_allclose(tree["log_likelihood"]["a::y"], model.result(tree).idata["log_likelihood"]["y"])
    assert_evidence(cv.marginal_likelihood(tree, model=graph, seed=0), exact.log_evidence)


def test_set_data_fills_gaps_and_changes_the_length():
    with fisher(np.r_[Y[:5], np.nan]).build() as graph:
        pm.set_data({"y_data": Y[:, None]}, coords={"time": range(12)})
    changed, fresh = (g.compile_logp(mode="FAST_COMPILE") for g in (graph, fisher().build()))
    assert_allclose(changed(graph.initial_point()), fresh(graph.initial_point()))


@pytest.mark.slow
def test_an_extension_is_handed_to_nuts():
    with fisher().build() as graph:
        pm.Potential("tilt", 3 * graph["phi"])
        with pytest.warns(cv.HandoverWarning):
            tree = pm.sample(1500, tune=300, chains=2, cores=1, random_seed=0, quiet=True)
    Quadrature(tilt=3).assert_matches(tree)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:NUTS had")  # a trajectory that meets the boundary diverges
def test_a_prior_that_only_pymc_can_read():
    with pytest.raises(cv.SpecificationError, match="hyperprior with no name"):
        fisher(phi=pm.Normal.dist(pm.Normal.dist(1.1, 0.3), 0.4))
    with pm.Model():
        centre = pm.Normal("centre", 1.1, 0.3)
    model = fisher(phi=pm.Normal.dist(centre, 0.4), parameters={"phi": 1.5})
    result = model.fit(2500, n_burn=400, n_chains=2, seed=0)
    assert result.run.sampler == "nuts"
    Quadrature().assert_matches(result.idata)


def test_forecasts_and_their_densities_are_quadratures():
    result, exact = small_fit(), Quadrature()
    paths = result.forecast_paths(2, seed=0).reshape(4, -1, 2)
    assert_mean(paths, [exact.weights @ exact.rho**h * Y[-1] for h in (1, 2)])
    phi, rho = result.phi_draws, result.rho_draws
    second = stats.norm.pdf(2.0, rho**2 * Y[-1], 0.4 / (phi - rho) * np.hypot(1, rho)).mean()
    assert_allclose(result.log_predictive([0.0, 2.0])[1][1], np.log(second))
    assert result.forecast_frame(1).index[0] == pd.Period("2003Q1")


def test_it_is_checked_backtested_and_stacked_beside_a_var():
    result = keynesian_fit()
    assert np.isfinite(cv.posterior_predictive_check(result, seed=0).pvalues).all()
    assert result.model.prior_replications(5, seed=0).shape == (5, 60, 3)
    small = small_fit()
    y = small.history.to_frame()
    backtest = cv.Backtest(y, lambda rows: small.model.with_data(rows).fit(4000, seed=0), start=10)
    expected = np.diff([Quadrature(Y[:n]).log_evidence for n in (10, 11, 12)])
    assert_allclose(-backtest.run(seed=0, n_jobs=1).losses("log", joint=True), expected, atol=0.05)
    var = cv.BVAR(y, order=1).fit(seed=0)
    stack = cv.stacking({"dsge": small, "var": var}, start=9, seed=0, n_jobs=1)
    assert stack.forecast_paths(2, seed=0).shape[1:] == (2, 1)


def test_responses_states_and_decompositions():
    result, few = keynesian_fit(), {"n_draws": 50}
    first = result.model.solve({name: draws[0] for name, draws in result._parameters.items()})
    assert_allclose(result.irf(4, **few)[0], first.irf(4))
    assert_allclose(result.fevd(2000, n_draws=1)[0, -1], first.moments().variance_shares, atol=1e-8)
    states, known = result.states(**few), ~np.isnan(result.observed)
    assert_allclose(states.sel(variable=list(result.names))[7].data[known], result.observed[known])
    assert_allclose(result.historical_decomposition(**few).sum("shock"), states, atol=1e-9)
    g, shocks = states.sel(variable="g")[0], result.shocks(**few).sel(shock="e_g")[0]
    assert_allclose(
        g.data[1:] - result.rho_g_draws[0] * g.data[:-1], result.sig_g_draws[0] * shocks[1:]
    )
    assert len(result.plot_irf(4, **few).axes) == 9
    assert len(result.plot_forecast(4, seed=0).axes) >= 3
    assert first.plot_irf(4, responses="y").axes


def test_the_taylor_rules_flat_direction_is_noted():
    """As Komunjer and Ng (2011) found in this model."""
    assert keynesian_fit().flat_directions == (("psi1", "psi2", "rho_r", "sig_r"),)


def test_a_product_of_parameters_and_a_mode_at_a_bound_are_sampled_and_named():
    priors = {
        "a": pm.LogNormal.dist(0, 0.5),
        "b": pm.LogNormal.dist(0, 0.5),
        "c": pm.Uniform.dist(1, 5),
    }
    model = cv.PerturbationDSGE(
        "x = c + a*b*e",
        variables="x",
        shocks={"e": 1},
        parameters={},
        priors=priors,
        data={"x": np.tile(Y, 5)},
    )
    with pytest.warns(cv.IdentificationWarning, match="flat along a combination of 'a', 'b'"):
        result = model.fit(seed=0)
    assert_moments(np.log(chains(result, "a") / chains(result, "b")), 0, np.sqrt(0.5))
    assert "The posterior of 'c' leans on its prior's bound, 1." in result.notes


def test_separate_modes_get_their_shares():
    """Only c² matters, so the prior alone weighs c = 1 against c = -1."""
    model = cv.PerturbationDSGE(
        "x = c^2 + e",
        variables="x",
        shocks={"e": 0.1},
        parameters={},
        priors={"c": pm.Normal.dist(0.3, 1)},
        data={"x": 1 + np.r_[Y, -Y] / 10},
    )
    assert_mean(chains(model.fit(seed=0), "c") > 0, 1 / (1 + np.exp(-0.6)))


def test_a_steady_state_that_holds_only_as_calibrated_is_refused():
    model = cv.PerturbationDSGE(
        "x = c + e",
        variables="x",
        shocks={"e": 1},
        parameters={"c": 2},
        steady_state={"x": 2},
        priors={"c": pm.Normal.dist(2, 1)},
        data={"x": Y},
    )
    with pytest.raises(cv.SteadyStateError, match="formulas in the estimated parameters"):
        model.fit()


def test_a_prior_with_no_solution_is_refused_with_the_reason():
    with pytest.raises(cv.IndeterminacyError, match="no density at any of 20,000 draws"):
        fisher(phi=pm.Uniform.dist(0.1, 0.9)).fit()


def test_a_seed_repeats_on_any_number_of_cores(monkeypatch):
    draws = chains(fisher().fit(50, n_chains=3, seed=0), "phi")
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    np.testing.assert_array_equal(draws, chains(fisher().fit(50, n_chains=3, seed=0), "phi"))
    assert not np.array_equal(draws[0], draws[1])


def test_units_change_only_the_evidence():
    priors = {"phi": pm.Normal.dist(1.1, 0.5), "rho": pm.Beta.dist(3, 3)}
    model = cv.PerturbationDSGE(
        **FISHER | {"shocks": {"e": 4e-9}}, priors=priors, data={"pi": Y * 1e-8}
    )
    result, exact = model.fit(seed=0), Quadrature()
    exact.assert_matches(result.idata)
    assert_evidence(result.marginal_likelihood(seed=0), exact.log_evidence - 12 * np.log(1e-8))


def test_a_fit_saved_in_format_1_opens_whole():
    fit = cv.load(Path(__file__).parent / "fixtures" / "format1_dsge.nc")
    model = fisher(np.r_[Y[:5], np.nan], measurement_errors={"pi": 0.1})
    assert (fit.model.priors, fit.n_kept, fit.run.sampler) == (model.priors, 6, "metropolis")
    assert_allclose(fit.model.log_likelihood(), model.log_likelihood())
    assert fit.rejections.index[0] == "undefined"
    assert fit.forecast_frame(1).index[0] == pd.Period("2001Q3")


def test_saving_pickling_and_arviz(tmp_path):
    result = keynesian_fit()
    result.save(tmp_path / "fit.nc")
    for copy in (cv.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(result))):
        assert (repr(copy), copy.model.priors) == (repr(result), result.model.priors)
        xr.testing.assert_identical(copy.idata["posterior"], result.idata["posterior"])
        assert copy.model.log_likelihood() == result.model.log_likelihood()
        assert copy.history.index.equals(result.history.index)
    assert_allclose(az.summary(result.idata, round_to="none")["mean"], result.summary()["mean"])
    last = {name: draws[-1] for name, draws in result._parameters.items()}
    assert_allclose(
        result.idata["log_likelihood"]["y"][-1, -1].sum(), result.model.log_likelihood(last)
    )
