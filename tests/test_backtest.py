"""Backtests: what each origin sees, what it scores, and how models compare."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from montecarlo import assert_mean
from samples import quarterly, running_example
from scipy import stats

from cultivars.exceptions import ConvergenceWarning, DataError, SpecificationError, warn
from cultivars.forecast import Backtest, score_table
from cultivars.forecast.comparison import mean_test
from cultivars.multivariate.large_dim.bayesian import BVAR

Y = running_example()
FRAME = quarterly(Y)


def bvar(order):
    return lambda rows: BVAR(rows, order=order).fit(n_draws=200, seed=0)


class RandomWalk:
    """A user's forecaster, with nothing but `forecast_paths`."""

    def __init__(self, rows, scale=1.0):
        self.last, self.scale = np.atleast_1d(np.asarray(rows)[-1]), scale

    def forecast_paths(self, steps=8, *, seed=None):
        shocks = np.random.default_rng(seed).standard_normal((500, steps, len(self.last)))
        return self.last + self.scale * shocks.cumsum(axis=1)


def windows(y, **settings):
    seen = []
    Backtest(y, lambda rows: seen.append(rows) or RandomWalk(rows), **settings).run(seed=0)
    return seen


@pytest.mark.parametrize(("order", "summed", "joint"), [(1, -3.428, -3.442), (2, -3.410, -3.423)])
def test_reference_log_densities(order, summed, joint):
    result = Backtest(Y, bvar(order), start=120, step=2).run(seed=0)
    assert result.losses("log").shape == (20, 2)
    assert -result.losses("log").sum(axis=1).mean() == pytest.approx(summed, abs=5e-4)
    assert -result.losses("log", joint=True).mean() == pytest.approx(joint, abs=5e-4)


def test_each_horizon_is_scored_against_its_own_row():
    result = Backtest(FRAME, bvar(2), start="2027Q3", horizons=[4, 1], step=3).run(seed=0)
    assert list(map(str, result.origins)) == ["2027Q3", "2028Q2", "2029Q1"]
    np.testing.assert_array_equal(result.realized[1], Y[[153, 156]])
    each, joint = bvar(2)(Y[:153]).log_predictive(Y[153:157])
    np.testing.assert_allclose(result.losses("log", horizon=4)[1], -each[3])
    np.testing.assert_allclose(result.losses("log", horizon=4, joint=True)[1], -joint[3])
    row = result.to_frame().set_index(["origin", "horizon", "series"]).loc["2028Q2", 4, "s1"]
    assert np.ravel(row[["realized", "log"]]) == pytest.approx([Y[156, 1], -each[3, 1]])
    assert "3 origins from 2027Q3 to 2029Q1" in repr(result)
    with pytest.raises(SpecificationError, match=r"among \[1, 4\]"):
        result.losses("log", horizon=2)


@pytest.mark.filterwarnings("ignore::cultivars.exceptions.ExtremeDatesWarning")
def test_later_data_do_not_change_an_origin():
    changed = Y.copy()
    changed[152:] = 50 * changed[152:] + 7
    one, two = (Backtest(y, bvar(2), start=148, horizons=2).run(seed=0) for y in (Y, changed))
    for name, values in one.scores.arrays.items():
        np.testing.assert_array_equal(values[:3], two.scores.arrays[name][:3])
    assert (one.losses("crps", horizon=2)[3] != two.losses("crps", horizon=2)[3]).all()


def test_fit_gets_a_copy_of_the_rows_before_each_origin():
    for rows, end in zip(windows(Y, start=154, step=2), (154, 156, 158), strict=True):
        np.testing.assert_array_equal(rows, Y[:end])
        assert rows.base is None
    rolling = windows(FRAME[::-1], start=157, scheme="rolling", window=30)
    pd.testing.assert_frame_equal(rolling[-1], FRAME[129:159])
    assert [len(rows) for rows in windows(Y, start=157, scheme="rolling")] == [157] * 3
    assert windows(Y[:, 0], start=159)[0].shape == (159,)
    pd.testing.assert_series_equal(windows(FRAME["s1"], start=159)[0], FRAME["s1"][:159])
    dated = pl.DataFrame({"date": list(map(str, FRAME.index)), "s0": Y[:, 0], "s1": Y[:, 1]})
    assert str(windows(dated, start="2029Q4")[0].index[-1]) == "2029Q3"


@pytest.mark.parametrize("y", [Y, FRAME])
def test_a_fit_that_writes_to_its_rows_harms_nothing(y):
    def fit(rows):
        result = RandomWalk(rows.copy())
        rows[:] = 0
        return result

    careless, careful = (Backtest(y, f, start=155).run(seed=0) for f in (fit, RandomWalk))
    np.testing.assert_array_equal(careless.losses("crps"), careful.losses("crps"))


@pytest.mark.parametrize("start", ["2020Q1", "2020", "2020-01-01", pd.Period("2020Q1"), 120])
def test_start_as_a_date(start):
    for y in (FRAME, FRAME.to_timestamp(), FRAME.to_timestamp(how="end")):
        assert Backtest(y, RandomWalk, start=start).origins[0] == y.index[120]


def test_forecasts_are_conditional_on_exog():
    x = quarterly(np.random.default_rng(1).standard_normal((170, 1)), "1989Q1").add_prefix("x")
    y = FRAME + 5 * x.to_numpy()[4:164]

    def fit(rows, exog):
        return BVAR(rows, order=1, exog=exog).fit(n_draws=200, seed=0)

    expected = fit(y[:156], x).log_predictive(y[156:158], exog=x)[0]
    for data, exog in ((y, x), (y.to_numpy(), x.to_numpy()[4:164, 0])):
        result = Backtest(data, fit, start=156, horizons=2, exog=exog).run(seed=0)
        np.testing.assert_allclose(result.scores.log_score[0], -expected)
    with pytest.raises(DataError, match="no row for 2029Q4"):
        Backtest(y, fit, start=156, exog=x[:163])


def test_a_true_model_of_a_users_own_is_calibrated():
    y = np.random.default_rng(0).standard_normal((601, 2)).cumsum(axis=0)
    true = Backtest(y, RandomWalk, start=1).run(seed=0)
    assert true.log_method == "normal fit to the paths"
    assert stats.kstest(true.pit().ravel(), "uniform").pvalue > 1e-4
    assert true.coverage(0.8) == pytest.approx(0.8, abs=4 * np.sqrt(0.16 / 600))
    assert_mean(true.losses("log")[None], stats.norm.entropy())
    assert_mean(true.losses("crps")[None], 1 / np.sqrt(np.pi))
    assert_mean(true.losses("squared", joint=True)[None], 2)
    bars = [bar.get_height() for bar in true.plot_pit(bins=5).axes[1].patches]
    np.testing.assert_allclose(bars, np.histogram(true.pit()[:, 1], 5, (0, 1), density=True)[0])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"start": 160}, "row 160 of 160"),
        ({"start": 158, "horizons": 4}, "lower horizons"),
        ({"start": 2020}, "pass text"),
        ({"start": "1980Q1"}, "row 0"),
        ({"start": "soon"}, "a date such as"),
        ({"start": 0.8}, "whole number"),
        ({"horizons": []}, "empty"),
        ({"horizons": [0, 1]}, "at least 1"),
        ({"step": 0}, "step"),
        ({"scheme": "sliding"}, "rolling"),
        ({"window": 40}, 'scheme="rolling"'),
        ({"scheme": "rolling", "window": 151}, "longer than the 150 rows"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(SpecificationError, match=message):
        Backtest(FRAME, RandomWalk, **{"start": 150} | settings)


@pytest.mark.parametrize(
    ("fit", "error", "message"),
    [
        (lambda rows: BVAR(rows, order=1), SpecificationError, "cannot forecast"),
        (lambda rows: bvar(1)(FRAME), SpecificationError, "last row that fit was given"),
        (lambda rows: bvar(1)(rows[["s1", "s0"]]), SpecificationError, "reorder"),
        (lambda rows: RandomWalk(rows[["s0"]]), DataError, "same steps and series"),
        (lambda rows: RandomWalk(rows, np.nan), DataError, "missing"),
    ],
)
def test_a_fit_that_forecasts_something_else_is_refused(fit, error, message):
    with pytest.raises(error, match=f"origin 2027Q3.*{message}"):
        Backtest(FRAME, fit, start=150).run()


def test_like_warnings_are_raised_once_with_their_dates():
    def fit(rows):
        if len(rows) % 2:
            warn(f"R-hat is 1.{len(rows)}.", ConvergenceWarning)
        warnings.warn("Overflow.", RuntimeWarning, stacklevel=1)
        return RandomWalk(rows)

    with pytest.warns(Warning) as caught:
        result = Backtest(FRAME, fit, start=157).run(seed=0)
    assert [(w.category, str(w.message)) for w in caught] == [
        (ConvergenceWarning, "At origin 2029Q2: R-hat is 1.157. The same at '2029Q4'."),
        (RuntimeWarning, "At origin 2029Q2: Overflow. The same at '2029Q3', '2029Q4'."),
    ]
    assert ("2029Q4", "ConvergenceWarning", "R-hat is 1.159.") in result.warnings


def test_progress_counts_origins(capsys):
    Backtest(Y, RandomWalk, start=155).run(progress=True)
    assert "100%" in capsys.readouterr().err


def test_score_table():
    fits = {"var": bvar(1), "wide": lambda rows: RandomWalk(rows, 4.0)}
    runs = {name: Backtest(FRAME, f, start=100, horizons=2).run(seed=0) for name, f in fits.items()}
    table = score_table(runs, baseline="wide").set_index(["kind", "horizon", "series", "model"])
    var, wide = (run.losses("log", horizon=2, joint=True) for run in runs.values())
    row = table.loc["log", 2, "joint", "var"]
    assert row.tolist() == pytest.approx(
        [var.mean(), (var - wide).mean(), *mean_test(var - wide, 2)]
    )
    assert row["difference"] < 0 and row["p_value"] < 0.001
    assert table.loc["crps", 1, "s1", "wide"]["loss"] == pytest.approx(
        runs["wide"].losses("crps")[:, 1].mean()
    )
    for other, message in (
        (replace(runs["var"], origins=runs["var"].origins + 1), "origins from 2015Q2"),
        (replace(runs["var"], realized=runs["var"].realized[..., ::-1]), "outcomes"),
    ):
        assert other.mismatch(runs["wide"])
        with pytest.raises(SpecificationError, match=message):
            score_table({**runs, "other": other})


@pytest.mark.parametrize("overlap", [1, 4, 8])
def test_standard_errors_allow_for_overlap(overlap):
    """Sums of `overlap` shocks, whose naive standard error is too small by its square root."""
    n, repeats = 120, 5000
    shocks = np.random.default_rng(0).standard_normal((n + overlap - 1, repeats))
    values = sum(shocks[lag : lag + n] for lag in range(overlap))
    se, p_value = mean_test(values, overlap)
    truth = np.linalg.norm(np.convolve(np.ones(n), np.ones(overlap))) / n
    assert 0.9 < np.sqrt(np.mean(se**2)) / truth < 1.02
    assert (p_value < 0.05).mean() == pytest.approx(0.05, abs=0.025)
    assert np.isnan(mean_test(values[: 2 * overlap - 1], overlap)).all()
