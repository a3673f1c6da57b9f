"""Priors on ν, the degrees of freedom of Student-t errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cultivars.arguments import is_symbolic, numbers
from cultivars.bayes.priors.composition import shown
from cultivars.exceptions import SpecificationError
from cultivars.protocols import Array, Tensor
from cultivars.sampling.records import Hyperparameter, Record

LARGEST_NU = 1e6
LARGEST_GRID = 10_000


@dataclass(frozen=True)
class ContinuousNu(Record):
    """ν ~ Gamma(shape, rate) (Juárez and Steel 2010), cut below at `lower`: by default, at 1.

    In a time-series model the default is 2, so that forecasts have a variance.
    """

    shape: Tensor = 2.0
    rate: Tensor = 0.1
    lower: float | None = None

    def terms(self) -> dict[str, Tensor]:
        """The checked numbers."""
        return {
            "shape": numbers("shape", self.shape, sign="positive", variable="nu_shape"),
            "rate": numbers("rate", self.rate, sign="positive", variable="nu_rate"),
            "lower": self.support()[0],
        }

    def support(self) -> tuple[float, None]:
        """The lowest value of ν; there is no grid."""
        if is_symbolic(self.lower):
            raise SpecificationError("lower must be a plain number, not a PyMC variable.")
        return numbers("lower", 1 if self.lower is None else self.lower, sign="non-negative"), None

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """`n` draws from the prior, by inverting its upper tail."""
        from scipy.special import gammaincc, gammainccinv

        shape, rate, lower = self.terms().values()
        return gammainccinv(shape, (1 - rng.random(n)) * gammaincc(shape, rate * lower)) / rate

    def start(self, rng: np.random.Generator) -> float:
        """A dispersed starting value."""
        return self.support()[0] + rng.uniform(2, 15)

    def log_density(self, nu: Array) -> Array:
        """At values above `lower`."""
        from scipy.special import gammaincc, gammaln

        shape, rate, lower = self.terms().values()
        constant = gammaln(shape) + np.log(gammaincc(shape, rate * lower) / rate)
        return (shape - 1) * np.log(rate * nu) - rate * nu - constant

    def build(self, name: str = "nu", **kwargs: Any) -> Tensor:
        """Declare ν in the enclosing `pm.Model`, for a likelihood of your own."""
        import pymc as pm

        shape, rate, lower = self.terms().values()
        return pm.Truncated(name, pm.Gamma.dist(shape, rate), lower=lower, **kwargs)

    @property
    def label(self) -> str:
        return f"Gamma({shown(self.shape)}, {shown(self.rate)})"


@dataclass(frozen=True)
class NuGrid(Record):
    """ν is one of `values`, with prior probabilities proportional to `weights` (Geweke 1993)."""

    values: Sequence[float] = range(2, 41)
    weights: Tensor = None

    def terms(self) -> dict[str, Tensor]:
        """The checked numbers, without the values that have no weight."""
        if not isinstance(self.values, tuple) or not 0 < len(self.values) <= LARGEST_GRID:
            raise SpecificationError(f"values must be a sequence of 1 to {LARGEST_GRID:,} numbers.")
        size = len(self.values)
        grid = numbers("nu", self.values, size, sign="positive")
        if len(set(grid)) < size or grid.max() > LARGEST_NU:
            raise SpecificationError(
                f"The values of nu must differ, and be at most {LARGEST_NU:,.0f}. For infinite "
                "nu, use the model with normal errors."
            )
        stated = 1 if self.weights is None else self.weights
        weights = numbers("weights", stated, size, sign="non-negative", variable="nu_weights")
        if is_symbolic(weights):
            return {"grid": grid, "weights": weights}
        if not weights.any():
            raise SpecificationError(
                "weights are all zero. Give some value of nu a positive weight."
            )
        return {"grid": grid[weights > 0], "weights": weights[weights > 0]}

    def support(self) -> tuple[float, Array]:
        """The lowest value of ν, and all of them."""
        loaded = isinstance(self.weights, Hyperparameter)
        grid = (NuGrid(self.values) if loaded else self).terms()["grid"]
        return grid.min(), grid

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """`n` draws from the prior."""
        grid, weights = self.terms().values()
        return grid[rng.choice(len(grid), n, p=weights / weights.sum())]

    def start(self, rng: np.random.Generator) -> float:
        """A dispersed starting value."""
        return self.draw(1, rng)[0]

    def log_density(self, nu: Array) -> Array:
        """The log probability of values on the grid."""
        grid, weights = self.terms().values()
        return np.log(np.equal.outer(nu, grid) @ weights / weights.sum())

    def build(self, name: str = "nu", **kwargs: Any) -> Tensor:
        """Declare ν in the enclosing `pm.Model`, for a likelihood of your own.

        `pm.sample()` then draws it exactly, by enumeration. Keywords such as `dims` pass through.
        """
        from cultivars.graph.distributions import Grid

        return Grid(name, *self.terms().values(), **kwargs)

    @property
    def label(self) -> str:
        values = self.support()[1]
        return f"{values[0]:g}" if len(values) == 1 else f"grid({values.min():g}..{values.max():g})"


def as_nu_prior(nu: Any, *, time_series: bool = False) -> ContinuousNu | NuGrid:
    """The prior that a model's `nu` argument stands for. A fixed ν is a grid of one value."""
    nu = ContinuousNu() if nu is None else nu
    if time_series and isinstance(nu, ContinuousNu) and nu.lower is None:
        return replace(nu, lower=2.0)
    if isinstance(nu, ContinuousNu | NuGrid):
        return nu
    if isinstance(nu, bool) or not isinstance(nu, int | float | np.integer | np.floating):
        raise SpecificationError(f"nu must be ContinuousNu(), NuGrid() or a number, not {nu!r}.")
    return NuGrid([float(nu)])
