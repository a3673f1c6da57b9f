"""Printing what a command found, and writing its files: all of them, or none."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Self

import pandas as pd
import typer

from cultivars.exceptions import SpecificationError
from cultivars.plots.labels import printable
from cultivars.report.document import Chart, Document
from cultivars.report.spreadsheet import csv_bytes
from cultivars.report.terminal import show

FIT, REPORT, BACKTEST = "fit.nc", "report.html", "backtest.csv"
_BACKTEST_HEADER = b"kind,horizon,series,model,"


@dataclass(frozen=True)
class Findings:
    """What is shown, and what is saved beside it, by file name."""

    document: Document
    tables: dict[str, pd.DataFrame]
    charts: dict[str, Chart]
    fit: Any


@dataclass(frozen=True)
class Destination:
    folder: Path
    source: Path | None

    @classmethod
    def checked(cls, folder: Path | None, names: Sequence[str], source: Path | None) -> Self | None:
        """Refuse a folder that cannot take the files `names`, before any time goes on a fit."""
        if folder is None:
            return None
        destination = cls(folder, source)
        try:
            fault = destination._fault(names)
        except OSError as error:
            fault = error.strerror
        if fault:
            raise destination._refusal(fault)
        return destination

    def write(self, contents: dict[str, bytes], fit: Any) -> Path | None:
        """Earlier files are replaced only once every new one is written.

        Returns where an earlier run's backtest was moved to, if this run has none to replace it.
        """
        from cultivars.sampling.storage import replacing

        new_folders = self._missing_folders()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with ExitStack() as stack:
                for name, content in contents.items():
                    stack.enter_context(replacing(self.folder / name)).write_bytes(content)
                fit.save(stack.enter_context(replacing(self.folder / FIT)))
                return None if BACKTEST in contents else self._set_backtest_aside()
        except OSError as error:
            raise self._refusal(error.strerror or str(error)) from None
        finally:
            for folder in new_folders:
                with suppress(OSError):  # only a folder that is still empty goes
                    folder.rmdir()

    def _set_backtest_aside(self) -> Path | None:
        """Its report is about to be replaced. A user's own file of that name is left alone."""
        table = self.folder / BACKTEST
        if not (table.is_file() and os.access(table, os.R_OK)) or self._is_source(table):
            return None
        with table.open("rb") as file:
            if file.read(len(_BACKTEST_HEADER)) != _BACKTEST_HEADER:
                return None
        names = (table.with_stem(f"earlier-backtest-{n}") for n in count(1))
        return table.rename(next(name for name in names if not os.path.lexists(name)))

    def _is_source(self, path: Path) -> bool:
        return self.source is not None and self.source.exists() and path.samefile(self.source)

    def _missing_folders(self) -> list[Path]:
        folder = self.folder.resolve()
        return [path for path in (folder, *folder.parents) if not path.exists()]

    def _fault(self, names: Sequence[str]) -> str | None:
        missing = self._missing_folders()
        nearest = missing[-1].parent if missing else self.folder
        if not nearest.is_dir():
            return f"{nearest} is a file, not a folder"
        if not os.access(nearest, os.W_OK | os.X_OK):
            return f"{nearest} is not writable"
        for target in filter(Path.exists, (self.folder / name for name in names)):
            if not target.is_file():
                return f"{target} exists, and is not a file"
            if self._is_source(target):
                return f"{target.name} would overwrite the input file"
        return None

    def _refusal(self, fault: str) -> SpecificationError:
        return SpecificationError(f"Cannot write to {self.folder}: {fault}. Choose another --out.")


def publish(findings: Findings, destination: Destination | None, warnings: Sequence[str]) -> None:
    """Files come first, so that a run that fails prints no result."""
    if destination is None:
        show(findings.document)
        return
    contents = _rendered(findings, warnings)
    moved = destination.write(contents, findings.fit)
    show(findings.document)
    typer.echo("\n" + printable(f"Wrote {', '.join(contents)} and {FIT} to {destination.folder}"))
    if moved:
        typer.echo(f"An earlier run's {BACKTEST} is now {moved.name}.")


def _rendered(findings: Findings, warnings: Sequence[str]) -> dict[str, bytes]:
    import matplotlib

    matplotlib.use("agg")  # needs no display
    from cultivars.report.images import png_bytes
    from cultivars.report.page import page_bytes

    page = page_bytes(findings.document, warnings)  # before any warning about the PNG's fonts
    tables = {name: csv_bytes(table) for name, table in findings.tables.items()}
    charts = {name: png_bytes(chart) for name, chart in findings.charts.items()}
    return tables | charts | {REPORT: page}
