import gc
import os

import matplotlib
import matplotlib.pyplot as plt
import pytest

matplotlib.use("Agg")
pytest.register_assert_rewrite("montecarlo", "var_blocks")

# Workers fill the cores already, so idle BLAS threads would only spin. They inherit this.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(100_000, 20, 20)  # compilers leave millions of objects for each pass to visit


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")
