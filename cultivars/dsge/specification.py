"""A model as the user wrote it, checked and parsed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from cultivars.arguments import numbers, quoted
from cultivars.dsge.parsing import NAME, Expression, Vocabulary, dated, shortened
from cultivars.exceptions import SpecificationError


def as_mapping(what: str, value: Any) -> dict[str, Any]:
    """A copy of a mapping or a pandas Series; None is an empty one."""
    if value is not None and not hasattr(value, "items"):
        raise SpecificationError(f"{what} must be a mapping from names, not {value!r:.80}.")
    return {} if value is None else dict(value.items())


def as_names(what: str, value: Any) -> tuple[str, ...]:
    """From a sequence of names, or one text that holds them all."""
    if isinstance(value, str):
        value = value.replace(",", " ").replace(";", " ").split()
    if not hasattr(value, "__iter__") or isinstance(value, set | frozenset):
        raise SpecificationError(f"{what} must be a list of names, not {value!r:.80}.")
    names = tuple(value)
    if bad := [name for name in names if not isinstance(name, str) or not NAME.fullmatch(name)]:
        raise SpecificationError(
            f"{what} holds {quoted(bad)}. A name is a letter followed by letters, digits or _."
        )
    return tuple(map(str, names))


def as_equations(value: Any) -> tuple[str, ...]:
    """From a sequence of texts, or one text with ";" or else a new line after each equation."""
    if isinstance(value, str):
        value = [line for line in value.split(";" if ";" in value else "\n") if line.strip()]
    if not isinstance(value, Sequence) or not all(isinstance(text, str) for text in value):
        raise SpecificationError(f"equations must be a list of texts, not {value!r:.80}.")
    return tuple(text.strip().removesuffix(";") for text in value)


class Specification:
    """Every formula of a model, as SymPy expressions.

    Attributes:
        calibration: The parameters that are numbers.
        definitions: The other parameters, then the steady values and their helpers, in order.
        shock_sds, error_sds, guesses: By shock or variable.
        used: The names that appear in some formula.
    """

    def __init__(
        self,
        equations: tuple[str, ...],
        variables: tuple[str, ...],
        shocks: Mapping[str, Any],
        parameters: Mapping[str, Any],
        steady_state: Mapping[str, Any],
        initial_values: Mapping[str, Any],
        measurement_errors: Mapping[str, Any],
    ) -> None:
        self.texts, self.variables, self.shocks = equations, variables, as_names("shocks", shocks)
        self.helpers = [n for n in as_names("steady_state", steady_state) if n not in variables]
        self._require_distinct(as_names("parameters", parameters))
        self._require_variables("measurement_errors", measurement_errors)
        self._require_variables("initial_values", initial_values)
        formulas = {n: v for n, v in parameters.items() if isinstance(v, str) and NAME.search(v)}
        self.calibration = {
            name: float(Vocabulary(()).expression(value, f"The parameter {name!r}"))
            for name, value in parameters.items()
            if name not in formulas
        }
        self.definitions: dict[str, Expression] = {}
        self._define("The parameter", formulas)
        self._define("The steady state of", steady_state)
        constants = [*self.calibration, *(n for n in self.definitions if n not in variables)]
        self.shock_sds = self._each("The sd of", shocks, Vocabulary(constants))
        self.error_sds = self._each("The error sd of", measurement_errors, Vocabulary(constants))
        self.guesses = {
            n: numbers(f"The initial value of {n!r}", v) for n, v in initial_values.items()
        }
        remedy = "Declare it among the variables, shocks or parameters."
        names = Vocabulary(constants, {*variables, *shocks}, remedy)
        self.equations = [names.equation(t, f"Equation {i + 1}") for i, t in enumerate(equations)]
        sds = [*self.shock_sds.values(), *self.error_sds.values()]
        every = [*self.equations, *self.definitions.values(), *sds]
        self.used = {symbol.name for formula in every for symbol in formula.free_symbols}
        self._require_square()

    def describe(self, row: int) -> str:
        return f"equation {row + 1}, {shortened(self.texts[row])!r}"

    def _define(self, place: str, formulas: Mapping[str, Any]) -> None:
        remedy = "Only parameters, and names that are defined before this one, may appear here."
        for name, formula in formulas.items():
            known = Vocabulary([*self.calibration, *self.definitions], remedy=remedy)
            self.definitions[name] = known.expression(formula, f"{place} {name!r}")

    @staticmethod
    def _each(place: str, formulas: Mapping[str, Any], known: Vocabulary) -> dict[str, Expression]:
        return {
            name: known.expression(text, f"{place} {name!r}") for name, text in formulas.items()
        }

    def _require_distinct(self, parameters: Sequence[str]) -> None:
        counts = Counter([*self.variables, *self.shocks, *parameters, *self.helpers])
        if repeated := [name for name, times in counts.items() if times > 1]:
            raise SpecificationError(
                f"{quoted(repeated)} is declared more than once among the variables, shocks, "
                "parameters and steady state. Give each its own name."
            )

    def _require_variables(self, what: str, names: Mapping[str, Any]) -> None:
        if unknown := [name for name in names if name not in self.variables]:
            raise SpecificationError(
                f"{what} names {quoted(unknown)}. Choose among {quoted(self.variables)}."
            )

    def _require_square(self) -> None:
        if len(self.equations) != len(self.variables) or not self.variables:
            raise SpecificationError(
                f"There are {len(self.equations)} equations for {len(self.variables)} variables. "
                "A model needs one equation for each variable."
            )
        if not self.shocks:
            raise SpecificationError("There are no shocks. Declare at least one.")
        used = [{name for name, _ in dated(equation).values()} for equation in self.equations]
        for row, names in enumerate(used):
            if names.isdisjoint(self.variables):
                raise SpecificationError(f"There is no variable in {self.describe(row)}.")
        if unused := [n for n in (*self.variables, *self.shocks) if n not in set().union(*used)]:
            raise SpecificationError(
                f"{quoted(unused)} is declared, but appears in no equation. Use it or remove it."
            )
        self._require_helpers_used()

    def _require_helpers_used(self) -> None:
        """A misspelt variable in the steady state would otherwise pass for a helper."""
        if strays := [name for name in self.helpers if name not in self.used]:
            raise SpecificationError(
                f"steady_state gives {quoted(strays)}, which is no variable and is used nowhere. "
                "Correct the name, or remove it."
            )
