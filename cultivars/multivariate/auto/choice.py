"""What `AutoBVAR` chose, which can be fitted again as data arrive."""

import html
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cultivars.arguments import generator, quoted
from cultivars.exceptions import ConvergenceWarning, DataError, warn
from cultivars.multivariate.auto.candidates import Candidate
from cultivars.multivariate.auto.result import AutoBVARResult
from cultivars.multivariate.auto.sample import Sample
from cultivars.protocols import Seed
from cultivars.sampling.plan import Plan, plan_run
from cultivars.sampling.progress import Progress
from cultivars.sampling.records import Record

STRETCHES = (1, 2, 8)
_BURN = 150


@dataclass(frozen=True, eq=False, repr=False)
class AutoBVARChoice(Record):
    """Candidates with their weights.

    Attributes:
        names: The series.
        tried: Every candidate. `scores` and `weights` follow them.
        scores: Mean held-out joint log densities; NaN if there are none.
        reasons: What was chosen and why, in sentences.
    """

    names: tuple[str, ...]
    tried: Any
    scores: Any
    weights: Any
    reasons: tuple[str, ...]

    @property
    def candidates(self) -> pd.DataFrame:
        """A row a candidate: its settings, `score` and `weight`."""
        rows = [(c.volatility, c.errors, c.order, c.window or "all") for c in self.tried]
        index = pd.Index([c.name for c in self.tried], name="candidate")
        table = pd.DataFrame(rows, index, ["volatility", "errors", "lags", "rows"])
        return table.astype({"rows": str}).assign(score=self.scores, weight=self.weights)

    @property
    def members(self) -> list[tuple[Candidate, float]]:
        """The candidates that have weight, each with it."""
        return [(c, w) for c, w in zip(self.tried, self.weights, strict=True) if w > 0]

    def fit(
        self,
        y: Any,
        n_draws: int | None = None,
        *,
        exog: Any = None,
        n_burn: int | None = None,
        thin: int = 1,
        n_chains: int | None = None,
        seed: Seed = None,
        progress: bool | None = None,
    ) -> AutoBVARResult:
        """Fit the same members to `y`, with the same weights. See `AutoBVAR.fit`."""
        n_burn = _BURN if n_draws is None and n_burn is None else n_burn
        plan, rng = plan_run(n_draws, n_burn, thin, n_chains, exact=False), generator(seed)
        sample = Sample.checked(y, exog)
        if set(sample.y.names) != set(self.names):
            raise DataError(
                f"This choice was made for {quoted(self.names)}, and y has "
                f"{quoted(sample.y.names)}. Pass the same columns, or choose again."
            )
        with Progress(progress) as bar:
            for stretch in STRETCHES:
                result = self._attempt(sample, plan.stretched(stretch), rng, bar)
                if n_draws is not None or result.convergence().converged:
                    return result
        longest = plan.stretched(4 * STRETCHES[-1])
        warn(
            f"The forecast's chains disagree. {result.convergence()} Run longer, as in "
            f"fit(n_draws={longest.n_draws}, thin={longest.thin}, n_chains={plan.n_chains}).",
            ConvergenceWarning,
        )
        return result

    def _attempt(
        self, sample: Sample, plan: Plan, rng: np.random.Generator, bar: Progress
    ) -> AutoBVARResult:
        fits, members = [], self.members
        bar.begin("Sampling", 1, len(members))
        for candidate, weight in members:
            length = plan.n_burn + plan.thin * math.ceil(weight * len(plan.kept))
            settings: Any = {"n_burn": plan.n_burn, "thin": plan.thin, "n_chains": plan.n_chains}
            model = candidate.model(sample)
            fits.append(model.fit(length, sampler="gibbs", seed=rng, progress=False, **settings))
            bar.done[0] += 1
        return AutoBVARResult(self, sample.y, fits, plan.n_chains * len(plan.kept))

    def __repr__(self) -> str:
        table = self.candidates.rename_axis(None).to_string(float_format="{:.2f}".format)
        return "\n".join([*self.reasons, table])

    def _repr_html_(self) -> str:
        items = "".join(f"<li>{html.escape(reason)}</li>" for reason in self.reasons)
        return f"<ul>{items}</ul>{self.candidates.to_html(float_format='{:.2f}'.format)}"
