"""Between arrays of draws and ArviZ trees."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from cultivars import __version__
from cultivars.arguments import require_memory
from cultivars.protocols import Array
from cultivars.sampling.plan import Draws

SAMPLE_DIMS = ("chain", "draw")


def dataset(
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


def draws_from_tree(tree: Any, prefix: str = "", thin: int = 1) -> Draws:
    """The draws in `tree`, with `prefix` taken off the names that have it."""
    posterior = tree["posterior"].to_dataset().transpose(*SAMPLE_DIMS, ...)
    stats = tree["sample_stats"].data_vars if "sample_stats" in tree.children else {}

    def local(name: Any) -> str:
        shadowed = prefix and prefix + name in {*posterior.variables, *posterior.dims}
        return f"outer::{name}" if shadowed else name.removeprefix(prefix)

    def kept(array: xr.DataArray) -> Array:
        return np.ascontiguousarray(array.to_numpy()[:, ::thin])

    own_dims = [dim for dim in posterior.indexes if dim not in SAMPLE_DIMS]
    return Draws(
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


def on_demand(shape: tuple[int, int, int], compute: Callable[[Any, Any], Array]) -> Any:
    """Data for xarray that call `compute(stacked draws, rows)` only when read, as a file's do."""
    return indexing.MemoryCachedArray(indexing.LazilyIndexedArray(_OnDemand(shape, compute)))
