"""The blocks of the VAR chains against the graph's density, at random points."""

import numpy as np
from montecarlo import assert_constant
from scipy import stats

from cultivars.kernels import equation_chain, gaps, hyper, shrinkage, tails
from cultivars.kernels.conjugate import NormalInverseWishart
from cultivars.kernels.rows import shock_map

NONE = np.empty(0)


def centred(model, point):
    return model.design.centring.coefficients(point["beta"][None])[0]


def completed(arrays, point):
    return gaps.completed(arrays.rows.values, arrays.rows.gaps, point.get("missing", NONE).copy())


def shocks(model, rows, point):
    return rows @ shock_map(centred(model, point), point["sigma"].copy())


def augmented(model, arrays, density):
    """Row weights, and the graph's density times that of the weights given all else."""
    weights, k = np.ones(len(arrays.rows.values)), len(model.names)
    if "nu" not in model.variables:
        return weights, density
    weights = np.random.default_rng(0).gamma(2, 0.5, len(weights))

    def joint(point):
        rate = (point["nu"] + np.sum(shocks(model, completed(arrays, point), point) ** 2, 1)) / 2
        given = stats.gamma.logpdf(weights, (point["nu"] + k) / 2, scale=1 / rate)
        return density(point) + given.sum()

    return weights, joint


def varying(points, *names):
    return [points[0] | {name: point[name] for name in names if name in point} for point in points]


def check_tails(model, arrays, density, point, prior_rows):
    """Along the curve in ν and the size of Σ, and in that size alone."""
    k, prior = len(model.names), arrays.rows.tails
    squares = np.sum(shocks(model, completed(arrays, point), point) ** 2, axis=1)
    prior = prior._replace(b=np.sum(shocks(model, prior_rows, point) ** 2) / 2)

    def graph(nu, size):
        jacobian = k * (k + 1) / 2 * np.log(size)
        return density(point | {"nu": nu, "sigma": size * point["sigma"]}) + jacobian

    if len(nus := prior.grid):
        block = tails.log_density_on_curve(squares, 1.3, nus, prior.offsets, prior.b, k)
    else:
        nus = prior.lower + np.exp(xs := np.linspace(-3, 4, 5))
        block = [tails.log_density_of_excess(x, (squares, 1.3, prior)) - x for x in xs]
    assert_constant(np.subtract([graph(nu, 1.3 * (nu / (nu + k)) ** (2 / k)) for nu in nus], block))
    given = (squares, float(point["nu"]), prior)
    assert_constant(
        [graph(point["nu"], np.exp(x)) - tails.log_density_of_scale(x, given) for x in (-1.0, 0.5)]
    )


def check_gaps(where, values, to_shocks, precisions, density, points):
    start = points[0]["missing"].copy()
    band, shift = gaps.conditional_of_gaps(where, values, to_shocks, precisions, start)
    lower = sum(np.diag(band[: len(band) - back, back], -back) for back in range(band.shape[1]))
    precision, differences = lower + np.tril(lower, -1).T, []
    for point in varying(points, "missing"):
        change = point["missing"] - start
        differences.append(density(point) - shift @ change + change @ precision @ change / 2)
    assert_constant(differences)


def check_rows(model, arrays, density, weights, points):
    if "missing" in model.variables:
        to_shocks = shock_map(centred(model, points[0]), points[0]["sigma"].copy())
        precisions = np.outer(weights, np.ones(len(model.names)))
        values = completed(arrays, points[0])
        check_gaps(arrays.rows.gaps, values, to_shocks, precisions, density, points)


def theta_of(point):
    """θ, and the log Jacobian of the map from it."""
    sizes = [point[name] for name in ("tightness", "soc", "dio") if name in point]
    theta = np.log([*sizes, *(point.get("break_scale", NONE) - 1)])
    if (decay := point.get("break_decay")) is None:
        return theta, theta.sum()
    return np.r_[theta, np.log(decay / (1 - decay))], theta.sum() + np.log(decay * (1 - decay))


def check_conjugate_chain(model, arrays, density, points):
    (weights, joint), factor = augmented(model, arrays, density), np.empty_like(arrays.model.prior)
    differences = []
    for point in varying(points, *model.variables.keys() - {"nu", "missing"})[::-1]:
        (theta, jacobian), beta = theta_of(point), centred(model, point)
        block = hyper.log_posterior(theta, arrays.model, completed(arrays, point), weights, factor)
        df = arrays.model.prior_df + arrays.model.nobs
        given = NormalInverseWishart.from_factor(factor, np.zeros_like(beta), df)
        rows = given.coefficient_root() @ given.coefficient_root().T
        block += stats.matrix_normal.logpdf(beta, given.mean, rows, point["sigma"])
        block += stats.invwishart.logpdf(point["sigma"], df, given.scale_root.T @ given.scale_root)
        differences.append(joint(point) + jacobian - block)
    assert_constant(differences)
    if not {"nu", "missing"} & model.variables.keys():
        assert abs(differences[0]) < 1e-7  # so the kernel integrates to the evidence
    check_rows(model, arrays, joint, weights, points)
    if "nu" in model.variables:
        hyper.set_prior_factor(NONE, arrays.model, factor)
        check_tails(model, arrays, density, points[0], factor)


def log_coefficient_prior(model, prior, point):
    z = (centred(model, point) - prior.mean.T) / prior.sd.T
    lags = np.arange(prior.first_lag, prior.first_lag + prior.n_shrunk)
    total, theta, numbers = stats.norm.logpdf(np.delete(z, lags, 0)).sum(), z[lags], prior.shrinkage
    if "inclusion" in point:
        spike, slab = (stats.norm.pdf(theta, scale=sd) for sd in (numbers.spike, numbers.slab))
        return total + np.log(spike + point["inclusion"] * (slab - spike)).sum()
    if "global_scale" in point:
        sd = point["global_scale"] * point["local_scale"]
        return total + stats.norm.logpdf(theta, scale=sd).sum()
    return total + stats.laplace.logpdf(theta, scale=point.get("local_scale", 1)).sum()


def check_scales(model, prior, density, point):
    """The moves of one local scale, and of the global one with the products held."""
    if "local_scale" not in point:
        return
    local, differences = point["local_scale"], []
    for step in (0.0, -0.7, 1.1):
        moved = point | {
            "local_scale": local * np.exp(step * np.eye(1, local.size)).reshape(local.shape)
        }
        block = shrinkage.log_prior_ratio(prior.shrinkage, local[0, 0], step)
        differences.append(
            density(moved) + step - block - log_coefficient_prior(model, prior, moved)
        )
    assert_constant(differences)
    if "global_scale" in point:
        products = point["global_scale"] * local
        squares = np.ravel(products**2)
        squares = (
            squares if prior.shrinkage.kind == shrinkage.HORSESHOE else squares.sum(None)[None]
        )
        assert_constant(
            [
                density(point | {"global_scale": np.exp(x), "local_scale": products / np.exp(x)})
                + (1 - local.size) * x
                - shrinkage.log_density_of_global(x, (squares, local.size, prior.shrinkage))
                for x in (-3.0, -1.0, 0.5)
            ]
        )


def check_equation_chain(model, arrays, density, points):
    (weights, joint), (k, m) = augmented(model, arrays, density), arrays.prior.mean.shape
    first, values = centred(model, points[0]), completed(arrays, points[0])
    gram, slopes, squares = equation_chain.cross_products(arrays, values, weights, first)
    differences = []
    for point in varying(points, "beta", "sigma"):
        change = centred(model, point) - first
        explained = slopes[:, :m] @ change
        errors = squares - explained - explained.T + change.T @ gram[:m, :m] @ change
        power = (arrays.df + k + 1) * np.linalg.slogdet(point["sigma"])[1]
        block = -(power + np.trace(np.linalg.solve(point["sigma"], errors))) / 2
        differences.append(joint(point) - block - log_coefficient_prior(model, arrays.prior, point))
    assert_constant(differences)
    check_scales(model, arrays.prior, density, points[0])
    check_rows(model, arrays, joint, weights, points)
    if "nu" in model.variables:
        check_tails(model, arrays, density, points[0], arrays.fixed)
