"""The one way in which functions are compiled."""

import hashlib
import logging
import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event

from cultivars.exceptions import CultivarsError


class _Announcer(event.Listener):
    """Says once that a kernel is compiling, which happens only when the cache lacks it."""

    told = False

    def on_start(self, compiling: Any) -> None:
        module = compiling.data["dispatcher"].__module__ or ""  # generated code may have none
        if not self.told and module.startswith("cultivars."):
            self.told = True
            logging.getLogger("cultivars").warning(
                "Compiling cultivars' samplers, which takes from seconds to a minute. "
                "Later runs reuse them."
            )

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


@cache
def _source_hash(folder: Path) -> str:
    """Of this folder and, for a kernel in a subfolder, of that one too."""
    sources = sorted({*Path(__file__).parent.glob("*.py"), *folder.glob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def _private_folder() -> Path:
    """A lasting temporary folder. The cache is code, so nobody else may be able to write there."""
    folder = Path(tempfile.gettempdir(), f"cultivars-{os.getuid()}")
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise CultivarsError(
            f"Compiled code has nowhere to go: your home folder is not writable, and {folder} is "
            "not a folder of yours alone. Set NUMBA_CACHE_DIR to one that is."
        )
    return folder


def kernel[F: Callable[..., Any]](function: F, **options: bool) -> F:
    """Compile on first call, release the GIL, and keep the machine code on disk.

    numba notices an edit to a function's own file only. Its cache files are named after the
    function, so putting a hash of the whole folder in the name covers the callees too.
    Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
    """
    function.__qualname__ += f"_{_source_hash(Path(function.__code__.co_filename).parent)}"
    compile_ = numba.njit(
        cache=True,
        nogil=True,
        fastmath={"reassoc", "contract"},
        error_model="numpy",
        no_cfunc_wrapper=True,
        **options,
    )
    try:
        return cast(F, compile_(function))
    except RuntimeError:  # numba can write neither beside the source nor in the home folder
        numba.config.CACHE_DIR = str(_private_folder())
        return cast(F, compile_(function))


def fused[F: Callable[..., Any]](function: F) -> F:
    """A kernel that does so little that a call would cost more: LLVM merges it into its callers."""
    return kernel(function, forceinline=True)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Paste a function into its callers, which can then hand it a kernel and still be cached."""
    return cast(F, numba.njit(inline="always")(function))
