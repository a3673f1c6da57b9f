"""Warnings raised at an origin: kept as text, and raised again with their dates."""

import builtins
import re
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from cultivars import exceptions
from cultivars.arguments import quoted

type Notice = tuple[str, str]
"""The name of a warning's category, and its message."""

_CATEGORIES: dict[str, Any] = {
    name: value
    for name, value in (vars(builtins) | vars(exceptions)).items()
    if isinstance(value, type) and issubclass(value, Warning)
}


class _Recorder:
    """Keeps each thread's warnings apart, as `catch_warnings` cannot: Dask workers have several."""

    def __init__(self) -> None:
        self._lock, self._restore = threading.Lock(), ExitStack()
        self._kept: dict[int, list[list[Notice]]] = {}

    @contextmanager
    def recording(self) -> Iterator[list[Notice]]:
        notices: list[Notice] = []
        thread = threading.get_ident()
        with self._lock:
            if not self._kept:
                self._install()
            self._kept.setdefault(thread, []).append(notices)  # a `fit` may run its own backtest
        try:
            yield notices
        finally:
            with self._lock:
                self._kept[thread].pop()
                if not self._kept[thread]:
                    del self._kept[thread]
                if not self._kept:
                    self._restore.close()

    def _install(self) -> None:
        self._restore.enter_context(warnings.catch_warnings())
        warnings.simplefilter("always", append=True)
        warnings.simplefilter("always", exceptions.CultivarsWarning)
        self._show, warnings.showwarning = warnings.showwarning, self._keep

    def _keep(self, message: Any, category: type[Warning], *place: Any, **more: Any) -> None:
        if (stack := self._kept.get(threading.get_ident())) is None:
            return self._show(message, category, *place, **more)
        known = next(base for base in category.__mro__ if base in _CATEGORIES.values())
        text = str(message) if known is category else f"{category.__name__}: {message}"
        if (known.__name__, text) not in stack[-1]:
            stack[-1].append((known.__name__, text))
        return None


recorder = _Recorder()


def warn_again(notices: Iterable[tuple[str, str, str]]) -> None:
    """Warn once for each group of (date, category, message) that differ only in their numbers."""
    groups: dict[Notice, dict[str, str]] = defaultdict(dict)
    for date, category, message in notices:
        groups[category, re.sub(r"\d[\d,.]*", "", message)].setdefault(date, message)
    for (category, _), messages in groups.items():
        first, message = next(iter(messages.items()))
        others = f" The same at {quoted(list(messages)[1:])}." if len(messages) > 1 else ""
        exceptions.warn(f"At origin {first}: {message}{others}", _CATEGORIES[category])
