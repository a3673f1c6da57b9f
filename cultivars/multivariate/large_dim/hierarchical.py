"""The conjugate VAR that learns its own shrinkage."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from cultivars.arguments import flag, is_symbolic, numbers
from cultivars.bayes.priors import (
    DummyInitialObservationPrior,
    NormalInverseWishartPrior,
    PriorSum,
    SumOfCoefficientsPrior,
)
from cultivars.bayes.priors.composition import Terms, label_of, parts_of
from cultivars.exceptions import SpecificationError
from cultivars.multivariate.conjugate import ConjugateVAR
from cultivars.multivariate.hyper import Hyperprior, gamma_with
from cultivars.multivariate.result import VARResult
from cultivars.protocols import VARPrior
from cultivars.sampling.judging import summary_of

_TIGHTNESS_MODE, _TIGHTNESS_SD = 0.2, 0.4
_DUMMIES = {
    "soc": ("sum_of_coefficients", SumOfCoefficientsPrior),
    "dio": ("dummy_initial_observation", DummyInitialObservationPrior),
}


class HierarchicalBVARResult(VARResult):
    """The result of `HierarchicalBVAR.fit`, with `tightness_draws`, `soc_draws` and `dio_draws`."""

    @property
    def hyperparameters(self) -> pd.DataFrame:
        """The rows of `summary()` for the hyperparameters."""
        return summary_of(self.convergence(include=list(self.model._hyperprior.variables)))


class HierarchicalBVAR(ConjugateVAR[HierarchicalBVARResult]):
    """`BVAR` with priors on its prior's tightness (Giannone, Lenza and Primiceri 2015).

    Args:
        prior: Gives everything but the tightness. Its own `tightness` is the mode of that
            variable's Gamma prior, whose sd is 0.4.
        sum_of_coefficients, dummy_initial_observation: Whether to add those dummy rows. They are
            divided by `soc` and `dio`, which are Gamma with mode 1 and sd 1. So for all three
            hyperparameters, larger is looser.

    The other arguments are those of `ConjugateVAR`.
    """

    result_type = HierarchicalBVARResult

    def __init__(
        self,
        y: Any,
        *,
        order: int,
        prior: VARPrior | None = None,
        trend: str = "c",
        exog: Any = None,
        names: Sequence[str] | None = None,
        sum_of_coefficients: bool = True,
        dummy_initial_observation: bool = True,
        volatility_break: Any = None,
    ) -> None:
        self.sum_of_coefficients = flag("sum_of_coefficients", sum_of_coefficients)
        self.dummy_initial_observation = flag(
            "dummy_initial_observation", dummy_initial_observation
        )
        settings = {"trend": trend, "exog": exog, "names": names}
        super().__init__(y, order=order, prior=prior, volatility_break=volatility_break, **settings)
        self._dummies: dict[str, Any] = {
            n: kind() for n, (option, kind) in _DUMMIES.items() if getattr(self, option)
        }
        for option, kind in map(_DUMMIES.__getitem__, self._dummies):
            if any(isinstance(part, kind) for part in parts_of(self.prior)):
                raise SpecificationError(
                    f"HierarchicalBVAR adds a {kind.__name__} itself, and learns its tightness. "
                    f"Take it out of the prior, or keep yours fixed with {option}=False."
                )
        self._mode = self._stated_tightness()

    def _stated_tightness(self) -> float:
        parts = [p for p in parts_of(self.prior) if isinstance(p, NormalInverseWishartPrior)]
        if parts and is_symbolic(parts[0].tightness):
            raise SpecificationError(
                "HierarchicalBVAR has its own prior on tightness. For yours, use BVAR."
            )
        return (
            numbers("tightness", parts[0].tightness, sign="positive") if parts else _TIGHTNESS_MODE
        )

    @property
    def prior_label(self) -> str:
        return f"glp({', '.join([label_of(self.prior), *self._dummies])})"

    @property
    def _hyperprior(self) -> Hyperprior:
        gammas = {"tightness": gamma_with(self._mode, _TIGHTNESS_SD)}
        gammas |= dict.fromkeys(self._dummies, gamma_with(1.0, 1.0))
        rows = {"soc": len(self.names), "dio": 1}
        divides = (1 + i for i, name in enumerate(self._dummies) for _ in range(rows[name]))
        return Hyperprior(gammas, tuple(divides), self._break_row)

    def _resolve(self, prior: VARPrior) -> Terms:
        """The numbers when all three hyperparameters are 1."""
        terms = super()._resolve(PriorSum((*parts_of(prior), *self._dummies.values())))
        return terms._replace(variance=terms.variance / self._mode**2)

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {
            option: getattr(self, option) for option, _ in _DUMMIES.values()
        }
