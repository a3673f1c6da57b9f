"""What averaging and stacking return."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cultivars.bayes.combination.members import require_saveable
from cultivars.bayes.combination.mixture import Mixture
from cultivars.protocols import Array
from cultivars.sampling.display import Overview, Tabulated
from cultivars.sampling.records import Saveable


class ModelCombinationSelection(Mixture, Saveable, Tabulated):
    """Weighted models, which forecast, score and save as one result does.

    Attributes:
        method: "bayesian model average" or "stacking".
        names: The M models' names.
        weights: (M,) On the simplex.
        scores: (M,) Log marginal likelihoods, or mean held-out log densities.
        basis: What `scores` are, in words.
        results: The fits that the mixture predicts from; none if only scores were given.
        log_density: (n_origins, M) The held-out scores that were stacked, or None.
        pareto_k: (n_origins, M) Their diagnostics if they come from PSIS-LOO, or None.
    """

    _float_format = "{:.3f}"

    def __init__(
        self,
        method: str,
        names: Sequence[str],
        weights: Array,
        scores: Array,
        basis: str,
        results: Sequence[Any] = (),
        log_density: Array | None = None,
        pareto_k: Array | None = None,
    ) -> None:
        super().__init__(dict(zip(names, results, strict=bool(results))), weights)
        self.method, self.names, self.scores, self.basis = method, tuple(names), scores, basis
        self.log_density, self.pareto_k = log_density, pareto_k

    @property
    def n_origins(self) -> int:
        """The number of held-out scores of each model; 0 for an average by evidence."""
        return 0 if self.log_density is None else len(self.log_density)

    def summary(self) -> pd.DataFrame:
        """Each model's `weight` and `score` and, after PSIS-LOO, its `max_pareto_k`."""
        columns = {"weight": self.weights, "score": self.scores}
        if self.pareto_k is not None:
            columns["max_pareto_k"] = np.max(self.pareto_k, axis=0)
        return pd.DataFrame(columns, index=pd.Index(self.names, name="model"))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, members and all, for `cultivars.load`."""
        from cultivars.sampling.storage import save_composite

        require_saveable(self._members)
        save_composite(self, Path(path))

    def _arguments(self) -> dict[str, Any]:
        fields = "method names weights scores basis results log_density pareto_k"
        return {field: getattr(self, field) for field in fields.split()}

    def _overview(self) -> Overview:
        title = f"{self.method.capitalize()} of {len(self.names)} models"
        over = f", over {self.n_origins:,} held-out observations" * (self.n_origins > 0)
        return [title, f"Score: {self.basis}{over}"], self.summary().rename_axis(None), []
