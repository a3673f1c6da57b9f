"""From SymPy expressions to code for `kernels.dsge.tape`."""

from collections.abc import Hashable, Iterable
from functools import reduce

import numpy as np
import sympy

from cultivars.dsge.parsing import Expression
from cultivars.kernels.dsge import tape
from cultivars.kernels.dsge.tape import Indices

_FUNCTIONS = {sympy.exp: tape.EXP, sympy.log: tape.LOG, sympy.erf: tape.ERF}


class Program:
    """Collects code in sections. Within one, a term that repeats is worked out once.

    Each name has a slot, in the order given. A variable has the same one at every date.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self.places = {name: slot for slot, name in enumerate(names)}
        self.slots = [0.0] * len(self.places)
        self._code: list[tuple[int, int, int, int]] = []
        self._done: dict[Hashable, int] = {}

    def section(self) -> Indices:
        """The code since the last section."""
        code, self._code, self._done = self._code, [], {}
        return indices(code, 4)

    def assign(self, name: str, expression: Expression) -> None:
        source = self.slot(expression)
        self._code.append((tape.COPY, self.places[name], source, source))

    def slot(self, expression: Expression) -> int:
        """Where the value of `expression` will be."""
        if expression.is_Symbol:
            return self.places[expression.name.partition("@")[0]]
        if expression not in self._done:
            self._done[expression] = self._compute(expression)
        return self._done[expression]

    def _compute(self, expression: Expression) -> int:
        if expression.is_number:
            self.slots.append(float(expression) if expression.is_real else np.nan)
            return len(self.slots) - 1
        if expression.is_Pow and expression.exp == -1:
            return self._emit(tape.DIVIDE, self.slot(sympy.S.One), self.slot(expression.base))
        operands = [self.slot(argument) for argument in expression.args]
        if expression.func in _FUNCTIONS:
            return self._emit(_FUNCTIONS[expression.func], operands[0], operands[0])
        operation = (
            tape.ADD if expression.is_Add else tape.MULTIPLY if expression.is_Mul else tape.POWER
        )
        return reduce(lambda a, b: self._emit(operation, a, b), operands)

    def _emit(self, operation: int, a: int, b: int) -> int:
        if (operation, a, b) not in self._done:
            self._done[operation, a, b] = len(self.slots)
            self._code.append((operation, len(self.slots), a, b))
            self.slots.append(0.0)
        return self._done[operation, a, b]


def indices(values: Iterable[object], *width: int) -> Indices:
    """An array for the kernels, which has its `width` even when it is empty."""
    return np.array(list(values), dtype=np.int64).reshape(-1, *width)
