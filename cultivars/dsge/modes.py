"""A search for the posterior's peaks. Sampling needs only their neighbourhoods."""

from typing import NamedTuple

import numpy as np

from cultivars.dsge.posterior import Posterior
from cultivars.dsge.region import MOST_PRIOR_DRAWS, nowhere_solvable, require_steady_formulas
from cultivars.protocols import Array

_PRIOR_DRAWS = 200
_STARTS = 8
_NEGLIGIBLE = 15.0
"""A peak whose log mass is this much under the largest one's is left out."""


class Peak(NamedTuple):
    point: Array
    log_density: float
    covariance: Array

    @property
    def log_mass(self) -> float:
        return self.log_density + np.linalg.slogdet(self.covariance)[1] / 2

    def covers(self, point: Array) -> bool:
        gap = point - self.point
        return bool(gap @ np.linalg.solve(self.covariance, gap) < len(point) + 4)


def find_peaks(posterior: Posterior, rng: np.random.Generator) -> list[Peak]:
    """Distinct peaks of the first-order posterior, from the highest down."""
    found = [climb(posterior, start) for start in _starts(posterior, rng)]
    peaks: list[Peak] = []
    for peak in sorted(found, key=lambda peak: -peak.log_density):
        if not any(higher.covers(peak.point) for higher in peaks):
            peaks.append(peak)
    largest = max(peak.log_mass for peak in peaks)
    return [peak for peak in peaks if peak.log_mass > largest - _NEGLIGIBLE]


def _starts(posterior: Posterior, rng: np.random.Generator) -> list[Array]:
    """The calibration, and the best of some prior draws."""
    likelihood = posterior.likelihood
    calibration = likelihood.system.calibration[likelihood.estimated]
    for n in (_PRIOR_DRAWS, MOST_PRIOR_DRAWS):
        thetas = posterior.draw_prior(n, rng)
        require_steady_formulas(likelihood, thetas[:_PRIOR_DRAWS])
        points = [posterior.point(theta) for theta in (calibration, *thetas)]
        values = np.array([posterior.log_density(point) for point in points])
        ranked = [i for i in (0, *1 + np.argsort(-values[1:])) if np.isfinite(values[i])]
        if ranked:
            return [points[i] for i in ranked[:_STARTS]]
    raise nowhere_solvable(likelihood, thetas)


def climb(posterior: Posterior, start: Array) -> Peak:
    """Quasi-Newton ascent, in the scale of the spread at the start and then at each restart."""
    peak = Peak(start, posterior.log_density(start), posterior.covariance(start))
    for _ in range(10):
        point, value = _ascend(posterior, peak)
        peak, gain = Peak(point, value, posterior.covariance(point)), value - peak.log_density
        if gain < 0.5:
            break
    return peak


def _ascend(posterior: Posterior, peak: Peak) -> tuple[Array, float]:
    from scipy.optimize import minimize

    root, best = np.linalg.cholesky(peak.covariance), (peak.point, peak.log_density)

    def loss(move: Array) -> tuple[float, Array]:
        nonlocal best
        point = peak.point + root @ move
        value, gradient = posterior.with_gradient(point)
        if not np.isfinite(value):  # a mild wall, which line searches back from
            return 10 - peak.log_density, np.zeros(len(move))
        if value > best[1]:
            best = point, value
        return -value, -gradient @ root

    options = {"maxiter": 40, "gtol": 1e-3, "maxcor": 30}
    minimize(loss, np.zeros(len(root)), jac=True, method="L-BFGS-B", options=options)
    return best
