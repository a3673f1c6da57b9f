"""Distributions that PyMC lacks, each with a log density and forward draws."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import (
    Continuous,
    Discrete,
    SymbolicRandomVariable,
)
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.distributions.transforms import CholeskyCovTransform, _default_transform
from pymc.pytensorf import normalize_rng_param
from pytensor.tensor.random.utils import normalize_size_param

from cultivars.exceptions import SpecificationError
from cultivars.protocols import Tensor


class SymbolicRV(SymbolicRandomVariable):
    """A random variable whose subclass gives `draw(rng, size, *params) -> (next rng, value)`."""

    @classmethod
    def rv_op(cls, *params: Tensor, size: Any = None, rng: Any = None) -> Tensor:
        inputs = [normalize_rng_param(rng), normalize_size_param(size), *map(pt.as_tensor, params)]
        blanks = [value.type() for value in inputs]
        batch = () if rv_size_is_none(inputs[1]) else tuple(blanks[1])
        return cls(inputs=blanks, outputs=list(cls.draw(blanks[0], batch, *blanks[2:])))(*inputs)


def standard_normal(rng: Any, *shape: Any) -> tuple[Any, Tensor]:
    """The next generator, and draws of `shape`."""
    return pt.random.normal(size=shape, rng=rng, return_next_rng=True)


def log_det(root: Tensor) -> Tensor:
    """The log determinant of a matrix, from its Cholesky factor."""
    return 2 * pt.log(pt.diagonal(root, axis1=-2, axis2=-1)).sum(-1)


class InverseWishartRV(SymbolicRV):
    name = "inverse_wishart"
    extended_signature = "[rng],[size],(),(k,k)->[rng],(k,k)"
    _print_name = ("InverseWishart", "\\operatorname{InverseWishart}")

    @staticmethod
    def draw(rng: Any, size: tuple[Any, ...], nu: Tensor, scale: Tensor) -> tuple[Any, Tensor]:
        k = scale.shape[-1]
        rng, squares = pt.random.chisquare(
            nu - pt.arange(k), size=(*size, k), rng=rng, return_next_rng=True
        )
        rng, normal = standard_normal(rng, *size, k, k)
        bartlett = pt.tril(normal, -1) + pt.sqrt(squares)[..., None] * pt.eye(k)
        root = pt.linalg.solve_triangular(bartlett, pt.linalg.cholesky(scale).T, lower=True)
        return rng, root.mT @ root


class InverseWishart(Continuous):
    """p(Σ) ∝ det(Σ)^(-(nu + k + 1)/2) exp(-tr(scale Σ⁻¹)/2), for any real nu > k - 1."""

    rv_type = InverseWishartRV
    rv_op = InverseWishartRV.rv_op

    @classmethod
    def dist(cls, nu: Tensor, scale: Tensor, **kwargs: Any) -> Tensor:
        """The distribution without a name, for use outside a model."""
        nu, scale = (pt.as_tensor(value).astype("float64") for value in (nu, scale))
        if (nu.ndim, scale.ndim) != (0, 2):
            raise SpecificationError("InverseWishart takes one number nu and one matrix scale.")
        return super().dist([nu, scale], **kwargs)

    def support_point(rv: Tensor, size: Any, nu: Tensor, scale: Tensor) -> Tensor:
        mode = scale / (nu + scale.shape[-1] + 1)
        return mode if rv_size_is_none(size) else pt.broadcast_to(mode, (*size, *scale.shape))

    def logp(value: Tensor, nu: Tensor, scale: Tensor) -> Tensor:
        k = scale.shape[-1]
        root, scale_root = pt.linalg.cholesky(value), pt.linalg.cholesky(scale)
        trace = (pt.linalg.solve_triangular(root, scale_root, lower=True) ** 2).sum((-2, -1))
        log_gamma = pt.gammaln((nu - pt.arange(k)) / 2).sum() + k * (k - 1) / 4 * np.log(np.pi)
        twice = nu * (log_det(scale_root) - k * np.log(2)) - (nu + k + 1) * log_det(root) - trace
        density = pt.switch(pt.isnan(twice), -np.inf, twice / 2 - log_gamma)
        return check_parameters(density, nu > k - 1, msg="nu > k - 1")


@_default_transform.register(InverseWishartRV)
def _inverse_wishart_transform(op: InverseWishartRV, rv: Tensor) -> Any:
    return CholeskyCovTransform(rv.owner.inputs[-1].shape[-1])


class GridRV(SymbolicRV):
    name = "grid"
    extended_signature = "[rng],[size],(g),(g)->[rng],()"
    _print_name = ("Grid", "\\operatorname{Grid}")

    @staticmethod
    def draw(rng: Any, size: tuple[Any, ...], values: Tensor, p: Tensor) -> tuple[Any, Tensor]:
        rng, index = pt.random.categorical(p, size=size, rng=rng, return_next_rng=True)
        return rng, values[index]


class Grid(Discrete):
    """One of `values`, with probability proportional to `weights`. `Gibbs` enumerates it."""

    rv_type = GridRV
    rv_op = GridRV.rv_op

    @classmethod
    def dist(cls, values: Tensor, weights: Tensor, **kwargs: Any) -> Tensor:
        if isinstance(values, np.ndarray) and np.all(values % 1 == 0):
            values = values.astype("int64")
        return super().dist([values, weights / pt.sum(weights)], **kwargs)

    def support_point(rv: Tensor, size: Any, values: Tensor, p: Tensor) -> Tensor:
        median = values[pt.argmax(pt.cumsum(p) >= 0.5)]
        return median if rv_size_is_none(size) else pt.full(size, median)

    def logp(value: Tensor, values: Tensor, p: Tensor) -> Tensor:
        return check_parameters(
            pt.log((pt.eq(value[..., None], values) * p).sum(-1)), pt.all(p >= 0), msg="p >= 0"
        )


class UnknownRV(pt.random.op.RandomVariable):
    name = "unknown"
    signature = "(),()->()"
    dtype = "floatX"
    _print_name = ("Unknown", "\\operatorname{Unknown}")

    @classmethod
    def rng_fn(cls, rng: Any, guess: Any, precision: Any, size: Any) -> Any:
        return rng.normal(guess, np.where(precision > 0, precision, np.inf) ** -0.5, size)


class Unknown(Continuous):
    """Missing data: N(guess, 1/precision) or, at zero precision, left to the likelihood.

    Those cells have no density of their own, and their forward draws are the guess.
    """

    rv_op = UnknownRV()

    @classmethod
    def dist(cls, guess: Tensor, precision: Tensor) -> Tensor:
        return super().dist([guess, precision])

    def logp(value: Tensor, guess: Tensor, precision: Tensor) -> Tensor:
        constant = pt.log(pt.switch(precision > 0, precision / (2 * np.pi), 1.0))
        return (constant - precision * (value - guess) ** 2) / 2


class ScaleFreeRV(pt.random.op.RandomVariable):
    name = "scale_free"
    signature = "->()"
    dtype = "floatX"
    _print_name = ("ScaleFree", "\\operatorname{ScaleFree}")

    @classmethod
    def rng_fn(cls, rng: Any, size: Any) -> None:
        raise NotImplementedError("The reference prior is improper. Use a RegressionPrior.")


class ScaleFree(Continuous):
    """The improper density p(x) = 1/x on the positive numbers."""

    rv_op = ScaleFreeRV()

    @classmethod
    def dist(cls, **kwargs: Any) -> Tensor:
        return super().dist([], **kwargs)

    def logp(value: Tensor) -> Tensor:
        return pt.switch(value > 0, -pt.log(value), -np.inf)
