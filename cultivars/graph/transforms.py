"""Fixed changes of variable that make a posterior roughly standard normal for NUTS.

They are built from a data-based estimate, so NUTS sees the same geometry whatever the units and
levels of the data. Any such map leaves the posterior as it is. Their numbers are the trailing
inputs of a `started` variable, whose first two are its distribution and its start.
"""

import pytensor.tensor as pt
from pymc.distributions.transforms import CholeskyCovTransform
from pymc.logprob.transforms import Transform

from cultivars.graph.distributions import log_det
from cultivars.protocols import Tensor


class WhitenedVector(Transform):
    """β = start + F u, given the upper-triangular F."""

    name = "whitened"
    ndim_supp = 1

    def backward(self, value: Tensor, _: Tensor, start: Tensor, left: Tensor) -> Tensor:
        return start + left @ value

    def forward(self, value: Tensor, _: Tensor, start: Tensor, left: Tensor) -> Tensor:
        return pt.linalg.solve_triangular(left, value - start, lower=False)

    def log_jac_det(self, value: Tensor, _: Tensor, start: Tensor, left: Tensor) -> Tensor:
        return log_det(left) / 2


class WhitenedMatrix(Transform):
    """B = start + F U L', given the upper-triangular F and the lower-triangular L."""

    name = "whitened"
    ndim_supp = 2

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        _, start, left, right = inputs
        return start + left @ value @ right.T

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        _, start, left, right = inputs
        half = pt.linalg.solve_triangular(left, value - start, lower=False)
        return pt.linalg.solve_triangular(right, half.T, lower=True).T

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        *_, left, right = inputs
        return (value.shape[1] * log_det(left) + value.shape[0] * log_det(right)) / 2


class WhitenedScalar(Transform):
    """x = lower + (start - lower) exp(width · u), given `lower` and `width`."""

    name = "whitened"
    ndim_supp = 0

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        _, start, lower, width = inputs
        return lower + (start - lower) * pt.exp(width * value)

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        _, start, lower, width = inputs
        return pt.log((value - lower) / (start - lower)) / width

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        _, start, lower, width = inputs
        return pt.log((start - lower) * width) + width * value


class WhitenedCovariance(CholeskyCovTransform):
    """Σ = L C L', given L and `width`, where width · u is the log-Cholesky form of C."""

    name = "whitened"

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        *_, root, width = inputs
        sigma = root @ super().backward(width * value) @ root.T
        return (sigma + sigma.T) / 2

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        *_, root, width = inputs
        half = pt.linalg.solve_triangular(root, value, lower=True)
        return super().forward(pt.linalg.solve_triangular(root, half.T, lower=True)) / width

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        *_, root, width = inputs
        constant = (self.n + 1) / 2 * (log_det(root) + self.n * pt.log(width))
        return super().log_jac_det(width * value) + constant
