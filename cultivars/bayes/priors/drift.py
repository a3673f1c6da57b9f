"""How much a VAR's parameters drift."""

from dataclasses import dataclass

from cultivars.arguments import flag, numbers
from cultivars.bayes.priors.composition import shown
from cultivars.protocols import Tensor
from cultivars.sampling.records import Record

_PRIMICERI = {"coefficients": 0.01, "volatility": 0.01, "impact": 0.1}
_LEARNED = {"coefficients": 0.05, "volatility": 0.1, "impact": 0.2}


@dataclass(frozen=True)
class DriftPrior(Record):
    """The amounts of drift κ: k_Q, k_W and k_S of Primiceri (2005), whose values are the default.

    With `learned`, each κ is drawn (Amir-Ahmadi, Matthes and Wang 2020), and the fields are the sds
    of half-normal priors: by default 0.05, 0.1 and 0.2.
    """

    coefficients: Tensor = None
    volatility: Tensor = None
    impact: Tensor = None
    learned: bool = False

    def _stated(self) -> dict[str, Tensor]:
        defaults = _LEARNED if flag("learned", self.learned) else _PRIMICERI
        return {n: d if (v := getattr(self, n)) is None else v for n, d in defaults.items()}

    def terms(self) -> dict[str, Tensor]:
        """The checked numbers."""
        stated = self._stated().items()
        return {n: numbers(n, v, sign="positive", variable=f"{n}_amount") for n, v in stated}

    @property
    def label(self) -> str:
        listed = ", ".join(map(shown, self._stated().values()))
        return f"{'learned ' * self.learned}drift({listed})"
