"""Between the package's objects and JSON values, with no pickle."""

import inspect
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import cultivars
from cultivars.arguments import is_symbolic
from cultivars.data.table import Table
from cultivars.exceptions import SpecificationError
from cultivars.sampling.records import Hyperparameter, Saveable
from cultivars.sampling.result import Result
from cultivars.sampling.trees import draws_from_tree


class Encoder:
    """Turns objects into JSON values, as {kind: content}, and sets arrays and draws aside."""

    def __init__(self) -> None:
        self.arrays: dict[str, xr.Variable] = {}
        self.results: dict[str, Result] = {}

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
            case Result():
                group = f"result{len(self.results)}"
                self.results[group] = value
                return {"result": [group, self.encode(value.model), self.encode(value.run)]}
            case Saveable():
                return {"object": [_class_name(value), self.encode(value._arguments())]}
        return str(value)  # a label of some other type


def _class_name(value: Saveable) -> str:
    """A user's subclass is saved as the class of ours that it extends, if that can be made."""
    own = next(kind for kind in type(value).__mro__ if kind in Saveable.known.values())
    if inspect.isabstract(own):
        raise SpecificationError(
            f"A file cannot hold a {type(value).__name__}, which is not one of cultivars' own "
            "models. Pickle the result, or save its idata."
        )
    return own.__name__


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


class Decoder:
    """Undoes `Encoder`, with the arrays and draws that `tree` holds."""

    def __init__(self, tree: xr.DataTree) -> None:
        self._tree = tree

    def decode(self, value: Any) -> Any:
        match value:
            case list():
                return [self.decode(item) for item in value]
            case {"array": key}:
                return self._tree["inputs"][key].to_numpy()
            case {"mapping": items}:
                return {key: self.decode(item) for key, item in items.items()}
            case {"table": parts}:
                values, names, index = self.decode(parts)
                return Table(values, tuple(names), index)
            case {"index": parts}:
                kind, content, names = self.decode(parts)
                return _index(kind, content).set_names(names)
            case {"result": [group, model, run]}:
                model, draws = self.decode(model), draws_from_tree(self._tree[group])
                return model.result_type(model, draws, self.decode(run))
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
