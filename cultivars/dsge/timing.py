"""Helper variables that leave only leads and lags of one period, and shocks only at t."""

from collections.abc import Collection, Sequence

import sympy

from cultivars.dsge.parsing import STEADY, Expression, at, dated
from cultivars.exceptions import SpecificationError

MOST_VARIABLES = 500


class Shortened:
    """`equations` with the helpers' own after them.

    Attributes:
        helpers: What each helper equals, in variables that come before it.
    """

    def __init__(self, equations: Sequence[Expression], shocks: Collection[str]) -> None:
        self.helpers: dict[str, Expression] = {}
        self._names: dict[Expression, str] = {}
        self._shocks, self._room = shocks, MOST_VARIABLES - len(equations)
        self._require_room()
        own = [self._shortened(equation) for equation in equations]
        self.equations = own + [at(name, 0) - value for name, value in self.helpers.items()]

    def _require_room(self) -> None:
        if len(self.helpers) > self._room:
            raise SpecificationError(
                f"The model has over {MOST_VARIABLES} variables, counting one for each period of "
                "a lead or lag beyond the first. Use fewer, or shorter leads and lags."
            )

    def _shortened(self, expression: Expression) -> Expression:
        near = self._near(expression)
        return near.xreplace({s: self._recent(*when) for s, when in dated(near).items()})

    def _helper(self, name: str, value: Expression) -> str:
        if value not in self._names:
            self._names[value], self.helpers[name] = name, value
            self._require_room()
        return self._names[value]

    def _near(self, expression: Expression) -> Expression:
        """E_t g(x_(t+2)) is not g(E_t x_(t+2)), so a helper stands for all of a nonlinear term."""
        if _lead(expression) <= 1:
            return expression
        if expression.is_Add:
            return sympy.Add(*map(self._near, expression.args))
        factors = sympy.Mul.make_args(expression)
        known = sympy.Mul(*(factor for factor in factors if _lead(factor) <= 1))
        far = sympy.Mul(*(factor for factor in factors if _lead(factor) > 1))
        if far.is_Add:
            return known * self._near(far)
        if far.is_Symbol:  # a loop, since a long lead would exhaust recursion
            [(name, lead)] = dated(far).values()
            ahead = self._recent(name, 1)
            for _ in range(lead - 1):
                ahead = at(self._helper(f"(lead {len(self.helpers)})", ahead), 1)
            return known * ahead
        moving = {
            s: at(n, shift - 1) for s, (n, shift) in dated(far).items() if shift is not STEADY
        }
        earlier = self._shortened(far.xreplace(moving))
        return known * at(self._helper(f"(lead {len(self.helpers)})", earlier), 1)

    def _recent(self, name: str, shift: int | None) -> Expression:
        """A lag of x is the first lag of a helper that is named for it, such as "x(-2)"."""
        if shift is STEADY:
            return sympy.S.Zero if name in self._shocks else at(name, STEADY)
        carrier = (
            self._helper(f"{name}(0)", at(name, 0)) if shift and name in self._shocks else name
        )
        for lag in range(1, -shift):
            carrier = self._helper(f"{name}(-{lag})", at(carrier, -1))
        return at(carrier, max(shift, -1))


def lag_label(name: str) -> str:
    """What the variable or helper `name` was at t - 1, in the user's notation."""
    stem, _, lag = name.partition("(")
    return f"{stem}({int(lag[:-1] or 0) - 1})" if stem else f"{name}(-1)"


def _lead(expression: Expression) -> int:
    return max((shift or 0 for _, shift in dated(expression).values()), default=0)
