"""The sweeps against the graph: their densities at random points, and their draws against NUTS."""

import warnings

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import var_blocks
from cases import example, joint_draw, over_cases
from montecarlo import assert_constant, assert_same_moments, chains
from pymc.model.transform import remove_value_transforms
from scipy import integrate, stats

import cultivars as cv
from cultivars.kernels import student, tails
from cultivars.kernels.conjugate import ExactArrays
from cultivars.kernels.conjugate_chain import ConjugateChain
from cultivars.kernels.equation_chain import EquationChain
from cultivars.kernels.independent import IndependentArrays

SLOW_BUT_READY = {"mode": "FAST_COMPILE"}


def graph_density(model):
    graph = remove_value_transforms(model.build(sampler="nuts"))
    logp, free = graph.compile_logp(**SLOW_BUT_READY), [rv.name for rv in graph.free_RVs]
    return lambda point: float(logp({name: point[name] for name in free}))


def random_points(model, n=6):
    fit = model.fit(20 * n, n_burn=0, thin=20, sampler="gibbs", seed=0)
    return [{v: getattr(fit, f"{v}_draws")[i] for v in model.variables} for i in range(n)]


def as_matrices(point):
    beta, sigma = point.values()
    return beta.reshape(len(beta), -1), np.atleast_2d(sigma)


def exact_density(arrays, point):
    beta, sigma = as_matrices(point)
    scale, rows = arrays.scale_root @ arrays.scale_root.T, arrays.root @ arrays.root.T
    coefficients = stats.matrix_normal.logpdf(beta, arrays.mean, rows, sigma)
    return coefficients + stats.invwishart.logpdf(sigma, arrays.df, scale)


def independent_densities(arrays, point):
    """The joint density as the coefficient block sees it, and as the covariance block does."""
    beta, sigma = as_matrices(point)
    deviation = beta.T - arrays.prior_mean
    g = np.linalg.solve(arrays.right, deviation[..., None])[..., 0]
    for explained in (np.vecmat(arrays.singular * g, arrays.left), deviation @ arrays.design.T):
        residuals = arrays.prior_residual - explained
        trace = np.trace(np.linalg.solve(sigma, arrays.scale + residuals @ residuals.T))
        power = (arrays.df + len(sigma) + 1) * np.linalg.slogdet(sigma)[1]
        yield -(np.sum(g**2) + trace + power) / 2


def check_nu_block(model, arrays, density, point):
    squares, prior = (model.y - model.X @ point["beta"]) ** 2, arrays.tails
    if len(prior.grid):
        nus, jacobian = prior.grid, 0
        block = tails.log_density_on_curve(squares, 0.7, prior.grid, prior.offsets, prior.b, 1)
    else:
        jacobian = np.linspace(-3, 4, 6)
        nus = prior.lower + np.exp(jacobian)
        block = [tails.log_density_of_excess(x, (squares, 0.7, prior)) for x in jacobian]
    scales = 0.7 * (nus / (nus + 1)) ** 2
    graph = [density(point | {"nu": nu, "sigma2": s}) for nu, s in zip(nus, scales, strict=True)]
    assert_constant(graph + np.log(scales) + jacobian - block)


def check_coefficient_block(model, arrays, density, points):
    """The block against the augmented density: the graph's, times that of the weights."""
    weights, point = np.random.default_rng(0).gamma(2, 0.5, len(model.y)), points[0]
    products = student.weighted_cross_products(arrays.data, weights) / point["sigma2"]
    differences = []
    for beta in (other["beta"] for other in points):
        gamma = np.append(arrays.inverse_basis @ (beta - arrays.centre), -1)
        rate = (point["nu"] + (model.y - model.X @ beta) ** 2 / point["sigma2"]) / 2
        given = stats.gamma.logpdf(weights, (point["nu"] + 1) / 2, scale=1 / rate).sum()
        block = -gamma @ (products + arrays.prior) @ gamma / 2
        differences.append(density(point | {"beta": beta}) + given - block)
    assert_constant(differences)


@over_cases(lambda case: not case.paths)
def test_each_block_differs_from_the_graph_by_a_constant(case):
    model = example(case)
    arrays, density, points = model._sweep().arrays, graph_density(model), random_points(model)
    match arrays:
        case ExactArrays():
            assert_constant([density(p) - exact_density(arrays, p) for p in points])
        case IndependentArrays():
            blocks = np.array([list(independent_densities(arrays, p)) for p in points])
            assert_constant(blocks - [[density(p)] for p in points])
        case student.StudentArrays():
            check_nu_block(model, arrays, density, points[0])
            check_coefficient_block(model, arrays, density, points)
        case ConjugateChain():
            var_blocks.check_conjugate_chain(model, arrays, density, points)
        case EquationChain():
            var_blocks.check_equation_chain(model, arrays, density, points)
        case _:
            pytest.fail(f"No density is known for {type(arrays).__name__}.")


@over_cases(lambda case: case.paths)
def test_the_graph_is_the_density_that_the_sweep_keeps(case):
    """The joint-distribution test shows that the sweep keeps its world's density."""
    world, rng = case.world, np.random.default_rng(0)
    y = next(y for _, y in iter(lambda: joint_draw(world, rng), None) if rounds(world, y))
    model = world.model(y)
    density, points = graph_density(model), random_points(model, 3)
    if case.family == "var":
        prior = model._sweep().arrays.prior
        points = var_blocks.varying(
            points, *model.variables.keys() - {"local_scale", "global_scale"}
        )
        rest = [var_blocks.log_coefficient_prior(model, prior, point) for point in points]
        assert_constant(np.subtract([density(p) - world.log_density(p, y) for p in points], rest))
    else:
        assert [*map(density, points)] == pytest.approx([world.log_density(p, y) for p in points])


def rounds(world, y):
    return not hasattr(world, "bound") or (y == 0).any()


@over_cases(lambda case: case.paths)
def test_each_transform_has_its_jacobian(case):
    """By finite differences, over the free elements of each variable."""
    model = case.world.model(joint_draw(case.world, np.random.default_rng(0))[1])
    graph, rng = model.build(sampler="nuts"), np.random.default_rng(1)
    start = graph.initial_point()
    point = {name: value + 0.1 * rng.standard_normal(value.shape) for name, value in start.items()}
    values = [
        value[np.tril_indices(model.shapes[rv.name][0])]
        if "_2" in str(model.variables[rv.name])
        else value
        for rv, value in zip(
            graph.free_RVs, graph.replace_rvs_by_values(graph.free_RVs), strict=True
        )
    ]
    outputs = [
        pt.concatenate([v.ravel() for v in values]),
        graph.logp() - graph.logp(jacobian=False),
    ]
    function = graph.compile_fn(outputs, inputs=graph.value_vars, **SLOW_BUT_READY)
    slopes = np.array(
        [
            (function(point | {name: value + step.reshape(value.shape)})[0] - function(point)[0])
            / 1e-7
            for name, value in point.items()
            for step in 1e-7 * np.eye(value.size)
        ]
    )
    free = slopes[:, slopes.any(axis=0)]
    assert np.linalg.slogdet(free)[1] == pytest.approx(function(point)[-1], abs=1e-3)


@over_cases(lambda case: case.name.startswith("conjugate"))
def test_the_graph_is_normalised_so_that_the_constant_is_the_evidence(case):
    model = example(case)
    [point] = random_points(model, 1)
    constant = graph_density(model)(point) - exact_density(model._sweep().arrays, point)
    assert constant == pytest.approx(model.log_marginal_likelihood(), abs=1e-7)


@pytest.mark.parametrize(("error", "nu"), [(0.3, 2.0), (-6.0, 7.5)])
def test_integrating_the_weights_out_gives_the_likelihood_of_the_graph(error, nu):
    def augmented(weight):
        prior = stats.gamma.pdf(weight, nu / 2, scale=2 / nu)
        return prior * stats.norm.pdf(error, scale=1.3 / np.sqrt(weight))

    graph = pm.logp(pm.StudentT.dist(nu, sigma=1.3), error).eval(**SLOW_BUT_READY)
    assert np.log(integrate.quad(augmented, 0, np.inf)[0]) == pytest.approx(graph, abs=1e-6)


@over_cases()
def test_the_pointwise_log_likelihood_is_that_of_the_graph(case):
    model = example(case)
    idata = model.fit(8, n_burn=0, sampler="gibbs", seed=0).idata
    expected = pm.compute_log_likelihood(
        idata,
        model=model.build(),
        extend_inferencedata=False,
        progressbar=False,
        compile_kwargs=SLOW_BUT_READY,
    )
    np.testing.assert_allclose(idata["log_likelihood"]["y"], expected["y"], rtol=1e-9)


ALWAYS_AGAINST_NUTS = {"independent with dummies", "t, continuous nu"}


@over_cases(
    lambda case: not case.paths or case.family == "one",
    marks=lambda c: pytest.mark.slow if c.name in ALWAYS_AGAINST_NUTS else pytest.mark.exhaustive,
)
def test_gibbs_agrees_with_nuts(case):
    model = example(case, rows=30 if case.paths else 80)
    with warnings.catch_warnings():
        if case.paths:  # a few transitions diverge; any bias from them would fail the comparison
            warnings.simplefilter("ignore", cv.ConvergenceWarning)
        nuts = model.fit(2500, n_burn=500, n_chains=2, sampler="nuts", seed=0)
    assert nuts.convergence().n_divergent < 0.01 * nuts.n_kept
    gibbs = model.fit(20_000, thin=2, n_chains=2, sampler="gibbs", seed=0)
    assert "nuts" in nuts.run.sampler
    for name in model.variables:
        if np.ptp(chains(gibbs, name)) > 0:
            assert_same_moments(chains(nuts, name), chains(gibbs, name))
