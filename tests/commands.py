"""Running the command line in this process, and reading what it prints."""

import re

import numpy as np
from typer.testing import CliRunner

from cultivars.cli.app import app


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def succeed(*arguments):
    """Standard output of a run that must end well and warn of nothing."""
    result = invoke(*arguments)
    assert (result.exit_code, result.stderr) == (0, ""), result.stderr
    return result.stdout


def refuse(*arguments):
    """Standard error of a run that must fail and print no result."""
    result = invoke(*arguments)
    assert result.exit_code in (1, 2)
    assert result.stdout == ""
    return result.stderr


def prose(text):
    return " ".join(text.split())


def printed_rows(text, label):
    """The numbers on each line that starts with the pattern `label`."""
    rows = re.findall(rf"^(?:{label})((?: +-?\d[-+\d.e]*)+)$", text, re.MULTILINE)
    return np.array([row.split() for row in rows], dtype=float)
