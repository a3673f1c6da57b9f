"""Checking a formula, and the columns that it uses, before formulaic evaluates it."""

import ast
import builtins
import re
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.algos import tokenize
from formulaic.transforms import TRANSFORMS
from formulaic.utils.code import sanitize_variable_names

from cultivars.arguments import quoted
from cultivars.data.table import place
from cultivars.exceptions import DataError, SpecificationError

_NAME_IN_CODE = r"""`([^`]+)`|Q\(['"](.+?)['"]\)|(?<![\w.])([^\W\d]\w*)\b(?!\()"""
_NUMBER_WITH_MARKS = r"([A-Z]{3} )?\W{0,3}\d"  # 1,200, 5%, $3, (4.2), 7 kg, EUR 5
_PLAIN_SYNTAX = (
    *(ast.Expression, ast.Constant, ast.List, ast.Tuple, ast.keyword, ast.expr_context),
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop),
)


def _factors(text: str, columns: pd.Index) -> tuple[set[str], set[str]]:
    """The terms that are bare names, and those that are Python code, such as log(x)."""
    remedy = 'Write it like "y ~ x1 + x2".'
    try:  # the columns give "y ~ ." its meaning
        parsed: Any = Formula(text, _context={"__formulaic_variables_available__": list(columns)})
    except (FormulaicError, SyntaxError, ValueError) as error:
        reason = re.split(r"\.\s|\n|\.$", str(error))[0]
        raise SpecificationError(f"Cannot read the formula {text!r}: {reason}. {remedy}") from None
    sides = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
    if not all(isinstance(side, SimpleFormula) and len(side) for side in sides):
        raise SpecificationError(f"The formula {text!r} needs two sides. {remedy}")
    for base, operator in pairwise(tokenize(text)):
        if operator.token in ("^", "**") and base.token != ")":
            raise SpecificationError(
                f"In a formula, {base.token}{operator.token}2 is just {base.token}: the operator "
                f"forms interactions. For a power, write I({base.token}**2)."
            )
    factors = [factor for side in parsed for term in side for factor in term.factors]
    return (
        {factor.expr for factor in factors if factor.eval_method.value == "lookup"},
        {factor.expr for factor in factors if factor.eval_method.value == "python"},
    )


def columns_used(text: str, columns: pd.Index) -> list[str]:
    """Those of `columns` that the formula mentions. An unknown name is refused."""
    names, code = _factors(text, columns)
    if unknown := sorted(names.difference(columns)):
        raise SpecificationError(
            f"There is no column {quoted(unknown)}. Choose among {quoted(columns)}; write a name "
            "that has spaces or symbols in backticks."
        )
    names |= {"".join(groups) for groups in re.findall(_NAME_IN_CODE, " ".join(code))}
    return [name for name in columns if name in names]


def require_clean(text: str, used: pd.DataFrame) -> None:
    """Refuse what formulaic would turn into dummies in silence: blanks, and numbers as text."""
    for name, column in used.items():
        if column.hasnans:
            at = place(used.index, int(np.argmax(column.isna())))
            raise DataError(f"Column {name!r} is missing at {at}. Fill it in, or drop the row.")
        declared = re.search(rf"\bC\(\s*`?{re.escape(str(name))}`?\s*[,)]", text)
        if declared or not pd.api.types.is_string_dtype(column.dtype):
            continue
        if column.astype(str).str.match(_NUMBER_WITH_MARKS).mean() > 0.5:
            row = int(np.argmax(pd.to_numeric(column, errors="coerce").isna()))
            raise DataError(
                f"Column {name!r} holds {column.iloc[row]!r} at {place(used.index, row)}, which is "
                f"not a plain number. Write numbers like -1234.5, or use C({name}) if the values "
                "are categories."
            )


def require_plain(text: str, columns: pd.Index) -> None:
    """Allow only arithmetic, formulaic's transforms and NumPy's element-wise functions."""
    for term in _factors(text, columns)[1]:
        code = ast.parse(sanitize_variable_names(term, {}, {}), mode="eval")
        if not all(map(_is_plain, ast.walk(code))):
            raise SpecificationError(
                f"The term {term!r} comes from a file and could run any code, so it is not "
                "evaluated. Pass the design matrix as an array instead."
            )


def _is_plain(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(value=ast.Name(id="np"), attr=name):
            return isinstance(getattr(np, name, None), np.ufunc)
        case ast.Attribute(value=ast.Name(id="contr"), attr=name):
            return not name.startswith("_")
        case ast.Name(id=name):
            return not name.startswith("__") and not callable(vars(builtins).get(name))
        case ast.Call(func=function):
            return isinstance(function, ast.Attribute) or getattr(function, "id", 0) in TRANSFORMS
    return isinstance(node, _PLAIN_SYNTAX)
