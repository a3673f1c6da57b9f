"""The columns that a formula uses, checked as someone with only a file needs them to be."""

import re

import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError

from cultivars.arguments import quoted
from cultivars.cli.source import non_numbers, place, require_complete
from cultivars.data.dates import date_labels
from cultivars.exceptions import DataError, SpecificationError

_NUMBER_WITH_MARKS = r"([A-Z]{3} )?\W{0,3}\d"  # 1,200, 5%, $3, (4.2), 7 kg, EUR 5
_NAME_IN_CODE = r"""`([^`]+)`|Q\(['"](.+?)['"]\)|(?<![\w.])([^\W\d]\w*)\b(?!\()"""


def formula_data(frame: pd.DataFrame, formula: str) -> pd.DataFrame:
    """`frame` with its row labels as a column too, if what `formula` uses is fit for use."""
    frame = _with_labels_as_column(frame)
    plain, in_expressions = _names(formula)
    if unknown := sorted(plain.difference(frame.columns)):
        raise SpecificationError(
            f"There is no column {quoted(unknown)}. Choose among {quoted(frame.columns)}; write a "
            "name that has spaces or symbols in backticks, and the formula in single quotes."
        )
    used = frame[[name for name in frame.columns if name in plain | in_expressions]]
    require_complete(used, "leave the column out of the formula")
    for name, column in used.select_dtypes("str").items():
        if not re.search(rf"\bC\(\s*`?{re.escape(name)}`?\s*[,)]", formula):
            _refuse_numbers_as_categories(column)
    return frame


def _with_labels_as_column(frame: pd.DataFrame) -> pd.DataFrame:
    index = frame.index
    if not index.name:
        return frame
    values = index if index.dtype.kind in "iuf" else date_labels(index)
    return pd.concat([pd.Series(values, index=index, name=index.name), frame], axis=1)


def _names(formula: str) -> tuple[set[str], set[str]]:
    """The terms that are bare names, and the words inside the others, such as log(x)."""
    remedy = 'Write it like "y ~ x1 + x2", naming each column.'
    try:
        parsed = Formula(formula)
    except (FormulaicError, SyntaxError, ValueError) as error:
        reason = re.split(r"\.\s|\n|\.$", str(error))[0]
        raise SpecificationError(
            f"Cannot read the formula {formula!r}: {reason}. {remedy}"
        ) from None
    sides = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
    if not all(isinstance(side, SimpleFormula) and len(side) for side in sides):
        raise SpecificationError(f"The formula {formula!r} needs two sides. {remedy}")
    factors = [factor for side in parsed for term in side for factor in term.factors]
    plain = {factor.expr for factor in factors if factor.eval_method.value == "lookup"}
    code = " ".join(factor.expr for factor in factors if factor.eval_method.value == "python")
    return plain, {"".join(groups) for groups in re.findall(_NAME_IN_CODE, code)}


def _refuse_numbers_as_categories(column: pd.Series) -> None:
    """Text becomes a dummy for each value, which is not what "5%" or "1,200" means."""
    numeric = column.str.match(_NUMBER_WITH_MARKS)
    unreadable = non_numbers(column)
    if numeric.mean() > 0.5 and len(unreadable):
        raise DataError(
            f"Column {column.name!r} holds {unreadable.iloc[0]!r} at "
            f"{place(unreadable.index)}, which is not a plain number. Write numbers "
            f"like -1234.5, or use C({column.name}) if the values are categories."
        )
