"""How long chains run, and what a run returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cultivars.arguments import count
from cultivars.exceptions import SpecificationError
from cultivars.protocols import Array
from cultivars.sampling.progress import Progress
from cultivars.sampling.records import Record

DEFAULT_CHAINS = 4
DEFAULT_KEPT = 1000
DEFAULT_BURN = 400
MOST_CHAINS = 1024


@dataclass(frozen=True)
class Plan:
    """Each chain runs `n_draws` iterations, and keeps every `thin`th from `n_burn` on.

    Of each of `paths`, a draw keeps only the positions `dates`.
    """

    n_draws: int
    n_burn: int
    thin: int
    n_chains: int
    paths: tuple[str, ...] = ()
    dates: tuple[int, ...] = ()

    @property
    def kept(self) -> range:
        """The iterations that a chain keeps."""
        return range(self.n_burn, self.n_draws, self.thin)

    def stretched(self, factor: int) -> "Plan":
        """A run `factor` times as long that keeps as many draws."""
        longer = {name: factor * getattr(self, name) for name in ("n_draws", "n_burn", "thin")}
        return replace(self, **longer)


def kept_dates(n_dates: int, thin_paths: int) -> NDArray[np.int64]:
    """The last date, and every `thin_paths`th before it."""
    return np.arange((n_dates - 1) % thin_paths, n_dates, thin_paths)


def plan_run(n_draws: Any, n_burn: Any, thin: Any, n_chains: Any, exact: bool) -> Plan:
    """The plan for the arguments of `fit`; without `n_draws`, that of its first attempt."""
    thin = count("thin", thin)
    if n_chains is None:
        n_chains = DEFAULT_CHAINS if n_draws is None else 1
    n_chains = count("n_chains", n_chains, maximum=MOST_CHAINS)
    if n_draws is not None:
        n_draws = count("n_draws", n_draws)
    if n_burn is None:
        n_burn = 0 if exact else DEFAULT_BURN if n_draws is None else n_draws // 4
    n_burn = count("n_burn", n_burn, minimum=0)
    if n_draws is None:
        n_draws = n_burn + DEFAULT_KEPT * thin
    if n_burn >= n_draws:
        raise SpecificationError(
            f"n_burn={n_burn} leaves nothing of n_draws={n_draws}, which includes the burn-in. "
            "Raise n_draws or lower n_burn."
        )
    return Plan(n_draws, n_burn, thin, n_chains)


@dataclass(frozen=True, eq=False)
class Sampled:
    """Arrays shaped (chain, draw, ...), with the labels of any that the model does not know."""

    values: dict[str, Array]
    stats: dict[str, Array] = field(default_factory=dict)
    dims: dict[str, tuple[str, ...]] = field(default_factory=dict)
    coords: dict[str, Any] = field(default_factory=dict)
    seconds: float | None = None


@dataclass(frozen=True)
class Run(Record):
    """How a result's draws were made.

    Attributes:
        sampler: "exact", "gibbs", "nuts", "gibbs+nuts", "metropolis", "particle", or "pymc" for a
            user's own `pm.sample`.
        n_burn, thin: Iterations discarded, and iterations between kept draws.
        seconds: Processor time of the chains that were kept, without compilation.
        extended: Whether the graph may have held more than the model's own terms.
        thin_paths: The step between the dates at which latent paths are stored.
    """

    sampler: str
    n_burn: int | None = None
    thin: int = 1
    seconds: float | None = None
    extended: bool = False
    thin_paths: int = 1


type Sampler = Callable[[Plan, np.random.Generator, Progress], Sampled]
