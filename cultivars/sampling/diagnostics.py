"""R-hat, effective sample sizes and Monte Carlo errors (Vehtari et al. 2021), by ArviZ.

Each function takes draws shaped (chain, draw, quantity) and returns one value a quantity, which is
NaN if the quantity never moves or the chains are too short. ArviZ ranks one quantity at a time,
which is most of its cost, so it is handed draws that are already split and ranked.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from cultivars.protocols import Array

LEAST_DRAWS = 8


def _of_moving(statistic: Callable[[Any, Array], Array], draws: Array) -> Array:
    """`statistic(ArviZ, columns)` on the (quantity, chain, draw) columns that can be judged."""
    from arviz_stats.base import array_stats

    values = np.full(draws.shape[2], np.nan)
    if draws.shape[1] >= LEAST_DRAWS:
        columns = np.ascontiguousarray(np.moveaxis(draws, 2, 0), dtype=float)
        if (moving := np.ptp(columns, axis=(1, 2)) > 0).any():
            with np.errstate(divide="ignore", invalid="ignore"):
                values[moving] = statistic(array_stats, columns[moving])
    return values


def _split(columns: Array) -> Array:
    half = columns.shape[2] // 2
    return np.concatenate([columns[:, :, :half], columns[:, :, -half:]], axis=1)


def _normal_scores(columns: Array) -> Array:
    """Blom's normal scores of each quantity's draws, with ties at their average rank."""
    from scipy.special import ndtri

    flat = columns.reshape(len(columns), -1)
    size, order = flat.shape[1], flat.argsort(axis=1)
    by_half_rank = ndtri((np.arange(2 * size) / 2 + 5 / 8) / (size + 1 / 4))
    scores = np.empty_like(flat)
    for values, places, out in zip(flat, order, scores, strict=True):
        edges = np.flatnonzero(np.diff(values[places], prepend=-np.inf, append=np.inf))
        out[places] = np.repeat(by_half_rank[edges[:-1] + edges[1:] - 1], np.diff(edges))
    return scores.reshape(columns.shape)


def rhat(draws: Array) -> Array:
    """Rank-normalised, folded, split R-hat. One chain is judged by its two halves."""

    def statistic(arviz: Any, columns: Array) -> Array:
        halves = _split(_split(columns) if len(draws) == 1 else columns)
        folded = np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True))
        return np.fmax(
            *(arviz.rhat(_normal_scores(x), method="identity") for x in (halves, folded))
        )

    return _of_moving(statistic, draws)


def ess_bulk(draws: Array) -> Array:
    return _of_moving(
        lambda arviz, x: arviz.ess(_normal_scores(_split(x)), method="identity"), draws
    )


def ess_tail(draws: Array) -> Array:
    """The smaller of the effective sample sizes of the 5% and 95% quantiles."""
    return _of_moving(lambda arviz, x: arviz.ess(x, method="tail", prob=(0.05, 0.95)), draws)


def mcse(draws: Array) -> Array:
    """The Monte Carlo standard error of the mean."""

    def statistic(arviz: Any, columns: Array) -> Array:
        spread = np.ptp(columns, axis=(1, 2))  # ArviZ takes a range below 1e-15 for a constant
        return arviz.mcse(columns / spread[:, None, None]) * spread

    return _of_moving(statistic, draws)


def geweke(draws: Array, first: float = 0.1, last: float = 0.5) -> Array:
    """(chain, quantity): the z-score of the first 10% against the last 50% (Geweke 1992)."""
    n = draws.shape[1]
    n_early, n_late = int(first * n), int(last * n)
    scores = np.full((len(draws), draws.shape[2]), np.nan)
    for chain, values in enumerate(draws[:, None] if min(n_early, n_late) else ()):
        early, late = values[:, :n_early], values[:, -n_late:]
        scores[chain] = (early.mean(1) - late.mean(1)) / np.hypot(mcse(early), mcse(late))
    return scores
