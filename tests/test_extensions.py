"""Users' extensions under a plain `pm.sample()`, each against an independent posterior."""

import closed_forms as exact
import numpy as np
import pymc as pm
import pytensor
import pytest
from montecarlo import assert_mean, assert_moments, assert_same_moments, chains
from pymc.sampling.mcmc import assign_step_methods
from samples import contaminated, correlated_series, running_example
from scipy import stats
from scipy.special import softmax

import cultivars as cv

Y, X = contaminated()
NIW = cv.NormalInverseWishartPrior


def sample(draws=1500, **options):
    settings = {"tune": 400, "chains": 2, "cores": 1, "random_seed": 0, "quiet": True}
    return pm.sample(draws, compute_convergence_checks=False, **settings | options)


def posterior(idata, name):
    return idata["posterior"][name].to_numpy()


def assigned(graph):
    steps = assign_step_methods(graph)[1].items()
    return {graph.values_to_rvs[v].name: step.__name__ for step, values in steps for v in values}


@pytest.mark.parametrize(
    ("model", "sampler", "on_gibbs"),
    [
        (cv.BVAR(running_example(), order=1), "auto", {"beta", "sigma"}),
        (cv.GibbsBVAR(running_example(), order=1), "nuts", set()),
        (cv.StudentTRegression(Y, X), "auto", set()),
        (cv.StudentTRegression(Y, X), "gibbs", {"beta", "sigma2", "nu"}),
        (cv.StudentTRegression(Y, X, nu=cv.NuGrid()), "auto", {"beta", "sigma2", "nu"}),
        (cv.StudentTRegression(Y, X, nu=cv.NuGrid()), "nuts", {"nu"}),
        (cv.StudentTRegression(Y, X, nu=4), "auto", {"beta", "sigma2"}),
        (cv.NormalRegression(Y, X), "auto", {"beta", "sigma2"}),
    ],
)
def test_pymc_assigns_the_step_as_sampler_says(model, sampler, on_gibbs):
    steps = assigned(model.build(sampler=sampler))
    assert steps == {name: "Gibbs" if name in on_gibbs else "NUTS" for name in steps}
    assert on_gibbs <= set(steps)


def tightness_posterior(y, order, prior, **settings):
    """By quadrature over the closed-form evidence."""
    grid = np.linspace(0.02, 1.2, 300)
    fits = [
        exact.update(exact.minnesota(y, order, t, **settings), *exact.lagged(y, order))
        for t in grid
    ]
    weights = softmax(np.array([fit.evidence for fit in fits]) + prior.logpdf(grid))
    mean = weights @ grid
    beta = np.tensordot(weights, [fit.mean for fit in fits], 1)
    return mean, np.sqrt(weights @ (grid - mean) ** 2), beta


@pytest.mark.slow
def test_a_hyperprior_on_tightness_with_203_coefficients(tmp_path):
    y = correlated_series(7, 150)
    mean, sd, beta = tightness_posterior(y, 4, stats.gamma(2, scale=0.2))
    with pm.Model() as graph:
        prior = NIW(tightness=pm.Gamma("tightness", 2, 5))
        model = cv.BVAR(y, order=4, prior=prior)
        model.build("a")
        fit = model.result(sample(2500))
    assert assigned(graph) == {"tightness": "NUTS", "a::beta": "Gibbs", "a::sigma": "Gibbs"}
    assert fit.beta_draws[0].size == 203
    assert_moments(chains(fit, "tightness"), mean, sd)
    assert_mean(chains(fit, "beta"), beta)
    fit.save(tmp_path / "fit.nc")
    loaded = cv.load(tmp_path / "fit.nc")
    np.testing.assert_array_equal(loaded.tightness_draws, fit.tightness_draws)
    np.testing.assert_array_equal(loaded.forecast(seed=0), fit.forecast(seed=0))
    assert (repr(loaded), loaded.n_dummy) == (repr(fit), 0)
    with pytest.raises(cv.SpecificationError, match="declare the model again"):
        loaded.model.fit()


@pytest.mark.slow
def test_fit_takes_a_hyperprior_without_a_model():
    y, hyperprior = running_example(), pm.Gamma.dist(2, 5)
    model = cv.BVAR(y, order=1, prior=NIW(hyperprior))
    fit = model.fit(3000, n_chains=2, seed=0)
    assert fit.run.sampler == "gibbs+nuts"
    grid = np.linspace(0.02, 4, 400)
    fits = [exact.update(exact.minnesota(y, 1, t), *exact.lagged(y, 1)) for t in grid]
    weights = softmax([f.evidence for f in fits] + stats.gamma.logpdf(grid, 2, scale=0.2))
    assert_mean(chains(fit, "tightness"), weights @ grid)
    with pytest.raises(cv.SpecificationError, match='sampler="auto"'):
        model.fit(sampler="gibbs")
    with pytest.raises(cv.SpecificationError, match="no closed form"):
        _ = fit.log_marginal_likelihood


def test_hyperpriors_on_dummy_rows_see_the_right_normalising_constant():
    y = correlated_series(2)
    model = cv.BVAR(y, order=1, prior=NIW() + cv.SumOfCoefficientsPrior(pm.Flat.dist()))
    graph = pm.model.transform.remove_value_transforms(model.build())
    logp = graph.compile_logp([graph["beta"], graph["sigma"]], mode="FAST_COMPILE")
    point = {"beta": np.eye(3, 2, -1) + 0.1, "sigma": np.eye(2) + 0.3}
    for soc in (0.3, 2.0):
        rows = [part[:2] for part in exact.dummy_rows(y, 1, soc, 1.0)]
        prior = exact.update(exact.minnesota(y, 1), *rows)
        expected = stats.matrix_normal.logpdf(
            point["beta"], prior.mean, prior.omega, point["sigma"]
        )
        expected += stats.invwishart.logpdf(point["sigma"], prior.df, prior.scale)
        assert logp(point | {"soc": soc}) == pytest.approx(expected)
    independent = (
        cv.IndependentNormalWishartPrior(pm.Gamma.dist(2, 5)) + cv.SumOfCoefficientsPrior()
    )
    with pytest.raises(cv.SpecificationError, match="normalising constant"):
        cv.GibbsBVAR(y, order=1, prior=independent).build()


def assert_reweighted(draws, base, log_weights):
    """`draws` have the mean that importance weights give to independent `base` draws."""
    weights = softmax(log_weights)
    mean = np.tensordot(weights, base, 1)
    assert_mean(draws, mean, np.sqrt(np.tensordot(weights**2, (base - mean) ** 2, 1)))
    assert np.max(np.abs(mean - base.mean(axis=0)) / base.std(axis=0)) > 0.3  # so it matters


@pytest.mark.slow
def test_a_potential_on_beta():
    model = cv.BVAR(running_example(), order=1)
    with model.build() as graph:
        pm.Potential("belief", -0.5 * ((graph["beta"][1, 0] - 0.45) / 0.04) ** 2)
        with pytest.warns(cv.HandoverWarning, match="NUTS will sample 'sigma', 'beta'.*'belief'"):
            fit = model.result(sample())
    base = model.fit(200_000, seed=0)
    log_weights = stats.norm.logpdf(base.beta_draws[:, 1, 0], 0.45, 0.04)
    assert_reweighted(chains(fit, "beta"), base.beta_draws, log_weights)
    with pytest.raises(cv.SpecificationError, match="extended"):
        _ = fit.log_marginal_likelihood


@pytest.mark.slow
def test_a_second_likelihood_that_shares_beta():
    options = {"nu": cv.NuGrid(), "prior": cv.RegressionPrior(sd=10, scale=1)}
    model = cv.StudentTRegression(Y[:60], X[:60], **options)
    with model.build() as graph:
        mean, scale = X[60:] @ graph["beta"], pm.math.sqrt(graph["sigma2"])
        pm.StudentT("more", graph["nu"], mu=mean, sigma=scale, observed=Y[60:])
        with pytest.warns(cv.HandoverWarning, match="'more'"):
            idata = sample(2500)
    pooled = cv.StudentTRegression(Y, X, **options).fit(10_000, n_chains=2, seed=0)
    for name in model.variables:
        assert_same_moments(posterior(idata, name), chains(pooled, name))


@pytest.mark.slow
def test_a_term_on_nu_alone_leaves_the_other_blocks_on_gibbs():
    with cv.StudentTRegression(Y, X, nu=cv.NuGrid()).build() as graph:
        pm.Potential("light tails", 3 * pm.math.log(graph["nu"]))
        idata = sample(3000)
    tilted = cv.NuGrid(weights=np.arange(2, 41) ** 3)
    expected = cv.StudentTRegression(Y, X, nu=tilted).fit(10_000, n_chains=2, seed=0)
    for name in ("beta", "sigma2", "nu"):
        assert_same_moments(posterior(idata, name), chains(expected, name))


@pytest.mark.slow
def test_two_of_our_models_in_one_graph():
    models = {
        "macro": cv.GibbsBVAR(correlated_series(3), order=2),
        "small": cv.BVAR(running_example(), order=1),
        "firms": cv.StudentTRegression(Y, X, nu=cv.NuGrid()),
    }
    with pm.Model() as graph:
        assert all(model.build(name) is graph for name, model in models.items())
        idata = sample(3000)
        with pytest.raises(cv.SpecificationError, match="prefix of its own"):
            models["small"].build("macro")
    assert set(assigned(graph).values()) == {"Gibbs"}
    for name, model in models.items():
        joint, alone = model.result(idata, name), model.fit(10_000, n_chains=2, seed=0)
        for variable in model.variables:
            assert_same_moments(chains(joint, variable), chains(alone, variable))
    assert models["macro"].result(idata).forecast(2).shape == (2, 3, 3)
    with pytest.raises(cv.DataError, match="no draws of 'beta'"):
        models["macro"].result(idata, "")


def users_model():
    with pm.Model() as graph:
        nu = cv.NuGrid().build("nu")
        location = pm.Normal("location", 0, 10)
        pm.StudentT("errors", nu, mu=location, sigma=1, observed=Y - X @ [2, 0.8, -0.5])
    return graph


@pytest.mark.slow
def test_the_grid_in_a_users_own_model():
    with users_model():
        idata = sample()
    nus, locations = np.arange(2, 41), np.linspace(-0.8, 0.8, 161)
    errors = (Y - X @ [2, 0.8, -0.5])[:, None, None]
    joint = softmax(
        stats.t.logpdf(errors, nus[:, None], locations).sum(0) + stats.norm.logpdf(locations, 0, 10)
    )
    for name, grid, weights in (("nu", nus, joint.sum(1)), ("location", locations, joint.sum(0))):
        mean = weights @ grid
        assert_moments(posterior(idata, name), mean, np.sqrt(weights @ (grid - mean) ** 2))


@pytest.mark.slow
def test_a_vector_of_fractional_grid_values():
    nus, data = np.array([1.5, 4, 30]), stats.t.rvs([2, 30], size=(12, 2), random_state=0)
    with pm.Model():
        pm.StudentT("data", cv.NuGrid(nus).build(shape=2), observed=data)
        idata = sample()
    weights = softmax(stats.t.logpdf(data[..., None], nus).sum(axis=0), axis=1)
    assert_mean(posterior(idata, "nu"), weights @ nus)


@pytest.mark.slow
@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_with_nuts_and_a_discrete_variable_in_processes_with_the_progress_bar(context):
    with users_model():
        cv.GibbsBVAR(running_example(), order=1).build("var")
        pm.Bernoulli("switch", 0.3)
        apart = sample(150, tune=50, cores=2, mp_ctx=context, quiet=False, progressbar=True)
        together = sample(150, tune=50)
    for name in ("var::beta", "nu", "location", "switch"):
        draws = posterior(apart, name)
        assert not np.array_equal(draws[0], draws[1])
        # Each process compiles its own NUTS, which rounds differently; another seed moves a sd.
        np.testing.assert_allclose(draws, posterior(together, name), atol=1e-3 * draws.std())


@pytest.mark.slow
def test_changed_data_reach_a_step_that_already_exists():
    model, new_y = cv.NormalRegression(Y, X), 5 - 3 * Y
    with model.build():
        step = cv.Gibbs()
        sample(20, step=step)
        pm.set_data({"y_data": new_y})
        changed = model.result(sample(step=step))
        pm.set_data({"y_data": new_y[:50], "X": X[:50]}, coords={"obs": range(50)})
        shorter = sample()
    for fit, rows in (
        (changed, 120),
        (cv.NormalRegression(new_y[:50], X[:50]).result(shorter), 50),
    ):
        expected = cv.NormalRegression(new_y[:rows], X[:rows]).fit(seed=0)
        assert_same_moments(chains(fit, "beta"), chains(expected, "beta"))
        np.testing.assert_array_equal(fit.idata["observed_data"]["y"], new_y[:rows])
    with pytest.raises(cv.DataError, match="other rows"):
        model.result(shorter)


@pytest.mark.slow
def test_changed_data_move_a_vars_lags_and_its_prior():
    old, new = running_example(), running_example()
    new[1:] = new[:0:-1]
    with pm.Model():
        model = cv.BVAR(old, order=1, prior=NIW(pm.Data("tightness", 0.2)))
        model.build()
        pm.set_data({"y_data": new[1:], "tightness": 0.05})
        fit = model.result(sample())
    expected = exact.update(exact.minnesota(old, 1, 0.05), *exact.lagged(new, 1))
    assert_moments(chains(fit, "beta"), expected.mean, expected.sd)
    assert_mean(fit.forecast_paths(1, seed=0)[None, :, 0], [1, *new[-1]] @ expected.mean)


@pytest.mark.slow
def test_an_unextended_graph_keeps_its_evidence():
    model = cv.BVAR(running_example()[1:], order=1)
    with model.build():
        idata = sample(20)
        assert model.result(idata).log_marginal_likelihood == pytest.approx(-482.249745)
        pm.Potential("later", pm.math.constant(1.0))
    model.build()
    assert model.result(idata).run.extended


def test_each_anonymous_distribution_is_a_variable_of_its_own():
    gamma = pm.Gamma.dist(2, 1)
    prior = NIW(persistence=[pm.Beta.dist(2, 2), 1.0]) + cv.SumOfCoefficientsPrior(1 / gamma)
    model = cv.BVAR(
        correlated_series(2), order=1, prior=prior + cv.DummyInitialObservationPrior(gamma)
    )
    assert set(assigned(model.build())) == {"persistence", "soc", "dio", "beta", "sigma"}
    assert gamma.name is None
    with pm.Model():
        clash = cv.BVAR(running_example(), order=1, prior=NIW(pm.HalfNormal("sigma")))
    with pytest.raises(cv.SpecificationError, match="name 'sigma'"):
        clash.fit()


def test_compiled_nuts_is_not_shared_between_hyperpriors(monkeypatch):
    """Graphs can differ inside a user's distribution alone, where no hash of ours looks."""
    compiled = []

    def record(graph):
        compiled.append(graph)
        raise InterruptedError

    monkeypatch.setattr("nutpie.compile_pymc_model", record)
    monkeypatch.setattr("cultivars.sampling.nuts._compile_shared", None)
    with pytest.raises(InterruptedError):
        cv.StudentTRegression(Y, X, prior=cv.RegressionPrior(sd=pm.HalfNormal.dist())).fit()
    assert "beta_sd" in compiled[0].named_vars


@pytest.mark.parametrize(("n_chains", "at"), [(3, 5), (1, 5), (1, 30)])
def test_ctrl_c_ends_every_chain_of_a_mixed_run(n_chains, at, monkeypatch):
    calls = []

    def step(self, point):
        calls.append(point)
        if len(calls) == at:
            raise KeyboardInterrupt
        return point, [{}]

    monkeypatch.setattr(cv.Gibbs, "step", step)
    model = cv.StudentTRegression(Y, X, nu=cv.NuGrid())
    with pytensor.config.change_flags(mode="FAST_COMPILE"), pytest.raises(KeyboardInterrupt):
        model.fit(50, n_burn=20, n_chains=n_chains, sampler="nuts")
    assert len(calls) <= at + 1


def test_a_rewired_copy_of_a_graph_is_not_claimed():
    graph = cv.BVAR(running_example(), order=1).build()
    assert assigned(pm.do(graph, {"sigma": np.eye(2)})) == {"beta": "NUTS"}


def test_gibbs_refuses_variables_that_it_has_no_block_for():
    with users_model() as graph, pytest.raises(cv.SpecificationError, match="'location'"):
        cv.Gibbs([graph["location"]])


def test_pymc_data_is_refused_as_input_with_the_remedy():
    with pm.Model(), pytest.raises(cv.DataError, match="set_data"):
        cv.NormalRegression(pm.Data("mine", Y), X)
