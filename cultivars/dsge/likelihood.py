"""A model joined to its data: their density, and the states and paths that they imply."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from cultivars.dsge import dynamics
from cultivars.dsge.dynamics import States
from cultivars.dsge.system import System
from cultivars.kernels.dsge.kalman import Sample, kalman_filter, kalman_terms, mean_scores
from cultivars.kernels.dsge.particles import particle_filter, particle_terms
from cultivars.kernels.dsge.rule import Rule, select, simulate
from cultivars.kernels.dsge.score import kalman_score
from cultivars.kernels.dsge.status import SOLVED
from cultivars.kernels.dsge.tape import Indices
from cultivars.protocols import Array


class Likelihood:
    """Methods take θ, the values of the `estimated` parameters; the others stay as calibrated.

    A filter is Kalman's, of the first-order solution, unless it is given `particles`.
    """

    def __init__(self, system: System, y: Array, estimated: Indices) -> None:
        self.system, self.estimated = system, estimated
        self.sample = Sample(np.array(y, dtype=float, order="C"), system.rows(system.observed))

    def on(self, y: Array) -> "Likelihood":
        return Likelihood(self.system, y, self.estimated)

    def parameters(self, theta: Array) -> Array:
        values = self.system.calibration.copy()
        values[self.estimated] = theta
        return values

    def filter(self, parameters: Array, particles: int = 0, rng: Any = None) -> tuple[int, Array]:
        """At all the `parameters`: a status, and each row's log density given those before."""
        if particles:
            return particle_terms(rng, self.system.equations, self.sample, parameters, particles)
        return kalman_terms(self.system.equations, self.sample, parameters)

    def terms(self, theta: Array, particles: int = 0, rng: Any = None) -> Array:
        """(T,) Those log densities, or -inf."""
        status, terms = self.filter(self.parameters(theta), particles, rng)
        return terms if status == SOLVED else np.full(len(terms), -np.inf)

    def with_gradient(self, theta: Array) -> tuple[float, Array]:
        equations, parameters = self.system.equations, self.parameters(theta)
        return kalman_score(equations, self.sample, parameters, self.estimated)

    def statuses(self, thetas: Array) -> Indices:
        """Whether each of `thetas` has a unique, stationary solution and, if not, why."""
        no_rows = self.on(self.sample.y[:0])
        return np.array([no_rows.filter(self.parameters(theta))[0] for theta in thetas])

    def scores(self, theta: Array, steps: Array) -> Array:
        """(T, d) Each row's slope in each parameter; one-sided at the solvable region's edge."""
        here, slopes = self.terms(theta), []
        for step, move in zip(steps, np.diag(steps), strict=True):
            sides = self.terms(theta + move) - here, here - self.terms(theta - move)
            usable = [side for side in sides if np.isfinite(side).all()] or [0 * here]
            slopes.append(np.mean(usable, axis=0) / step)
        return np.column_stack(slopes)

    def solved(self, theta: Array) -> "Solved":
        return Solved(self, self.parameters(theta))

    def each[T](self, function: Callable[["Solved"], T], thetas: Array) -> Iterator[T]:
        """`function` at each draw. One that repeats the last, as in Metropolis, is solved once."""
        for i, theta in enumerate(thetas):
            if i == 0 or (theta != thetas[i - 1]).any():
                solved = self.solved(theta)
            yield function(solved)


class Solved:
    """The model at one set of parameters.

    Attributes:
        observed, every: The rules for the observed variables, and for all the user's.
    """

    def __init__(self, likelihood: Likelihood, parameters: Array) -> None:
        system = self._system = likelihood.system
        self._y, self._parameters = likelihood.sample.y, parameters
        self._full, slots = system.rule(parameters)
        self.observed: Rule = select(self._full, likelihood.sample.rows)
        self.shock_sds = slots[system.equations.shock_sds]
        self.error_sds = slots[system.equations.error_sds]
        self._cloud: Any = None

    @property
    def every(self) -> Rule:
        return select(self._full, self._system.every)

    def path(self, steps: int, rng: np.random.Generator, start: States | None = None) -> Array:
        """(steps, k) Data with their measurement errors, by default from the stationary states."""
        start = start or dynamics.draw_stationary(self.observed, rng)
        path = dynamics.draw_path(self.observed, start, steps, rng)
        return path + self.error_sds * rng.standard_normal(path.shape)

    @cached_property
    def end(self) -> tuple[Array, Array]:
        """At first order, the last states' mean and covariance given the data."""
        filtered = self._filtered(self._y, keep=False)
        return filtered.means[-1], filtered.covariances[-1]

    def draw_end(self, particles: int, rng: np.random.Generator) -> States:
        if not particles:
            return dynamics.draw_normal(*self.end, rng)
        if self._cloud is None:
            self._cloud = particle_filter(rng, self.observed, self.error_sds, self._y, particles)
        chosen = rng.integers(particles)
        return self._cloud[2][:, chosen].copy(), self._cloud[3][:, chosen].copy()

    def _filtered(self, y: Array, keep: bool) -> Any:
        filtered = kalman_filter(self.observed, self.error_sds, y, keep)
        self._system.require(filtered.status, self._parameters)
        return filtered

    def smoothed(self, y: Array | None = None) -> tuple[Array, Array]:
        """Given all the data, the mean of the states before them (s,) and of the shocks (T, e)."""
        y = self._y if y is None else y
        filtered = self._filtered(y, keep=True)
        scores = mean_scores(self.observed, filtered, y)
        before = filtered.covariances[0] @ (scores[0] @ self.observed.lagged)
        return before, scores @ self.observed.impact

    def smoothed_draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """A draw of the same, by the simulation smoother of Durbin and Koopman (2002)."""
        before = dynamics.draw_stationary(self.observed, rng)[0]
        shocks = rng.standard_normal((len(self._y), len(self.shock_sds)))
        noise = self.error_sds * rng.standard_normal(self._y.shape)
        shift, more = self.smoothed(self._y - deviations(self.observed, before, shocks) - noise)
        return before + shift, shocks + more

    def levels(self, before: Array, shocks: Array) -> Array:
        """(T, n) Every variable."""
        rule = self.every
        return rule.steady[: dynamics.n_shown(rule)] + deviations(rule, before, shocks)

    def contributions(self, before: Array, shocks: Array) -> Array:
        """(T, n, e + 1) What each shock adds to `levels`, and the rest."""
        rule, n = self.every, shocks.shape[1]
        first = np.outer(before, np.arange(n + 1) == n)
        parts = simulate(rule, first, 0 * first, shocks[..., None] * np.eye(n, n + 1))
        parts[..., n] += rule.steady[: dynamics.n_shown(rule)]
        return parts


def deviations(rule: Rule, before: Array, shocks: Array) -> Array:
    first = before.reshape(-1, 1)
    return simulate(rule, first, 0 * first, shocks.reshape(*shocks.shape, 1))[..., 0]
