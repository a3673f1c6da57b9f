"""What every fit returns."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cultivars.arguments import counted, generator
from cultivars.protocols import Array, Seed
from cultivars.sampling.convergence import ConvergenceTest
from cultivars.sampling.display import Overview, Tabulated
from cultivars.sampling.judging import Quantity, judge, summary_of
from cultivars.sampling.plan import Run, Sampled, kept_dates

if TYPE_CHECKING:
    import xarray as xr

_CHUNK = 2**21
_SHOWN_ROWS = 30
_SAMPLERS = {
    "exact": "exact draws",
    "gibbs": "Gibbs draws",
    "nuts": "NUTS draws",
    "gibbs+nuts": "Gibbs and NUTS draws",
    "metropolis": "Metropolis draws",
    "particle": "particle Metropolis draws",
    "pymc": "draws from pm.sample",
}


class Result(Tabulated):
    """Posterior draws with the model that they came from.

    The draws are held once, read-only. `<name>_draws` (chains stacked) and `idata` are views.
    """

    def __init__(self, model: Any, draws: Sampled, run: Run) -> None:
        self.model, self.run, self._draws = model, run, draws
        own = {name: draws.values[name].astype(float, copy=False) for name in model.variables}
        added = {name: values for name, values in draws.values.items() if name not in own}
        self._values = {name: values.view() for name, values in (own | added).items()}
        for values in self._values.values():
            values.flags.writeable = False
        self._dims = draws.dims | model.variables
        if run.thin_paths > 1:
            self._dims |= {name: ("path_time", *self._dims[name][1:]) for name in model.paths}
        self.n_chains, self._per_chain = next(iter(self._values.values())).shape[:2]

    @property
    def nobs(self) -> int:
        """The number of observations that the likelihood scores."""
        return len(self.model.index)

    @property
    def n_kept(self) -> int:
        """The number of draws, over all chains."""
        return self.n_chains * self._per_chain

    @property
    def names(self) -> tuple[str, ...]:
        """The names of a VAR's series, or of a regression's regressors."""
        return self.model.names

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of this fit should know."""
        return self.model.notes

    def __getattr__(self, attribute: str) -> Any:
        name = attribute.removesuffix("_draws")
        if name != attribute and name in self.__dict__.get("_values", ()):
            return self._values[name].reshape(self.n_kept, *self._values[name].shape[2:])
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {attribute!r}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(f"{name}_draws" for name in self._values)]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, self._draws, self.run)

    @property
    def _parameters(self) -> dict[str, Array]:
        """The model's own variables, with chains stacked."""
        return {name: getattr(self, f"{name}_draws") for name in self.model.variables}

    @cached_property
    def _coords(self) -> dict[str, Any]:
        coords = self._draws.coords | self.model.coords
        if self.run.thin_paths > 1:
            coords["path_time"] = coords["time"][kept_dates(self.nobs, self.run.thin_paths)]
        return coords

    @cached_property
    def idata(self) -> "xr.DataTree":
        """The ArviZ tree. Its `log_likelihood` is computed when it is read, from whole paths."""
        from cultivars.sampling.trees import tree_of

        return tree_of(self)

    def _log_likelihood_at(self, draws: Any, rows: Any) -> Array:
        """(draws, rows) at the given positions, a few draws at a time."""
        out = np.empty((len(draws), len(rows)))
        length = max(1, _CHUNK // max(self.model.size, len(rows) * len(self.observed_names)))
        rows = slice(None) if np.array_equal(rows, np.arange(self.nobs)) else rows
        for first in range(0, len(draws), length):
            part = slice(first, first + length)
            out[part] = self.model._log_likelihood(rows, self._take(draws[part]))
        return out

    @property
    def observed(self) -> Array:
        """(nobs, k) The rows that the likelihood scores."""
        return self.model.observed

    @property
    def observed_names(self) -> tuple[str, ...]:
        return self.model.observed_names

    def posterior_replications(self, n_replications: int = 200, *, seed: Seed = None) -> Array:
        """(n_replications, nobs, k) Data sets like `observed`, each from one posterior draw."""
        rng = generator(seed)
        return self.model._replicate(self._some(n_replications, rng), rng)

    def _take(self, draws: Any) -> dict[str, Array]:
        """The model's own variables, at a slice or an array of positions."""
        return {name: values[draws] for name, values in self._parameters.items()}

    def _in_parts(self, length: int) -> Iterator[dict[str, Array]]:
        return (self._take(slice(first, first + length)) for first in range(0, self.n_kept, length))

    def _over_draws(self, function: Callable[[dict[str, Array]], Array], width: int) -> Array:
        """The posterior mean of `function(draws)`, which works on `width` numbers a draw."""
        parts = self._in_parts(max(1, _CHUNK // width))
        return np.asarray(sum(function(part).sum(axis=0) for part in parts)) / self.n_kept

    def _some(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        """`n` draws at random, which repeat only if there are too few."""
        self.model._require_room(n)
        picks = rng.choice(self.n_kept, n, replace=n > self.n_kept)
        return self._take(picks)

    def convergence(
        self,
        *chains: "Result",
        include: Sequence[str] | str | None = None,
        exclude: Sequence[str] | str = (),
        rhat_tol: float = 1.01,
        min_ess: float = 100.0,
    ) -> ConvergenceTest:
        """Judge the draws, pooled with those of `chains`: fits of the same model from other seeds.

        `include` and `exclude` select variables by name. By default, local scales and whatever
        depends on a labelling are left out, and paths are judged at three dates.
        """
        if not chains and include is None and (exclude, rhat_tol, min_ess) == ((), 1.01, 100.0):
            return self._default_report
        return judge([self, *chains], include, exclude, rhat_tol=rhat_tol, min_ess=min_ess)

    @cached_property
    def _default_report(self) -> ConvergenceTest:
        return judge([self])

    def _quantity(self, name: str) -> Quantity:
        values = self._values[name]
        positions = map(range, values.shape[2:])
        return Quantity.of(values, list(map(self._coords.get, self._dims.get(name, ()), positions)))

    def _judged(self) -> dict[str, Quantity]:
        """What `convergence()` and `summary()` cover by default."""
        return {
            name: self._quantity(name) for name in self._values if name not in self.model.unjudged
        }

    def summary(self) -> pd.DataFrame:
        """Each parameter's mean, sd and quantiles and, unless the draws are exact, diagnostics."""
        return summary_of(self._default_report)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a netCDF file for `cultivars.load`. If that fails, an earlier file stays whole."""
        from cultivars.sampling.storage import save

        save(self, Path(path))

    def _overview(self) -> Overview:
        report, chains = self._default_report, counted(self.n_chains, "chain")
        draws = f"{self.n_kept:,} {_SAMPLERS[self.run.sampler]} in {chains}"
        table = pd.DataFrame({"mean": report.mean, "sd": report.sd}, index=list(report.labels))
        hidden = len(table) - _SHOWN_ROWS
        footer = [f"summary() has {hidden:,} more rows."] * (hidden > 0)
        return [repr(self.model), draws, *self.notes], table[:_SHOWN_ROWS], footer
