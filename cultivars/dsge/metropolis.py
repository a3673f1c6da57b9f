"""The Metropolis sampler, which pilot runs tune and which then stays fixed."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cultivars.dsge.likelihood import Likelihood
from cultivars.dsge.mixture import refitted
from cultivars.dsge.modes import Peak, find_peaks
from cultivars.dsge.posterior import Posterior
from cultivars.exceptions import ConvergenceWarning, warn
from cultivars.kernels.dsge.chain import STATE, TALLY, TRAJECTORY, Chain, kalman_loop, particle_loop
from cultivars.kernels.proposal import Proposal
from cultivars.kernels.sweep import State, Sweep
from cultivars.protocols import Array
from cultivars.sampling.diagnostics import ess_bulk
from cultivars.sampling.loop import Chains
from cultivars.sampling.plan import Plan, Sampled
from cultivars.sampling.progress import Progress

MOST_PARTICLES = 50_000

_CHAINS, _KEPT, _LEAST_ROUNDS, _MOST_ROUNDS = 4, 500, 4, 11
_COST_OF_A_GRADIENT = 4
_ESS_OF_AN_ITERATION, _MOST_MOVES = 0.4, 20


@dataclass(frozen=True, eq=False)
class MetropolisSweep(Sweep):
    """Its vector θ is, to the outside, one variable for each of `names`."""

    names: tuple[str, ...] = ()

    @classmethod
    def of(cls, chain: Chain, names: tuple[str, ...]) -> "MetropolisSweep":
        shapes = dict(zip(STATE, [(len(names),), (len(TALLY),), (len(names),)], strict=True))
        return cls(particle_loop if chain.particles else kalman_loop, chain, shapes, names=names)

    def pack(self, values: Mapping[str, Any]) -> State:
        return super().pack({"theta": [values[name] for name in self.names]})

    def unpack(self, flat: State) -> dict[str, Array]:
        """The rest of the state gets names that no parameter can have."""
        values = super().unpack(flat)
        columns = np.moveaxis(values.pop("theta"), -1, 0).copy()
        own = {name: columns[i, ...] for i, name in enumerate(self.names)}
        return own | {f"({name})": array for name, array in values.items()}


class Tuned:
    """A chain, with some draws from it to start others at."""

    def __init__(self, posterior: Posterior, peaks: list[Peak]) -> None:
        self._posterior, self._names = posterior, tuple(posterior.records)
        self._points = np.array([peak.point for peak in peaks])
        roots = np.linalg.cholesky([peak.covariance for peak in peaks])
        shares, df = np.full(len(peaks), 1 / len(peaks)), 5 + len(self._names) / 2
        model, sample = posterior.likelihood.system.equations, posterior.likelihood.sample
        proposal = Proposal(self._points, roots, shares, df)
        self.chain = Chain(model, sample, posterior.priors, 0, proposal, 0.5, 0.4, 1)

    @property
    def sweep(self) -> MetropolisSweep:
        return MetropolisSweep.of(self.chain, self._names)

    def start(self, rng: np.random.Generator) -> dict[str, float]:
        return self._named(self._points[rng.integers(len(self._points))])

    def _named(self, point: Array) -> dict[str, float]:
        return dict(zip(self._names, self._posterior.theta(point), strict=True))

    def adapt(self, particles: int, rng: np.random.Generator, progress: Progress) -> None:
        """Run and refit in ever longer rounds, until more draws would hardly improve the fit."""
        self.chain, d = self.chain._replace(particles=particles, moves=1), len(self._names)
        n_chains = max(_CHAINS, len(self.chain.proposal.shares))  # at first, one for each peak
        starts, length = np.resize(self._points, (n_chains, d)), 30 + d
        for number in range(1, _MOST_ROUNDS + 1):
            points, tally = self._run(starts, length, rng, progress)
            sizes = np.nan_to_num(ess_bulk(points)).clip(1, length * n_chains)
            self._points, effective = points.reshape(-1, d), float(np.median(sizes))
            jumps = self._retune(tally, effective)
            enough = d * (8 + 300 * jumps**2 * (not particles))  # only jumps gain from a close fit
            if number >= _LEAST_ROUNDS and effective >= min(enough, len(self._points) / 3):
                break
            starts, length = points[:, -1], int(1.8 * length)
        moves = math.ceil(_ESS_OF_AN_ITERATION * tally["trials"] / np.quantile(sizes, 0.25))
        self.chain = self.chain._replace(moves=1 if particles else min(moves, _MOST_MOVES))

    def _run(
        self, starts: Array, length: int, rng: np.random.Generator, progress: Progress
    ) -> tuple[Array, dict[str, float]]:
        plan = Plan(length, 0, max(1, length // _KEPT), len(starts))
        waiting = map(self._named, starts)
        draws = Chains(self.sweep, lambda _: next(waiting), "Tuning")(plan, rng, progress).values
        return draws["(point)"], dict(zip(TALLY, draws["(tally)"][:, -1].sum(axis=0), strict=True))

    def _retune(self, tally: Mapping[str, float], effective: float) -> float:
        """Give each kind of move time by how far it carries; return the jumps' acceptance rate."""
        chain = self.chain
        jumps = (tally["accepted_jumps"] + 0.5) / (tally["jumps"] + 1)
        steps = (tally["accepted_steps"] + 0.5) / (tally["trials"] - tally["jumps"] + 1)
        if chain.particles:  # their noise alone rejects half
            step, odds = min(0.7, chain.step * math.sqrt(steps / 0.2)), jumps / steps * 4
        else:
            step = min(1.0, chain.step * math.exp(1.5 * (steps - 0.7)))
            odds = (1 + _COST_OF_A_GRADIENT * TRAJECTORY / step) * 3 * jumps
        self.chain = chain._replace(
            proposal=refitted(chain.proposal, self._points, effective),
            jump_share=float(np.clip(odds / (1 + odds), 0.3, 0.95)),
            step=step,
        )
        return jumps


def tune(
    posterior: Posterior, particles: int, rng: np.random.Generator, progress: Progress
) -> Tuned:
    """With `particles`, the first-order posterior gives the second-order one a cheap start."""
    progress.begin("Searching", 1, None)
    tuned = Tuned(posterior, find_peaks(posterior, rng))
    tuned.adapt(0, rng, progress)
    if particles:
        tuned.adapt(particles, rng, progress)
    return tuned


class Metropolis:
    """A `Sampler`. It is tuned once, and that time counts in each run's."""

    def __init__(self, posterior: Posterior, particles: int) -> None:
        self._posterior, self._particles = posterior, particles
        self._tuned: tuple[Chains, float] | None = None

    def __call__(self, plan: Plan, rng: np.random.Generator, progress: Progress) -> Sampled:
        if self._tuned is None:
            self._compile()
            began = time.process_time()
            tuned = tune(self._posterior, self._particles, rng, progress)
            chains = Chains(replace(tuned.sweep, hidden=("point",)), tuned.start)
            self._tuned = chains, time.process_time() - began
        chains, seconds = self._tuned
        draws = chains(plan, rng, progress)
        counts = dict(zip(TALLY, np.moveaxis(draws.values.pop("(tally)"), -1, 0), strict=True))
        stats = {"lp": counts.pop("lp").copy()} | {
            f"n_{name}": n.astype(int) for name, n in counts.items()
        }
        return Sampled(draws.values, stats, seconds=seconds + (draws.seconds or 0))

    def _compile(self) -> None:
        """Call each kernel idly, so that compiling is not timed."""
        posterior, point = self._posterior, np.zeros(len(self._posterior.records))
        idle = Tuned(posterior, [Peak(point, posterior.log_density(point), np.eye(len(point)))])
        posterior.with_gradient(posterior.point(posterior.theta(point)))
        for particles in {0, self._particles}:
            idle.chain, rng = idle.chain._replace(particles=particles), np.random.default_rng(0)
            idle.sweep.step(rng, idle.start(rng), 0)


def particles_needed(likelihood: Likelihood, theta: Array, rng: np.random.Generator) -> int:
    """For a log likelihood whose sd is about 1, which uses time best (Doucet et al. 2015)."""
    particles = 100
    while True:
        runs = range(max(30, 40_000 // particles))  # 30 leave the variance uncertain by a third
        variance = np.var([likelihood.terms(theta, particles, rng).sum() for _ in runs], ddof=1)
        if not variance > 1.2:
            return particles
        if particles == MOST_PARTICLES:
            warn(
                f"Even with {particles:,} particles the log likelihood has sd {variance**0.5:.1f}, "
                "so chains will stick. Use larger measurement errors, or order=1.",
                ConvergenceWarning,
            )
            return particles
        particles = min(MOST_PARTICLES, int(particles * np.clip(variance, 1.5, 8)))
