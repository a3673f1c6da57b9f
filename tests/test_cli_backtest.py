"""`cultivars forecast --backtest`."""

import numpy as np
import pandas as pd
import pytest
from commands import invoke, printed_rows, succeed
from scipy import stats

from cultivars.cli.backtesting import Plan
from cultivars.cli.benchmarks import RandomWalk
from cultivars.data.table import as_table


def autoregression(n):
    y = np.random.default_rng(0).standard_normal((n, 2))
    for t in range(1, n):
        y[t] += y[t - 1] @ [[-0.5, 1.5], [0.0, 0.2]]
    return pd.DataFrame(y, pd.period_range("1990Q1", periods=n, freq="Q", name="date"), ["a", "b"])


def test_the_random_walk_is_students_t_and_spans_gaps():
    walk = RandomWalk(pd.DataFrame({"a": [0, 1, 3, 2, 4, 5], "b": [0, 2, np.nan, 4, 3, np.nan]}))
    variances = np.array([(1 + 4 + 1 + 4 + 1) / 5, (4 + 4 / 2 + 1) / 3]) * [[1, 2], [2, 3]]
    exact, outcomes = stats.t([5, 3], [5, 3], np.sqrt(variances)), np.array([[6, 1], [2, 9.0]])
    np.testing.assert_allclose(walk.log_predictive(outcomes)[0], exact.logpdf(outcomes))
    pit = exact.cdf(walk.forecast_paths(2, seed=0)).reshape(-1, 4)
    assert stats.kstest(pit, "uniform").pvalue.min() > 0.001 / 4


def test_the_printed_scores_are_those_of_the_file_and_of_the_data(tmp_path):
    (y := autoregression(60)).to_csv(tmp_path / "y.csv")
    options = ("--model", "conjugate", "--lags", 1, "--steps", 1, "--seed", 1, "--backtest")
    text = succeed("forecast", tmp_path / "y.csv", *options, "--out", tmp_path).replace("%", "")
    table = pd.read_csv(tmp_path / "backtest.csv").query("series != 'joint'")
    losses = table.pivot(index=["kind", "model"], columns="series", values="loss")
    changes = y.diff()[-20:]
    # The mean of 2,000 paths misses the last value by about 0.03 sd, at each of 20 origins.
    np.testing.assert_allclose(losses.loc["squared", "random walk"], (changes**2).mean(), rtol=0.05)

    crps = stats.gmean(losses.loc["crps"] / losses.loc["crps", "random walk"], axis=1)
    for name, ratio in zip(losses.loc["crps"].index, crps, strict=True):
        assert printed_rows(text, name)[0, 1] == pytest.approx(ratio, abs=0.00501)
    assert losses.loc["crps", "b"].idxmin() in ("this model", "conjugate VAR")  # a leads b
    assert "Backtest" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("model", ["auto", "conjugate"])
def test_later_data_change_no_earlier_forecast(model):
    y = autoregression(30)
    changed = y.copy()
    changed.iloc[21:] = 50 * changed.iloc[21:].cumsum()  # would be given another specification
    plans = [Plan(as_table(data, "y", dated=True), 20, 9, [1]) for data in (y, changed)]
    before, after = (plan.run(model, None, seed=1).backtests for plan in plans)
    for name, backtest in before.items():
        np.testing.assert_array_equal(backtest.losses("log")[0], after[name].losses("log")[0])
        assert (backtest.losses("log")[1] != after[name].losses("log")[1]).all()


@pytest.mark.parametrize(("rows", "k"), [(30, 1), (260, 3), (260, 20), (100_000, 2)])
def test_the_origins_are_few_and_reach_the_last_complete_row(rows, k):
    y = np.random.default_rng(0).standard_normal((rows + 1, k))
    y[-1, 0] = np.nan
    plan = Plan.checked(as_table(y, "y", dated=True, missing=True), steps=1000)
    origins = range(plan.start, rows, plan.step)
    origins = [row for row in origins if row + plan.horizons[-1] <= rows]
    assert origins[0] >= 2 * rows / 3
    assert origins[-1] + plan.horizons[-1] == rows
    assert 8 <= len(origins) <= (40 if rows * k < 1000 else 10)


def test_an_earlier_backtest_is_set_aside_and_never_lost(tmp_path):
    autoregression(40).to_csv(tmp_path / "y.csv")
    command = ("forecast", tmp_path / "y.csv", "--model", "conjugate", "--steps", 1)
    command, table = (*command, "--seed", 1, "--out", tmp_path), tmp_path / "backtest.csv"
    succeed(*command, "--backtest")
    scores = table.read_bytes()
    (tmp_path / "earlier-backtest-1.csv").write_text("older still")
    assert "backtest.csv is now earlier-backtest-2.csv" in succeed(*command)
    assert not table.exists()
    assert (tmp_path / "earlier-backtest-1.csv").read_text() == "older still"
    assert (tmp_path / "earlier-backtest-2.csv").read_bytes() == scores

    table.write_text("my,own\n1,2\n")
    assert "is now" not in succeed(*command)
    assert table.read_text() == "my,own\n1,2\n"

    table.write_bytes(scores)  # as the input, it stays where it is
    assert invoke("regress", table, "loss ~ 1", "--seed", 1, "--out", tmp_path).exit_code == 0
    assert table.read_bytes() == scores
