"""Between results and ArviZ trees."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from cultivars import __version__
from cultivars.arguments import require_memory
from cultivars.protocols import Array
from cultivars.sampling.plan import Sampled
from cultivars.sampling.result import Result

SAMPLE_DIMS = ("chain", "draw")


def tree_of(result: Result) -> xr.DataTree:
    """`groups_of(result)` and, unless its paths are thinned, a lazy `log_likelihood`."""
    model, groups = result.model, groups_of(result)
    if result.run.thin_paths == 1:
        shape = result.n_chains, result._per_chain, result.nobs
        lazy = _on_demand(shape, result._log_likelihood_at)
        pointwise = _dataset({"y": lazy}, {"y": model.observed_dims[:1]}, result._coords)
        if model.paths or "missing" in model.variables:
            pointwise.attrs["conditional_on_latent_paths"] = 1
        groups["log_likelihood"] = pointwise
    return xr.DataTree.from_dict(groups)


def groups_of(result: Result) -> dict[str, xr.Dataset]:
    """The groups that a file holds."""
    model, run, coords = result.model, result.run, result._coords
    iteration = (run.n_burn or 0) + run.thin * np.arange(result._per_chain)
    stats = result._draws.stats or {"iteration": np.tile(iteration, (result.n_chains, 1))}
    observed = {"y": result.observed.reshape(model._data()["y_data"].shape)}
    return {
        "posterior": _dataset(result._values, result._dims, coords),
        "sample_stats": _dataset(stats, {}, {}),
        "observed_data": _dataset(observed, {"y": model.observed_dims}, coords, sampled=False),
    }


def _dataset(
    arrays: Mapping[str, Any],
    dims: Mapping[str, tuple[str, ...]],
    coords: Mapping[str, Any],
    sampled: bool = True,
) -> xr.Dataset:
    """A group of an ArviZ tree, holding views of `arrays`."""
    leading = SAMPLE_DIMS if sampled else ()
    group = xr.Dataset({name: (leading + dims.get(name, ()), a) for name, a in arrays.items()})
    labels = {dim: np.arange(group.sizes[dim]) for dim in leading if dim in group.dims}
    labels |= {dim: np.asarray(values) for dim, values in coords.items() if dim in group.dims}
    attrs = {"inference_library": "cultivars", "inference_library_version": __version__}
    return group.assign_coords(labels).assign_attrs(attrs)


def draws_from_tree(tree: Any, prefix: str = "", thin: int = 1) -> Sampled:
    """The draws in `tree`, with `prefix` taken off the names that have it."""
    posterior = tree["posterior"].to_dataset().transpose(*SAMPLE_DIMS, ...)
    stats = tree["sample_stats"].data_vars if "sample_stats" in tree.children else {}

    def local(name: Any) -> str:
        shadowed = prefix and prefix + name in {*posterior.variables, *posterior.dims}
        return f"outer::{name}" if shadowed else name.removeprefix(prefix)

    def kept(array: xr.DataArray) -> Array:
        return np.ascontiguousarray(array.to_numpy()[:, ::thin])

    own_dims = [dim for dim in posterior.indexes if dim not in SAMPLE_DIMS]
    return Sampled(
        values={local(name): kept(array) for name, array in posterior.items()},
        stats={
            name: kept(array)
            for name, array in stats.items()
            if array.dims == SAMPLE_DIMS and array.dtype.kind in "fiub"
        },
        dims={local(name): tuple(map(local, array.dims[2:])) for name, array in posterior.items()},
        coords={local(dim): posterior[dim].to_numpy() for dim in own_dims},
    )


class _OnDemand(BackendArray):
    """A (chain, draw, observation) array whose parts are computed when they are read."""

    def __init__(self, shape: tuple[int, int, int], compute: Callable[[Any, Any], Array]) -> None:
        self.shape, self.dtype, self._compute = shape, np.dtype(float), compute

    def __getitem__(self, key: Any) -> Array:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> Array:
        chains, draws, rows = (np.arange(n)[part] for n, part in zip(self.shape, key, strict=True))
        stacked = np.add.outer(chains * self.shape[1], draws)
        require_memory(
            stacked.size * rows.size,
            "The pointwise log likelihood",
            "Select fewer draws first, as in idata.isel(draw=slice(None, None, 10)).",
        )
        return self._compute(stacked.ravel(), rows.ravel()).reshape(stacked.shape + rows.shape)


def _on_demand(shape: tuple[int, int, int], compute: Callable[[Any, Any], Array]) -> Any:
    """Data for xarray that call `compute(stacked draws, rows)` only when read, as a file's do."""
    return indexing.MemoryCachedArray(indexing.LazilyIndexedArray(_OnDemand(shape, compute)))
