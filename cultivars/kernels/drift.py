"""Parameters that drift as random walks, with an inverse-Wishart covariance of their steps.

    x_1 ~ N(mean, first⁻¹),    x_(t+1) ~ N(x_t, Q),    Q ~ IW(κ² scale, df)

κ is the amount of drift. If it is learned, it is half-normal.
"""

import math
from typing import NamedTuple

import numpy as np

from cultivars.kernels.compiler import kernel
from cultivars.kernels.linalg import cholesky, inverse_from_root
from cultivars.kernels.states import Factored, Walk, draw_path, factored
from cultivars.kernels.variates import draw_covariance, draw_gamma
from cultivars.protocols import Array

_MOST_MOVED = 6


class DriftPrior(NamedTuple):
    mean: Array
    first: Array
    scale: Array
    df: float


@kernel
def _trace(first: Array, second: Array) -> float:
    """Of the product of two symmetric matrices."""
    return np.dot(first.ravel(), second.ravel())


@kernel
def _posterior(prior: DriftPrior, loadings: Array, errors: Array, root: Array) -> Factored:
    """Of the path, if Q = root root'. `errors` are the targets less their prior means."""
    dates, r, n = loadings.shape
    whitened = np.dot(loadings.reshape((dates * r, n)), root).reshape((dates, r, n))
    first = np.dot(root.T, np.dot(prior.first, root))
    return factored(Walk(whitened, errors, first), np.ones(dates - 1))


@kernel
def log_density_of_root(prior: DriftPrior, amount: float, root: Array, given: Factored) -> float:
    """Of the Cholesky factor of Q and of κ, with the path integrated out and κ's prior aside."""
    n, total = len(root), given.log_likelihood
    for i in range(n):  # the inverse Wishart, the Jacobian, and the first state's constant
        total += (-(prior.df + n + 1) + (n - i) + 1) * math.log(root[i, i])
    misfit = amount**2 * _trace(prior.scale, inverse_from_root(root))
    return total + n * prior.df * math.log(amount) - 0.5 * misfit


@kernel
def _perturbed(
    rng: np.random.Generator, root: Array, scale: Array, i: int, j: int
) -> tuple[Array, float]:
    """Rescale column j or shift its element i, by a step of random size; and the log Jacobian."""
    trial, step = root.copy(), math.exp(0.5 - 2.5 * rng.random()) * rng.standard_normal()
    if i > j:
        in_row_units = root[j, j] * math.sqrt(scale[i, i] / scale[j, j])
        trial[i, j] += step * (in_row_units if rng.random() < 0.5 else root[i, i])
        return trial, 0.0
    last = len(root) if rng.random() < 0.5 else j + 1
    for row in range(j, last):
        trial[row, j] *= math.exp(step)
    return trial, (last - j) * step


@kernel
def draw_walk(
    rng: np.random.Generator,
    prior: DriftPrior,
    amount: float,
    amount_sd: float,
    loadings: Array,
    targets: Array,
    q: Array,
) -> tuple[Array, float]:
    """The path (T, n), given targets_t = loadings_t x_t + N(0, I); and κ. Draw Q next.

    Given a path, Q is nearly known. So it first moves with the path integrated out: element by
    element if its prior is weak, and in size along with κ if `amount_sd` is not NaN. These moves
    are reversible as a whole, so that they can serve as a proposal.
    """
    (dates, r, n), root = loadings.shape, np.zeros(q.shape)
    cholesky(q, root)
    errors = targets - np.dot(loadings.reshape((dates * r, n)), prior.mean).reshape((dates, r))
    posterior, entries = _posterior(prior, loadings, errors, root), n * (n + 1) // 2
    current, kappa = log_density_of_root(prior, amount, root, posterior), amount
    weak = prior.df == n + 1 and n <= _MOST_MOVED and math.isnan(amount_sd)
    for _ in range(2 * entries if weak else int(not math.isnan(amount_sd))):
        factor, i, j = 1.0, int(n * rng.random()), int(n * rng.random())
        if weak:
            trial, gain = _perturbed(rng, root, prior.scale, max(i, j), min(i, j))
        else:
            factor = math.exp(math.exp(-2.5 * rng.random()) * rng.standard_normal())
            trial, gain = factor * root, (entries + 1) * math.log(factor)
            gain -= 0.5 * (kappa / amount_sd) ** 2 * (factor**2 - 1)
        other = _posterior(prior, loadings, errors, trial)
        density = log_density_of_root(prior, factor * kappa, trial, other)
        if math.log(1 - rng.random()) < density - current + gain:
            root, posterior, current, kappa = trial, other, density, factor * kappa
    path = np.dot(draw_path(rng, posterior), root.T)
    for t in range(dates):
        for i in range(n):
            path[t, i] += prior.mean[i]
    return path, kappa


@kernel
def draw_step_covariance(
    rng: np.random.Generator, prior: DriftPrior, amount: float, path: Array, q: Array
) -> float:
    """Draw Q given the path. Returns tr(scale Q⁻¹), which is what `draw_amount` needs."""
    steps = np.empty((len(path) - 1, len(q)))
    for t in range(len(steps)):
        for i in range(len(q)):
            steps[t, i] = path[t + 1, i] - path[t, i]
    squares = np.dot(steps.T, steps)
    for i in range(len(q)):
        for j in range(len(q)):
            squares[i, j] += amount**2 * prior.scale[i, j]
    return _trace(prior.scale, draw_covariance(rng, squares, prior.df + len(steps), q))


@kernel
def draw_amount(rng: np.random.Generator, sd: float, power: float, trace: float) -> float:
    """κ given the Q's that share it, whose dimensions times their df sum to `power`."""
    return math.sqrt(2 * draw_gamma(rng, 0.5 * (power + 1)) / (trace + sd**-2))
