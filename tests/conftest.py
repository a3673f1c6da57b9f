import matplotlib
import matplotlib.pyplot as plt
import pytest

matplotlib.use("Agg")
pytest.register_assert_rewrite("montecarlo", "var_blocks")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")
