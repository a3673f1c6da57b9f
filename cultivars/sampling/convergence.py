"""The convergence report."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cultivars.arguments import count, numbers
from cultivars.protocols import Array
from cultivars.sampling import diagnostics
from cultivars.sampling.quantiles import quantiles_of

_NUMBERS_AT_ONCE = 2**18  # so that they stay in the processor's cache


class ConvergenceTest:
    """Diagnostics for each quantity, computed when first read; the arrays follow `names`.

    A quantity is flagged if its R-hat exceeds `rhat_tol`, or if its bulk or tail effective sample
    size is below `min_ess` times the number of chains. Exact draws are never flagged, and
    quantities that never move are not judged.

    Args:
        blocks: Arrays shaped (chain, draw, quantities).
        names: One a quantity, by position: "beta[1,0]".
        labels: One a quantity, by name: "beta[gdp.L1, gdp]".
    """

    def __init__(
        self,
        blocks: Sequence[Array],
        names: Sequence[str],
        labels: Sequence[str] | None = None,
        *,
        rhat_tol: float = 1.01,
        min_ess: float = 100.0,
        exact: bool = False,
        n_divergent: int = 0,
    ) -> None:
        self._blocks = list(blocks)
        self.names, self.labels = tuple(names), tuple(labels or names)
        self.n_chains, self.n_draws = self._blocks[0].shape[:2]
        self.rhat_tol = numbers("rhat_tol", rhat_tol, sign="positive")
        self.min_ess = numbers("min_ess", min_ess, sign="non-negative")
        self.exact, self.n_divergent = exact, n_divergent

    def _each(self, statistic: Callable[[Array], Any]) -> Array:
        """`statistic` of a few quantities at a time, on threads if there are many."""
        width = max(8, _NUMBERS_AT_ONCE // (self.n_chains * self.n_draws))
        if len(self.names) <= width:
            return np.asarray(statistic(np.concatenate(self._blocks, axis=2)))
        parts = (
            block[:, :, first : first + width]
            for block in self._blocks
            for first in range(0, block.shape[2], width)
        )
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return np.concatenate([*pool.map(statistic, parts)], axis=-1)

    @cached_property
    def mean(self) -> Array:
        return self._each(lambda draws: draws.mean(axis=(0, 1)))

    @cached_property
    def sd(self) -> Array:
        ddof = int(self.n_chains * self.n_draws > 1)
        return self._each(lambda draws: draws.std(axis=(0, 1), ddof=ddof))

    def quantiles(self, levels: Sequence[float]) -> Array:
        """(levels, quantities)."""
        return self._each(lambda draws: quantiles_of(np.vstack([*draws]), levels).T)

    @cached_property
    def mcse(self) -> Array:
        if self.exact:
            return self.sd / np.sqrt(self.n_chains * self.n_draws)
        return self._each(diagnostics.mcse)

    @cached_property
    def _mixing(self) -> diagnostics.Mixing:
        return diagnostics.Mixing(*self._each(diagnostics.mixing))

    @property
    def ess_bulk(self) -> Array:
        return self._mixing.ess_bulk

    @property
    def ess_tail(self) -> Array:
        return self._mixing.ess_tail

    @property
    def rhat(self) -> Array:
        return self._mixing.rhat

    @cached_property
    def geweke(self) -> Array:
        """The z-score of the chain in which it is furthest from zero."""
        scores = self._each(diagnostics.geweke)
        return np.take_along_axis(scores, np.nan_to_num(np.abs(scores)).argmax(0)[None], 0)[0]

    @cached_property
    def _still(self) -> Array:
        too_few = self.n_draws < diagnostics.LEAST_DRAWS
        return self._each(lambda draws: (np.ptp(draws, axis=(0, 1)) == 0) & (not too_few))

    @property
    def degenerate(self) -> tuple[str, ...]:
        """The quantities whose draws never moved."""
        return tuple(self.names[i] for i in np.flatnonzero(self._still))

    @cached_property
    def flagged(self) -> tuple[str, ...]:
        """The quantities that fail."""
        if self.exact:
            return ()
        enough = np.minimum(self.ess_bulk, self.ess_tail) >= self.min_ess * self.n_chains
        failing = ~((self.rhat <= self.rhat_tol) & enough) & (self._still == 0)
        return tuple(self.names[i] for i in np.flatnonzero(failing))

    @property
    def converged(self) -> bool:
        return not self.flagged

    def worst(self, n: int = 5) -> tuple[str, ...]:
        """The `n` quantities with the largest R-hat."""
        order = np.argsort(-self.rhat, kind="stable")
        return tuple(self.names[i] for i in order if not self._still[i])[: count("n", n)]

    @cached_property
    def separate_modes(self) -> bool:
        """Whether each chain mixes well by itself, yet the chains disagree."""
        if self.converged or self.n_chains == 1:
            return False
        worst = int(np.nan_to_num(self.rhat).argmax())
        columns = [column for block in self._blocks for column in block.T]
        alone = diagnostics.ess_bulk(columns[worst][None])
        return bool(self.rhat[worst] > 1.1 and np.all(alone >= self.min_ess))

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know beside the verdict."""
        candidates = {
            "The draws are exact and independent, so there is nothing to converge.": self.exact,
            "One chain cannot show a missed mode: use n_chains=4.": (
                self.n_chains == 1 and not self.exact
            ),
            "The chains sit in separate modes.": self.separate_modes,
            f"NUTS had {self.n_divergent} divergent transitions.": self.n_divergent > 0,
        }
        return tuple(note for note, applies in candidates.items() if applies)

    def summary(self) -> pd.DataFrame:
        """Every diagnostic, a row a quantity."""
        columns = ("mean", "sd", "mcse", "ess_bulk", "ess_tail", "rhat", "geweke")
        table = pd.DataFrame({name: getattr(self, name) for name in columns}, index=self.names)
        return table.assign(flagged=table.index.isin(self.flagged))

    def __repr__(self) -> str:
        verdict = "Converged" if self.converged else f"Not converged ({len(self.flagged)} flagged)"
        lines = [
            f"{verdict}: {len(self.names)} quantities, {self.n_chains} x {self.n_draws} draws."
        ]
        if not self.exact and np.isfinite(self.rhat).any():
            ess = np.nanmin(np.minimum(self.ess_bulk, self.ess_tail))
            lines.append(f"Largest R-hat {np.nanmax(self.rhat):.3f}; smallest ESS {ess:,.0f}.")
        return " ".join([*lines, *self.notes])
