"""What every model does: fit, declare its graph, and read draws of that graph."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cultivars.arguments import choice, count, generator, require_memory
from cultivars.exceptions import ConvergenceWarning, SpecificationError, warn
from cultivars.kernels.threads import serial_blas
from cultivars.protocols import Array, Seed
from cultivars.sampling.attempts import until_converged
from cultivars.sampling.definition import Definition
from cultivars.sampling.external import Build, result_from_tree, term_names
from cultivars.sampling.loop import Chains
from cultivars.sampling.plan import Plan, Run, Sampler, kept_dates, plan_run
from cultivars.sampling.progress import Progress
from cultivars.sampling.result import Result

SAMPLERS = ("auto", "nuts", "gibbs")


class Model[R: Result](Definition):
    """A model with its data and prior. A subclass fills in `Definition`, and names its result."""

    result_type: type[R]
    _builds: tuple[Build, ...] = ()

    def fit(
        self,
        n_draws: int | None = None,
        *,
        n_burn: int | None = None,
        thin: int = 1,
        n_chains: int | None = None,
        sampler: str = "auto",
        seed: Seed = None,
        progress: bool | None = None,
        thin_paths: int | str = 1,
    ) -> R:
        """Draw from the posterior.

        Args:
            n_draws: Iterations a chain, burn-in included. If None, chains keep 1,000 draws each
                and run, ever more thinned, until `convergence()` passes.
            n_burn: Iterations to discard: by default a quarter of `n_draws`, and none if the
                draws are exact.
            thin: A chain keeps ceil((n_draws - n_burn) / thin) draws.
            n_chains: By default one if `n_draws` is given, and otherwise four.
            sampler: "auto"; "nuts" for every continuous variable; "gibbs" for the compiled loop.
            seed: Gives the same draws on any number of cores.
            progress: Whether to show a bar. By default, only for long interactive runs.
            thin_paths: Stores latent paths at the last date and every so many before it, or at
                the "last" alone. Forecasts are unchanged.
        """
        choice("sampler", sampler, SAMPLERS)
        plan_run(n_draws, n_burn, thin, n_chains, exact=True)  # refuses bad settings at once
        rng, step = generator(seed), self._path_step(thin_paths)
        with serial_blas, Progress(progress) as bar:
            name, sample = self._sampler(sampler)
            plan = plan_run(n_draws, n_burn, thin, n_chains, exact=name == "exact")
            if step > 1:
                plan = replace(plan, paths=self.paths, dates=(*kept_dates(len(self.index), step),))

            def attempt(plan: Plan) -> R:
                draws = sample(plan, rng, bar)
                bar.label = "Checking"
                run = Run(name, plan.n_burn, plan.thin, draws.seconds, thin_paths=step)
                return self.result_type(
                    self, replace(draws, values=self._identified(draws.values)), run
                )

            fixed_length = n_draws is not None or name == "exact"
            result = attempt(plan) if fixed_length else until_converged(attempt, plan, name)
        self._review(result)
        return result

    def _path_step(self, thin_paths: Any) -> int:
        last = isinstance(thin_paths, str) and thin_paths == "last"
        step = len(self.index) if last else count('thin_paths (if not "last")', thin_paths)
        if step > 1 and not self.paths:
            raise SpecificationError(f"{type(self).__name__} has no paths. Leave thin_paths out.")
        return step

    def _review(self, result: R) -> None:
        """Warn of faults in a fit that R-hat cannot see."""
        if "nuts" in result.run.sampler and (n_divergent := result.convergence().n_divergent):
            warn(
                f"NUTS had {n_divergent} divergent transitions in {result.n_kept:,} draws, so it "
                'may have missed part of the posterior. Raise n_burn, or use sampler="gibbs".',
                ConvergenceWarning,
            )

    def _sampler(self, sampler: str) -> tuple[str, Sampler]:
        symbolic = self._has_symbolic_prior()
        if symbolic and sampler == "gibbs":
            raise SpecificationError(
                "The compiled loop cannot sample a prior that holds a PyMC variable. "
                'Use sampler="auto".'
            )
        if not (symbolic or sampler == "nuts" or (sampler == "auto" and self._prefers_nuts())):
            sweep = self._sweep()
            return "exact" if sweep.exact else "gibbs", Chains(sweep, self._start)

        from cultivars.graph.step import Gibbs
        from cultivars.sampling.nuts import nutpie_sampler, run_pymc

        graph = self._private_graph(sampler)
        if any(Gibbs.competence(v, True) or v.dtype != "float64" for v in graph.free_RVs):
            return "gibbs+nuts", partial(run_pymc, graph, symbolic)
        return "nuts", nutpie_sampler(
            graph, not symbolic, target_accept=0.95 if self.paths else 0.8
        )

    def _quickest_sampler(self) -> str:
        """The sampler for fits that a tool makes by itself."""
        return "auto" if self._has_symbolic_prior() else "gibbs"

    def prior_draws(self, n_draws: int = 200, *, seed: Seed = None) -> dict[str, Array]:
        """Draws of each parameter from the prior, with any hyperprior integrated out."""
        self._require_room(n_draws)
        rng = generator(seed)
        with serial_blas:
            draw = self._draw_forward if self._has_symbolic_prior() else self._draw_prior
            return draw(n_draws, rng)

    def _draw_forward(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        from cultivars.sampling.nuts import draw_forward

        names = [name for name in self.variables if name not in ("missing", "unrounded")]  # data
        return draw_forward(self._private_graph("nuts"), names, n, rng)

    def prior_replications(self, n_replications: int = 200, *, seed: Seed = None) -> Array:
        """(n_replications, rows, k) Data sets like `observed`, each from one prior draw."""
        rng = generator(seed)
        return self._replicate(self.prior_draws(n_replications, seed=rng), rng)

    def _require_room(self, n_replications: int) -> None:
        size = 3 * count("n_replications", n_replications) * self.observed.size
        require_memory(size, "The replications", "Lower n_replications.")

    def _private_graph(self, sampler: str) -> Any:
        """The graph by itself, whatever `pm.Model` is in context."""
        import pymc as pm

        graph = pm.Model(model=None)
        self._declare_in(graph, "", sampler, reusable=True)
        return graph

    def build(self, name: str | None = None, *, sampler: str = "auto") -> Any:
        """Declare the graph in the enclosing `pm.Model`, or in a new one, and return that model.

        `pm.sample()` then assigns the `Gibbs` step as `sampler` says. With a `name`, variables
        and dimensions are called "name::beta" and so on.
        """
        choice("sampler", sampler, SAMPLERS)
        if name is not None and (not isinstance(name, str) or "/" in name or ":" in name):
            raise SpecificationError(f"name must be text without '/' or ':', not {name!r}.")
        self._has_symbolic_prior()  # reads the prior, so a bad one leaves the graph untouched

        import pymc as pm

        graph = pm.Model.get_context(error_if_none=False) or pm.Model()
        before = term_names(graph)
        prefix = self._declare_in(graph, name or "", sampler)
        self._builds += (Build(graph, prefix, term_names(graph) - before),)
        return graph

    def _declare_in(self, graph: Any, name: str, sampler: str, reusable: bool = False) -> str:
        import pymc as pm

        from cultivars.graph.declaration import Declaration

        with pm.Model(name, model=graph) as part:
            taken = [*self.variables, *self._data(), "y"]
            self._declare(Declaration(self.coords, taken, reusable), sampler)
        return f"{part.prefix}::" if part.prefix else ""

    def result(self, idata: Any, name: str | None = None) -> R:
        """The usual result, from `pm.sample` draws of this model's graph, extended or not.

        The graph's other variables come along. `name` defaults to that of the last `build`.
        """
        return result_from_tree(self, idata, name, self._builds)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_builds": tuple(b._replace(graph=None) for b in self._builds)}
