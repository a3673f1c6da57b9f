"""What every fit returns."""

import html
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from cultivars.arguments import generator, quoted
from cultivars.data.dates import date_labels
from cultivars.exceptions import SpecificationError
from cultivars.protocols import Array, Seed
from cultivars.sampling.convergence import ConvergenceTest
from cultivars.sampling.plan import Draws, Run, kept_dates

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


class Result:
    """Posterior draws with the model that they came from.

    The draws are held once, read-only. `<name>_draws` (chains stacked) and `idata` are views.
    """

    def __init__(self, model: Any, draws: Draws, run: Run) -> None:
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
        import xarray as xr

        from cultivars.sampling.trees import dataset, on_demand

        if self.run.thin_paths > 1:
            return xr.DataTree.from_dict(self._groups())
        lazy = on_demand((self.n_chains, self._per_chain, self.nobs), self._log_likelihood_at)
        pointwise = dataset({"y": lazy}, {"y": self.model.observed_dims[:1]}, self._coords)
        if self.model.paths or "missing" in self.model.variables:
            pointwise.attrs["conditional_on_latent_paths"] = 1
        return xr.DataTree.from_dict(self._groups() | {"log_likelihood": pointwise})

    def _groups(self) -> "dict[str, xr.Dataset]":
        from cultivars.sampling.trees import dataset

        iteration = (self.run.n_burn or 0) + self.run.thin * np.arange(self._per_chain)
        stats = self._draws.stats or {"iteration": np.tile(iteration, (self.n_chains, 1))}
        observed = {"y": self.observed.reshape(self.model._data()["y_data"].shape)}
        dims = {"y": self.model.observed_dims}
        return {
            "posterior": dataset(self._values, self._dims, self._coords),
            "sample_stats": dataset(stats, {}, {}),
            "observed_data": dataset(observed, dims, self._coords, sampled=False),
        }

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
        return self._report(chains, include, exclude, rhat_tol=rhat_tol, min_ess=min_ess)

    @cached_property
    def _default_report(self) -> ConvergenceTest:
        return self._report((), None, ())

    def _quantity(self, name: str) -> Quantity:
        values = self._values[name]
        positions = map(range, values.shape[2:])
        return Quantity.of(values, list(map(self._coords.get, self._dims.get(name, ()), positions)))

    def _judged(self) -> dict[str, Quantity]:
        """What `convergence()` and `summary()` cover by default."""
        return {
            name: self._quantity(name) for name in self._values if name not in self.model.unjudged
        }

    def _select(self, include: Any, exclude: Any) -> dict[str, Quantity]:
        known = self._judged()
        wanted = list(known) if include is None else include
        wanted, exclude = ([x] if isinstance(x, str) else list(x) for x in (wanted, exclude))
        if include is not None:
            known |= {name: self._quantity(name) for name in wanted if name in self._values}
        chosen = [name for name in wanted if name not in exclude]
        if (unknown := {*wanted, *exclude} - {*self._values, *known}) or not chosen:
            fault = f"There are no draws of {quoted(unknown)}" if unknown else "Nothing is selected"
            raise SpecificationError(f"{fault}. Choose among {quoted(self._values)}.")
        return {name: known[name] for name in chosen}

    def _report(
        self, others: Sequence["Result"], include: Any, exclude: Any, **limits: float
    ) -> ConvergenceTest:
        runs, chosen = [self, *others], self._select(include, exclude)
        for other in others:
            self._require_poolable(other, [name for name in chosen if name in self._values])
        pooled = [other._select(include, exclude) for other in others]
        blocks, names, labels = [], [], []
        for name, (values, positions, axes) in chosen.items():
            if pooled:
                values = np.concatenate([values, *(other[name].values for other in pooled)])
            blocks.append(values.reshape(*values.shape[:2], -1).astype(float, copy=False))
            names += _element_names(name, positions, ",")
            labels += _element_names(name, axes, ", ")
        return ConvergenceTest(
            blocks,
            names,
            labels,
            exact=all(r.run.sampler == "exact" for r in runs),
            n_divergent=sum(int(np.sum(r._draws.stats.get("diverging", 0))) for r in runs),
            **limits,
        )

    def _require_poolable(self, other: Any, variables: list[str]) -> None:
        if type(other) is not type(self) or not self.model._has_data(other.model._data()):
            raise SpecificationError(
                f"Only a {type(self).__name__} fitted to the same data can be pooled with this one."
            )
        for name in variables:
            if (
                name not in other._values
                or other._values[name].shape[1:] != self._values[name].shape[1:]
            ):
                raise SpecificationError(
                    f"The runs differ in the number or shape of their draws of {name!r}. Fit the "
                    "same model with the same n_draws, n_burn and thin."
                )

    def summary(self) -> pd.DataFrame:
        """Each parameter's mean, sd and quantiles and, unless the draws are exact, diagnostics."""
        return self._summary(self._default_report)

    @staticmethod
    def _summary(report: ConvergenceTest) -> pd.DataFrame:
        columns = {"mean": report.mean, "sd": report.sd}
        columns |= zip(("q05", "q50", "q95"), report.quantiles((0.05, 0.5, 0.95)), strict=True)
        if not report.exact:
            columns |= {
                "ess_bulk": report.ess_bulk,
                "ess_tail": report.ess_tail,
                "rhat": report.rhat,
            }
        return pd.DataFrame(columns, index=list(report.labels))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a netCDF file for `cultivars.load`. If that fails, an earlier file stays whole."""
        from cultivars.sampling.storage import save

        save(self, self._groups(), Path(path))

    def _overview(self) -> tuple[str, pd.DataFrame, str]:
        report = self._default_report
        chains = f"{self.n_chains} chain{'s' * (self.n_chains > 1)}"
        title = f"{self.model!r}\n{self.n_kept:,} {_SAMPLERS[self.run.sampler]} in {chains}"
        title = "\n".join([title, *self.notes])
        table = pd.DataFrame({"mean": report.mean, "sd": report.sd}, index=list(report.labels))
        hidden = len(table) - _SHOWN_ROWS
        return title, table[:_SHOWN_ROWS], f"summary() has {hidden:,} more rows." * (hidden > 0)

    def __repr__(self) -> str:
        title, table, footer = self._overview()
        return f"{title}\n{table.to_string(float_format='{:.4g}'.format)}\n{footer}".rstrip()

    def _repr_html_(self) -> str:
        title, table, footer = self._overview()
        heading = html.escape(title).replace("\n", "<br>")
        return f"<p>{heading}</p>{table.to_html(float_format='{:.4g}'.format)}<p>{footer}</p>"


def _element_names(name: str, axes: Sequence[Any], separator: str) -> list[str]:
    cells = itertools.product(*(list(map(str, axis)) for axis in axes))
    return [f"{name}[{separator.join(cell)}]" if cell else name for cell in cells]
