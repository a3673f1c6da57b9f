"""Sampling a graph: by nutpie where NUTS takes every variable, else by `pm.sample`."""

import hashlib
import pickle
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import nutpie
import pymc as pm
from pymc.sampling.mcmc import assign_step_methods
from pytensor.compile import SharedVariable
from pytensor.graph import Constant
from pytensor.graph.traversal import toposort

from cultivars.arguments import require_memory
from cultivars.exceptions import SpecificationError
from cultivars.protocols import Array
from cultivars.sampling.plan import Plan, Sampled, Sampler
from cultivars.sampling.progress import Progress
from cultivars.sampling.trees import draws_from_tree

_MOST_COMPILED = 16
_LEAST_TUNING = 10
_STAT_NAMES = {"depth": "tree_depth", "mean_tree_accept": "acceptance_rate", "logp": "lp"}
_compiled: OrderedDict[str, Any] = OrderedDict()


def nutpie_sampler(graph: Any, share: bool, target_accept: float) -> Sampler:
    """NUTS on every variable of a reusable graph, which is compiled when first needed.

    With `share`, the compiled code serves later graphs of the same structure. That is safe only
    for graphs written here: `_structure` does not see inside a user's distributions.
    """
    compile_ = _compile_shared if share else nutpie.compile_pymc_model
    return partial(_run_nutpie, graph, cache(partial(compile_, graph)), target_accept)


def _run_nutpie(
    graph: Any,
    compile_: Callable[[], Any],
    target_accept: float,
    plan: Plan,
    rng: np.random.Generator,
    progress: Progress,
) -> Sampled:
    _require_feasible(graph, plan)
    compiled = compile_()

    def report(chains: list[Any]) -> None:
        progress.done = [chain.finished_draws for chain in chains]

    progress.begin("Sampling", plan.n_chains, plan.n_draws)
    began = time.process_time()
    running = nutpie.sample(
        compiled,
        draws=plan.n_draws - plan.n_burn,
        tune=plan.n_burn,
        chains=plan.n_chains,
        seed=int(rng.integers(2**63)),
        target_accept=target_accept,
        save_warmup=False,
        progress_bar=False,
        progress_callback=report,
        blocking=False,
    )
    try:
        tree = running.wait()
    except BaseException:
        running.cancel()
        raise
    draws = _kept(tree, plan)
    stats = {_STAT_NAMES.get(name, name): values for name, values in draws.stats.items()}
    return replace(draws, stats=stats, seconds=time.process_time() - began)


def _kept(tree: Any, plan: Plan) -> Sampled:
    draws = draws_from_tree(tree, thin=plan.thin)
    paths = {name: draws.values[name].take(plan.dates, axis=2) for name in plan.paths}
    return replace(draws, values=draws.values | paths)


class _Interrupted(Exception):
    """An earlier chain was cut short."""


def run_pymc(
    graph: Any, hyperprior: bool, plan: Plan, rng: np.random.Generator, progress: Progress
) -> Sampled:
    """`pm.sample` with the steps that PyMC assigns. Chains take turns in this process.

    The spread of a `hyperprior`'s variable changes with each Gibbs draw, so NUTS takes short steps.
    """
    _require_feasible(graph, plan)
    began: list[float] = []

    def report(trace: Any, draw: Any) -> None:
        if not began:  # by the end of the first draw everything is compiled
            began.append(time.process_time())
            progress.begin("Sampling", plan.n_chains, plan.n_draws)
        if draw.chain and progress.done[draw.chain - 1] < plan.n_draws:
            raise _Interrupted
        progress.done[draw.chain] += 1

    # PyMC answers Ctrl-C by going on to the next chain, and then returns or refuses what it has.
    options = {"tune": plan.n_burn, "chains": plan.n_chains, "cores": 1, "random_seed": rng}
    options |= {"quiet": True, "callback": report, "compute_convergence_checks": False}
    if hyperprior and pm.NUTS in assign_step_methods(graph)[1]:
        options["target_accept"] = 0.95
    try:
        tree = pm.sample(plan.n_draws - plan.n_burn, model=graph, **options)
    except (_Interrupted, ValueError) as error:
        if isinstance(error, _Interrupted) or "Not enough samples" in str(error):
            raise KeyboardInterrupt from None
        raise
    if sum(progress.done) < plan.n_chains * plan.n_draws:
        raise KeyboardInterrupt
    return replace(_kept(tree, plan), seconds=time.process_time() - began[0])


def draw_forward(
    graph: Any, names: list[str], n: int, rng: np.random.Generator
) -> dict[str, Array]:
    """`n` draws of the variables `names` from the graph's prior."""
    if graph.potentials:
        raise SpecificationError(
            "This prior has no forward draws while its fields are PyMC variables. Use numbers."
        )
    try:
        draws = pm.draw([graph[name] for name in names], max(n, 2), random_seed=rng)
    except NotImplementedError:
        raise SpecificationError(
            "The prior is improper, so it has no draws. Use a proper one."
        ) from None
    return {name: values[:n].astype(float) for name, values in zip(names, draws, strict=True)}


def _require_feasible(graph: Any, plan: Plan) -> None:
    if plan.n_burn < _LEAST_TUNING:
        raise SpecificationError(
            f"NUTS tunes itself during burn-in, so n_burn must be at least {_LEAST_TUNING}, not "
            f'{plan.n_burn}; a few hundred is usual. Raise it, or use sampler="gibbs".'
        )
    size = sum(np.prod([n or 1 for n in rv.type.shape], dtype=int) for rv in graph.free_RVs)
    require_memory(
        plan.n_chains * plan.n_draws * (4 * int(size) + 40),
        "NUTS holds every iteration until it ends, which",
        'Lower n_draws, or use sampler="gibbs".',
    )


def _compile_shared(graph: Any) -> Any:
    """The graph compiled once for its structure, and loaded with its present numbers."""
    structure, numbers = _structure(graph)
    if structure not in _compiled:
        _compiled[structure] = nutpie.compile_pymc_model(graph)
        if len(_compiled) > _MOST_COMPILED:
            _compiled.popitem(last=False)
    compiled = _compiled[structure]
    used = {variable.name for variable in compiled.shared_var_keys}
    return compiled.with_data(**{name: value for name, value in numbers.items() if name in used})


def _structure(graph: Any) -> tuple[str, dict[str, Array]]:
    """A hash of all in the graph but the values of its named shared variables, and those."""
    outputs = [*graph.basic_RVs, *graph.potentials, *graph.deterministics]
    outputs += [graph.rvs_to_values[rv] for rv in graph.observed_RVs if rv.owner]
    for rv in graph.free_RVs:
        if (transform := graph.rvs_to_transforms[rv]) is not None:
            outputs.append(transform.backward(graph.rvs_to_values[rv], *rv.owner.inputs))
    digest, numbers, seen = hashlib.sha256(), {}, dict[Any, int]()
    nodes = list(toposort(outputs))
    for variable in [*(v for node in nodes for v in (*node.inputs, *node.outputs)), *outputs]:
        op = variable.owner and variable.owner.op
        position = seen.setdefault(variable, len(seen))
        digest.update(f"{position} {op} {variable.type} {variable.name};".encode())
        if isinstance(variable, SharedVariable) and variable.name:
            numbers[variable.name] = variable.get_value(borrow=True)
        elif isinstance(variable, Constant):
            digest.update(pickle.dumps(variable.data))
    return digest.hexdigest(), numbers
