"""R-hat, effective sample sizes and Monte Carlo errors (Vehtari et al. 2021), by ArviZ.

Each function takes draws shaped (chain, draw, quantity) and returns one value a quantity.
"""

from typing import Any

import numpy as np

from cultivars.protocols import Array

LEAST_DRAWS = 8


def _arviz(statistic: str, draws: Array, **options: Any) -> Array:
    from arviz_stats.base import array_stats

    if draws.shape[1] < LEAST_DRAWS // 2:
        return np.full(draws.shape[2], np.nan)
    # ArviZ takes a range below 1e-15 for a constant, so each quantity is put on a unit scale.
    columns = np.ascontiguousarray(np.moveaxis(draws, 2, 0), dtype=float)
    spread = np.ptp(columns, axis=(1, 2))
    moving, values = spread > 0, np.full(len(columns), np.nan)
    spread = np.ldexp(1.0, np.frexp(spread)[1])  # a power of two changes no digit
    if moving.any():
        with np.errstate(divide="ignore", invalid="ignore"):
            scaled = columns[moving] / spread[moving, None, None]
            values[moving] = getattr(array_stats, statistic)(scaled, **options)
    return values * spread if statistic == "mcse" else values


def rhat(draws: Array) -> Array:
    """Rank-normalised, folded, split R-hat. One chain is judged by its two halves."""
    if len(draws) == 1:
        half = draws.shape[1] // 2
        draws = np.concatenate([draws[:, :half], draws[:, draws.shape[1] - half :]])
    return _arviz("rhat", draws)


def ess_bulk(draws: Array) -> Array:
    return _arviz("ess", draws, method="bulk")


def ess_tail(draws: Array) -> Array:
    """The smaller of the effective sample sizes of the 5% and 95% quantiles."""
    return _arviz("ess", draws, method="tail", prob=(0.05, 0.95))


def mcse(draws: Array) -> Array:
    """The Monte Carlo standard error of the mean."""
    return _arviz("mcse", draws)


def geweke(draws: Array) -> Array:
    """(chain, quantity): the z-score of the first 10% against the last 50% (Geweke 1992)."""
    n = draws.shape[1]
    scores = np.full((len(draws), draws.shape[2]), np.nan)
    for chain in range(len(draws) if n >= 10 else 0):
        early, late = draws[chain : chain + 1, : n // 10], draws[chain : chain + 1, n // 2 :]
        scores[chain] = (early.mean(1) - late.mean(1)) / np.hypot(mcse(early), mcse(late))
    return scores
