"""The command line."""

import gc
import io
import sys

from cultivars.cli.app import app


def main() -> None:
    gc.set_threshold(100_000)  # importing and compiling make many objects, and little garbage
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a name may not fit the terminal's encoding
            stream.reconfigure(errors="backslashreplace")
    app(prog_name="cultivars")
