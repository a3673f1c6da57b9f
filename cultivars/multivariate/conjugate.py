"""What `BVAR` and `HierarchicalBVAR` share: a conjugate prior, and a break in volatility."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np

from cultivars.bayes.priors import NormalInverseWishartPrior
from cultivars.bayes.priors.composition import Terms
from cultivars.data.dates import as_periods, row_of
from cultivars.data.table import place
from cultivars.exceptions import SpecificationError, warn
from cultivars.kernels.proposal import Proposal, draw_proposal
from cultivars.multivariate.hyper import Hyperprior, break_scales
from cultivars.multivariate.result import VARResult
from cultivars.multivariate.simulation import Shocks
from cultivars.multivariate.sweeps import Layout, var_sweep
from cultivars.multivariate.var import STAND_IN
from cultivars.multivariate.wishart import WishartVAR
from cultivars.protocols import Array, Draws, Sizes, VARPrior
from cultivars.sampling.definition import Dims


class ConjugateVAR[R: VARResult](WishartVAR[R]):
    """The arguments are those of `VAR`, and one more.

    Args:
        volatility_break: A date, or a row number, from which the errors are N(0, s_t² Σ). The
            first three s_t are `break_scale`, and s_t - 1 then decays at the rate `break_decay`
            (Lenza and Primiceri 2022).
    """

    default_prior = NormalInverseWishartPrior()

    def __init__(
        self,
        y: Any,
        *,
        order: int,
        prior: VARPrior | None = None,
        trend: str = "c",
        exog: Any = None,
        names: Sequence[str] | None = None,
        volatility_break: Any = None,
    ) -> None:
        super().__init__(y, order=order, prior=prior, trend=trend, exog=exog, names=names)
        self._break_row = None if volatility_break is None else self._locate(volatility_break)
        self.robust = self._break_row is not None

    def _locate(self, when: Any) -> int | None:
        """The break's scored row. It may lie outside the sample, as in a backtest's windows."""
        index = self.design.data.index
        row = row_of(as_periods(index), when, "volatility_break")
        if self.order < row < len(index):
            return row - self.order
        side = "after the last row" if row > self.order else "not after the first scored row"
        hint = ' For a year, pass text, such as "2020".' * isinstance(when, Integral)
        warn(f"volatility_break={when!r} is {side} of y, so there is no break.{hint}")
        return None

    @property
    def volatility_break(self) -> Any:
        """The label of the row at which volatility breaks, or None."""
        return None if self._break_row is None else self.index[self._break_row]

    def __repr__(self) -> str:
        if self._break_row is None:
            return super().__repr__()
        return f"{super().__repr__()}, volatility break at {place(self.index, self._break_row)}"

    @property
    def _hyperprior(self) -> Hyperprior:
        return Hyperprior(break_row=self._break_row)

    def _error_variables(self) -> Dims:
        return super()._error_variables() | self._hyperprior.variables

    def _labels(self) -> dict[str, Any]:
        return super()._labels() | ({} if self._break_row is None else {"since_break": range(3)})

    def _resolve(self, prior: VARPrior) -> Terms:
        terms = super()._resolve(prior)
        if not terms.conjugate:
            raise SpecificationError(
                f"{type(self).__name__} needs a conjugate prior, with one variance a regressor, "
                f"but {self.prior_label} has one for each coefficient. Use GibbsBVAR."
            )
        return terms

    @cached_property
    def _proposal(self) -> Proposal | None:
        if not self._hyperprior.variables:
            return None
        layout, design = replace(super()._layout(), hyperprior=self._hyperprior), self.design
        terms = self._resolve(STAND_IN) if self.terms.symbolic else self.terms
        return var_sweep(layout, design.rows, design.centring, terms).arrays.proposal

    def _layout(self) -> Layout:
        return replace(super()._layout(), hyperprior=self._hyperprior, proposal=self._proposal)

    def _start(self, rng: np.random.Generator) -> dict[str, Any]:
        if self._proposal is None:
            return super()._start(rng)
        theta = draw_proposal(rng, self._proposal)
        return super()._start(rng) | self._hyperprior.named(theta)

    def _draw_hyperprior(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        return self._hyperprior.draw(n, rng)

    def _known_scales(self, draws: Draws, rows: Any) -> Array:
        if self._break_row is None:
            return super()._known_scales(draws, rows)
        since = np.asarray(rows) - self._break_row
        return break_scales(np, draws["break_scale"], draws["break_decay"], since)

    def _shocks(self, draws: Draws, rows: range) -> Shocks:
        if self._break_row is None:
            return super()._shocks(draws, rows)
        return Shocks(draws["sigma"], Sizes(2 * np.log(self._known_scales(draws, rows))[..., None]))

    def _on_rows(self, rows: slice, **changes: Any) -> Self:
        first, last, _ = rows.indices(len(self.design.data))
        order = changes.get("order", self.order)
        row = last if self._break_row is None else self.order + self._break_row
        changes["volatility_break"] = row - first if first + order < row < last else None
        return super()._on_rows(rows, **changes)

    def _arguments(self) -> dict[str, Any]:
        row = None if self._break_row is None else self.order + self._break_row
        return super()._arguments() | {"volatility_break": row}
