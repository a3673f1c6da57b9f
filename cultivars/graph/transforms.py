"""Fixed changes of variable that make a posterior roughly standard normal for NUTS.

They are built from a data-based estimate, so NUTS sees the same geometry whatever the units and
levels of the data. Any such map leaves the posterior as it is. Their numbers are the trailing
inputs of a `started` variable, whose first two are its distribution and its start.
"""

import pytensor.tensor as pt
from pymc.distributions.transforms import CholeskyCovTransform
from pymc.logprob.transforms import Transform

from cultivars.graph.coefficients import centred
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


class ShrunkMatrix(Transform):
    """Each centred B_ij is u standard deviations from its mean, were it alone in the model.

    It is then normal, with a prior (`mean`, `variance`) that follows the drawn scales, and a
    rough `estimate` with variance `error`. So neither a small scale nor a clear signal makes a
    funnel.
    """

    name = "whitened"
    ndim_supp = 2

    @staticmethod
    def _moments(*inputs: Tensor) -> tuple[Tensor, Tensor]:
        _, estimate, error, mean, variance, origin, level = inputs
        share = variance / (variance + error)
        return mean + share * (centred(estimate, origin, level) - mean), pt.sqrt(share * error)

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        centre, sd = self._moments(*inputs)
        return centred(centre + sd * value, -inputs[-2], -inputs[-1])

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        centre, sd = self._moments(*inputs)
        return (centred(value, *inputs[-2:]) - centre) / sd

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.log(self._moments(*inputs)[1]).sum()


class WhitenedElements(Transform):
    """x = start + width · u, element by element."""

    name = "whitened"
    ndim_supp = 0

    def backward(self, value: Tensor, _: Tensor, start: Tensor, width: Tensor) -> Tensor:
        return start + width * value

    def forward(self, value: Tensor, _: Tensor, start: Tensor, width: Tensor) -> Tensor:
        return (value - start) / width

    def log_jac_det(self, value: Tensor, _: Tensor, start: Tensor, width: Tensor) -> Tensor:
        return pt.log(width) + pt.zeros_like(value)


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


class AroundMean(Transform):
    """h = μ + σ u: a path in units of its own innovations."""

    name = "whitened"

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return inputs[-2] + inputs[-1] * value

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return (value - inputs[-2]) / inputs[-1]

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return value.shape[0] * pt.log(inputs[-1]).sum()


class Increments(Transform):
    """A walk from `centre`, whose steps are `widths` · u, element by element."""

    name = "whitened"

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return inputs[-2] + (inputs[-1] * value).cumsum(axis=0)

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.concatenate([value[:1] - inputs[-2], value[1:] - value[:-1]]) / inputs[-1]

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.log(inputs[-1]).sum()


class GivenPrecision(Transform):
    """x = P⁻¹ shift + L⁻ᵀ u, for a conditionally normal vector of precision P = L L'."""

    name = "whitened"

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        *_, root, shift = inputs
        whitened = value + pt.linalg.solve_triangular(root, shift, lower=True)
        return pt.linalg.solve_triangular(root.T, whitened, lower=False)

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        *_, root, shift = inputs
        return root.T @ value - pt.linalg.solve_triangular(root, shift, lower=True)

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return -log_det(inputs[-2]) / 2
