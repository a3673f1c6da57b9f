"""Chains of a compiled sweep, each on a thread."""

import os
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial
from typing import Any

import numpy as np

from cultivars.arguments import require_memory
from cultivars.kernels.sweep import Stretch, Sweep
from cultivars.sampling.plan import Plan, Sampled
from cultivars.sampling.progress import Progress

type Start = Callable[[np.random.Generator], Mapping[str, Any]]

_SLICE_SECONDS = 0.1


class Chains:
    """A `Sampler` that starts from the values that `start(rng)` gives.

    Each chain has its own generator, so the draws do not depend on the number of cores. Called
    again with its plan `stretched`, it carries on, and overwrites the draws that it gave before.
    """

    def __init__(self, sweep: Sweep, start: Start, label: str = "Sampling") -> None:
        self._sweep, self._start, self._label = sweep, start, label
        self._plan: Plan | None = None
        self._seconds = 0.0

    def __call__(self, plan: Plan, rng: np.random.Generator, progress: Progress) -> Sampled:
        stored = self._sweep.with_dates(plan.paths, len(plan.dates))
        done = self._plan.n_draws if self._plan else 0
        if self._plan:
            self._thin_out(self._plan, plan)
        else:
            self._set_up(stored, plan, rng)
        self._plan, self._dates = plan, np.array(plan.dates, np.int64)
        self._advance(0, plan, done, done)  # compiles here, where Ctrl-C can reach it
        progress.begin(self._label, plan.n_chains, plan.n_draws)
        began, stop = time.process_time(), threading.Event()
        _on_threads(partial(self._run, plan, done, progress, stop), plan.n_chains, stop)
        self._seconds += time.process_time() - began
        return Sampled(stored.unpack(self._out), seconds=self._seconds)

    def _set_up(self, stored: Sweep, plan: Plan, rng: np.random.Generator) -> None:
        size = plan.n_chains * len(plan.kept) * sum(stored.widths)
        remedy = "Lower n_draws or raise thin, or thin_paths for paths."
        require_memory(size, "The kept draws", remedy)
        self._out = stored.allocate(plan.n_chains, len(plan.kept))
        self._rngs = rng.spawn(plan.n_chains)
        starts = ({} if self._sweep.exact else self._start(own) for own in self._rngs)
        self._states = [*map(self._sweep.pack, starts)]

    def _thin_out(self, shorter: Plan, plan: Plan) -> None:
        """Move up the draws that `plan` keeps too."""
        rows = [(i - shorter.n_burn) // shorter.thin for i in plan.kept if i < shorter.n_draws]
        for array in self._out:
            array[:, : len(rows)] = array[:, rows]

    def _advance(self, chain: int, plan: Plan, first: int, last: int) -> None:
        span = Stretch(first - plan.n_burn, last - plan.n_burn, plan.thin, self._dates)
        out = tuple(array[chain] for array in self._out)
        self._sweep.loop(self._rngs[chain], self._states[chain], self._sweep.arrays, out, span)

    def _run(
        self, plan: Plan, done: int, progress: Progress, stop: threading.Event, chain: int
    ) -> None:
        """Compiled code cannot be interrupted, so it returns about ten times a second."""
        length = 1
        while done < plan.n_draws and not stop.is_set():
            last, began = min(done + length, plan.n_draws), time.perf_counter()
            self._advance(chain, plan, done, last)
            done = progress.done[chain] = last
            room = _SLICE_SECONDS / (time.perf_counter() - began + 1e-9)
            length = max(1, int(length * min(room, 1000)))


def _on_threads(run: Callable[[int], None], n_chains: int, stop: threading.Event) -> None:
    if n_chains == 1:
        return run(0)
    with ThreadPoolExecutor(min(n_chains, os.cpu_count() or 1)) as pool:
        try:
            pending = {pool.submit(run, chain) for chain in range(n_chains)}
            while pending:
                finished, pending = wait(pending, _SLICE_SECONDS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
        finally:
            stop.set()
    return None
