"""The notebooks and the manual's examples run, and its site builds."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import cultivars as cv

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if EXAMPLE.search(page.read_text(encoding="utf-8"))
]
FINDINGS = {
    "dsge_against_bvar": "Stacking of 2 models",
    "student_t_regression": "13 of 14 series favour Student-t errors",
    "nuts_against_gibbs": "gibbs Converged",
    "extending_in_pymc": "HandoverWarning",
    "volatility_and_drift": "The better model is BVARSV",
    "monetary_policy": "Conditional forecast: 4,000 paths of 8 steps",
    "bayesian_workflow": "kurtosis[inflation]",
}


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    assert FINDINGS[path.stem] in str([cell.get("outputs") for cell in notebook.cells])


def test_site_builds_without_warnings_and_has_every_public_name(tmp_path):
    command = [sys.executable, "-m", "sphinx", "-W", "-q", ROOT / "docs", tmp_path]
    build = subprocess.run(command, capture_output=True, text=True)
    assert build.returncode == 0, build.stderr
    entries = re.findall(r'id="cultivars\.(\w+)"', (tmp_path / "api.html").read_text("utf-8"))
    assert set(entries) == {name for name in cv.__all__ if not inspect.ismodule(getattr(cv, name))}
    assert "<math" in (tmp_path / "volatility.html").read_text("utf-8")


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_page(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = EXAMPLE.findall(path.read_text(encoding="utf-8"))
    exec(compile("\n".join(examples), path.name, "exec"), {"__name__": "example"})
