"""Keeping BLAS on one thread, so that chains do not fight for cores and a seed repeats."""

import functools
import threading
from typing import Any

import scipy.linalg  # noqa: F401  (loads the BLAS that numba calls, so that it is found below)
from threadpoolctl import ThreadpoolController


@functools.cache
def _controller() -> Any:
    return ThreadpoolController().select(user_api="blas")


class _SerialBlas(threading.local):
    """A context that is free to enter again. threadpoolctl settles which thread sets the limit."""

    depth = 0

    def __enter__(self) -> None:
        if self.depth == 0:
            self._limit = _controller().limit(limits=1).__enter__()
        self.depth += 1

    def __exit__(self, *error: object) -> None:
        self.depth -= 1
        if self.depth == 0:
            self._limit.__exit__(*error)


serial_blas = _SerialBlas()
