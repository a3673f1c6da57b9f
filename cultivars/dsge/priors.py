"""PyMC priors as plain records, which the compiled sampler can read and a file can hold."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sympy import Symbol, log

from cultivars.arguments import is_symbolic, numbers
from cultivars.dsge.parsing import Expression
from cultivars.exceptions import SpecificationError
from cultivars.protocols import Array, Tensor
from cultivars.sampling.records import Hyperparameter, Record


class _Family(NamedTuple):
    """Each takes PyTensor's parameters, after `scipy.stats`, the value or `pymc`."""

    scipy: Callable[..., Any]
    log_kernel: Callable[..., Expression]
    pymc: Any = None


_FAMILIES = {
    "normal": _Family(
        lambda stats, mean, sd: stats.norm(mean, sd),
        lambda x, mean, sd: -(((x - mean) / sd) ** 2) / 2,
        lambda pm, mean, sd: pm.Normal.dist(mean, sd),
    ),
    "halfnormal": _Family(
        lambda stats, _, sd: stats.halfnorm(0, sd),
        lambda x, _, sd: -((x / sd) ** 2) / 2,
        lambda pm, _, sd: pm.HalfNormal.dist(sd),
    ),
    "lognormal": _Family(
        lambda stats, mean, sd: stats.lognorm(sd, scale=math.exp(mean)),
        lambda x, mean, sd: -log(x) - ((log(x) - mean) / sd) ** 2 / 2,
        lambda pm, mean, sd: pm.LogNormal.dist(mean, sd),
    ),
    "t": _Family(
        lambda stats, nu, centre, scale: stats.t(nu, centre, scale),
        lambda x, nu, centre, scale: -(nu + 1) / 2 * log(1 + ((x - centre) / scale) ** 2 / nu),
        lambda pm, nu, centre, scale: pm.StudentT.dist(nu, mu=centre, sigma=scale),
    ),
    "halfcauchy": _Family(
        lambda stats, scale: stats.halfcauchy(0, scale),
        lambda x, scale: -log(1 + (x / scale) ** 2),
        lambda pm, scale: pm.HalfCauchy.dist(scale),
    ),
    "uniform": _Family(
        lambda stats, low, high: stats.uniform(low, high - low),
        lambda x, low, high: 0 * x,
        lambda pm, low, high: pm.Uniform.dist(low, high),
    ),
    "beta": _Family(
        lambda stats, a, b: stats.beta(a, b),
        lambda x, a, b: (a - 1) * log(x) + (b - 1) * log(1 - x),
        lambda pm, a, b: pm.Beta.dist(a, b),
    ),
    "exponential": _Family(
        lambda stats, scale: stats.expon(0, scale),
        lambda x, scale: -x / scale,
        lambda pm, scale: pm.Exponential.dist(scale=scale),
    ),
    "gamma": _Family(
        lambda stats, shape, scale: stats.gamma(shape, 0, scale),
        lambda x, shape, scale: (shape - 1) * log(x) - x / scale,
        lambda pm, shape, scale: pm.Gamma.dist(shape, 1 / scale),
    ),
    "invgamma": _Family(
        lambda stats, shape, scale: stats.invgamma(shape, 0, scale),
        lambda x, shape, scale: -(shape + 1) * log(x) - scale / x,
        lambda pm, shape, scale: pm.InverseGamma.dist(shape, scale),
    ),
    "root_invgamma": _Family(
        lambda stats, shape, scale: stats.gengamma(shape, -2, 0, math.sqrt(scale)),
        lambda x, shape, scale: -(2 * shape + 1) * log(x) - scale / x**2,
    ),
    "weibull": _Family(
        lambda stats, shape, scale: stats.weibull_min(shape, 0, scale),
        lambda x, shape, scale: (shape - 1) * log(x) - (x / scale) ** shape,
        lambda pm, shape, scale: pm.Weibull.dist(shape, scale),
    ),
}


@dataclass(frozen=True)
class ParameterPrior(Record):
    """A distribution of one of `_FAMILIES`, cut to the interval from `lower` to `upper`."""

    family: str
    parameters: tuple[float, ...]
    lower: float = -math.inf
    upper: float = math.inf

    @cached_property
    def _whole(self) -> Any:
        from scipy import stats

        return _FAMILIES[self.family].scipy(stats, *self.parameters)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        low, high = map(float, self._whole.support())
        return max(low, self.lower), min(high, self.upper)

    @cached_property
    def _tails(self) -> tuple[Any, Array]:
        """The inverse of whichever tail's probability is precise here, and that at each bound."""
        whole, ends = self._whole, [self.lower, self.upper]
        return (
            (whole.isf, whole.sf(ends))
            if whole.cdf(self.lower) > 0.5
            else (whole.ppf, whole.cdf(ends))
        )

    def quantile(self, levels: Any) -> Any:
        inverse, (first, last) = self._tails
        return inverse(first + (last - first) * levels)

    def log_density(self, x: Symbol) -> Expression:
        """Within `bounds`. The constant is whatever makes it agree with SciPy at the median."""
        kernel, median = _FAMILIES[self.family].log_kernel, float(self.quantile(0.5))
        constant = self._whole.logpdf(median) - math.log(np.ptp(self._tails[1]))
        return kernel(x, *self.parameters) + float(constant - kernel(median, *self.parameters))

    def dist(self) -> Tensor:
        import pymc as pm

        from cultivars.graph.wrappers import square_root

        if self.family == "root_invgamma":
            squares = (bound * abs(bound) for bound in (self.lower, self.upper))
            return square_root(ParameterPrior("invgamma", self.parameters, *squares).dist())
        whole = _FAMILIES[self.family].pymc(pm, *self.parameters)
        cuts = [bound if math.isfinite(bound) else None for bound in (self.lower, self.upper)]
        return whole if cuts == [None, None] else pm.Truncated.dist(whole, *cuts)


def root_inverse_gamma(
    mean: float, sd: float, *, lower: float = -math.inf, upper: float = math.inf
) -> Tensor:
    """The prior of a standard deviation whose square is inverse gamma: Dynare's inv_gamma_pdf.

    `mean` and `sd` are those of the standard deviation itself, before it is cut to the bounds.
    `sd` may be infinite.
    """
    from scipy.optimize import brentq
    from scipy.special import poch

    mean = numbers("mean", mean, sign="positive")
    sd = sd if sd == math.inf else numbers("sd", sd, sign="positive")
    share = 1 / (1 + (sd / mean) ** 2)  # the squared mean, over the mean square
    if share > 1 - 1e-8:
        raise SpecificationError("sd is under 0.01% of mean. Fix the parameter instead.")
    shape = brentq(lambda a: (a - 1) / poch(a - 0.5, 0.5) ** 2 - share, 1, 1e8, xtol=1e-14)
    scale = (mean * poch(shape - 0.5, 0.5)) ** 2
    return ParameterPrior("root_invgamma", (shape, scale), lower, upper).dist()


def read_priors(priors: Mapping[str, Any]) -> dict[str, Any]:
    """Each prior as a record or, if no record can hold it, as a PyMC expression."""
    return {name: _read(name, prior) for name, prior in priors.items()}


def _read(name: str, prior: Any) -> Any:
    if isinstance(prior, ParameterPrior | Hyperparameter):
        return prior
    from cultivars.graph.declaration import is_random

    if not is_symbolic(prior) or not is_random(prior) or prior.ndim or "float" not in prior.dtype:
        raise SpecificationError(
            f"The prior of {name!r} must be a continuous PyMC distribution of one number, such as "
            f"pm.Gamma.dist(mu=2, sigma=0.5), not {prior!r:.80}."
        )
    record = None if prior.name else _as_record(prior.owner)
    if record is None:
        return _as_expression(name, prior)
    if not record.bounds[0] < record.quantile(0.5) < record.bounds[1]:
        hint = ": its variance must be under mean · (1 - mean)" * (record.family == "beta")
        raise SpecificationError(
            f"The prior of {name!r} is no distribution: {record!r}. Check its numbers{hint}."
        )
    return record


def _as_expression(name: str, prior: Tensor) -> Tensor:
    from pymc.logprob.abstract import MeasurableOp
    from pytensor.graph.traversal import ancestors
    from pytensor.tensor.random.op import RandomVariable

    if isinstance(prior.owner.op, RandomVariable):
        inner = (v for v in ancestors(prior.owner.inputs) if v.owner and not v.name)
        if not prior.name and any(isinstance(v.owner.op, RandomVariable) for v in inner):
            raise SpecificationError(
                f"The prior of {name!r} has a hyperprior with no name. Declare that one in a "
                'pm.Model, as in pm.Normal("centre", 0, 1).'
            )
    own = name if isinstance(prior.owner.op, MeasurableOp) else f"{name}_base"
    return numbers(f"The prior of {name!r}", prior, variable=own)


def _as_record(node: Any) -> ParameterPrior | None:
    from cultivars.graph.declaration import is_random
    from cultivars.graph.wrappers import SquareRootRV

    if isinstance(node.op, SquareRootRV):
        square = _as_record(node.inputs[0].owner)
        if square is None:
            return None
        roots = (math.copysign(abs(bound) ** 0.5, bound) for bound in (square.lower, square.upper))
        return ParameterPrior("root_invgamma", square.parameters, *roots)
    name = getattr(getattr(node.op, "base_rv_op", node.op), "name", None) or ""
    family, inputs = name.removeprefix("truncated_"), node.inputs[2:]  # after generator and size
    if family not in _FAMILIES or any(map(is_random, inputs)):
        return None
    values = tuple(np.asarray(value.eval(mode="FAST_COMPILE"), float).item() for value in inputs)
    if family != name or hasattr(node.op, "base_rv_op"):
        return ParameterPrior(family, values[:-2], *values[-2:])
    return ParameterPrior(family, values)
