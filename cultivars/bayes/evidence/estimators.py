"""Simulation estimates of log ∫ q(θ) dθ, from draws (chain, draw, d) of the density q defines.

A normal fitted to the draws that it then scores would bias them. So chains are cut into five
stretches, and each is scored by the fit to the next two. Every draw is used, and no two stretches
score each other, which would correlate their errors.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtri, logsumexp

from cultivars.exceptions import DataError, NumericalError
from cultivars.protocols import Array
from cultivars.sampling import diagnostics

type LogKernel = Callable[[Array], Array]
"""log q at each row of (n, d) points."""

LEAST_DRAWS = 50
_STRETCHES = 5
_LEAST_CONTRIBUTING = 20
_HEAVIEST_TAIL, _NEGLIGIBLE_ERROR = 0.7, 0.03
_LARGEST_RHAT, _EFFECTIVE_PER_DIMENSION = 1.2, 4
_TOLERANCE = 1e-9
_LOWEST = 0.1


class Estimate(NamedTuple):
    log_value: float
    mcse: float = 0.0

    def minus(self, other: "Estimate") -> "Estimate":
        """The difference of two independent estimates."""
        return Estimate(self.log_value - other.log_value, math.hypot(self.mcse, other.mcse))


def log_mean(log_terms: Array) -> Estimate:
    """log of the mean of exp(`log_terms`) (chain, draw), with autocorrelation in its error."""
    require_enough(log_terms.shape[1])
    top = log_terms.max()
    terms = np.exp(log_terms - top) if np.isfinite(top) else np.zeros_like(log_terms)
    contributing = terms.sum() ** 2 / max(np.sum(terms**2), 1.0)
    if contributing < _LEAST_CONTRIBUTING:
        raise NumericalError(
            f"In effect only {contributing:.0f} of {terms.size:,} draws carry this estimate, so "
            "neither it nor its error can be trusted. Use many more draws, or another method."
        )
    error = np.nan_to_num(diagnostics.mcse(terms[:, :, None])[0])  # NaN if the terms are equal
    return Estimate(float(top + np.log(terms.mean())), float(error / terms.mean()))


def log_mean_unbounded(log_terms: Array) -> Estimate:
    """`log_mean` of terms whose variance may be infinite, as their tail's Pareto k shows."""
    from arviz_stats.base import array_stats

    estimate = log_mean(log_terms)
    if estimate.mcse > _NEGLIGIBLE_ERROR:
        shape = float(array_stats.pareto_khat(np.exp(log_terms - log_terms.max()), tail="right"))
        if shape > _HEAVIEST_TAIL:
            raise NumericalError(
                f"A few draws dominate this estimate (Pareto k {shape:.2f}), so its error cannot "
                "be trusted. Use bridge sampling, or many more draws."
            )
    return estimate


def require_enough(n_draws: int) -> None:
    if n_draws < LEAST_DRAWS:
        raise DataError(f"An estimate needs {LEAST_DRAWS} draws a chain, not {n_draws}. Draw more.")


def require_converged(rhats: Array) -> None:
    if np.any(rhats > _LARGEST_RHAT):
        raise NumericalError(
            f"The chains have not converged: R-hat reaches {np.nanmax(rhats):.2f}. Run them longer."
        )


class _Normal:
    def __init__(self, points: Array) -> None:
        n, d = points.shape
        self._mean = points.mean(axis=0)
        self._root = np.linalg.qr((points - self._mean) / math.sqrt(n - 1), mode="r")
        sds = np.abs(np.diag(self._root))
        if n <= d or np.any(sds <= 1e-10 * np.linalg.norm(self._root, axis=0)):
            raise DataError(
                f"The draws do not span their {d} dimensions. Leave out quantities that are fixed "
                "or follow from the others, or use more draws."
            )
        self._constant = -np.log(sds).sum() - d / 2 * math.log(2 * math.pi)

    def squared_distance(self, points: Array) -> Array:
        return np.sum(solve_triangular(self._root, (points - self._mean).T, trans=1) ** 2, axis=0)

    def log_density(self, points: Array) -> Array:
        return self._constant - self.squared_distance(points) / 2

    def draw(self, rng: np.random.Generator, n: int) -> Array:
        return self._mean + rng.standard_normal((n, len(self._mean))) @ self._root


def _cross_fitted(draws: Array, log_kernel: Array) -> Iterator[tuple[Array, _Normal]]:
    """Each stretch's points, with the normal that scores them."""
    require_enough(draws.shape[1])
    require_converged(diagnostics.rhat(log_kernel[:, :, None]))
    d = draws.shape[2]
    effective = np.nanmedian(diagnostics.ess_bulk(draws[:, :, :: d // 30 + 1]))
    if effective < _EFFECTIVE_PER_DIMENSION * d:
        raise NumericalError(
            f"The chains are worth about {effective:.0f} independent draws, too few to fit a "
            f"normal in {d} dimensions. Use many more draws."
        )
    parts = [part.reshape(-1, draws.shape[2]) for part in np.array_split(draws, _STRETCHES, axis=1)]
    for i, part in enumerate(parts):
        yield part, _Normal(np.vstack([parts[(i + ahead) % _STRETCHES] for ahead in (1, 2)]))


def _by_chain(parts: list[Array], n_chains: int) -> Array:
    return np.hstack([part.reshape(n_chains, -1) for part in parts])


def harmonic_mean(
    draws: Array,
    log_kernel: Array,
    tau: float = 0.9,
    support: tuple[LogKernel, np.random.Generator] | None = None,
) -> Estimate:
    """1/m = E[f(θ)/q(θ)], with f the normal cut to its central mass `tau` (Geweke 1999).

    Given `support`, the kernel and a generator, f is also cut to where q is not among its lowest
    values, and its mass there is simulated. That bounds f/q (Sims, Waggoner and Zha 2008).
    """
    floor = np.quantile(log_kernel, _LOWEST) if support else -np.inf
    radius, envelopes, inside = chdtri(draws.shape[2], 1 - tau), [], []
    for points, normal in _cross_fitted(draws, log_kernel):
        within = normal.squared_distance(points) <= radius
        envelopes.append(np.where(within, normal.log_density(points) - math.log(tau), -np.inf))
        if support:
            trial = normal.draw(support[1], len(points))
            inside.append(support[0](trial[normal.squared_distance(trial) <= radius]) >= floor)
    mass = (
        log_mean(np.where(np.concatenate(inside), 0.0, -np.inf)[None]) if inside else Estimate(0.0)
    )
    ratios = np.where(log_kernel >= floor, _by_chain(envelopes, len(draws)) - log_kernel, -np.inf)
    return mass.minus((log_mean if support else log_mean_unbounded)(ratios))


def bridge(
    draws: Array,
    log_kernel: Array,
    function: LogKernel,
    rng: np.random.Generator,
    max_iter: int = 1000,
) -> Estimate:
    """Bridge sampling between the posterior and a normal proposal."""
    densities, proposed = [], []
    for points, normal in _cross_fitted(draws, log_kernel):
        densities.append(normal.log_density(points))
        trial = normal.draw(rng, len(points))
        proposed.append(function(trial) - normal.log_density(trial))
    ratios = log_kernel - _by_chain(densities, len(draws))
    return bridge_ratios(ratios, np.concatenate(proposed), max_iter)


def bridge_ratios(posterior: Array, proposed: Array, max_iter: int = 1000) -> Estimate:
    """The optimal bridge (Meng and Wong 1996), from log q - log g at draws of each of q and g.

    `posterior` is (chain, draw), and counts for its effective size; `proposed` is independent.
    """
    if not np.all(proposed < np.inf):
        raise NumericalError(
            "The log kernel is NaN or +inf at a proposal. Return -inf outside its support, or "
            "transform bounded parameters to the real line."
        )
    shift = float(np.median(posterior))
    posterior, proposed = posterior - shift, proposed - shift
    effective = np.fmin(diagnostics.ess_bulk(posterior[:, :, None])[0], posterior.size)
    odds, estimate = math.log(effective / proposed.size), 0.0
    for _ in range(max_iter):
        above = proposed - np.logaddexp(odds + proposed, estimate)
        below = -np.logaddexp(odds + posterior, estimate)
        update = logsumexp(above) - logsumexp(below) + math.log(below.size / above.size)
        if not abs(update - estimate) > _TOLERANCE or update == -np.inf:
            ratio = log_mean(above[None]).minus(log_mean(below))
            return Estimate(ratio.log_value + shift, ratio.mcse)
        estimate = update
    raise NumericalError(
        f"The bridge iteration did not converge in {max_iter} steps: the proposal and the draws "
        "hardly overlap. Use more draws, and check that the kernel is the density that they follow."
    )


def from_kernel(
    method: str,
    draws: Array,
    function: LogKernel,
    rng: np.random.Generator,
    *,
    log_kernel: Array | None = None,
    bounded: bool = False,
) -> Estimate:
    """The "bridge" or "mhm" estimate. `bounded` says that the kernel may be zero somewhere."""
    if log_kernel is None:
        log_kernel = function(draws.reshape(-1, draws.shape[2]))
    log_kernel = log_kernel.reshape(draws.shape[:2])
    if not np.isfinite(log_kernel).all():
        raise DataError(
            "The log density is not finite at some draws. Check that they are this model's."
        )
    if method == "bridge":
        return bridge(draws, log_kernel, function, rng)
    return harmonic_mean(draws, log_kernel, support=(function, rng) if bounded else None)
