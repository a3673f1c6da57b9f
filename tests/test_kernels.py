"""The hand-written numerics, against SciPy and NumPy."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from montecarlo import FALSE_ALARM, assert_mean
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

import cultivars as cv
from cultivars.kernels import linalg, normals, student, tails, variates
from cultivars.kernels.threads import serial_blas

SCALE = np.array([[2.0, 0.5, -0.8], [0.5, 1.0, 0.3], [-0.8, 0.3, 3.0]])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_normals_in_narrow_bins_and_in_the_tails(rng):
    draws, edges = np.empty(20_000_000), np.r_[-np.inf, np.linspace(-4.2, 4.2, 841), np.inf]
    normals.fill_normal(rng, draws)
    expected = len(draws) * np.diff(stats.norm.cdf(edges))
    assert stats.chisquare(np.histogram(draws, edges)[0], expected).pvalue > FALSE_ALARM
    beyond = np.abs(draws[np.abs(draws) > 3.7])
    assert stats.kstest(beyond, stats.truncnorm(3.7, np.inf).cdf).pvalue > FALSE_ALARM


@pytest.mark.parametrize("shape", [0.3, 1.0, 2.5, 1e5])
def test_gamma(rng, shape):
    draws = np.empty(200_000)
    variates.fill_gamma(rng, shape, draws)
    assert stats.kstest(draws, stats.gamma(shape).cdf).pvalue > FALSE_ALARM


def test_index(rng):
    weights = np.array([-np.inf, np.log(0.2), np.log(0.8), -np.inf]) - 1e4
    draws = [variates.draw_index(rng, weights.copy()) for _ in range(5000)]
    assert set(draws) == {1, 2}
    assert_mean([draws], 1.8)


def test_inverse_wishart_with_fractional_degrees_of_freedom(rng):
    root = np.linalg.cholesky(SCALE)
    roots = np.array([variates.draw_inverse_wishart_root(rng, root, 3.5) for _ in range(20_000)])
    expected = stats.invwishart.rvs(3.5, SCALE, 20_000, random_state=rng)
    pvalues = stats.ks_2samp(roots @ roots.mT, expected).pvalue
    assert pvalues.min() > FALSE_ALARM / 6


def test_cholesky_refuses_a_singular_matrix():
    lower = np.zeros((3, 3))
    linalg.cholesky(SCALE, lower)
    np.testing.assert_allclose(lower, np.linalg.cholesky(SCALE))
    with pytest.raises(cv.NumericalError, match="not positive definite"):
        linalg.cholesky(np.ones((3, 3)), lower)


@pytest.mark.parametrize("rows", [2, 10_000])
def test_products_across_blocks_of_rows(rng, rows):
    data, weights = rng.standard_normal((rows, 4)), rng.random(rows)
    factor = linalg.triangular_factor(data[:, :3], data[:, 3:])
    np.testing.assert_allclose(factor.T @ factor, data.T @ data, atol=1e-9)
    np.testing.assert_array_equal(factor, np.triu(factor))
    np.testing.assert_allclose(
        student.weighted_cross_products(data, weights), data.T * weights @ data
    )


def test_the_product_of_many_terms_does_not_overflow(rng):
    errors, grid = np.r_[rng.standard_cauchy(50_000), 1e70], np.array([1.0, 4.0, 40.0])
    prior = tails.tail_prior(len(errors), 0, 0, grid)
    ours = tails.log_density_on_curve(errors**2, 1.0, grid, prior.offsets, 0.0, 1)
    expected = stats.t.logpdf(errors[:, None], grid, scale=grid / (grid + 1)).sum(axis=0)
    np.testing.assert_allclose(np.diff(ours), np.diff(expected), rtol=1e-9)


def test_nu_never_lands_on_its_lower_bound(rng):
    """From a poor start the slice is wide enough to reach values that round to the bound."""
    prior = tails.tail_prior(200, 0, 0, shape=2, rate=0.1, lower=1)
    squares = 1e6 * rng.standard_cauchy(200) ** 2
    assert min(tails.draw_nu(rng, squares, 20.0, 1.0, prior)[0] for _ in range(200)) > 1


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def blas_threads_when_limited():
    with serial_blas:
        with serial_blas:
            pass
        return blas_threads()


def test_any_thread_can_limit_blas_and_the_limit_is_restored(request):
    request.addfinalizer(threadpool_limits(2).restore_original_limits)
    with ThreadPoolExecutor(1) as pool:
        assert blas_threads_when_limited() == pool.submit(blas_threads_when_limited).result() == {1}
        assert blas_threads() == {2}


def test_editing_a_callee_in_another_file_refreshes_the_cache(tmp_path):
    package = tmp_path / "cultivars"
    shutil.copytree(Path(cv.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    header = "from cultivars.kernels.compiler import kernel\n"
    (package / "kernels/caller.py").write_text(
        f"{header}from cultivars.kernels.callee import g\n@kernel\ndef f(): return g()\n"
    )
    script = "from cultivars.kernels.caller import f; print(f(), sum(f.stats.cache_hits.values()))"
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}

    def run():
        command = [sys.executable, "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    (package / "kernels/callee.py").write_text(f"{header}@kernel\ndef g(): return 1\n")
    assert [run(), run()] == ["1 0", "1 1"]
    (package / "kernels/callee.py").write_text(f"{header}@kernel\ndef g(): return 2\n")
    assert run() == "2 0"
