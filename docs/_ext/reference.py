"""Fills `api.md` from the package's own lists of public names, a section a subpackage."""

import inspect
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from sphinx.application import Sphinx
from sphinx.ext.napoleon import Config, GoogleDocstring

import cultivars

TITLES = {
    "data": "Data",
    "multivariate": "Models of several series",
    "univariate": "Models of one series",
    "regression": "Regression",
    "dsge": "DSGE models",
    "bayes": "Priors, checks, evidence and combination",
    "structural": "Structural analysis and scenarios",
    "forecast": "Forecasts and backtests",
    "sampling": "Fitting and files",
    "graph": "For PyMC models",
    "protocols": "Protocols",
    "exceptions": "Errors and warnings",
}
STYLE = Config(napoleon_use_param=False, napoleon_custom_sections=[("Attributes", "params_style")])


def _exported(module: ModuleType) -> dict[Any, str]:
    """Each public class and function with its shortest import path."""
    own = [n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__]
    paths: dict[Any, str] = {}
    for name in getattr(module, "__all__", own):
        value = getattr(module, name)
        if inspect.ismodule(value):
            paths = _exported(value) | paths
        elif inspect.isclass(value) or inspect.isroutine(value):
            paths[value] = f"{module.__name__}.{name}"
    return paths


def _bases(value: Any) -> list[type]:
    """Those in this package, which hold the members that several classes share."""
    ancestors = getattr(value, "__mro__", ())[1:]
    return [base for base in ancestors if base.__module__.startswith("cultivars.")]


def _path(value: Any) -> str:
    return f"{value.__module__}.{value.__name__}"


def _entry(value: Any, path: str) -> str:
    kind = "class" if inspect.isclass(value) else "function"
    return f"```{{eval-rst}}\n.. auto{kind}:: {path}\n```\n"


def _fill(app: Sphinx, page: str, source: list[str]) -> None:
    if page != "api":
        return
    app.env.note_dependency(Path(cultivars.__file__).with_suffix(".pyi"), docname=page)
    public, sections = _exported(cultivars), defaultdict(list)
    for value, path in sorted(public.items(), key=lambda item: (item[1].count("."), item[1])):
        sections[TITLES[value.__module__.split(".")[1]]].append(_entry(value, path))
    shared = {base for value in public for base in _bases(value)} - public.keys()
    sections["Base classes"] = [_entry(base, _path(base)) for base in sorted(shared, key=_path)]
    for title in (*TITLES.values(), "Base classes"):
        source[0] += "\n".join([f"\n## {title}\n", *sections[title]])


def _is_offered(name: str, member: Any) -> bool:
    """Whether it is a public method or property. Fields are left to their class's own text."""
    kinds = property | cached_property | classmethod | staticmethod
    return name[0] != "_" and (inspect.isfunction(member) or isinstance(member, kinds))


def _skip(_: Sphinx, __: str, name: str, member: Any, *___: Any) -> bool | None:
    """Keep those members even where the name says it all, and there is no docstring."""
    return False if _is_offered(name, member) else None


def _inherited(value: Any) -> Iterator[str]:
    """A line for each base, with links to the methods and properties that come from it."""
    seen = set(getattr(value, "__dict__", ()))
    for base in _bases(value):
        links = [
            f":obj:`~{_path(base)}.{name}`"
            for name, member in vars(base).items()
            if name not in seen and _is_offered(name, member)
        ]
        seen |= vars(base).keys()
        if links:
            yield f":From {base.__name__}: {', '.join(links)}"


def _describe(*event: Any) -> None:
    """Napoleon is not told the kind of object, or it would take "a: b" for a property's type."""
    *_, value, _, lines = event
    lines[:] = [*GoogleDocstring(lines, STYLE, what="function").lines(), "", *_inherited(value), ""]


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", _fill)
    app.connect("autodoc-skip-member", _skip)
    app.connect("autodoc-process-docstring", _describe)
    return {"parallel_read_safe": True}
