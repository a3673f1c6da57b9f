"""Saving and loading results as netCDF.

A file is an ArviZ tree. Its root attribute `cultivars` holds JSON that describes the model and
the run, and refers to arrays in the group `inputs`. A combination's file has an ArviZ tree for
each fit in it, in the groups `result0`, `result1` and so on. Loading runs no code from the file.
"""

import json
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xarray as xr

from cultivars.exceptions import DataError
from cultivars.sampling.encoding import Decoder, Encoder
from cultivars.sampling.records import Saveable
from cultivars.sampling.result import Result
from cultivars.sampling.trees import draws_from_tree, groups_of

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


def save(result: Result, path: Path) -> None:
    """Write the draws, and what is needed to make `result` again."""
    _write({"model": result.model, "run": result.run}, groups_of(result), path)


def save_composite(composite: Saveable, path: Path) -> None:
    """Write an object that is made of results, with the draws of each."""
    _write({"composite": composite}, {}, path)


def _write(parts: dict[str, Any], groups: Mapping[str, xr.Dataset], path: Path) -> None:
    encoder = Encoder()
    description = encoder.encode(parts)
    nested = {
        f"{parent}/{name}": group
        for parent, result in encoder.results.items()
        for name, group in groups_of(result).items()
    }
    attrs = {"cultivars_format": FORMAT_VERSION, "cultivars": json.dumps(description)}
    tree = xr.DataTree.from_dict(
        {"/": xr.Dataset(attrs=attrs), **groups, **nested, "inputs": xr.Dataset(encoder.arrays)}
    )
    # HDF5 can crash when a disk fills under it, so the file is put together in memory.
    with replacing(path) as scratch, tree.to_netcdf(engine="h5netcdf") as content:
        scratch.write_bytes(content)


def load(path: str | os.PathLike[str]) -> Any:
    """The result, or the combination of results, that `save(path)` wrote."""
    Path(path).open("rb").close()  # a missing file is reported as such
    try:
        dates = xr.coders.CFDatetimeCoder(time_unit="us")  # nanoseconds span only 1678 to 2262
        tree = xr.load_datatree(path, engine="h5netcdf", decode_times=dates)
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
        parts = Decoder(tree).decode(json.loads(tree.attrs["cultivars"]))
        if "composite" in parts:
            return parts["composite"]
        return parts["model"].result_type(parts["model"], draws_from_tree(tree), parts["run"])
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise DataError(f"{path} is damaged: {error!r}. Fit and save it again.") from None
