"""Choosing quantities among the draws of one or more fits, and judging them."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from cultivars.arguments import quoted
from cultivars.data.dates import date_labels
from cultivars.exceptions import SpecificationError
from cultivars.protocols import Array
from cultivars.sampling.convergence import ConvergenceTest

if TYPE_CHECKING:
    from cultivars.sampling.result import Result


class Quantity(NamedTuple):
    """Draws (chain, draw, ...), with the positions and the labels along each further axis."""

    values: Array
    positions: list[Any]
    labels: list[Any]

    @classmethod
    def of(cls, values: Array, labels: Sequence[Any]) -> "Quantity":
        return cls(values, [*map(range, values.shape[2:])], list(labels))

    def at(self, places: Any) -> "Quantity":
        """The part at `places` along the first of those axes."""
        labels = [date_labels(self.labels[0][places]), *self.labels[1:]]
        return Quantity(self.values[:, :, places], [places, *self.positions[1:]], labels)


def judge(
    runs: Sequence["Result"], include: Any = None, exclude: Any = (), **limits: float
) -> ConvergenceTest:
    """The verdict on the pooled chains of `runs`. See `Result.convergence`."""
    first, *others = runs
    chosen = _selected(first, include, exclude)
    for other in others:
        _require_poolable(first, other, [name for name in chosen if name in first._values])
    pooled = [_selected(other, include, exclude) for other in others]
    blocks, names, labels = [], [], []
    for name, (values, positions, axes) in chosen.items():
        if pooled:
            values = np.concatenate([values, *(other[name].values for other in pooled)])
        blocks.append(values.reshape(*values.shape[:2], -1).astype(float, copy=False))
        names += _element_names(name, positions, ",")
        labels += _element_names(name, axes, ", ")
    exact = all(result.run.sampler == "exact" for result in runs)
    n_divergent = sum(int(np.sum(result._draws.stats.get("diverging", 0))) for result in runs)
    return ConvergenceTest(blocks, names, labels, exact=exact, n_divergent=n_divergent, **limits)


def summary_of(report: ConvergenceTest) -> pd.DataFrame:
    """Each quantity's mean, sd and quantiles and, unless the draws are exact, diagnostics."""
    columns = {"mean": report.mean, "sd": report.sd}
    columns |= zip(("q05", "q50", "q95"), report.quantiles((0.05, 0.5, 0.95)), strict=True)
    if not report.exact:
        columns |= {"ess_bulk": report.ess_bulk, "ess_tail": report.ess_tail, "rhat": report.rhat}
    return pd.DataFrame(columns, index=list(report.labels))


def _selected(result: "Result", include: Any, exclude: Any) -> dict[str, Quantity]:
    known, held = result._judged(), result._values
    wanted = list(known) if include is None else include
    wanted, exclude = ([x] if isinstance(x, str) else list(x) for x in (wanted, exclude))
    if include is not None:
        known |= {name: result._quantity(name) for name in wanted if name in held}
    chosen = [name for name in wanted if name not in exclude]
    if (unknown := {*wanted, *exclude} - {*held, *known}) or not chosen:
        fault = f"There are no draws of {quoted(unknown)}" if unknown else "Nothing is selected"
        raise SpecificationError(f"{fault}. Choose among {quoted(held)}.")
    return {name: known[name] for name in chosen}


def _require_poolable(first: "Result", other: Any, variables: list[str]) -> None:
    if type(other) is not type(first) or not first.model._has_data(other.model._data()):
        raise SpecificationError(
            f"Only a {type(first).__name__} fitted to the same data can be pooled with this one."
        )
    own, theirs = first._values, other._values
    for name in variables:
        if name not in theirs or theirs[name].shape[1:] != own[name].shape[1:]:
            raise SpecificationError(
                f"The runs differ in the number or shape of their draws of {name!r}. Fit the "
                "same model with the same n_draws, n_burn and thin."
            )


def _element_names(name: str, axes: Sequence[Any], separator: str) -> list[str]:
    cells = itertools.product(*(list(map(str, axis)) for axis in axes))
    return [f"{name}[{separator.join(cell)}]" if cell else name for cell in cells]
