"""Design matrices from formulas, through formulaic, which is imported only when one is used."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from cultivars.arguments import quoted
from cultivars.data.dates import date_labels
from cultivars.data.table import Table, as_frame, as_table, place
from cultivars.exceptions import DataError, SpecificationError
from cultivars.sampling.records import Saveable


@dataclass(frozen=True, eq=False)
class Formula(Saveable):
    """A formula with the columns that it used, which fix its categories and transforms.

    A formula's terms are Python expressions, so one that comes `from_file` is checked first.
    """

    text: str
    data: pd.DataFrame
    from_file: bool = False

    @classmethod
    def applied(cls, text: str, data: Any) -> tuple[Self, Table, Table]:
        """The formula, with the y and X that it makes of `data`."""
        from cultivars.regression.formula_checks import columns_used, require_clean

        frame = formula_frame(data, text)
        used = frame[columns_used(text, frame.columns)].copy()
        require_clean(text, used)
        y, x = _matrices(text, used)
        if y.shape[1] != 1:
            raise SpecificationError(
                f"The left of {text!r} must be one numeric column, and gives {quoted(y.columns)}. "
                "Check that it holds numbers only."
            )
        return cls(text, used), _table(y, used.index), _table(x, used.index)

    @cached_property
    def _right_side(self) -> Any:
        from cultivars.regression.formula_checks import require_plain

        if self.from_file:
            require_plain(self.text, self.data.columns)
        whole = _matrices(self.text, self.data).rhs
        for row in (0, len(whole) // 2, -1):
            alone = _matrices(whole.model_spec, self.data.iloc[[row]]).to_numpy(float)[0]
            if not (same := np.isclose(alone, whole.iloc[row].to_numpy(float), 1e-9, 1e-300)).all():
                raise SpecificationError(
                    f"The term {whole.columns[same.argmin()]!r} depends on other rows, so it would "
                    "mean something else in new data. Use center() or scale(), which remember the "
                    "sample, or compute it as a column first."
                )
        return whole.model_spec

    def design(self, data: Any) -> Table:
        """X for new data."""
        from cultivars.regression.formula_checks import require_clean

        frame, spec = formula_frame(data, self.text), self._right_side
        needed = [name for name in self.data.columns if name in spec.variables]
        if missing := [name for name in needed if name not in frame.columns]:
            raise DataError(f"The new data lack {quoted(missing)}, which {self.text!r} uses.")
        require_clean(self.text, frame[needed])
        return _table(_matrices(spec, frame), frame.index)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_right_side"}

    def _arguments(self) -> dict[str, Any]:
        columns = {name: pd.Index(column) for name, column in self.data.items()}
        return {"text": self.text, "columns": columns}

    @classmethod
    def _restore(cls, arguments: dict[str, Any]) -> Self:
        return cls(arguments["text"], pd.DataFrame(arguments["columns"]), from_file=True)


def formula_frame(data: Any, text: str) -> pd.DataFrame:
    """`data` as a frame. If the formula names its index, as "y ~ year" does, that is a column."""
    if not isinstance(text, str):
        raise SpecificationError("from_formula takes the formula first, and then the data.")
    frame = as_frame(data, "data").rename(columns=str)
    if frame.columns.has_duplicates:
        repeated = quoted(frame.columns[frame.columns.duplicated()])
        raise DataError(f"data has more than one column named {repeated}. Rename them.")
    index = frame.index
    if not isinstance(index.name, str) or index.name not in text or index.name in frame.columns:
        return frame
    return frame.assign(**{index.name: index if index.dtype.kind in "iuf" else date_labels(index)})


def _table(matrix: Any, index: pd.Index) -> Table:
    frame = pd.DataFrame(matrix).set_axis(index)
    if (undefined := frame.isna().to_numpy()).any():  # the columns that it is made of are complete
        row, column = np.argwhere(undefined)[0]
        raise DataError(
            f"The term {frame.columns[column]!r} is undefined at {place(index, row)}. Change the "
            "term, or drop the row."
        )
    return as_table(frame, "data")


def _matrices(spec: Any, frame: pd.DataFrame) -> Any:
    from formulaic import model_matrix
    from formulaic.errors import DataMismatchWarning, FormulaicError

    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", DataMismatchWarning)
            return model_matrix(spec, frame.reset_index(drop=True), context={}, na_action="ignore")
    except DataMismatchWarning as error:
        raise DataError(f"The new data hold a category that the fit never saw. {error}") from None
    except (FormulaicError, SyntaxError, TypeError, ValueError) as error:
        raise SpecificationError(
            f"The formula cannot be applied: {str(error).splitlines()[0]} It can use the columns "
            "of the data, formulaic's transforms and `np`; put other results in a column first."
        ) from None
