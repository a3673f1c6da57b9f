"""A model's equations, ready to be solved at any parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cultivars.arguments import numbers, quoted
from cultivars.dsge.derivatives import compile_equations
from cultivars.dsge.failures import failure
from cultivars.dsge.program import indices
from cultivars.dsge.specification import Specification, as_mapping
from cultivars.dsge.steady import with_steady_state
from cultivars.exceptions import SpecificationError
from cultivars.kernels.dsge.equations import Equations, linearise
from cultivars.kernels.dsge.rule import Rule, first_order_rule
from cultivars.kernels.dsge.second_order import second_order_rule
from cultivars.kernels.dsge.status import SOLVED
from cultivars.kernels.dsge.tape import Indices
from cultivars.protocols import Array


class System:
    """Parameters are passed around as an array, in the order of `calibration`.

    Attributes:
        names: The user's variables, then the helpers that long leads and lags need.
        equations: What the kernels take.
        every: The `rows` of all the user's variables.
    """

    def __init__(self, spec: Specification, observed: Sequence[str], order: int) -> None:
        self.spec, self.observed, self.order = spec, tuple(observed), order
        self.variables, self.shocks = spec.variables, spec.shocks
        self.places = {name: i for i, name in enumerate(spec.calibration)}
        self.calibration = np.array([*spec.calibration.values()], dtype=float)
        self.equations, self.names = compile_equations(spec, observed, order)
        self.every = self.rows(self.variables)
        if self.equations.solves:
            self.equations = self._with_steady_state()
        self.require(self.linearise(self.calibration)[0], self.calibration)

    def _with_steady_state(self) -> Equations:
        unknown = [name for name in self.variables if name not in self.spec.definitions]
        slots = self.equations.steady[[self.names.index(name) for name in unknown]]
        guessed = np.array([self.spec.guesses.get(name, np.nan) for name in unknown])
        return with_steady_state(self.equations, self.calibration, slots, guessed)

    def linearise(self, parameters: Array) -> tuple[int, Array, Array]:
        return linearise(self.equations, self.equations.slots, parameters)

    def values(self, changes: Any) -> Array:
        """The calibration, with the `changes` that a mapping from names gives."""
        values = self.calibration.copy()
        for name, value in as_mapping("parameters", changes).items():
            if name not in self.places:
                fault = "follows from a formula" if name in self.spec.definitions else "is unknown"
                raise SpecificationError(
                    f"The parameter {name!r} {fault}. Choose among {quoted(self.places)}."
                )
            plain = isinstance(value, float) and value - value == 0
            values[self.places[name]] = value if plain else numbers(name, value)
        return values

    def rows(self, names: Sequence[str]) -> Indices:
        """The variables `names` and then the states, as a rule needs them to be simulated."""
        return indices([*map(self.names.index, names), *self.equations.states])

    def rule(self, parameters: Array, equations: Equations | None = None) -> tuple[Rule, Array]:
        """The rule for all of `names`, and the slots, which hold the sds."""
        solve: Any = second_order_rule if self.order == 2 else first_order_rule
        status, rule, slots, *_ = solve(equations or self.equations, parameters)
        self.require(status, parameters)
        return rule, slots

    def require(self, status: int, parameters: Array) -> None:
        """Raise the error that explains a kernel's `status`."""
        if status != SOLVED:
            raise failure(self, status, parameters)
