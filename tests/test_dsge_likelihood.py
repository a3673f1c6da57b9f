"""The filters, the smoother and the priors of DSGE models."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from dsge_models import (
    SEVEN_OBSERVED,
    new_keynesian,
    new_keynesian_priors,
    simulated,
    smets_wouters,
    smets_wouters_priors,
)
from montecarlo import assert_mean, assert_moments
from numpy.testing import assert_allclose
from scipy import integrate, stats
from statsmodels.tsa.statespace.mlemodel import MLEModel

import cultivars as cv

OBSERVED = ["growth", "inflation", "rate"]


def with_gaps(data):
    data = data.copy()
    data.iloc[0, 1] = data.iloc[10] = data.iloc[20:25, 0] = data.iloc[-1, 2] = np.nan
    return data


def state_space(model, errors):
    """statsmodels' smoother. Its state is the variables and then the shocks."""
    solution, frame = model.solve(), model.data.to_frame()
    variables, n_shocks = list(solution.variables), len(solution.shocks)
    size, n = len(variables) + n_shocks, len(variables)
    transition, rows = np.zeros((size, size)), [variables.index(name) for name in frame]
    transition[:n, [variables.index(name[:-4]) for name in solution.states]] = solution.ghx
    peer = MLEModel(frame.to_numpy(), size, k_posdef=n_shocks, initialization="stationary")
    peer["transition"], peer["design"] = transition, np.eye(size)[rows]
    peer["selection"] = np.vstack([solution.ghu, np.eye(n_shocks)])
    peer["state_cov"] = np.diag(solution.shock_sds**2)
    peer["obs_intercept"] = solution.steady_state[frame.columns].to_numpy()
    peer["obs_cov"] = np.diag([errors.get(name, 0.0) ** 2 for name in frame])
    peer.ssm.tolerance = 0
    return peer.ssm.smooth()


@pytest.mark.parametrize("errors", [{}, {"growth": 0.3}, dict.fromkeys(OBSERVED, 0.4)])
def test_filter_and_smoother_agree_with_statsmodels(errors):
    data = simulated(new_keynesian(), OBSERVED, 400)
    data.iloc[:, :], data.iloc[350, 1] = with_gaps(data), np.nan  # the last, after gains settle
    model = cv.PerturbationDSGE(**new_keynesian(), data=data, measurement_errors=errors)
    peer, smoothed = state_space(model, errors), model.smooth()
    assert_allclose(model.log_likelihood(), peer.llf, rtol=1e-10)
    gaps = smoothed.states - model.solve().steady_state
    assert_allclose(np.hstack([gaps, smoothed.shocks]), peer.smoothed_state.T, atol=1e-6)
    noise = peer.smoothed_measurement_disturbance.T[:, [OBSERVED.index(name) for name in errors]]
    assert_allclose(smoothed.measurement_errors, noise, atol=1e-6)
    assert smoothed.states.index.equals(data.index)


def test_smoothing_draws_have_the_smoothers_means_and_variances():
    data, errors = with_gaps(simulated(new_keynesian(), OBSERVED, 30)), {"growth": 0.3}
    model = cv.PerturbationDSGE(**new_keynesian(), data=data, measurement_errors=errors)
    peer, rng = state_space(model, errors), np.random.default_rng(0)
    solved = model._likelihood.solved(np.empty(0))
    draws = np.array([solved.levels(*solved.smoothed_draw(rng))[:, :2] for _ in range(3000)])
    sds = np.sqrt(peer.smoothed_state_cov.diagonal()[:, :2].clip(1e-20))
    moving = sds > 1e-6
    assert_moments(draws[None, :, moving], peer.smoothed_state.T[:, :2][moving], sds[moving])


def test_the_gradient_of_a_medium_model():
    data = with_gaps(simulated(smets_wouters(), SEVEN_OBSERVED, 60))
    model = cv.PerturbationDSGE(
        **smets_wouters(),
        priors=smets_wouters_priors(),
        data=data,
        measurement_errors={"dw": "sd_w/2"},
    )
    posterior = model._posterior
    point = posterior.point(model.system.calibration[posterior.priors.estimated])
    value, gradient = posterior.with_gradient(point)
    ends = [[posterior.log_density(point + s * h) for s in (1e-5, -1e-5)] for h in np.eye(36)]
    assert_allclose(value, posterior.log_density(point))
    assert_allclose(gradient, -np.diff(ends)[:, 0] / 2e-5, rtol=1e-4, atol=1e-4)


def estimates(model, n, particles):
    rng = np.random.default_rng(0)
    return np.array([model.log_likelihood(particles=particles, seed=rng) for _ in range(n)])


def test_particles_are_unbiased_for_kalmans_likelihood_in_a_linear_model():
    errors = {"growth": 0.3, "inflation": 0.4, "rate": 0.4}
    data = with_gaps(simulated(new_keynesian(), OBSERVED, 40, errors=0.3))
    first, second = (
        cv.PerturbationDSGE(**new_keynesian(), data=data, measurement_errors=errors, order=order)
        for order in (1, 2)
    )
    gaps = estimates(second, 300, 500) - first.log_likelihood()
    assert 0 < gaps.std() < 1
    assert_mean(np.exp(gaps)[None], 1)


def test_particles_are_unbiased_for_quadrature_in_a_quadratic_model():
    y = [0.1, 2.5, -0.4, 1.2]
    model = cv.PerturbationDSGE(
        "x = e + 0.3*e^2",
        variables="x",
        shocks={"e": 1},
        parameters={},
        data={"x": y},
        measurement_errors={"x": 0.5},
        order=2,
    )
    e = np.linspace(-10, 10, 4001)
    densities = stats.norm.pdf(e) * stats.norm.pdf(np.c_[y], e + 0.3 * e**2, 0.5)
    exact = np.log(integrate.trapezoid(densities, e)).sum()
    assert_mean(np.exp(estimates(model, 400, 2000) - exact)[None], 1)


def test_too_few_shocks_are_refused_with_both_counts():
    spec, data = new_keynesian(), simulated(new_keynesian(), OBSERVED, 20)
    spec["equations"] = spec["equations"].replace("+ e_g", "")
    del spec["shocks"]["e_g"]
    with pytest.raises(
        cv.SpecificationError, match="3 observed variables, but only 2 shocks and 0"
    ):
        cv.PerturbationDSGE(**spec, data=data)
    assert (
        cv.PerturbationDSGE(**spec, data=data, measurement_errors={"rate": 1}).log_likelihood() < 0
    )


def test_variables_that_the_model_ties_together_are_refused():
    data = simulated(new_keynesian(), ["pi", "inflation"], 20)
    with pytest.raises(cv.SpecificationError, match="ties the observed 'pi', 'inflation'"):
        cv.PerturbationDSGE(**new_keynesian(), data=data).log_likelihood()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": {"gdp": [1.0, 2.0]}}, "columns 'gdp', which are not variables"),
        ({"data": {"y": [np.nan, np.nan]}}, "'y' of data has no values"),
        ({"data": {"y": [1.0, 2.0]}, "order": 2}, "'y' has none"),
        ({"data": {"y": [1.0, 2.0]}, "measurement_errors": {"r": 1}}, "'r', which data does not"),
        ({"priors": {"beta": pm.Beta.dist(2, 2)}}, "'beta' has a prior, but it follows from"),
        ({"priors": {"tua": pm.Gamma.dist(2, 2)}}, "'tua' has a prior, but it appears in no"),
        ({"priors": {"tau": stats.gamma(2)}}, "must be a continuous PyMC distribution"),
        ({"priors": {"rho_r": pm.Beta.dist(mu=0.5, sigma=0.6)}}, "'rho_r' is no distribution"),
    ],
)
def test_unusable_data_and_priors_are_named(options, message):
    with pytest.raises(cv.CultivarsError, match=message):
        cv.PerturbationDSGE(**new_keynesian(), **options)


def constant_with(prior):
    return cv.PerturbationDSGE(
        "x = c + e", variables="x", shocks={"e": 1}, parameters={}, priors={"c": prior}
    )


PRIORS = [
    pm.Normal.dist(1, 2),
    pm.HalfNormal.dist(2),
    pm.LogNormal.dist(0.2, 0.5),
    pm.StudentT.dist(3, mu=1, sigma=2),
    pm.HalfCauchy.dist(2),
    pm.Uniform.dist(-1, 3),
    pm.Beta.dist(2, 3),
    pm.Exponential.dist(2),
    pm.Gamma.dist(2, 3),
    pm.InverseGamma.dist(3, 2),
    pm.Weibull.dist(2, 3),
    pm.TruncatedNormal.dist(1, 2, lower=0.1),
    pm.Truncated.dist(pm.Gamma.dist(2, 3), lower=0.1, upper=0.9),
    cv.root_inverse_gamma(0.5, 0.2),
    cv.root_inverse_gamma(0.1, 2, lower=0.01, upper=3),
    pm.TruncatedNormal.dist(20, 1, lower=0.1, upper=4),
]


@pytest.mark.parametrize("prior", PRIORS, ids=range(len(PRIORS)))
def test_a_prior_has_pymcs_density(prior):
    model, values = constant_with(prior), np.array([0.2, 0.5, 0.8])
    for dist in (prior, model.priors["c"].dist()):
        expected = pm.logp(dist, values).eval(mode="FAST_COMPILE")
        assert_allclose([model.log_prior({"c": value}) for value in values], expected, rtol=1e-6)


def test_the_log_prior_is_scipys():
    model = cv.PerturbationDSGE(**new_keynesian(), priors=new_keynesian_priors())
    assert_allclose(model.log_prior(), 4.638385, atol=1e-6)
    assert model.log_prior({"rho_r": 1.2}) == -np.inf
    model = model.with_data(simulated(new_keynesian(), OBSERVED, 20))
    assert_allclose(model.log_posterior(), model.log_prior() + model.log_likelihood())
    assert model.log_posterior({"psi1": 0.5}) == -np.inf


@pytest.mark.parametrize("family", [pm.Gamma, pm.Beta, pm.InverseGamma, None])
def test_draws_reproduce_a_priors_mean_and_sd(family):
    prior = family.dist(mu=0.4, sigma=0.1) if family else cv.root_inverse_gamma(0.4, 0.1)
    assert_moments(constant_with(prior).prior_draws(10_000, seed=0)["c"][None], 0.4, 0.1)


def test_an_infinite_sd_gives_two_degrees_of_freedom():
    prior = constant_with(cv.root_inverse_gamma(0.1, np.inf)).priors["c"]
    assert_allclose(prior.parameters, [1, 0.1**2 / np.pi])


def test_prior_draws_keep_to_the_determinate_region():
    priors = {"psi1": pm.Uniform.dist(0, 2)}
    draws = cv.PerturbationDSGE(**new_keynesian(), priors=priors).prior_draws(2000, seed=0)["psi1"]
    least = 1 - (1 - 1 / (1 + 0.5 / 400)) * 0.5 / 0.15
    assert least < draws.min() < least + 0.01
    assert_mean(draws[None], (least + 2) / 2)


def test_other_data_need_no_new_model():
    data = simulated(new_keynesian(), OBSERVED, 30)
    model = cv.PerturbationDSGE(**new_keynesian(), data=data)
    for part in (data[:20], data[["rate"]], pd.DataFrame(data[::-1])):
        fresh = cv.PerturbationDSGE(**new_keynesian(), data=part)
        assert model.with_data(part).log_likelihood() == fresh.log_likelihood()
