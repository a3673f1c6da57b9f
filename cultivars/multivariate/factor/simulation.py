"""Simulating the factor model's log variances, and its series."""

import numpy as np

from cultivars.bayes.priors import volatility as priors
from cultivars.protocols import Array, Draws


def new_paths(draws: Draws, dates: int, rng: np.random.Generator, *, after: bool) -> Draws:
    """`draws`, with log variances that come `after` theirs, or else are stationary."""
    paths = {}
    for suffix in ("", "_factor"):
        phi, sigma = draws[f"phi{suffix}"], draws[f"sigma{suffix}"]
        normal = rng.standard_normal((len(phi), dates, phi.shape[1]))
        before = draws[f"h{suffix}"][:, -1] if after else None
        mu = draws.get(f"mu{suffix}", 0 * phi)
        paths[f"h{suffix}"] = priors.log_variances(mu, phi, sigma, normal, before)
    return {**draws, **paths}


def new_series(draws: Draws, rng: np.random.Generator) -> Array:
    """(draws, dates, k) With new factors and errors, at the log variances in `draws`."""
    factors, errors = (rng.normal(0, np.exp(draws[name] / 2)) for name in ("h_factor", "h"))
    return draws["const"][:, None] + factors @ draws["loadings"].mT + errors
