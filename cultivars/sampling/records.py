"""Settings that can be saved by name and by value, with no pickle."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np

from cultivars.arguments import is_symbolic
from cultivars.exceptions import SpecificationError


class Saveable:
    """The package's own subclasses are the only classes that a file can name."""

    known: ClassVar[dict[str, type["Saveable"]]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.__module__.startswith("cultivars."):
            Saveable.known[cls.__name__] = cls

    def _arguments(self) -> dict[str, Any]:
        """What `_restore` needs to make this object again."""
        raise NotImplementedError

    @classmethod
    def _restore(cls, arguments: dict[str, Any]) -> Any:
        return cls(**arguments)

    def _changed(self, **changes: Any) -> Self:
        """This object made again, with other values for some of `_arguments`."""
        return self._restore(self._arguments() | changes)


@dataclass(frozen=True, eq=False)
class Record(Saveable):
    """A frozen group of settings. Sequences are held as tuples, so records compare by value."""

    def __post_init__(self) -> None:
        for name, value in self._arguments().items():
            object.__setattr__(self, name, _frozen(value))

    def _arguments(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def _frozen(value: Any) -> Any:
    if is_symbolic(value):
        return value
    if hasattr(value, "items") and all(isinstance(key, str) for key, _ in value.items()):
        return {key: _frozen(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return tuple(map(_frozen, value))
    return _frozen(np.asarray(value).tolist()) if hasattr(value, "__array__") else value


@dataclass(frozen=True)
class Hyperparameter(Record):
    """Stands, in a loaded fit, for a prior field that was a PyMC variable."""

    name: str

    def __repr__(self) -> str:
        return f"the PyMC variable {self.name!r}, which a file cannot hold: declare the model again"


def by_name(field: str, value: Any, names: tuple[str, ...]) -> Any:
    """A mapping's values in the order of `names`; anything else as it is."""
    if not isinstance(value, Mapping):
        return value
    if set(value) != set(names):
        raise SpecificationError(
            f"{field} names {list(value)}, but must name each of {list(names)}."
        )
    return [value[name] for name in names]
