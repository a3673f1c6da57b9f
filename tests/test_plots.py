"""That figures can be read: nothing is cut off, covered, flattened or taken for mathematics."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cultivars as cv
from cultivars.plots import checks, paths, residuals, structural, style
from cultivars.plots.labels import text

LONG = "Gross domestic product at market prices, chained volumes, seasonally adjusted: "


def fan_after(history):
    draws = history[-1] + np.random.default_rng(0).standard_normal((500, 4))
    return cv.fan_chart(draws, history=history).axes[0]


def test_a_spike_runs_off_the_fan_chart_and_is_written_down():
    history = 1000 + np.sin(np.arange(40))
    history[[20, 21]] = 950.5, 1031.5
    ax = fan_after(history)
    assert 996 < ax.get_ylim()[0] < 999 < 1002 < ax.get_ylim()[1] < 1004
    assert [label.get_text().strip("▲▼ ") for label in ax.texts] == ["950.5", "1,031.5"]


@pytest.mark.parametrize("history", [1.2 ** np.arange(40), np.r_[np.sin(np.arange(39)), 80]])
def test_a_trend_or_the_latest_value_stays_in_view(history):
    low, high = fan_after(history).get_ylim()
    assert low < history.min() < history.max() < high


def test_long_names_stay_apart_inside_the_figure():
    names = [LONG + end for end in ("$x_$", "_b", "\x1b", "Ж")]
    coords = {"horizon": range(3), "response": names, "shock": names}
    figure = structural.stacked(xr.DataArray(np.full((3, 4, 4), 0.25), coords))
    figure.draw_without_rendering()
    titles = [ax._left_title for ax in figure.axes]
    assert len({title.get_text() for title in titles}) == len(figure.legends[0].texts) == 4
    boxes = [artist.get_window_extent() for artist in (*titles, *figure.legends)]
    assert all(box.x0 >= 0 and box.x1 <= figure.bbox.x1 for box in boxes)
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_a_label_is_text():
    assert text("$x_$\n") == r"\$x_\$\n"
    assert text("نرخ\u200cها\xa0物価") == "نرخ\u200cها\xa0物価"


def test_the_labels_of_low_weights_do_not_overlap():
    dates = pd.date_range("2000-01-01", periods=300, freq="MS")
    weights = pd.Series(np.random.default_rng(0).uniform(0, 1.5, 300), dates)
    figure = residuals.weights(weights, 0.5, None)
    figure.draw_without_rendering()
    labels = figure.axes[0].texts
    assert labels[0].get_text() == str(weights.idxmin().date())
    boxes = [label.get_window_extent() for label in labels]
    assert len(boxes) > 2
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_more_shocks_than_colours_are_pooled_without_loss():
    shares = np.random.default_rng(0).dirichlet(np.arange(1, 26) ** 3, (3, 1))
    coords = {"horizon": range(3), "response": ["y"], "shock": [f"s{j}" for j in range(25)]}
    [ax] = structural.stacked(xr.DataArray(shares, coords)).axes
    assert len({tuple(area.get_facecolor()[0]) for area in ax.collections}) == 20
    assert [area.get_label()[1:] for area in ax.collections[-2:]] == ["s24", "other"]
    assert ax.collections[-1].get_paths()[0].vertices[:, 1].max() == pytest.approx(1)


def test_a_gap_is_shown_close_up():
    observed = np.sin(np.arange(500.0))[:, None]
    quantiles = np.repeat(observed[..., None], 3, axis=2)
    observed[-1], quantiles[-1] = np.nan, [-1, 0, 1]
    [ax] = paths.paths(pd.RangeIndex(500), ["y"], quantiles, [0.9], observed).axes
    assert 450 < ax.get_xlim()[0] < 490


def test_contributions_are_stacked_on_both_sides_of_zero():
    parts = np.array([[1.0, -2, 3], [-1, 4, -5], [np.nan] * 3])
    coords = {"time": pd.date_range("2000", periods=3), "response": ["y"], "shock": [*"abc"]}
    [ax] = structural.stacked(xr.DataArray(parts[:, None], coords), "total").axes
    days = ax.convert_xunits(coords["time"])
    spans = [
        [np.unique(path.vertices[path.vertices[:, 0] == day, 1]).tolist() for day in days]
        for path in ax.collections[2].get_paths()
    ]
    assert spans == [[[1, 4], [4], [0]], [[-2], [-6, -1], [0]]]
    assert ax.get_ylim() == pytest.approx((-6.5, 4.5))


def crowded_responses(draws):
    quantiles = np.sort(draws * np.reshape([1, -1e5, 1e-4, 1e8], (4, 1, 1)))
    return structural.responses(quantiles, [0.9], [LONG + name for name in "wxyz"], [*"abc"])


def crowded_check(draws):
    return checks.replications("abc", "wxyz", draws[0, :, 0].T, draws[:, :, 0].mT, draws[1, :, 0].T)


@pytest.mark.parametrize("draw", [crowded_responses, crowded_check])
def test_fixed_margins_keep_a_crowded_figures_parts_apart_and_in_view(draw, monkeypatch):
    monkeypatch.setattr(style, "_MANY_PANELS", 8)
    figure = draw(np.random.default_rng(0).standard_normal((50, 4, 3, 3)))
    figure.canvas.draw()
    boxes = [part.get_tightbbox() for part in (*figure.axes, *figure.legends, *figure.texts)]
    assert figure.get_layout_engine() is None
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_a_check_of_many_series_shows_their_p_values():
    draws = np.random.default_rng(0).standard_normal((41, 30, 25))
    check = cv.replication_check(draws[0], draws[1:])
    axes = check.plot().axes
    np.testing.assert_array_equal([ax.lines[0].get_xdata() for ax in axes], check.pvalues)
    assert [label.get_text() for label in axes[0].get_yticklabels()] == list(check.names)
