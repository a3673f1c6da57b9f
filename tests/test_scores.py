"""Scores of one forecast, and fan charts."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from montecarlo import assert_mean
from samples import quarterly, running_example
from scipy import stats
from scipy.spatial.distance import pdist

from cultivars.exceptions import DataError, NumericalError, SpecificationError
from cultivars.forecast import DensityScore, fan_chart
from cultivars.multivariate.large_dim.bayesian import BVAR


def normal_grid(n):
    return stats.norm.ppf((np.arange(n) + 0.5) / n)


def test_scores_of_a_standard_normal():
    outcomes, n = np.array([0.0, 3.0]), 100_000
    scores = DensityScore(np.tile(normal_grid(n)[:, None], 2), outcomes).compute()
    levels = np.array([[0.05], [0.16], [0.5], [0.84], [0.95]])
    gaps = outcomes - stats.norm.ppf(levels)
    pinball = np.maximum(levels * gaps, (levels - 1) * gaps).mean(axis=0)
    close = {"abs": 1e-4}
    assert scores.crps == pytest.approx([0.2337, 2.4366], **close)
    assert scores.pit == pytest.approx(stats.norm.cdf(outcomes), **close)
    assert scores.pinball == pytest.approx(pinball, **close)
    assert scores.log_score == pytest.approx(-stats.norm.logpdf(outcomes), **close)


def test_squared_error_is_of_the_mean_and_absolute_error_of_the_median():
    scores = DensityScore([0.0, 1.0, 8.0], 1.0).compute()
    assert (scores.squared, scores.absolute, scores.pit) == (4, 0, 0.5)


def test_crps_and_energy_are_unbiased_with_few_draws():
    paths = np.random.default_rng(0).standard_normal((4, 20_000, 2))
    scores = DensityScore(paths, np.zeros((20_000, 2))).compute()
    assert_mean(scores.crps[None], 0.23369)
    assert_mean(scores.energy[None], stats.chi.mean(2) * (1 - np.sqrt(2) / 2))


def test_energy_does_not_depend_on_draws_coming_in_groups():
    rng = np.random.default_rng(0)
    paths = rng.standard_normal((2000, 3)) + np.repeat([[-4.0], [4.0]], 1000, axis=0)
    distances = pdist(paths)
    full = np.linalg.norm(paths - 1, axis=1).mean() - distances.mean() / 2
    error = distances.std() / 2 / np.sqrt(len(paths))
    assert DensityScore(paths, np.ones(3)).compute().energy == pytest.approx(full, abs=4 * error)


def test_memory_grows_linearly_with_the_draws():
    paths = np.random.default_rng(0).standard_normal((5000, 2, 3))
    DensityScore(paths[:10], paths[0]).compute()
    tracemalloc.start()
    DensityScore(paths, paths[0]).compute()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * paths.nbytes


def test_log_score_of_paths_is_that_of_a_fitted_normal():
    rng = np.random.default_rng(0)
    paths, outcomes = rng.standard_normal((300, 2, 3)) @ rng.random((3, 3)), rng.random((2, 3))
    scores = DensityScore(paths, outcomes).compute()
    assert scores.log_method == "normal fit to the paths"
    for step, draws in enumerate(paths.swapaxes(0, 1)):
        fitted = stats.multivariate_normal(draws.mean(axis=0), np.cov(draws.T))
        assert scores.joint_log_score[step] == pytest.approx(-fitted.logpdf(outcomes[step]))
    each = stats.norm.logpdf(outcomes, paths.mean(axis=0), paths.std(axis=0, ddof=1))
    np.testing.assert_allclose(scores.log_score, -each)


def test_an_outcome_five_sd_out_with_200_draws():
    assert DensityScore(normal_grid(200), 5.0).compute().log_score == pytest.approx(13.4, abs=0.05)


def test_paths_without_a_density_keep_their_other_scores():
    z = normal_grid(50)
    collinear = DensityScore(np.column_stack([z, 2 * z]), [0, 1]).compute()
    constant = DensityScore(np.full((50, 1), 0.1), [1.1]).compute()
    assert np.isfinite(collinear.losses("log")).all()
    assert constant.losses("crps") == pytest.approx(1)
    for scores, joint in ((collinear, True), (constant, False), (constant, True)):
        with pytest.raises(NumericalError, match="log_predictive"):
            scores.losses("log", joint=joint)


@pytest.mark.parametrize(
    ("paths", "realized", "message"),
    [
        (np.ones((9, 2, 3)), np.ones((3, 2)), "shape"),
        (np.ones((1, 2, 3)), np.ones((2, 3)), "two draws"),
        (np.full((9, 2), np.nan), np.ones(2), "paths is missing"),
        (np.ones((9, 2)), [1, np.inf], r"realized is missing or infinite at \[1\]"),
        ("paths", 1.0, "array of numbers"),
    ],
)
def test_bad_draws_and_outcomes_are_refused(paths, realized, message):
    with pytest.raises(DataError, match=message):
        DensityScore(paths, realized)


@pytest.fixture(scope="module")
def result():
    return BVAR(quarterly(running_example())[:150], order=1).fit(n_draws=400, seed=0)


def test_a_result_is_scored_by_its_own_density(result):
    future = quarterly(running_example())[150:153]
    scores = DensityScore(result, future[["s1", "s0"]], seed=0).compute()
    assert scores.log_method == "predictive density"
    np.testing.assert_array_equal(scores.log_score, -result.log_predictive(future)[0])


def test_fan_bands_are_nested_quantiles():
    paths = np.random.default_rng(0).standard_normal((500, 4, 2)).cumsum(axis=1)
    figure = fan_chart(paths, bands=(0.5, 0.9), names=["a", "b"])
    assert [ax.get_title(loc="left") for ax in figure.axes] == ["a", "b"]
    for band, tail in zip(figure.axes[1].collections, (0.05, 0.25), strict=True):
        x, y = band.get_paths()[0].vertices.T
        edges = y[x == 3].min(), y[x == 3].max()
        np.testing.assert_allclose(edges, np.quantile(paths[:, 2, 1], [tail, 1 - tail]))


def test_fan_of_a_result_or_of_its_paths_continues_the_dates(result):
    history = quarterly(running_example())[:150]
    paths = result.forecast_paths(5, seed=0)
    for figure in (fan_chart(result, 5, seed=0), fan_chart(paths, history=history)):
        median = figure.axes[0].lines[-1]
        assert pd.Timestamp(median.get_xdata()[-1]) == pd.Timestamp("2028-07-01")
        np.testing.assert_allclose(median.get_ydata()[1:], np.median(paths[..., 0], axis=0))


def test_fan_of_a_class_with_only_forecast_paths():
    class Noise:
        def forecast_paths(self, steps=8, *, seed=None):
            return np.random.default_rng(seed).standard_normal((100, steps, 3))

    assert len(fan_chart(Noise(), seed=0).axes) == 3
    assert np.ptp(fan_chart(Noise(), 1).axes[0].collections[0].get_paths()[0].vertices[:, 0]) > 0
    with pytest.raises(DataError, match="history has 2 series"):
        fan_chart(Noise(), history=running_example())
    with pytest.raises(SpecificationError, match="bands"):
        fan_chart(Noise(), bands=[90])
