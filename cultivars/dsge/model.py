"""A DSGE model: its equations, and optionally its data and priors."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from cultivars.arguments import count, generator
from cultivars.data.table import Table
from cultivars.dsge import metropolis, requirements
from cultivars.dsge.evaluation import Evaluations
from cultivars.dsge.identification import flat_note
from cultivars.dsge.likelihood import Likelihood, Solved
from cultivars.dsge.modes import find_peaks
from cultivars.dsge.posterior import Posterior
from cultivars.dsge.priors import ParameterPrior, read_priors
from cultivars.dsge.program import indices
from cultivars.dsge.region import draw_solvable
from cultivars.dsge.result import PerturbationDSGEPosterior
from cultivars.dsge.specification import Specification, as_equations, as_mapping, as_names
from cultivars.dsge.system import System
from cultivars.exceptions import IdentificationWarning, SpecificationError, warn
from cultivars.kernels.sweep import Sweep
from cultivars.kernels.threads import serial_blas
from cultivars.protocols import Array
from cultivars.sampling.definition import Dims
from cultivars.sampling.model import Model
from cultivars.sampling.plan import Sampler
from cultivars.sampling.progress import Progress
from cultivars.sampling.records import Hyperparameter

if TYPE_CHECKING:
    from cultivars.graph.declaration import Declaration


class PerturbationDSGE(Evaluations, Model[PerturbationDSGEPosterior]):
    """E_t f(y_(t+1), y_t, y_(t-1), u_t; θ) = 0, solved around its steady state.

    The prior is confined to where the solution is unique and stationary.

    Args:
        equations: Texts such as "x = rho*x(-1) + e", one for each of `variables`.
        shocks: The sd of each, as a number or a formula.
        parameters: Numbers, or formulas in other parameters. Most with a prior can be left out.
        steady_state: Formulas, worked out in order. Variables that are left out are solved for.
        priors: A PyMC `.dist()` for each parameter to estimate.
        data: A table whose columns are named for variables. NaN is missing.
        measurement_errors: The sd of a normal error in each of these observed variables.
        order: 1, or 2 for a pruned second-order solution and a particle likelihood.
        initial_values: Where the search for the steady state starts.
        particles: How many a second-order fit uses; by default, as many as it needs.
    """

    result_type = PerturbationDSGEPosterior
    observed_dims = ("time", "series")
    unjudged = ("particle_seed",)

    def __init__(
        self,
        equations: Sequence[str] | str,
        *,
        variables: Sequence[str] | str,
        shocks: Mapping[str, float | str],
        parameters: Mapping[str, float | str],
        steady_state: Mapping[str, float | str] | None = None,
        priors: Mapping[str, Any] | None = None,
        data: Any = None,
        measurement_errors: Mapping[str, float | str] | None = None,
        order: int = 1,
        initial_values: Mapping[str, float] | None = None,
        particles: int | None = None,
    ) -> None:
        self.order, self.priors = (
            count("order", order, 1, 2),
            read_priors(as_mapping("priors", priors)),
        )
        self._particles = self._checked(particles)
        mappings = {
            "shocks": shocks,
            "parameters": parameters,
            "steady_state": steady_state,
            "initial_values": initial_values,
            "measurement_errors": measurement_errors,
        }
        self._stated: dict[str, Any] = {
            name: as_mapping(name, own) for name, own in mappings.items()
        }
        self._stated |= {
            "equations": as_equations(equations),
            "variables": as_names("variables", variables),
        }
        for name, prior in self.priors.items():
            if isinstance(prior, ParameterPrior):
                self._stated["parameters"].setdefault(name, float(prior.quantile(0.5)))
            elif name not in self._stated["parameters"]:
                raise SpecificationError(f"Give {name!r} a value in parameters, to start from.")
        spec = Specification(**self._stated)
        requirements.require_estimable(spec, self.priors)
        table = requirements.observations(spec, data, self.order)
        self.system = System(spec, table.names, self.order)
        self._hold(table)

    def _hold(self, data: Table) -> None:
        self.data, self.index = data, data.index
        self.names = self.observed_names = data.names
        estimated = indices(map(self.system.places.get, self.priors))
        self._likelihood = Likelihood(self.system, data.values, estimated)

    def _arguments(self) -> dict[str, Any]:
        fitted = {"priors": self.priors, "data": self.data if self.names else None}
        return self._stated | fitted | {"order": self.order, "particles": self._particles}

    def __repr__(self) -> str:
        sizes = f"{len(self.system.variables)} variables and {len(self.system.shocks)} shocks"
        data = f", on {len(self.data)} rows of {', '.join(self.names)}" if self.names else ""
        return f"PerturbationDSGE of order {self.order} with {sizes}{data}"

    def with_data(self, data: Any) -> Self:
        """The same model on other data. With the same columns, nothing is derived again."""
        table = requirements.observations(self.system.spec, data, self.order)
        if table.names != self.names:
            return self._changed(data=table)
        return self._on(table)

    def _on(self, data: Table) -> Self:
        other = copy.copy(self)
        for name in vars(self):
            if name == "_builds" or isinstance(getattr(type(self), name, None), cached_property):
                delattr(other, name)
        other._hold(data)
        return other

    def _on_rows(self, rows: slice) -> Self:
        return self._on(self.data.rows(rows))

    def _with_data(self, data: Mapping[str, Array]) -> Self:
        values = data["y_data"]
        index = self.index if len(values) == len(self.index) else pd.RangeIndex(len(values))
        return self._on(Table(values, self.names, index))

    @property
    def variables(self) -> Dims:
        """The estimated parameters, which are the graph's variables."""
        return dict.fromkeys(self.priors, ())

    def _labels(self) -> dict[str, Any]:
        return {"series": self.names}

    def _data(self) -> dict[str, Array]:
        return {"y_data": self.data.values}

    def _has_symbolic_prior(self) -> bool:
        self._require("priors")
        for name, prior in self.priors.items():
            if isinstance(prior, Hyperparameter):
                raise SpecificationError(f"The prior of {name!r} was {prior!r}.")
        return not all(isinstance(prior, ParameterPrior) for prior in self.priors.values())

    @cached_property
    def _posterior(self) -> Posterior:
        if self._has_symbolic_prior():
            raise SpecificationError("With these priors, use the graph: model.build().")
        return Posterior(self._likelihood, self.priors)

    @cached_property
    def _peak(self) -> Array:
        """θ at the highest point found or, with priors that only PyMC can read, as calibrated."""
        if self._has_symbolic_prior():
            return self.system.calibration[self._likelihood.estimated]
        with serial_blas:
            return self._posterior.theta(find_peaks(self._posterior, generator(0))[0].point)

    @cached_property
    def particles(self) -> int:
        """How many particles a fit uses; none at first order."""
        if self.order == 1:
            return 0
        with serial_blas:
            return self._particles or metropolis.particles_needed(
                self._likelihood, self._peak, generator(0)
            )

    @cached_property
    def _tuned(self) -> metropolis.Tuned:
        return metropolis.tune(self._posterior, self.particles, generator(0), Progress(False))

    def _sweep(self) -> Sweep:
        return self._tuned.sweep

    def _start(self, rng: np.random.Generator) -> dict[str, Any]:
        return self._tuned.start(rng)

    def _sweep_on(self, **data: Array) -> Sweep:
        return (self if self._has_data(data) else self._with_data(data))._sweep()

    def _sampler(self, sampler: str) -> tuple[str, Sampler]:
        self._require("data", "priors")
        if sampler == "nuts":
            self._require_first_order("NUTS")
        name = "metropolis" if self.order == 1 else "particle"
        if sampler != "nuts" and not self._has_symbolic_prior():
            return name, metropolis.Metropolis(self._posterior, self.particles)
        by_graph, sample = super()._sampler(sampler)
        return by_graph if self.order == 1 else "pymc", sample

    def _declare(self, graph: "Declaration", sampler: str) -> None:
        from cultivars.dsge.graph import Calls, declare

        self._require("data")
        claims = sampler != "nuts" and self.order == 1 and not self._has_symbolic_prior()
        declare(
            graph,
            Calls(self._likelihood, self.particles),
            self.priors,
            dict(zip(self.priors, self._peak, strict=True)),
            self._data()["y_data"],
            self._sweep_on if claims else None,
        )

    def _review(self, result: PerturbationDSGEPosterior) -> None:
        super()._review(result)
        for names in result.flat_directions:
            if len(names) <= 2 and self.order == 1:  # wider ones are common, and are only noted
                warn(f"{flat_note(names, 1)} Fix {names[-1]!r} at a value.", IdentificationWarning)

    def _stacked(self, draws: Mapping[str, Array]) -> Array:
        return np.column_stack([draws[name] for name in self.priors])

    def _each[T](self, function: Callable[[Solved], T], draws: Mapping[str, Array]) -> list[T]:
        return list(self._likelihood.each(function, self._stacked(draws)))

    def _log_likelihood(self, rows: Any, draws: Mapping[str, Array]) -> Array:
        terms = partial(self._likelihood.terms, particles=self.particles)
        with serial_blas:
            return np.array(
                [terms(t, rng=self.particles and generator(0)) for t in self._stacked(draws)]
            )[:, rows]

    def _replicate(self, draws: Mapping[str, Array], rng: np.random.Generator) -> Array:
        self._require("data")
        with serial_blas:
            return np.array(self._each(lambda solved: solved.path(len(self.data), rng), draws))

    def _draw_prior(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        return self._solvable(n, partial(self._posterior.draw_prior, rng=rng))

    def _draw_forward(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        forward = super()._draw_forward
        return self._solvable(n, lambda size: self._stacked(forward(size, rng)))

    def _solvable(self, n: int, draw: Callable[[int], Array]) -> dict[str, Array]:
        return dict(
            zip(self.priors, draw_solvable(self._likelihood, n, draw).T.copy(), strict=True)
        )
