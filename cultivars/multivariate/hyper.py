"""The hyperparameters of a conjugate VAR: their prior, and a proposal near their posterior."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cultivars.kernels.hyper import Hierarchy, log_posterior
from cultivars.kernels.proposal import Proposal
from cultivars.protocols import Array, Draws, Tensor

DECAY_PRIOR = 3.0357, 1.5089
"""The Beta distribution with mode 0.8 and sd 0.2."""

_STEP, _WIDEST, _WIDE_SHARE = 1e-2, 3.0, 0.2
_FAR_BELOW, _NEGLIGIBLE, _LEAST_SHARE = 5.0, 15.0, 0.05


def gamma_with(mode: float, sd: float) -> tuple[float, float]:
    """The shape and rate of the Gamma distribution with that mode and sd."""
    rate = (mode + math.hypot(mode, 2 * sd)) / (2 * sd**2)
    return 1 + mode * rate, rate


def break_scales(xp: Any, first_three: Tensor, decay: Tensor, since: Tensor) -> Tensor:
    """The error scales (..., dates) at so many dates `since` a break, in NumPy or PyTensor."""
    excess = (first_three - 1)[..., xp.clip(since, 0, 2)]
    return 1 + (since >= 0) * excess * decay[..., None] ** xp.maximum(since - 2, 0)


@dataclass(frozen=True, eq=False)
class Hyperprior:
    """The hyperparameters of `kernels.hyper`.

    Attributes:
        gammas: Shape and rate, for "tightness" and then for those of "soc" and "dio" in use.
        divides: The place in `gammas` of what divides each of the last dummy rows.
        break_row: The scored row at which volatility breaks. Each of its first three scales is
            Pareto(1, 1), and the rate at which they then decay is Beta.
    """

    gammas: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    divides: tuple[int, ...] = ()
    break_row: int | None = None

    @property
    def variables(self) -> dict[str, tuple[str, ...]]:
        of_break = {"break_scale": ("since_break",), "break_decay": ()}
        return dict.fromkeys(self.gammas, ()) | ({} if self.break_row is None else of_break)

    def since_break(self, nobs: int) -> NDArray[np.int64]:
        return np.arange(nobs) - (nobs if self.break_row is None else self.break_row)

    def groups(self, n_dummy: int) -> NDArray[np.int64]:
        return np.array((-1,) * (n_dummy - len(self.divides)) + self.divides, dtype=np.int64)

    def parameters(self) -> tuple[Array, Array]:
        """`gammas` and `betas`, as the kernel takes them."""
        betas = [] if self.break_row is None else [(1, 1)] * 3 + [DECAY_PRIOR]
        return np.reshape([*self.gammas.values()], (-1, 2)), np.reshape(betas, (-1, 2))

    def named(self, theta: Array) -> dict[str, Array]:
        """The variables, from points (..., size) on the real line."""
        odds = np.exp(theta)
        values = {name: odds[..., i] for i, name in enumerate(self.gammas)}
        if self.break_row is None:
            return values
        return values | {
            "break_scale": 1 + odds[..., -4:-1],
            "break_decay": 1 / (1 + 1 / odds[..., -1]),
        }

    def theta(self, draws: Draws) -> Array:
        """Undo `named`, for draws along the first axis."""
        odds = [draws[name] for name in self.gammas]
        if self.break_row is not None:
            odds += [draws["break_scale"] - 1, 1 / (1 / draws["break_decay"] - 1)]
        return np.log(np.column_stack(odds))

    def draw(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        """`n` draws from the prior. The odds of a Beta variable are a ratio of Gamma ones."""
        gammas, betas = self.parameters()
        scales = rng.gamma(gammas[:, 0], 1 / gammas[:, 1], (n, len(gammas)))
        parts = rng.gamma(betas, size=(n, *betas.shape))
        return self.named(np.log(np.hstack([scales, parts[..., 0] / parts[..., 1]])))


def log_kernel(model: Hierarchy, values: Array) -> Callable[[Array], float]:
    """log p(data, θ) as a function of θ, with `values` as the rows that change."""
    weights, factor = np.ones(len(values)), np.empty_like(model.prior)
    return lambda theta: log_posterior(np.array(theta), model, values, weights, factor)


def fit_proposal(model: Hierarchy, values: Array) -> Proposal:
    """At each posterior mode of θ, with the curvature there.

    There can be several, since a drift may be carried by the constant or by the dummy rows. So the
    search starts with each Gamma hyperparameter both at its prior mean and far below it.
    """
    middle = np.r_[np.log(model.gammas[:, 0] / model.gammas[:, 1]), np.ones(len(model.betas))]
    if len(middle) == 0:
        return Proposal(np.empty((1, 0)), np.empty((1, 0, 0)), np.ones(1))
    from scipy.optimize import minimize

    density, options = log_kernel(model, values), {"eps": 1e-5, "gtol": 1e-2}
    bounds, modes = [(-25, 25)] * len(middle), list[tuple[float, Array, Array]]()
    for drops in product((0, _FAR_BELOW), repeat=len(model.gammas)):
        start = middle - np.r_[drops, np.zeros(len(model.betas))]
        mode = minimize(lambda x: -density(x), start, bounds=bounds, options=options).x
        if all(np.linalg.norm(np.linalg.solve(root, mode - seen)) > 1 for _, seen, root in modes):
            curvatures, axes = np.linalg.eigh(-_hessian(density, mode))
            root = np.linalg.cholesky(axes / np.maximum(curvatures, _WIDEST**-2) @ axes.T)
            modes.append((density(mode) + np.log(np.diag(root)).sum(), mode, root))
    masses, centres, roots = map(np.array, zip(*sorted(modes, key=lambda m: -m[0]), strict=True))
    kept = masses > masses[0] - _NEGLIGIBLE
    shares = np.exp(masses[kept] - masses[0]) + _LEAST_SHARE
    # A wider copy of the heaviest covers the long left tails of log hyperparameters.
    shares = np.append((1 - _WIDE_SHARE) * shares / shares.sum(), _WIDE_SHARE)
    return Proposal(np.r_[centres[kept], centres[:1]], np.r_[roots[kept], 2.5 * roots[:1]], shares)


def _hessian(function: Callable[[Array], float], x: Array) -> Array:
    steps, out = _STEP * np.eye(len(x)), np.empty((len(x), len(x)))
    for i, j in combinations_with_replacement(range(len(x)), 2):
        same, opposite = steps[i] + steps[j], steps[i] - steps[j]
        rise = function(x + same) + function(x - same)
        rise -= function(x + opposite) + function(x - opposite)
        out[i, j] = out[j, i] = rise / (2 * _STEP) ** 2
    return out
