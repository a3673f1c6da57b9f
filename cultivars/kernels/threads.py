"""Keeping BLAS on one thread, so that chains do not fight for cores and a seed repeats."""

import functools
import threading
from typing import Any

import scipy.linalg  # noqa: F401  (loads the BLAS that numba calls, so that it is found below)
from threadpoolctl import ThreadpoolController


class _SerialBlas:
    """A context that may be entered from several threads; the last one out restores the limit."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth = 0

    @functools.cached_property
    def _controller(self) -> Any:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if self._depth == 0:
                self._limit = self._controller.limit(limits=1)
            self._depth += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._depth -= 1
            if self._depth == 0:
                self._limit.restore_original_limits()


serial_blas = _SerialBlas()
