"""The front door: data in, and a choice or a fit out."""

from functools import cached_property
from typing import Any

import numpy as np

from cultivars.arguments import generator
from cultivars.kernels.threads import serial_blas
from cultivars.multivariate.auto.candidates import propose
from cultivars.multivariate.auto.choice import AutoBVARChoice
from cultivars.multivariate.auto.holdout import held_out_scores
from cultivars.multivariate.auto.reasons import explain
from cultivars.multivariate.auto.result import AutoBVARResult
from cultivars.multivariate.auto.sample import Sample
from cultivars.multivariate.auto.tuning import tune
from cultivars.multivariate.auto.weights import mixture_weights
from cultivars.protocols import Seed
from cultivars.sampling.plan import plan_run
from cultivars.sampling.progress import Progress


class AutoBVAR:
    """A mixture of VARs whose lags, priors, errors and weights are chosen from the data.

    Args:
        y: (rows, k) As for any VAR: growth rates, levels or both, with any missing values.
        exog: (rows, q) Regressors that enter at the same date as y_t.
    """

    def __init__(self, y: Any, *, exog: Any = None) -> None:
        with serial_blas:
            self._sample = Sample.checked(y, exog)

    def choose(self) -> AutoBVARChoice:
        """The specification, which depends on the data alone, and can be fitted to later data."""
        return self._choice

    def fit(
        self,
        n_draws: int | None = None,
        *,
        n_burn: int | None = None,
        thin: int = 1,
        n_chains: int | None = None,
        seed: Seed = None,
        progress: bool | None = None,
    ) -> AutoBVARResult:
        """Choose, and draw from the posterior of each candidate that has weight.

        The arguments are those of any model's `fit`. Each member has its own burn-in, and the
        members share a chain's kept draws in proportion to their weights.
        """
        plan_run(n_draws, n_burn, thin, n_chains, exact=True)  # refuses bad settings at once
        rng = generator(seed)
        with Progress(progress) as bar:
            bar.label = "Choosing"
            choice = self.choose()
        settings: Any = {"n_burn": n_burn, "thin": thin, "n_chains": n_chains, "seed": rng}
        sample = self._sample
        return choice.fit(sample.y, n_draws, exog=sample.exog, progress=progress, **settings)

    @cached_property
    def _choice(self) -> AutoBVARChoice:
        sample = self._sample
        with serial_blas:
            tuning = tune(sample.widest_design(sample.trend))
            candidates = propose(sample, tuning)
            scores = held_out_scores(sample, candidates)
        favoured = np.array([c.stochastic == bool(tuning.volatile) for c in candidates])
        weights = mixture_weights(scores, favoured)
        means = scores.mean(axis=0) if len(scores) else weights * np.nan
        reasons = explain(sample, tuning, candidates, scores, weights)
        return AutoBVARChoice(sample.y.names, candidates, means, weights, reasons)

    def __repr__(self) -> str:
        return f"AutoBVAR of {len(self._sample.y.names)} series on {len(self._sample)} rows"
