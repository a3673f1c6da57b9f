"""Timing the peers, each in its own environment, and the yardstick that stands in for the rest."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import dsge
import numpy as np
from measures import REPEATS

YARDSTICK_SECONDS = 0.79
ONE_THREAD = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
READ = "import pandas as pd; d = pd.read_csv({!r}, index_col=0, parse_dates=True).iloc[:244, :3];"
OUR_FIRST = "import cultivars as cv; cv.BVAR(d, order=4).fit(5000).forecast(8)"
PEER_FIRST = (
    "import impulso as i; i.ConjugateVAR(lags=4, prior=i.NIWPrior(), draws=5000)"
    ".fit(i.VARData.from_df(d, endog=list(d))).forecast(8)"
)


@dataclass
class Beside:
    """A machine's speed drifts, so each peer is timed when its row is reached."""

    data: str
    peers: str | None
    rscript: str | None
    geconpy: str | None
    dynare: str | None

    def figure(self, peer, key):
        """None for a peer that is not installed."""
        if peer == "impulso" and self.peers and key == "process":
            return process_seconds(self.peers, self.data, PEER_FIRST)
        if peer in ("impulso", "nutpie", "bambi") and self.peers:
            return figures(self.peers, "peers.py", self.data, key.split()[-1])[key]
        if peer == "stochvol" and self.rscript:
            return figures(self.rscript, "stochvol.R", self.data, key)
        if peer == "gEconpy" and self.geconpy:
            return figures(self.geconpy, "geconpy_peer.py", self.data)[key]
        if peer == "Dynare" and self.dynare:
            return dsge.dynare_speed(self.dynare, self.data)
        return None


@cache
def figures(interpreter, script, *arguments):
    command = [interpreter, Path(__file__).with_name(script), *arguments]
    output = subprocess.run(command, env=ONE_THREAD, capture_output=True, text=True)
    if output.returncode:
        sys.exit(f"{script} failed:\n{output.stderr}")
    return json.loads(output.stdout.splitlines()[-1])


def process_seconds(python, folder, script):
    """Wall time from a new process to its first forecast, with caches warm."""
    command = [python, "-c", READ.format(str(Path(folder) / "us_levels.csv")) + script]
    times = []
    for _ in range(REPEATS + 1):
        began = time.perf_counter()
        subprocess.run(command, env=ONE_THREAD, check=True)
        times.append(time.perf_counter() - began)
    return float(np.median(times[1:]))


def yardstick():
    rng, out, began = np.random.default_rng(0), np.empty(100_000), time.process_time()
    for _ in range(1000):
        rng.standard_normal(out=out)
    return time.process_time() - began
