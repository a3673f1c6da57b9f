"""The notebooks and the manual's examples run."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if EXAMPLE.search(page.read_text(encoding="utf-8"))
]
FINDINGS = {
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


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_page(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = EXAMPLE.findall(path.read_text(encoding="utf-8"))
    exec(compile("\n".join(examples), path.name, "exec"), {"__name__": "example"})
