"""Priors on a VAR's coefficient matrix, as PyMC distributions.

Each is stated for centred data. With regressors measured from `origin` (m,) and series from
`level` (k,), only the constant in row 0 changes, by origin' B - level. The map has unit Jacobian.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc import Normal
from pymc.distributions.distribution import Continuous

from cultivars.graph.distributions import SymbolicRV, log_det, standard_normal
from cultivars.graph.wrappers import Wrapper, logp
from cultivars.protocols import Tensor

_LOG_2PI = np.log(2 * np.pi)


def centred(beta: Tensor, origin: Tensor, level: Tensor) -> Tensor:
    """The coefficients for centred data. Negating `origin` and `level` undoes it."""
    return beta[0].inc(origin @ beta - level)


class IndependentCoefficientsRV(SymbolicRV):
    name = "independent_coefficients"
    extended_signature = "[rng],[size],(m,k),(m,k),(m),(k)->[rng],(m,k)"
    _print_name = ("IndependentCoefficients", "\\operatorname{IndependentCoefficients}")

    @staticmethod
    def draw(
        rng: Any, size: Any, mean: Tensor, variance: Tensor, origin: Tensor, level: Tensor
    ) -> tuple[Any, Tensor]:
        rng, normal = standard_normal(rng, *mean.shape)
        return rng, centred(mean + pt.sqrt(variance) * normal, -origin, -level)


class IndependentCoefficients(Continuous):
    """B_ij ~ N(mean_ij, variance_ij), independently."""

    rv_type = IndependentCoefficientsRV
    rv_op = IndependentCoefficientsRV.rv_op

    @classmethod
    def dist(cls, mean: Tensor, variance: Tensor, origin: Tensor, level: Tensor) -> Tensor:
        return super().dist([mean, variance, origin, level])

    def logp(
        value: Tensor, mean: Tensor, variance: Tensor, origin: Tensor, level: Tensor
    ) -> Tensor:
        deviation = centred(value, origin, level) - mean
        return -(deviation**2 / variance + pt.log(variance) + _LOG_2PI).sum() / 2


class ShrunkCoefficientsRV(Wrapper):
    """B = mean + sd · Z, where Z's rows are those of `plain`, with `shrunk`'s from `first` on."""

    first: int
    _print_name = ("ShrunkCoefficients", "\\operatorname{ShrunkCoefficients}")

    def logp(self, value: Tensor, shrunk: Tensor, plain: Tensor, *params: Tensor) -> Tensor:
        mean, sd, origin, level = params
        z, last = (centred(value, origin, level) - mean) / sd, self.first + shrunk.type.shape[0]
        others = pt.concatenate([z[: self.first], z[last:]])
        return (
            logp(shrunk, z[self.first : last]).sum() + logp(plain, others).sum() - pt.log(sd).sum()
        )


def shrunk_coefficients(shrunk: Tensor, first: int, *params: Tensor) -> Tensor:
    """From the lag rows' standardised distribution, and mean, sd, origin and level."""

    def draw(shrunk: Tensor, plain: Tensor, *params: Tensor) -> Tensor:
        mean, sd, origin, level = params
        z = pt.concatenate([plain[:first], shrunk, plain[first:]])
        return pt.specify_shape(centred(mean + sd * z, -origin, -level), (m, k))

    m, k = params[0].type.shape
    plain = Normal.dist(shape=(m - shrunk.type.shape[0], k))
    rv = ShrunkCoefficientsRV.around(draw, 2, shrunk, plain, *params)
    rv.owner.op.first = first
    return rv


def _dummy_root(variance: Tensor, dummy_x: Tensor) -> Tensor:
    """The Cholesky factor of K = I + X Ω X', the row covariance of dummy rows given Σ."""
    return pt.linalg.cholesky(pt.eye(dummy_x.shape[0]) + (dummy_x * variance) @ dummy_x.T)


def dummy_squares(mean: Tensor, variance: Tensor, dummy_y: Tensor, dummy_x: Tensor) -> Tensor:
    """E' K⁻¹ E, with E = Y - X mean: what dummy rows add to the inverse-Wishart scale."""
    root = _dummy_root(variance, dummy_x)
    whitened = pt.linalg.solve_triangular(root, dummy_y - dummy_x @ mean, lower=True)
    return whitened.T @ whitened


class ConjugateCoefficientsRV(SymbolicRV):
    name = "conjugate_coefficients"
    extended_signature = "[rng],[size],(m,k),(m),(k,k),(d,k),(d,m),(m),(k)->[rng],(m,k)"
    _print_name = ("ConjugateCoefficients", "\\operatorname{ConjugateCoefficients}")

    @staticmethod
    def draw(rng: Any, size: Any, *params: Tensor) -> tuple[Any, Tensor]:
        """Draw without the dummy rows, then condition on them by Matheron's rule."""
        mean, variance, sigma, dummy_y, dummy_x, origin, level = params
        sigma_root = pt.linalg.cholesky(sigma)
        rng, normal = standard_normal(rng, *mean.shape)
        beta = mean + pt.sqrt(variance)[:, None] * normal @ sigma_root.T
        if dummy_y.type.shape[0] != 0:
            rng, noise = standard_normal(rng, *dummy_y.shape)
            surprise = dummy_y - dummy_x @ beta - noise @ sigma_root.T
            weights = pt.linalg.cho_solve((_dummy_root(variance, dummy_x), True), surprise)
            beta += (dummy_x * variance).T @ weights
        return rng, centred(beta, -origin, -level)


class ConjugateCoefficients(Continuous):
    """vec B | Σ ~ N(vec mean, Σ ⊗ diag(variance)), conditioned on dummy rows Y = X B + E."""

    rv_type = ConjugateCoefficientsRV
    rv_op = ConjugateCoefficientsRV.rv_op

    @classmethod
    def dist(cls, *params: Tensor) -> Tensor:
        """From mean, variance, sigma, dummy_y, dummy_x, origin and level."""
        return super().dist(list(params))

    def logp(value: Tensor, *params: Tensor) -> Tensor:
        mean, variance, sigma, dummy_y, dummy_x, origin, level = params
        m, k = mean.shape
        beta = centred(value, origin, level)
        deviation = (beta - mean) / pt.sqrt(variance)[:, None]
        squares, log_det_rows = deviation.T @ deviation, pt.log(variance).sum()
        if dummy_y.type.shape[0] != 0:  # times p(dummies | B, Σ), over p(dummies | Σ)
            errors = dummy_y - dummy_x @ beta
            squares += errors.T @ errors - dummy_squares(mean, variance, dummy_y, dummy_x)
            log_det_rows -= log_det(_dummy_root(variance, dummy_x))
        sigma_root = pt.linalg.cholesky(sigma)
        trace = pt.diagonal(pt.linalg.cho_solve((sigma_root, True), squares)).sum()
        return -(trace + k * log_det_rows + m * log_det(sigma_root) + m * k * _LOG_2PI) / 2
