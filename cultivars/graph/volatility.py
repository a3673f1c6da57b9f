"""Log-variance paths and random walks, in a graph. Their densities are exact."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Interval
from pymc.logprob.abstract import _logprob

from cultivars.data.rounding import Rounding
from cultivars.graph.declaration import Declaration
from cultivars.graph.transforms import AroundMean, WhitenedScalar
from cultivars.graph.wrappers import logp, square_root, stretched
from cultivars.protocols import Array, Tensor


class LogVarianceRV(pt.random.op.RandomVariable):
    """A stationary AR(1) along the first axis, whose steps have correlation ρ with the shocks.

    The shocks are the observed `errors` over exp(h/2), in forward draws too.
    """

    name = "log_variance"
    dtype = "floatX"
    _print_name = ("LogVariance", "\\operatorname{LogVariance}")

    @classmethod
    def rng_fn(
        cls, rng: Any, mu: Any, phi: Any, sigma: Any, rho: Any, errors: Any, size: Any
    ) -> Any:
        h = rng.standard_normal(errors.shape)
        h[0] = mu + sigma * h[0] / np.sqrt(1 - phi**2)
        for t in range(1, len(h)):
            pushed = rho * errors[t - 1] * np.exp(-h[t - 1] / 2) if rho else 0.0
            h[t] = mu + phi * (h[t - 1] - mu) + sigma * (pushed + np.sqrt(1 - rho**2) * h[t])
        return h


_BY_NDIM = {
    1: LogVarianceRV(signature="(),(),(),(),(t)->(t)"),
    2: LogVarianceRV(signature="(k),(k),(k),(),(t,k)->(t,k)"),
}


@_logprob.register(LogVarianceRV)
def _log_variance_logp(
    op: Any, values: Any, rng: Any, size: Any, *params: Tensor, **_: Any
) -> Tensor:
    [h], (mu, phi, sigma, rho, errors) = values, params
    mean = mu + phi * (h[:-1] - mu) + sigma * rho * errors[:-1] * pt.exp(-h[:-1] / 2)
    first = logp(pm.Normal.dist(mu, sigma / pt.sqrt(1 - phi**2)), h[0])
    return first.sum() + logp(pm.Normal.dist(mean, sigma * pt.sqrt(1 - rho**2)), h[1:]).sum()


def declare_correlation(
    graph: Declaration, name: str, a: Tensor, b: Tensor, start: Array, *dims: str
) -> Tensor:
    """x, with (x + 1)/2 ~ Beta(a, b)."""
    dist = stretched(pm.Beta.dist(a, b, shape=start.shape))
    return graph.variable(name, dist, Interval(-1, 1), [start], *dims)


def declare_sd(
    graph: Declaration, name: str, terms: Mapping[str, Tensor], size: tuple[int, ...], *dims: str
) -> Tensor:
    """σ, with σ² ~ Gamma(shape, rate)."""
    dist = square_root(pm.Gamma.dist(terms["shape"], terms["rate"], shape=size))
    return graph.variable(name, dist, WhitenedScalar(), (np.full(size, 0.25), 0.0, 1.0), *dims)


def declare_log_variance(
    graph: Declaration,
    names: Sequence[str],
    terms: Mapping[str, Tensor],
    start: Array,
    *dims: str,
    errors: Tensor = None,
) -> dict[str, Tensor]:
    """μ (unless its name is empty: it is then 0), φ, σ and h; and `rho`, if `errors` are given."""
    (mu_name, phi_name, sigma_name, h_name), size = names, start.shape[1:]
    variables, mu, rho = {}, pt.zeros(size), pt.zeros(())
    if mu_name:
        dist = pm.Normal.dist(terms["mu_mean"], pt.sqrt(terms["mu_variance"]), shape=size)
        mu = variables[mu_name] = graph.variable(mu_name, dist, None, [start.mean(axis=0)], *dims)
    phi = declare_correlation(
        graph, phi_name, terms["phi_a"], terms["phi_b"], np.full(size, 0.9), *dims
    )
    sigma = declare_sd(graph, sigma_name, terms, size, *dims)
    if errors is not None:
        rho = declare_correlation(graph, "rho", terms["rho_a"], terms["rho_b"], np.zeros(()))
        variables["rho"] = rho
    inputs = mu, phi, sigma, rho, pt.zeros(start.shape) if errors is None else errors
    _, dist = _BY_NDIM[start.ndim](
        *inputs, rng=pt.random.shared_rng(seed=None), return_next_rng=True
    )
    h = graph.variable(h_name, dist, AroundMean(), (start, mu, sigma), "time", *dims)
    return variables | {phi_name: phi, sigma_name: sigma, h_name: h}


def declare_unrounded(
    graph: Declaration, rounding: Rounding, y: Tensor
) -> tuple[dict[str, Tensor], Tensor]:
    """What rounding took from each zero, and those amounts in their places in `y`.

    Integrating it out gives the probability of the zero's interval, over the interval's width.
    """
    if not len(rounding):
        return {}, pt.zeros_like(y)
    bound = graph.numbers(rounding.bound[rounding.cells[:, 1]])
    unrounded = pm.Uniform("unrounded", -bound, bound, dims=graph.dims("zero"))
    return {"unrounded": unrounded}, pt.zeros_like(y)[*rounding.cells.T[: y.ndim]].set(unrounded)
