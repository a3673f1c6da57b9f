"""Design matrices from formulas, through formulaic."""

import ast
import builtins
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from cultivars.arguments import quoted
from cultivars.data.dates import date_labels
from cultivars.data.table import Table, as_frame, as_table
from cultivars.exceptions import CultivarsError, DataError, SpecificationError
from cultivars.sampling.records import Saveable

_PLAIN_SYNTAX = (
    *(ast.Expression, ast.Name, ast.Constant, ast.List, ast.Tuple, ast.keyword, ast.expr_context),
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop),
)


@dataclass(frozen=True, eq=False)
class Formula(Saveable):
    """A formula with the columns that it used, which fix its categories and transforms.

    A formula's terms are Python expressions. One that comes `from_file` is evaluated only if they
    are arithmetic, formulaic's transforms and NumPy's element-wise functions.
    """

    text: str
    data: pd.DataFrame
    from_file: bool = False

    @classmethod
    def applied(cls, text: str, data: Any) -> tuple[Self, Table, Table]:
        """The formula, with the y and X that it makes of `data`."""
        frame = _frame(data)
        matrices = _matrices(text, frame)
        if not hasattr(matrices, "lhs") or not isinstance(matrices.rhs, pd.DataFrame):
            raise SpecificationError(f'The formula must read like "y ~ x1 + x2", not {text!r}.')
        if matrices.lhs.shape[1] != 1:
            raise SpecificationError(
                f"The left of {text!r} must be one numeric column, and gives "
                f"{quoted(matrices.lhs.columns)}. Check that it holds numbers only."
            )
        y, x = (as_table(pd.DataFrame(m).set_axis(frame.index), "data") for m in matrices)
        return cls(text, frame[_used(matrices, frame)].copy()), y, x

    @cached_property
    def _right_side(self) -> Any:
        if self.from_file:
            _require_plain(self.text)
        return _matrices(self.text, self.data).rhs.model_spec

    def design(self, data: Any) -> Table:
        """X for new data."""
        frame = _frame(data)
        return as_table(pd.DataFrame(_matrices(self._right_side, frame)).set_axis(frame.index), "X")

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_right_side"}

    def _arguments(self) -> dict[str, Any]:
        columns = {name: pd.Index(column) for name, column in self.data.items()}
        return {"text": self.text, "columns": columns}

    @classmethod
    def _restore(cls, arguments: dict[str, Any]) -> Self:
        return cls(arguments["text"], pd.DataFrame(arguments["columns"]), from_file=True)


def _frame(data: Any) -> pd.DataFrame:
    frame = as_frame(data, "data").rename(columns=str)
    if frame.columns.has_duplicates:
        repeated = quoted(frame.columns[frame.columns.duplicated()])
        raise DataError(f"data has more than one column named {repeated}. Rename them.")
    if frame.index.name not in (None, *frame.columns) and frame.index.dtype.kind in "iuf":
        return frame.assign(**{str(frame.index.name): frame.index})  # so that "y ~ year" works
    return frame


def _matrices(spec: Any, frame: pd.DataFrame) -> Any:
    from formulaic import model_matrix
    from formulaic.errors import DataMismatchWarning, FormulaicError

    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", DataMismatchWarning)
            _require_clean(frame, _variables(spec))
            return model_matrix(spec, frame.reset_index(drop=True), context={}, na_action="ignore")
    except CultivarsError:
        raise
    except DataMismatchWarning as error:
        raise DataError(f"The new data hold a category that the fit never saw. {error}") from None
    except (FormulaicError, SyntaxError, TypeError, ValueError) as error:
        raise SpecificationError(
            f"The formula cannot be applied: {str(error).splitlines()[0]} The columns are "
            f"{quoted(frame.columns)}; write one with dots or spaces as `a name`."
        ) from None


def _variables(spec: Any) -> set[str]:
    from formulaic import Formula as Parsed

    return set(map(str, (Parsed(spec) if isinstance(spec, str) else spec).required_variables))


def _used(matrices: Any, frame: pd.DataFrame) -> list[str]:
    used = {str(name) for side in matrices for name in side.model_spec.variables}
    return [name for name in frame.columns if name in used]


def _require_clean(frame: pd.DataFrame, names: set[str]) -> None:
    """Refuse what formulaic would turn into dummies in silence: blanks, and typos in numbers."""
    for name in (name for name in frame.columns if name in names):
        column, fault = frame[name], "is missing"
        bad = column.isna()
        if not bad.any() and pd.api.types.is_string_dtype(column.dtype):
            bad = pd.to_numeric(column, errors="coerce").isna()
            bad &= bad.mean() < 0.5
            fault = "is mostly numbers, but holds text"
        if bad.any():
            row = int(np.argmax(bad))
            raise DataError(
                f"Column {name!r} {fault} at row {date_labels(frame.index[row : row + 1])[0]}. "
                "Correct or drop the row; a column of labels can be made categorical."
            )


def _require_plain(text: str) -> None:
    from formulaic import Formula as Parsed
    from formulaic.transforms import TRANSFORMS
    from formulaic.utils.code import sanitize_variable_names

    def plain(node: ast.AST) -> bool:
        match node:
            case ast.Attribute(value=ast.Name(id="np"), attr=name):
                return isinstance(getattr(np, name, None), np.ufunc)
            case ast.Attribute(value=ast.Name(id="contr"), attr=name):
                return not name.startswith("_")
            case ast.Name(id=name):
                return not name.startswith("__") and not callable(vars(builtins).get(name))
            case ast.Call(func=function):
                return (
                    isinstance(function, ast.Attribute) or getattr(function, "id", 0) in TRANSFORMS
                )
        return isinstance(node, _PLAIN_SYNTAX)

    for factor in (f for side in Parsed(text) for term in side for f in term.factors):
        if factor.eval_method.value == "python":
            code = sanitize_variable_names(factor.expr, {}, {})
            if not all(map(plain, ast.walk(ast.parse(code, mode="eval")))):
                raise SpecificationError(
                    f"The term {factor.expr!r} comes from a file and could run any code, so it is "
                    "not evaluated. Pass the design matrix as an array instead."
                )
