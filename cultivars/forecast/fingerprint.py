"""A digest of a function and of the values that it uses, which is the same in a new process."""

import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

_DEEPEST = 40
_INSTALLED = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    f"{Path(__file__).parents[1]}/",
    "<frozen",
)
_PLAIN = (str, bytes, int, float, complex, type(None), type(...))
_LOCATIONS = ("__module__", "__firstlineno__", "__slotnames__", "__doc__", "_abc_impl")


def fingerprint(value: Any) -> str:
    """A function counts by its bytecode and closure and, unless installed, by its globals too."""
    digest = hashlib.sha256()
    for token in _tokens(value, {}, 0):
        digest.update(repr(token).encode())
    return digest.hexdigest()


def _tokens(value: Any, seen: dict[int, tuple[int, Any]], depth: int) -> Iterator[Any]:
    if isinstance(value, _PLAIN):
        yield value
    elif id(value) in seen:
        yield seen[id(value)][:1]
    elif depth < _DEEPEST:
        if not isinstance(value, tuple | frozenset):  # whether equal ones are one object varies
            seen[id(value)] = len(seen), value
        yield type(value).__qualname__
        for part in _parts(value):
            yield from _tokens(part, seen, depth + 1)
        yield ()


def _parts(value: Any) -> Any:
    """What `value` is made of."""
    match value:
        case list() | tuple():
            return value
        case dict():
            return list(value.items())
        case set() | frozenset():
            return sorted(map(fingerprint, value))
        case np.ndarray() if not value.dtype.hasobject:
            return value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).digest()
        case pd.DataFrame() | pd.Series():
            return value.to_numpy(), [list(map(str, axis)) for axis in value.axes]
        case CodeType():
            return value.co_code, value.co_consts, value.co_names
        case ModuleType():
            return [value.__name__]
        case FunctionType():
            return _function_parts(value)
        case type() if _is_users(_file_of(sys.modules.get(value.__module__))):
            own = [item for item in vars(value).items() if item[0] not in _LOCATIONS]
            return value.__qualname__, value.__bases__, own
        case type():
            return value.__module__, value.__qualname__
        case property():
            return [value.fget]
        case staticmethod() | classmethod():
            return [value.__func__]
    try:
        state = value.__reduce_ex__(4)
    except Exception:  # a lock, a file or a connection: only its type can be told
        return ()
    if isinstance(state, str):  # known by name, such as a ufunc or a cached function
        return state, getattr(value, "__wrapped__", None)
    return [list(part) if isinstance(part, Iterator) else part for part in state]


def _function_parts(function: FunctionType) -> list[Any]:
    names = _names(function.__code__) if _is_users(function.__code__.co_filename) else []
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            used.append(cell.cell_contents)
    modules = [vars(m) for m in used if isinstance(m, ModuleType) and _is_users(_file_of(m))]
    used += [module[name] for module in modules for name in names if name in module]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, used]


def _names(code: CodeType) -> list[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for constant in inner for name in _names(constant))]


def _file_of(module: ModuleType | None) -> str:
    """A notebook has no file, and is the user's; a built-in module has none either."""
    fallback = "" if getattr(module, "__name__", "__main__") == "__main__" else _INSTALLED[0]
    return getattr(module, "__file__", None) or fallback


def _is_users(file: str) -> bool:
    return not file.startswith(_INSTALLED)
