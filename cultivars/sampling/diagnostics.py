"""R-hat, effective sample sizes and Monte Carlo errors (Vehtari et al. 2021).

Each function takes draws shaped (chain, draw, quantity) and returns one value a quantity, which is
NaN if the quantity never moves or the chains are too short. The values are ArviZ's. A large VAR has
too many quantities for its loop, so it is left only those that mix very slowly.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from cultivars.kernels.mixing import TAILS, Split, effective_size, judge
from cultivars.protocols import Array

LEAST_DRAWS = 8

_split = lru_cache(maxsize=4)(Split.of)


class Mixing(NamedTuple):
    """R-hat is rank-normalised, folded and split; one chain is judged by its two halves."""

    rhat: Array
    ess_bulk: Array
    ess_tail: Array


def _moving(draws: Array) -> tuple[Array, Any]:
    """The (quantity, chain, draw) columns that can be judged, and which they are."""
    columns = np.ascontiguousarray(np.moveaxis(draws, 2, 0), dtype=float)
    moving = (np.ptp(columns, axis=(1, 2)) > 0) & (draws.shape[1] >= LEAST_DRAWS)
    return columns[moving], moving


def _completed(sizes: Array, columns: Array, **method: Any) -> Array:
    """`sizes`, with ArviZ's where the kernel gave up."""
    if (slow := np.isnan(sizes)).any():
        from arviz_stats.base import array_stats

        sizes[slow] = array_stats.ess(columns[slow], **method)
    return sizes


def mixing(draws: Array) -> Mixing:
    n_chains, n_draws, n_quantities = draws.shape
    (columns, moving), values = _moving(draws), np.full((3, n_quantities), np.nan)
    if len(columns):
        flat, out = columns.reshape(len(columns), -1), np.empty((len(columns), 4))
        for_rhat = _split(n_chains, n_draws, 2 if n_chains == 1 else 1)
        judge(flat, flat.argsort(axis=1), for_rhat, _split(n_chains, n_draws, 1), out)
        bulk = _completed(out[:, 1], columns, method="bulk")
        tail = _completed(out[:, 2:].min(axis=1), columns, method="tail", prob=TAILS)
        values[:, moving] = out[:, 0], bulk, tail
    return Mixing(*values)


def mcse(draws: Array) -> Array:
    """The Monte Carlo standard error of the mean."""
    (columns, moving), errors = _moving(draws), np.full(draws.shape[2], np.nan)
    if len(columns):
        spread, half = np.ptp(columns, axis=(1, 2)), draws.shape[1] // 2
        columns -= columns[:, :1, :1].copy()
        columns /= spread[:, None, None]  # ArviZ takes a range below 1e-15 for a constant
        halves = np.concatenate([columns[:, :, :half], columns[:, :, -half:]], axis=1)
        sizes = _completed(np.array([*map(effective_size, halves)]), columns, method="mean")
        errors[moving] = spread * columns.std(axis=(1, 2), ddof=1) / np.sqrt(sizes)
    return errors


def rhat(draws: Array) -> Array:
    return mixing(draws).rhat


def ess_bulk(draws: Array) -> Array:
    return mixing(draws).ess_bulk


def ess_tail(draws: Array) -> Array:
    """The smaller of the effective sample sizes of the 5% and 95% quantiles."""
    return mixing(draws).ess_tail


def geweke(draws: Array, first: float = 0.1, last: float = 0.5) -> Array:
    """(chain, quantity): the z-score of the first 10% against the last 50% (Geweke 1992)."""
    n = draws.shape[1]
    n_early, n_late = int(first * n), int(last * n)
    scores = np.full((len(draws), draws.shape[2]), np.nan)
    for chain, values in enumerate(draws[:, None] if min(n_early, n_late) else ()):
        early, late = values[:, :n_early], values[:, -n_late:]
        scores[chain] = (early.mean(1) - late.mean(1)) / np.hypot(mcse(early), mcse(late))
    return scores
