"""Drawing from a mixture of simulators."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from cultivars.arguments import require_memory
from cultivars.exceptions import SpecificationError
from cultivars.protocols import Array

type Simulator = Callable[[int], Array]
"""From a seed to a batch of draws, (draws, ...)."""


def child_seed(rng: np.random.Generator) -> int:
    """A seed for a member, as a plain number that any generator accepts."""
    return int(rng.integers(2**32))


def mixed_draws(
    simulators: Mapping[str, Simulator], weights: Array, n_draws: int, rng: np.random.Generator
) -> Array:
    """(n_draws, ...), each draw taken whole from one simulator, in random order.

    Systematic sampling gives each simulator its share of the draws to within one.
    """
    points = (rng.random() + rng.permutation(n_draws)) / n_draws
    chosen = np.searchsorted(np.cumsum(weights)[:-1], points, side="right")
    mixed = None
    for m, (name, simulate) in enumerate(simulators.items()):
        for places, draws in _batches(simulate, np.flatnonzero(chosen == m), rng):
            if mixed is None:
                require_memory(n_draws * draws[0].size, "The mixed draws", "Lower n_draws.")
                mixed = np.empty((n_draws, *draws.shape[1:]))
            if draws.shape[1:] != mixed.shape[1:]:
                raise SpecificationError(
                    f"Each draw of {name!r} has shape {draws.shape[1:]}, but those before it have "
                    f"{mixed.shape[1:]}. Combine results that predict the same quantities."
                )
            mixed[places] = draws
    assert mixed is not None
    return mixed


def _batches(
    simulate: Simulator, places: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, Array]]:
    """Draws for `places`. None is used twice: a simulator that runs out is run again."""
    while len(places):
        batch = simulate(child_seed(rng))
        taken = rng.permutation(len(batch))[: len(places)]
        yield places[: len(taken)], batch[taken]
        places = places[len(taken) :]


def checked_draws(name: str, draws: Array, shape: tuple[int | None, ...]) -> Array:
    """A member's `draws`, if they are finite and of `shape`, where None is any positive size."""
    draws = np.asarray(draws, dtype=float)
    fits = draws.ndim == len(shape) and all(
        size > 0 and wanted in (None, size) for size, wanted in zip(draws.shape, shape, strict=True)
    )
    if not fits:
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise SpecificationError(f"{name!r} gave draws of shape {draws.shape}, not ({wanted}).")
    if not np.isfinite(draws).all():
        raise SpecificationError(f"{name!r} gave draws that are not finite. Check that model.")
    return draws
