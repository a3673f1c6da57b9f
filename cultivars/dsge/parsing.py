"""From text to SymPy expressions. The text is read as a syntax tree, and is never run."""

import ast
import difflib
import math
import operator
import re
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Real
from typing import Any

import sympy

from cultivars.arguments import quoted
from cultivars.exceptions import SpecificationError

type Expression = Any

NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")
LONGEST_SHIFT = 400
STEADY = None
"""In place of a lead or lag: the variable's steady state."""

_LONGEST_TEXT = 20_000
_FOREIGN = re.compile(r"[^\w\s.+\-*/^()=]|//")
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
_FUNCTIONS = {
    "exp": sympy.exp,
    "log": sympy.log,
    "ln": sympy.log,
    "log10": lambda x: sympy.log(x) / math.log(10),
    "sqrt": sympy.sqrt,
    "erf": sympy.erf,
    "normcdf": lambda x: (1 + sympy.erf(x / math.sqrt(2))) / 2,
    "normpdf": lambda x: sympy.exp(-(x**2) / 2) / math.sqrt(2 * math.pi),
    "steady_state": lambda x: x.xreplace({s: at(n, STEADY) for s, (n, _) in dated(x).items()}),
}


def at(name: str, shift: int | None) -> Expression:
    """A variable or shock, `shift` periods from now."""
    return sympy.Symbol(f"{name}@{'' if shift is STEADY else shift}")


def dated(expression: Expression) -> dict[Expression, tuple[str, Any]]:
    """The name and shift of each variable and shock in `expression`, in a fixed order."""
    parts = ((s, *s.name.partition("@")) for s in sorted(expression.free_symbols, key=str))
    return {s: (name, int(shift) if shift else STEADY) for s, name, sign, shift in parts if sign}


class _Fault(Exception):
    """What is wrong with a text, before its place is known."""


@dataclass(frozen=True)
class Vocabulary:
    """The names that a text may use. `remedy` says how to make another one known."""

    constants: Collection[str]
    moving: Collection[str] = ()
    remedy: str = "Only parameters may appear here."

    def expression(self, text: Any, place: str) -> Expression:
        """A number or a formula, called `place` in messages."""
        if isinstance(text, Real) and not isinstance(text, bool) and math.isfinite(text):
            return _number(float(text))
        if not isinstance(text, str):
            raise SpecificationError(f"{place} must be a finite number or text, not {text!r}.")
        return self._read(text, [text], place)

    def equation(self, text: str, place: str) -> Expression:
        """The left side less the right, which is 0 if there is no "="."""
        return self._read(text, text.split("=", 1), place)

    def _read(self, text: str, sides: list[str], place: str) -> Expression:
        try:
            if len(text) > _LONGEST_TEXT:
                raise _Fault(f"has over {_LONGEST_TEXT:,} characters. Split it up.")
            left, *right = (_Reader(self, side).read() for side in sides)
            return left - right[0] if right else left
        except _Fault as fault:
            raise SpecificationError(f"{place}, {shortened(text)!r}, {fault}") from None


def shortened(text: str) -> str:
    words = " ".join(text.split())
    return words if len(words) <= 200 else f"{words[:200]}..."


def _number(value: float) -> Expression:
    return sympy.Integer(value) if value % 1 == 0 and abs(value) < 100 else sympy.Float(value)


class _Reader:
    """Names become n0, n1 and so on, so that none is a keyword or is normalised into another."""

    def __init__(self, vocabulary: Vocabulary, text: str) -> None:
        if foreign := _FOREIGN.search(text):
            raise _Fault(f"holds {foreign[0]!r}. Use numbers, names, + - * / ^ and parentheses.")
        if "=" in text:
            raise _Fault('has an "=" too many.')
        self._known, self._names = vocabulary, NAME.findall(text)
        numbered = NAME.sub(lambda name: f"n{self._names.index(name[0])}", text)
        self._source = " ".join(numbered.replace("^", "**").split())

    def read(self) -> Expression:
        try:
            value = self._value(ast.parse(self._source, mode="eval").body)
        except SyntaxError:
            unpaired = self._source.count("(") != self._source.count(")")
            fault = "a parenthesis is unpaired" if unpaired else "an operator or a term is missing"
            raise _Fault(f"cannot be read: {fault}. Write products with *, as in 2*x.") from None
        except (RecursionError, MemoryError):
            raise _Fault("is nested too deeply. Split it up.") from None
        if value.has(sympy.zoo, sympy.nan, sympy.oo, sympy.I):
            raise _Fault("is undefined: it divides by zero, or is not a real number.")
        return value

    def _value(self, node: ast.expr) -> Expression:
        match node:
            case ast.Constant(int() | float() as number):
                return self._folded(lambda: float(number))
            case ast.Name():
                return self._symbol(self._name(node), 0)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return self._value(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, operation, right):
                self._require_plain_power(node)
                return self._applied(_OPERATORS[type(operation)], *map(self._value, (left, right)))
            case ast.Call(ast.Name() as function, [argument], []):
                return self._call(self._name(function), argument)
        raise _Fault("cannot be read: an operator or a term is missing. Write products with *.")

    def _applied(self, function: Any, *operands: Expression) -> Expression:
        """Numbers are combined in floating point, where a huge power is an error and not a wait."""
        if all(operand.is_number for operand in operands):
            return self._folded(lambda: float(function(*map(float, operands))))
        return function(*operands)

    @staticmethod
    def _folded(compute: Any) -> Expression:
        try:
            if math.isfinite(value := compute()):
                return _number(value)
        except (ArithmeticError, TypeError):
            pass
        raise _Fault("holds a number that is undefined or too large.")

    def _name(self, node: ast.Name) -> str:
        return self._names[int(node.id[1:])]

    def _symbol(self, name: str, shift: int) -> Expression:
        if name in self._known.moving:
            return at(name, shift)
        if name in self._known.constants:
            return sympy.Symbol(name)
        near = difflib.get_close_matches(name, [*self._known.constants, *self._known.moving], 1)
        hint = f" Did you mean {near[0]!r}?" if near else ""
        raise _Fault(f"uses the unknown name {name!r}.{hint} {self._known.remedy}")

    def _call(self, name: str, argument: ast.expr) -> Expression:
        shift = re.fullmatch(r"[+-]?\d+", ast.unparse(argument))
        if name in self._known.constants:
            raise _Fault(f"calls {name!r}, which takes no lead or lag here. Is a * missing?")
        if name in self._known.moving:
            if not shift or abs(int(shift[0])) > LONGEST_SHIFT:
                raise _Fault(
                    f"gives {name!r} a lead or lag that is not a whole number up to "
                    f"{LONGEST_SHIFT}, as in {name}(-1). Is a * missing?"
                )
        elif function := _FUNCTIONS.get(name.lower() if name == "STEADY_STATE" else name):
            value = self._value(argument)
            return self._applied(lambda x: function(sympy.S(x)), value)
        elif not shift:
            raise _Fault(
                f"calls {name!r}, which is none of the smooth functions {quoted(_FUNCTIONS)}."
            )
        return self._symbol(name, int(shift[0]))

    def _require_plain_power(self, node: ast.BinOp) -> None:
        """MATLAB reads a^b^c from the left, and Python from the right."""
        exponent = node.right
        while isinstance(exponent, ast.UnaryOp):
            exponent = exponent.operand
        between = self._source[node.left.end_col_offset : exponent.col_offset]
        powers = (isinstance(getattr(part, "op", None), ast.Pow) for part in (node, exponent))
        if all(powers) and "(" not in between:
            raise _Fault("has a^b^c, which is ambiguous. Write (a^b)^c or a^(b^c).")
