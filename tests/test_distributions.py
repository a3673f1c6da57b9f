"""Densities and forward draws of the graphs, against SciPy and closed forms."""

import closed_forms as exact
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from cases import DUMMIES, example, over_cases
from montecarlo import FALSE_ALARM, assert_mean
from pymc.model.transform import remove_value_transforms
from pytensor.link.numba.linker import NumbaLinker
from samples import contaminated, correlated_series
from scipy import stats

import cultivars as cv

SCALE = np.array([[2.0, -0.8], [-0.8, 1.0]])


@pytest.fixture(autouse=True)
def skip_compilation():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def assert_same_distribution(ours, expected):
    pvalues = stats.ks_2samp(ours, expected).pvalue
    assert pvalues.min() > FALSE_ALARM / pvalues.size


def test_inverse_wishart_keeps_fractional_degrees_of_freedom():
    law = stats.invwishart(2.5, SCALE, seed=0)
    points = law.rvs(20_000)
    ours = pm.logp(cv.InverseWishart.dist(2.5, SCALE), points[:3]).eval()
    np.testing.assert_allclose(ours, law.logpdf(points[:3].T))
    assert pm.logp(cv.InverseWishart.dist(2.5, SCALE), -SCALE).eval() == -np.inf
    draws = pm.draw(cv.InverseWishart.dist(2.5, SCALE, size=20_000), random_seed=1)
    assert_same_distribution(draws, points)


def test_the_grid():
    with pm.Model() as model:
        nu = cv.NuGrid([2.5, 4, 9], weights=[1, 0, 3]).build(shape=5000)
    np.testing.assert_allclose(
        np.exp(pm.logp(nu, np.resize([2.5, 4, 9], 5000)).eval()[:3]), [0.25, 0, 0.75]
    )
    assert_mean(pm.draw(nu, random_seed=0)[None] == 9, 0.75)
    assert set(model.initial_point()["nu"]) == {9}


def test_the_cut_gamma_is_renormalised():
    graph = remove_value_transforms(cv.StudentTRegression(*contaminated()).build())
    law = stats.gamma(2, scale=10)
    assert pm.logp(graph["nu"], 3.0).eval() == pytest.approx(law.logpdf(3) - law.logsf(1))
    assert pm.logp(graph["nu"], 0.9).eval() == -np.inf


def test_forward_draws_of_the_conjugate_prior_with_dummy_rows():
    y, rng = correlated_series(2), np.random.default_rng(0)
    prior = exact.update(exact.minnesota(y, 2), *exact.dummy_rows(y, 2, 0.5, 2.0))
    graph = cv.BVAR(y, order=2, prior=cv.NormalInverseWishartPrior() + DUMMIES).build()
    beta, sigma = pm.draw([graph["beta"], graph["sigma"]], 2000, random_seed=0)
    expected = stats.invwishart.rvs(prior.df, prior.scale, 20_000, random_state=rng)
    assert_same_distribution(sigma, expected)
    whitened = np.linalg.solve(np.linalg.cholesky(prior.omega), beta - prior.mean)
    whitened = whitened @ np.linalg.inv(np.linalg.cholesky(sigma)).mT
    assert_same_distribution(whitened, rng.standard_normal((20_000, 5, 2)))


def test_forward_draws_and_density_of_the_independent_prior():
    y = correlated_series(2)
    model = cv.GibbsBVAR(y, order=1)
    beta = model.build()["beta"]
    draws = pm.draw(beta, 2000, random_seed=0)
    centred = draws.copy()
    centred[:, 0] += y[0] @ draws[:, 1:] - y[0]
    law = stats.norm(np.eye(3, 2, -1), np.sqrt(model.terms.variance))
    assert_same_distribution(centred, law.rvs((20_000, 3, 2), random_state=0))
    assert pm.logp(beta, draws[0]).eval() == pytest.approx(law.logpdf(centred[0]).sum())


@over_cases(lambda case: case.name in ("conjugate", "t, continuous nu"))
@pytest.mark.slow
def test_whitening_is_invertible_with_the_right_jacobian(case):
    graph, rng = example(case).build(), np.random.default_rng(0)
    for rv in graph.free_RVs:
        transform, inputs = graph.rvs_to_transforms[rv], rv.owner.inputs
        start = graph.initial_point()[graph.rvs_to_values[rv].name]
        np.testing.assert_allclose(start, 0, atol=1e-9)
        flat = pt.vector(shape=(start.size,))
        value, at = flat.reshape(start.shape), {flat: rng.standard_normal(start.size)}
        natural = transform.backward(value, *inputs)
        np.testing.assert_allclose(transform.forward(natural, *inputs).ravel().eval(at), at[flat])
        free = natural[np.tril_indices(2)] if rv.name == "sigma" else natural.ravel()
        expected = np.linalg.slogdet(pytensor.gradient.jacobian(free, flat).eval(at))[1]
        ours = transform.log_jac_det(value, *inputs).eval(at, on_unused_input="ignore")
        assert ours == pytest.approx(expected)


def test_prior_and_posterior_predictive_sampling():
    y, x = contaminated()
    model = cv.StudentTRegression(y, x, nu=8, prior=cv.RegressionPrior(3, 0.5, 10, 9))
    fit = model.fit(1000, seed=0)
    with model.build():
        prior = pm.sample_prior_predictive(500, random_seed=0)["prior"]
        replicated = pm.sample_posterior_predictive(fit.idata, random_seed=0, progressbar=False)
    assert_mean(prior["beta"], 3)
    assert_mean(prior["sigma2"], 1)
    assert_mean(replicated["posterior_predictive"]["y"][:, :, :5], x[:5] @ fit.coefficients)


@pytest.mark.parametrize("family", [cv.GibbsBVAR, cv.BVARSV])
def test_a_step_that_remembers_its_state_draws_as_one_that_reads_it(family):
    y = correlated_series(2)
    with family(y, order=1).build(sampler="gibbs") as graph:
        remembering, reading = cv.Gibbs(rng=0), cv.Gibbs(rng=0)
        point = start = graph.initial_point()
        for change in (None, None, "data", None, "point"):
            if change == "data":
                pm.set_data({"y_data": 2 * y[1:]})
                reading = cv.Gibbs(rng=reading.rng)
            point = start if change == "point" else point
            expected = reading.step({name: value.copy() for name, value in point.items()})[0]
            point = remembering.step(point)[0]
            for name, value in expected.items():
                np.testing.assert_allclose(point[name], value, rtol=1e-7, atol=1e-9)


def test_a_block_that_is_the_whole_model_needs_no_density_and_no_compiler(monkeypatch):
    graph = cv.BVAR(correlated_series(2), order=1).build()
    monkeypatch.setattr(pm.Model, "logp", None)
    monkeypatch.setattr(NumbaLinker, "jit_compile", None)
    with pytensor.config.change_flags(mode="NUMBA"):
        point = cv.Gibbs(model=graph).step(graph.initial_point())[0]
    assert all(np.isfinite(value).all() for value in point.values())
