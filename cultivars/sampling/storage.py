"""Saving and loading results as netCDF.

A file is an ArviZ tree. Its root attribute `cultivars` holds JSON that describes the model and
the run, and refers to arrays in the group `inputs`. Loading runs no code from the file.
"""

import json
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

import cultivars
from cultivars.arguments import is_symbolic
from cultivars.data.table import Table
from cultivars.exceptions import DataError
from cultivars.sampling.records import Hyperparameter, Saveable
from cultivars.sampling.trees import draws_from_tree

if TYPE_CHECKING:
    from cultivars.sampling.result import Result

FORMAT_VERSION = 1


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` only once it is written whole."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    scratch = target.with_name(f".{secrets.token_hex(8)}{target.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.is_file():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def save(result: "Result", groups: Mapping[str, xr.Dataset], path: Path) -> None:
    """Write `groups`, and what is needed to make `result` again."""
    encoder = _Encoder()
    description = encoder.encode({"model": result.model, "run": result.run})
    attrs = {"cultivars_format": FORMAT_VERSION, "cultivars": json.dumps(description)}
    tree = xr.DataTree.from_dict(
        {"/": xr.Dataset(attrs=attrs), **groups, "inputs": xr.Dataset(encoder.arrays)}
    )
    # HDF5 can crash when a disk fills under it, so the file is put together in memory.
    with replacing(path) as scratch, tree.to_netcdf(engine="h5netcdf") as content:
        scratch.write_bytes(content)


def load(path: str | os.PathLike[str]) -> "Result":
    """The result that `result.save(path)` wrote."""
    Path(path).open("rb").close()  # a missing file is reported as such
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise DataError(f"{path} is not a netCDF file, or is damaged ({error}).") from None
    version = tree.attrs.get("cultivars_format")
    if version is None:
        raise DataError(
            f"{path} was not written by a cultivars result's save(). For an ArviZ file, use "
            "model.result(xarray.load_datatree(path))."
        )
    if version != FORMAT_VERSION:
        raise DataError(
            f"{path} has format version {version}, and this release reads version "
            f"{FORMAT_VERSION}. Upgrade cultivars."
        )
    try:
        parts = _Decoder(tree["inputs"]).decode(json.loads(tree.attrs["cultivars"]))
        return parts["model"].result_type(parts["model"], draws_from_tree(tree), parts["run"])
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise DataError(f"{path} is damaged: {error!r}. Fit and save it again.") from None


class _Encoder:
    """Turns settings into JSON values, as {kind: content}, and sets their arrays aside."""

    def __init__(self) -> None:
        self.arrays: dict[str, xr.Variable] = {}

    def encode(self, value: Any) -> Any:
        if is_symbolic(value):
            value = Hyperparameter(value.name or "A prior field")
        match value:
            case None | bool() | int() | float() | str():
                return value
            case np.generic():
                return value.item()
            case np.ndarray():
                key = f"array{len(self.arrays)}"
                self.arrays[key] = xr.Variable([f"{key}_{i}" for i in range(value.ndim)], value)
                return {"array": key}
            case list() | tuple():
                return [self.encode(item) for item in value]
            case dict():
                return {"mapping": {key: self.encode(item) for key, item in value.items()}}
            case Table():
                return {"table": self.encode([value.values, value.names, value.index])}
            case pd.Index():
                return {"index": self.encode([*_index_parts(value), list(value.names)])}
            case Saveable():
                own = next(c for c in type(value).__mro__ if c in Saveable.known.values())
                return {"object": [own.__name__, self.encode(value._arguments())]}
        return str(value)  # a label of some other type


def _index_parts(index: Any) -> tuple[str, Any]:
    match index:
        case pd.RangeIndex():
            return "range", [index.start, index.stop, index.step]
        case pd.PeriodIndex():
            return "period", [index.asi8, index.freqstr]
        case pd.DatetimeIndex():
            return "datetime", [index.asi8, index.unit, index.tz and str(index.tz)]
        case pd.TimedeltaIndex():
            return "timedelta", [index.asi8, index.unit]
        case pd.MultiIndex():
            return "multi", [index.get_level_values(level) for level in range(index.nlevels)]
        case pd.CategoricalIndex():
            return "categorical", [index.codes, index.categories, index.ordered]
    return "plain", index.to_numpy() if index.dtype.kind in "fiu" else list(index)


class _Decoder:
    def __init__(self, arrays: Any) -> None:
        self._arrays = arrays

    def decode(self, value: Any) -> Any:
        match value:
            case list():
                return [self.decode(item) for item in value]
            case {"array": key}:
                return self._arrays[key].to_numpy()
            case {"mapping": items}:
                return {key: self.decode(item) for key, item in items.items()}
            case {"table": parts}:
                values, names, index = self.decode(parts)
                return Table(values, tuple(names), index)
            case {"index": parts}:
                kind, content, names = self.decode(parts)
                return _index(kind, content).set_names(names)
            case {"object": [name, arguments]}:
                if name in cultivars.__all__:
                    getattr(cultivars, name)  # imports the class, and those that it is made of
                return Saveable.known[name]._restore(self.decode(arguments))
        return value


def _index(kind: str, content: Any) -> pd.Index:
    match kind, content:
        case "range", _:
            return pd.RangeIndex(*content)
        case "period", [ordinals, frequency]:
            return pd.PeriodIndex.from_ordinals(ordinals, freq=frequency)
        case "datetime", [ticks, unit, zone]:
            dates = pd.DatetimeIndex(ticks.view(f"datetime64[{unit}]"))
            return dates.tz_localize("UTC").tz_convert(zone) if zone else dates
        case "timedelta", [ticks, unit]:
            return pd.to_timedelta(ticks.view(f"timedelta64[{unit}]"))
        case "multi", _:
            return pd.MultiIndex.from_arrays(content)
        case "categorical", [codes, categories, ordered]:
            return pd.CategoricalIndex(pd.Categorical.from_codes(codes, categories, ordered))
    return pd.Index(content)
