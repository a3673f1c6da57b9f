"""Compiling is announced, and its code finds a place even with no folder of ours to write in."""

import os
import subprocess
import sys

import pytest

KERNEL = "from cultivars.kernels.compiler import kernel\n@kernel\ndef f(): return 7\n"
SCRIPT = "from installed import f; print(f(), sum(f.stats.cache_hits.values()))"


@pytest.fixture
def run(tmp_path):
    """A file stands where each cache folder would go, since root would ignore a permission."""
    (tmp_path / "installed.py").write_text(KERNEL)
    (blocked := tmp_path / "__pycache__").touch()
    places = {"HOME": blocked, "XDG_CACHE_HOME": blocked, "TMPDIR": tmp_path, "NUMBA_CACHE_DIR": ""}
    settings = {"cwd": tmp_path, "env": os.environ | places, "capture_output": True, "text": True}
    return lambda: subprocess.run([sys.executable, "-c", SCRIPT], **settings)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / f"cultivars-{os.getuid()}"


def test_the_second_run_is_warm_without_a_home(run, folder):
    assert [run().stdout, run().stdout] == ["7 0\n", "7 1\n"]
    assert any(folder.iterdir()) and folder.stat().st_mode & 0o777 == 0o700


def test_a_folder_that_others_can_write_is_refused(run, folder):
    folder.mkdir()
    folder.chmod(0o777)
    assert "Set NUMBA_CACHE_DIR" in run().stderr
    assert not any(folder.iterdir())


def test_compiling_is_announced_once_and_only_when_it_happens(tmp_path):
    script = (
        "import numba, numpy; from cultivars.kernels import linalg\n"
        "numba.njit(eval('lambda: 1', {}))()\n"  # of no module, like some of PyTensor's
        "linalg.sum_of_squares(numpy.ones(2)), linalg.sum_of_logs(numpy.ones(2))"
    )
    settings = {"env": os.environ | {"NUMBA_CACHE_DIR": tmp_path}, "capture_output": True}
    runs = [subprocess.run([sys.executable, "-c", script], check=True, **settings) for _ in "12"]
    assert [(run.stdout, run.stderr.count(b"Compiling")) for run in runs] == [(b"", 1), (b"", 0)]
