"""Chains of a compiled sweep, each on a thread."""

import os
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from cultivars.arguments import require_memory
from cultivars.kernels.sweep import Stretch, Sweep
from cultivars.sampling.plan import Draws, Plan
from cultivars.sampling.progress import Progress

type Start = Callable[[np.random.Generator], Mapping[str, Any]]

_SLICE_SECONDS = 0.1


def run_chains(
    sweep: Sweep,
    start: Start,
    plan: Plan,
    rng: np.random.Generator,
    progress: Progress,
    label: str = "Sampling",
) -> Draws:
    """Run `plan` from the values that `start(rng)` gives.

    Each chain has its own generator, so the draws do not depend on the number of cores. Compiled
    code cannot be interrupted, so it returns about ten times a second to see whether to stop.
    """
    stored, dates = sweep.with_dates(plan.paths, len(plan.dates)), np.array(plan.dates, np.int64)
    size = plan.n_chains * len(plan.kept) * sum(stored.widths)
    require_memory(size, "The kept draws", "Lower n_draws or raise thin, or thin_paths for paths.")
    out = stored.allocate(plan.n_chains, len(plan.kept))
    rngs, stop = rng.spawn(plan.n_chains), threading.Event()
    states = [sweep.pack(start(own)) for own in rngs]

    def advance(chain: int, first: int, last: int) -> None:
        span = Stretch(first - plan.n_burn, last - plan.n_burn, plan.thin, dates)
        sweep.loop(rngs[chain], states[chain], sweep.arrays, tuple(a[chain] for a in out), span)

    def run(chain: int) -> None:
        done, length = 0, 1
        while done < plan.n_draws and not stop.is_set():
            last, began = min(done + length, plan.n_draws), time.perf_counter()
            advance(chain, done, last)
            done = progress.done[chain] = last
            room = _SLICE_SECONDS / (time.perf_counter() - began + 1e-9)
            length = max(1, int(length * min(room, 1000)))

    advance(0, 0, 0)  # compiles here, where Ctrl-C can reach it
    progress.begin(label, plan.n_chains, plan.n_draws)
    began = time.process_time()
    _on_threads(run, plan.n_chains, stop)
    return Draws(stored.unpack(out), seconds=time.process_time() - began)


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
