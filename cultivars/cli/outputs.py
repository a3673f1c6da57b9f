"""Printing what a command found, and writing its files: all of them, or none."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd
import typer

from cultivars.exceptions import SpecificationError
from cultivars.plots.labels import printable
from cultivars.report.document import Chart, Document
from cultivars.report.spreadsheet import csv_bytes
from cultivars.report.terminal import show

FIT, REPORT = "fit.nc", "report.html"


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

    @classmethod
    def checked(cls, folder: Path | None, names: Sequence[str], source: Path | None) -> Self | None:
        """Refuse a folder that cannot take the files `names`, before any time goes on a fit."""
        if folder is None:
            return None
        destination = cls(folder)
        try:
            fault = destination._fault(names, source)
        except OSError as error:
            fault = error.strerror
        if fault:
            raise destination._refusal(fault)
        return destination

    def write(self, contents: dict[str, bytes], fit: Any) -> None:
        """Earlier files are replaced only once every new one is written."""
        from cultivars.sampling.storage import replacing

        new_folders = self._missing_folders()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with ExitStack() as stack:
                for name, content in contents.items():
                    stack.enter_context(replacing(self.folder / name)).write_bytes(content)
                fit.save(stack.enter_context(replacing(self.folder / FIT)))
        except OSError as error:
            raise self._refusal(error.strerror or str(error)) from None
        finally:
            for folder in new_folders:
                with suppress(OSError):  # only a folder that is still empty goes
                    folder.rmdir()

    def _missing_folders(self) -> list[Path]:
        folder = self.folder.resolve()
        return [path for path in (folder, *folder.parents) if not path.exists()]

    def _fault(self, names: Sequence[str], source: Path | None) -> str | None:
        missing = self._missing_folders()
        nearest = missing[-1].parent if missing else self.folder
        if not nearest.is_dir():
            return f"{nearest} is a file, not a folder"
        if not os.access(nearest, os.W_OK | os.X_OK):
            return f"{nearest} is not writable"
        for target in filter(Path.exists, (self.folder / name for name in names)):
            if not target.is_file():
                return f"{target} exists, and is not a file"
            if source and source.exists() and target.samefile(source):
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
    destination.write(contents, findings.fit)
    show(findings.document)
    typer.echo("\n" + printable(f"Wrote {', '.join(contents)} and {FIT} to {destination.folder}"))


def _rendered(findings: Findings, warnings: Sequence[str]) -> dict[str, bytes]:
    import matplotlib

    matplotlib.use("agg")  # needs no display
    from cultivars.report.images import png_bytes
    from cultivars.report.page import page_bytes

    page = page_bytes(findings.document, warnings)  # before any warning about the PNG's fonts
    tables = {name: csv_bytes(table) for name, table in findings.tables.items()}
    charts = {name: png_bytes(chart) for name, chart in findings.charts.items()}
    return tables | charts | {REPORT: page}
