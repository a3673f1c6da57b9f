"""The Normal-inverse-Wishart family for Y = X B + E (Kadiyala and Karlsson 1997).

    Σ ~ IW(S, df),    vec B | Σ ~ N(vec B̄, Σ ⊗ P⁻¹)

A member is held in square-root form, so that learning from rows is one QR decomposition.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve_triangular

from cultivars.kernels.compiler import inlined, kernel
from cultivars.kernels.linalg import extended_factor, row_products
from cultivars.kernels.normals import fill_normal
from cultivars.kernels.sweep import State, Stretch, repeat
from cultivars.kernels.variates import draw_inverse_wishart_root
from cultivars.protocols import Array


@kernel
def log_normaliser(factor: Array, k: int, df: float) -> float:
    """That of the member whose `factor()` is given."""
    total, m = -0.5 * df * k * math.log(math.pi), len(factor) - k
    for r in range(m):
        total -= k * math.log(factor[r, r])
    for j in range(k):
        total += math.lgamma((df - j) / 2) - df * math.log(factor[m + j, m + j])
    return total


@kernel
def draw_from_factor(
    rng: np.random.Generator, factor: Array, df: float, beta: Array, sigma: Array
) -> None:
    """Draw B and Σ from the member whose `factor()` is given."""
    m, k = beta.shape
    for i in range(k):
        for j in range(k):
            sigma[i, j] = factor[m + j, m + i]
    root, noise = draw_inverse_wishart_root(rng, sigma, df), np.empty(k * m)
    row_products(root, sigma)
    fill_normal(rng, noise)
    solved = np.dot(root, noise.reshape((k, m)))
    for r in range(m - 1, -1, -1):
        row = factor[r, r + 1 : m]
        for j in range(k):
            later, rest = solved[j, r + 1 :], solved[j, r] + factor[r, m + j]
            for c in range(len(row)):
                rest -= row[c] * later[c]
            beta[r, j] = solved[j, r] = rest / factor[r, r]


@dataclass(frozen=True, eq=False)
class NormalInverseWishart:
    """`mean` (m, k) is B̄; `precision_root` and `scale_root` are upper: P = R'R, S = C'C."""

    mean: Array
    precision_root: Array
    scale_root: Array
    df: float

    @classmethod
    def from_factor(cls, factor: Array, around: Array, df: float) -> Self:
        """From the triangular factor of [X, Y - X `around`]."""
        m = len(around)
        mean = around + solve_triangular(factor[:m, :m], factor[:m, m:])
        return cls(mean, factor[:m, :m], factor[m:, m:], df)

    def updated(self, rows: Array, count: int) -> Self:
        """The posterior after `count` observations [X, Y], or their triangular factor."""
        if count == 0:
            return self
        m, k = self.mean.shape
        own, errors = np.zeros((m + k, m + k), order="F"), np.array(rows, order="F")
        own[:m, :m], own[m:, m:] = self.precision_root, self.scale_root
        errors[:, m:] -= rows[:, :m] @ self.mean
        return self.from_factor(extended_factor(own, errors), self.mean, self.df + count)

    def log_normaliser(self) -> float:
        """Its rise from prior to posterior is the log marginal likelihood of the rows between."""
        return log_normaliser.py_func(self.factor(), len(self.scale_root), self.df)  # type: ignore[attr-defined]

    def factor(self) -> Array:
        """The triangular factor of rows [X, Y] that would teach as much."""
        m, k = self.mean.shape
        top = [self.precision_root, self.precision_root @ self.mean]
        return np.block([top, [np.zeros((k, m)), self.scale_root]])

    def coefficient_root(self) -> Array:
        """The upper-triangular F with F F' = P⁻¹."""
        return solve_triangular(self.precision_root, np.eye(len(self.mean)))


class ExactArrays(NamedTuple):
    """B = mean + root Z L' with Z standard normal, and L L' = Σ ~ IW(S, df)."""

    mean: Array
    root: Array
    scale_root: Array
    df: float


def exact_arrays(posterior: NormalInverseWishart, basis: Array, offset: Array) -> ExactArrays:
    """What `exact_loop` needs to draw `offset + basis @ B` and Σ."""
    return ExactArrays(
        np.ascontiguousarray(offset + basis @ posterior.mean),
        np.ascontiguousarray(basis @ posterior.coefficient_root()),
        posterior.scale_root.T.copy(),
        float(posterior.df),
    )


@inlined
def exact_draw(rng: np.random.Generator, state: State, arrays: ExactArrays) -> None:
    """Replace the state (B, Σ) by an independent draw."""
    m, k = arrays.mean.shape
    sigma_root = draw_inverse_wishart_root(rng, arrays.scale_root, arrays.df)
    row_products(sigma_root, state[1].reshape((k, k)))
    noise = np.empty((k, m))
    fill_normal(rng, noise.reshape(k * m))
    for j in range(k - 1, -1, -1):  # L Z', in place
        own = sigma_root[j, j]
        for r in range(m):
            noise[j, r] *= own
        for i in range(j):
            other = sigma_root[j, i]
            for r in range(m):
                noise[j, r] += other * noise[i, r]
    np.dot(arrays.root, noise.T, state[0].reshape((m, k)))
    mean = arrays.mean.reshape(m * k)
    for i in range(m * k):
        state[0][i] += mean[i]


@kernel
def exact_loop(
    rng: np.random.Generator, state: State, arrays: ExactArrays, out: State, span: Stretch
) -> None:
    repeat(exact_draw, rng, state, arrays, out, span)
