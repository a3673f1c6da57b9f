"""A progress bar that appears only when a run turns out to be long."""

import sys
import threading
import time
from contextvars import ContextVar
from typing import Any, Self

from cultivars.exceptions import SpecificationError

_PATIENCE = 1.0
_REFRESH = 0.2
_INSIDE_A_RUN = ContextVar("inside_a_run", default=False)


class Progress:
    """Samplers count iterations in `done`; a thread of its own draws them.

    Args:
        show: True always shows the bar, False never does, and None shows it after a second, on
            a terminal or in a notebook, unless this run is part of another.
    """

    def __init__(self, show: bool | None) -> None:
        if show not in (True, False, None):
            raise SpecificationError(f"progress must be True, False or None, not {show!r}.")
        self._notebook = "ipykernel" in sys.modules and _shell() is not None
        self._delay = 0.0 if show else _PATIENCE
        interactive = (self._notebook or _on_terminal()) and not _INSIDE_A_RUN.get()
        self._wanted = interactive if show is None else show
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._draw, daemon=True)
        self.begin("Compiling", 1, None)

    def begin(self, label: str, n_chains: int, n_draws: int | None) -> None:
        """Start a new stage, of unknown length if `n_draws` is None."""
        self.label, self.done = label, [0] * n_chains
        self.total = None if n_draws is None else n_chains * n_draws

    def __enter__(self) -> Self:
        self._outer = _INSIDE_A_RUN.set(True)
        if self._wanted:
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        _INSIDE_A_RUN.reset(self._outer)
        self._finished.set()
        if self._wanted:
            self._thread.join()

    def _draw(self) -> None:
        if self._delay == 0 or not self._finished.wait(self._delay):
            (self._draw_in_notebook if self._notebook else self._draw_on_terminal)()

    def _draw_on_terminal(self) -> None:
        import rich.console
        import rich.progress

        console = rich.console.Console(stderr=True)
        with rich.progress.Progress(
            console=console, transient=self._delay > 0, redirect_stdout=False, redirect_stderr=False
        ) as bar:
            task, finished = bar.add_task(self.label, total=None), False
            while not finished:
                finished = self._finished.wait(_REFRESH)
                bar.update(task, description=self.label, total=self.total, completed=sum(self.done))

    def _draw_in_notebook(self) -> None:
        from IPython.display import HTML, display

        handle, began = display(HTML(""), display_id=True), time.monotonic()
        while not self._finished.wait(_REFRESH):
            value = f'value="{sum(self.done)}" max="{self.total}"' if self.total else ""
            seconds = time.monotonic() - began
            handle.update(HTML(f"{self.label} <progress {value}></progress> {seconds:.0f} s"))
        handle.update(HTML(""))


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _shell() -> Any:
    from IPython import get_ipython

    return get_ipython()
