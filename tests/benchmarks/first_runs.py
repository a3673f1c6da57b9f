"""Wall seconds of a new process, with every cache on disk empty and then full.

python tests/benchmarks/first_runs.py [PART_OF_A_NAME]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from simulated import print_table

START = "import cultivars as cv; data = cv.load_example('us_macro'); "
FORMULA = "tbill_rate ~ inflation"
KEYNESIAN = (
    f"import sys; sys.path.append({str(Path(__file__).parent)!r}); import simulated; "
    "simulated.keynesian(simulated.keynesian_data(100, 3)).fit(1000).forecast()"
)


def python(code):
    return ["-c", START + code]


def command(*arguments):
    return ["-m", "cultivars", *arguments, "--example", "us_macro", "--out", "out", "--seed", "0"]


RUNS = {
    "`BVAR`": python("cv.BVAR(data, order=4).fit().forecast()"),
    "`cultivars forecast --model conjugate`": command("forecast", "--model", "conjugate"),
    "`cultivars forecast`": command("forecast"),
    "`GibbsBVAR`": python("cv.GibbsBVAR(data, order=4).fit().forecast()"),
    "`HierarchicalBVAR`": python("cv.HierarchicalBVAR(data, order=4).fit().forecast()"),
    "`SV`": python("cv.SV(data.gdp_growth).fit().forecast()"),
    "`TVPVARSV`, 1,000 iterations": python("cv.TVPVARSV(data, order=1).fit(1000).forecast()"),
    "`PerturbationDSGE`, 1,000 iterations": python(KEYNESIAN),
    "`StudentTRegression`, by NUTS": python(
        f"cv.StudentTRegression.from_formula({FORMULA!r}, data).fit()"
    ),
    "`StudentBVAR`, by Gibbs and NUTS": python("cv.StudentBVAR(data, order=2).fit().forecast()"),
    "`pm.sample` on a `BVAR`": python(
        "import pymc as pm; pm.sample(model=cv.BVAR(data, order=4).build())"
    ),
}


def cold_and_warm(arguments):
    with tempfile.TemporaryDirectory() as folder:
        caches = {"NUMBA_CACHE_DIR": folder, "MPLCONFIGDIR": folder}
        caches["PYTENSOR_FLAGS"] = f"base_compiledir={folder}"
        settings = {"cwd": folder, "env": os.environ | caches, "capture_output": True}
        for _ in range(2):
            began = time.perf_counter()
            subprocess.run([sys.executable, *arguments], check=True, **settings)
            yield f"{time.perf_counter() - began:.1f}"


def main(wanted=""):
    rows = ([name, *cold_and_warm(run)] for name, run in RUNS.items() if wanted in name)
    print_table(["Fit and forecast", "First run", "Later runs"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
