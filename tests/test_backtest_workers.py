"""Backtests in other processes, and runs that stop and resume."""

import functools
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from samples import quarterly, running_example

from cultivars.exceptions import (
    ConvergenceWarning,
    CultivarsError,
    DataError,
    SpecificationError,
    warn,
)
from cultivars.forecast import Backtest
from cultivars.forecast.checkpoint import Checkpoint
from cultivars.forecast.fingerprint import fingerprint
from cultivars.multivariate.large_dim.bayesian import BVAR

FRAME = quarterly(running_example())


def backtest(before=lambda n: None, order=1, y=FRAME, **settings):
    """`before` is told the number of training rows. Closures reach workers by value."""

    def fit(rows):
        before(len(rows))
        return BVAR(rows, order=order).fit(n_draws=100, seed=0)

    return Backtest(y, fit, **{"start": 144, "horizons": 2} | settings)


def failing_at(row):
    return lambda n: 1 / (n - row)


def warning_at(row):
    return lambda n: n == row and warn("Stuck.", ConvergenceWarning)


def assert_same(one, other):
    assert one.origins.equals(other.origins)
    np.testing.assert_equal(one.scores.arrays, other.scores.arrays)


@pytest.fixture(scope="module")
def serial():
    return backtest().run(seed=0)


def check_workers(serial, **workers):
    with pytest.warns(ConvergenceWarning, match="^At origin 2027Q3: Stuck.$"):
        assert_same(backtest(warning_at(150)).run(seed=0, **workers), serial)
    with pytest.raises(CultivarsError, match="origin 2027Q3 with ZeroDivisionError: division"):
        backtest(failing_at(150)).run(seed=0, **workers)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_joblib_equals_serial(serial, backend):
    with joblib.parallel_config(backend):
        check_workers(serial, n_jobs=2)


def test_a_seed_matters(serial):
    assert (backtest().run(seed=1).losses("crps") != serial.losses("crps")).all()


def test_a_cluster_that_loses_a_worker_equals_serial(serial, tmp_path):
    marker, this_process = tmp_path / "killed", os.getpid()

    def kill_own_worker_once(n):
        if n == 151 and not marker.exists() and os.getpid() != this_process:
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)

    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=2,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path,
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        run = backtest(kill_own_worker_once).run(seed=0, client=client, checkpoint=tmp_path / "c")
        assert marker.exists()
        assert_same(run, serial)
        check_workers(serial, client=client)


@pytest.mark.parametrize("workers", [{"n_jobs": 0}, {"client": "a"}, {"n_jobs": 2, "client": "a"}])
def test_bad_workers_are_refused(workers):
    with pytest.raises(SpecificationError, match=r"n_jobs|client"):
        backtest().run(**workers)


SCRIPT = """
import os, signal, sys
import numpy as np
from cultivars.forecast import Backtest

class Noise:
    tags = {"a", "b", "c"}

    def __init__(self, rows):
        print(len(rows), flush=True)
        if str(len(rows)) == os.getenv("LAST"):
            os.kill(os.getpid(), signal.SIGKILL)

    def forecast_paths(self, steps, *, seed):
        return np.random.default_rng(seed).standard_normal((50, steps, 1))

Backtest(np.arange(10.0), lambda rows: Noise(rows), start=4).run(checkpoint=sys.argv[1])
"""


def test_a_killed_run_resumes_in_a_new_process(tmp_path):
    script, path = tmp_path / "script.py", tmp_path / "checkpoint"
    script.write_text(SCRIPT)

    def run(last):
        environment = os.environ | {"LAST": last, "PYTHONHASHSEED": last}
        command = [sys.executable, script, path]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    killed = run("7")
    assert (killed.returncode, killed.stdout.split()) == (-signal.SIGKILL, ["4", "5", "6", "7"])
    resumed = run("99")
    assert (resumed.returncode, resumed.stdout.split()) == (0, ["7", "8", "9"]), resumed.stderr
    assert sorted(Checkpoint(path).finished) == [4, 5, 6, 7, 8, 9]


def test_a_failed_run_resumes_with_a_mended_fit_and_the_first_seed(serial, tmp_path):
    path, fitted = tmp_path / "checkpoint", []
    with pytest.raises(CultivarsError, match="2027Q3") as failure:
        backtest(failing_at(150)).run(seed=0, checkpoint=path)
    assert isinstance(failure.value.__cause__, ZeroDivisionError)
    assert_same(backtest(fitted.append).run(checkpoint=path), serial)
    assert fitted == list(range(149, 159))  # the last finished origin is checked


def test_a_checkpoint_keeps_warnings(tmp_path):
    for _ in range(2):
        with pytest.warns(ConvergenceWarning, match="2027Q3"):
            backtest(warning_at(150)).run(checkpoint=tmp_path / "checkpoint")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": FRAME + 1e-9}, "different data"),
        ({"y": FRAME.set_axis(FRAME.index + 4)}, "different data"),
        ({"exog": np.arange(160.0)}, "different exog"),
        ({"start": 157}, "different start"),
        ({"step": 2}, "different step"),
        ({"horizons": 1}, "different horizons"),
        ({"scheme": "rolling"}, "different scheme"),
        ({"seed": 1}, "different seed"),
        ({"order": 2}, "different fit"),
    ],
)
def test_another_runs_checkpoint_is_refused_and_kept(change, message, tmp_path):
    path, settings = tmp_path / "checkpoint", {"start": 156, "seed": 0} | change
    backtest(start=156).run(seed=0, checkpoint=path)
    content, seed = path.read_bytes(), settings.pop("seed")
    with pytest.raises(SpecificationError, match=message):
        backtest(**settings).run(seed=seed, checkpoint=path)
    assert path.read_bytes() == content


def test_other_files_are_refused_and_kept(tmp_path):
    text, database = tmp_path / "data.csv", tmp_path / "data.db"
    FRAME.to_csv(text)
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("CREATE TABLE prices (price)")
    for path in (text, database):
        content = path.read_bytes()
        with pytest.raises(DataError, match="checkpoint"):
            backtest().run(checkpoint=path)
        assert path.read_bytes() == content
    with pytest.raises(FileNotFoundError, match="folder"):
        backtest().run(checkpoint=tmp_path / "missing" / "checkpoint")


@dataclass
class Fitter:
    order: int

    def fit(self, rows):
        return BVAR(rows, order=self.order)


def through_a_global(order):
    namespace = {"ORDER": order, "BVAR": BVAR}
    exec("def lags(): return ORDER\ndef fit(rows): return BVAR(rows, order=lags())", namespace)
    return namespace["fit"]


@pytest.mark.parametrize(
    "make",
    [
        lambda order: lambda rows: BVAR(rows, order=order),
        lambda order: lambda rows, p=order: BVAR(rows, order=p),
        lambda order: eval(f"lambda rows: BVAR(rows, order={order})"),
        lambda order: functools.partial(BVAR, order=order),
        lambda order: functools.cache(lambda: order),
        lambda order: Fitter(order).fit,
        lambda order: lambda rows, weights=FRAME * order: weights,
        through_a_global,
    ],
)
def test_a_fingerprint_follows_what_a_function_uses(make):
    assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(2))
