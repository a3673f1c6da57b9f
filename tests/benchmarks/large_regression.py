"""Time and peak memory of the t regression by Gibbs, on 20 columns and ever more rows."""

import resource
import time

import numpy as np

import cultivars as cv

ITERATIONS = 200

print("| Rows | Seconds | Microseconds a row and iteration | Peak memory | Largest error in beta |")
print("|---|---|---|---|---|")
for rows in (1000, 10_000, 100_000, 1_000_000):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, 20))
    y = x.sum(axis=1) + rng.standard_t(4, rows)
    began = time.perf_counter()
    fit = cv.StudentTRegression(y, x, nu=cv.NuGrid()).fit(ITERATIONS, seed=0)
    elapsed = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts KiB
    if rows > 1000:  # the first fit loads the compiled code
        print(
            f"| {rows:,} | {elapsed:.2f} | {1e6 * elapsed / rows / ITERATIONS:.3f} "
            f"| {peak:.2f} GB | {np.abs(fit.coefficients - 1).max():.4f} |"
        )
