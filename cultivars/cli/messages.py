"""Errors and warnings as plain lines on standard error."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from cultivars.exceptions import CultivarsError, CultivarsWarning

# The library words its remedies for Python. These say the same to someone who has only a file.
_REWORDINGS = {
    r" of (y|data)(?= (is|are|has|holds|follows) )": "",
    r"^y (?=has|skips|needs)": "The file ",
    r"and y has (\d+)\..*": r"and there are \1. Supply more rows.",
    r"pass only the rows on one side": "keep the rows on one side with --start or --end",
    r"to that of y\b": "to that of the data",
    r"pass them without their dates": "delete the date column",
    r"pass only a stretch of complete rows": "leave the row out with --start or --end",
    r"(?<=[Ll]eave it out)(, or pass it as exog|; trend=.*the index)?\.": " with --columns.",
    r", or (use a proper prior, |use a tighter prior|give the prior scales=).*": ".",
    r"Use a proper prior, .*": "Use more rows that vary, or fewer regressors.",
    r", or say which line you mean .*": ".",
    r"Run longer, as in .*": "Treat the results as rough, and try a simpler model.",
    r"Look at the chains one by one.*": "The data may hold two groups: model them.",
    r"symbols in backticks\.": "symbols in backticks, and the formula in single quotes.",
    r"Use StudentBVAR, which .*": "Use --model auto or student, which discount such dates.",
    r"(?:Column \")?conditions\[('.*?')\](?:\" of the scenario)?": r"column \1",
    r": conditions names": ": The file names",
    r"ask for more steps|Give one for each, with NaN .*free": "raise --steps",
    r" For none, use forecast\(\)\.": "",
    r"^Glyph \d+ .*": "The chart's font lacks some characters of the column names.",
}


@contextmanager
def reporting() -> Iterator[list[str]]:
    """Show each warning once, and list it. An error ends the program with status 1."""
    shown: list[str] = []

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if (line := _reworded(message)) not in shown:
            shown.append(line)
            typer.echo(f"Warning: {line}", err=True)

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", CultivarsWarning)
            warnings.showwarning = show
            yield shown
    except CultivarsError as error:
        raise _stop(f"Error: {_reworded(error)}", 1) from None
    except MemoryError:
        raise _stop("Error: Out of memory. Use fewer columns, rows or steps.", 1) from None
    except KeyboardInterrupt:
        raise _stop("Interrupted.", 130) from None


def _stop(line: str, status: int) -> typer.Exit:
    typer.echo(line, err=True)
    return typer.Exit(status)


def _reworded(message: object) -> str:
    from cultivars.plots.labels import printable

    line = str(message).strip().replace("\n", " ")
    for pattern, replacement in _REWORDINGS.items():
        line = re.sub(pattern, replacement, line)
    return printable(line)
