import errno
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from commands import invoke, printed_rows, prose, refuse, succeed

import cultivars as cv
from cultivars.cli import models
from cultivars.data.table import as_table
from cultivars.exceptions import warn
from cultivars.plots import fan
from cultivars.sampling.result import Result

QUANTILES = ["q05", "q16", "q50", "q84", "q95"]
QUICK = ("forecast", "--model", "conjugate")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def write(tmp_path):
    def write(frame, name="data.csv"):
        frame.to_csv(tmp_path / name, index=frame.index.name is not None)
        return tmp_path / name

    return write


@pytest.fixture
def out(tmp_path):
    return tmp_path / "new" / "out"


@pytest.fixture
def var2():
    y = np.random.default_rng(0).standard_normal((240, 2))
    for t in range(2, len(y)):
        y[t] += y[t - 1] @ [[0.5, 0.2], [0.0, 0.4]] - 0.6 * y[t - 2]
    dates = pd.period_range("1960Q1", periods=len(y), freq="Q", name="date")
    return pd.DataFrame(y, dates, ["a", "b"])


@pytest.fixture
def line():
    """y = 1 + 2x, with outliers in 1960 and 1990."""
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 10, 60)
    y = 1 + 2 * x + 0.3 * rng.standard_normal(60)
    y[[10, 40]] += [30, -15]
    return pd.DataFrame({"x": x, "y": y}, pd.Index(np.arange(1950, 2010), name="year"))


def test_forecast_is_the_librarys_for_the_order_of_the_data(write, var2, out):
    text = succeed(*QUICK, write(var2), "--steps", 3, "--seed", 5, "--out", out)
    assert "Chose 2 lags" in text
    assert set(contents(out)) == {"forecast.csv", "forecast.png", "fit.nc", "report.html"}

    best = cv.evidence_table(var2).iloc[0]
    prior = cv.NormalInverseWishartPrior(best.tightness, persistence=best.persistence)
    fit = cv.BVAR(var2, order=2, prior=prior).fit(seed=5)
    expected = np.quantile(fit.forecast_paths(3, seed=5), [0.05, 0.16, 0.5, 0.84, 0.95], axis=0)
    table = pd.read_csv(out / "forecast.csv")
    assert list(table) == ["date", "series", *QUANTILES]
    assert list(table.date + table.series) == [f"2020Q{q}{s}" for q in "123" for s in "ab"]
    np.testing.assert_allclose(table[QUANTILES], expected.reshape(5, -1).T)
    np.testing.assert_allclose(cv.load(out / "fit.nc").beta_draws, fit.beta_draws)


def test_the_default_is_autobvar(write, var2, out):
    y = var2[:60]
    text = prose(succeed("forecast", write(y), "--steps", 2, "--seed", 5, "--out", out))
    fit = cv.AutoBVAR(y).fit(seed=5)
    assert all(reason in text for reason in fit.reasons)
    table = pd.read_csv(out / "forecast.csv")[QUANTILES].to_numpy().reshape(2, -1)
    for result in (fit, cv.load(out / "fit.nc")):
        np.testing.assert_allclose(table, result.forecast_frame(2, seed=5))
    page = (out / "report.html").read_text("utf-8")
    assert all(f"<b>{weight:.0%}</b>" in page for weight in fit.weights)


@pytest.mark.parametrize(("model", "has_nu"), [("sv", False), ("sv-t", True)])
def test_a_named_model_has_its_errors_and_the_lags_asked_for(var2, model, has_nu):
    fit = models.fitted(model, as_table(var2[:60], "y", dated=True), lags=3, seed=1)
    assert (type(fit.result), fit.result.order) == (cv.BVARSVResult, 3)
    assert hasattr(fit.result, "nu_draws") == (fit.date_weights is not None) == has_nu


def test_outputs_share_one_simulation_without_a_seed(write, var2, out, monkeypatch):
    drawn, draw = [], fan.fan
    monkeypatch.setattr(fan, "fan", lambda *a, **k: drawn.append(a[2]) or draw(*a, **k))
    text = succeed(*QUICK, write(var2), "--out", out)
    saved = pd.read_csv(out / "forecast.csv")[QUANTILES].to_numpy().reshape(8, 2, 5)
    np.testing.assert_allclose(drawn[0], saved)
    by_series = saved.transpose(1, 0, 2).reshape(-1, 5)
    np.testing.assert_allclose(printed_rows(text, r"202\dQ\d"), by_series, atol=0.00501)

    seed = re.search(r"seed (\d+)", prose(text))[1]
    assert text.startswith(succeed(*QUICK, write(var2), "--seed", seed))


@pytest.mark.parametrize(("level", "scale"), [(1000, 0.5), (0, 1e-9), (2e13, 1e10), (1, 1e-6)])
def test_printed_numbers_resolve_the_bands(write, var2, level, scale):
    arguments = ("--columns", "a", "--seed", 1)
    unit = printed_rows(succeed(*QUICK, write(var2), *arguments), r"202\dQ\d")
    text = succeed(*QUICK, write(level + scale * var2), *arguments)
    assert max(map(len, text.splitlines())) <= 80
    assert unit.shape == (8, 5)
    np.testing.assert_allclose((printed_rows(text, r"202\dQ\d") - level) / scale, unit, atol=0.02)


def test_a_narrow_terminal_cuts_no_number(write, var2, monkeypatch):
    wide = succeed(*QUICK, write(var2), "--seed", 1)
    monkeypatch.setenv("COLUMNS", "20")
    narrow = succeed(*QUICK, write(var2), "--seed", 1)
    assert narrow.splitlines()[-9:] == wide.splitlines()[-9:]


def test_newest_first_is_the_same_series(write, var2):
    forwards = succeed(*QUICK, write(var2), "--seed", 1)
    assert succeed(*QUICK, write(var2[::-1]), "--seed", 1) == forwards


def test_a_late_start_is_filled_in_and_said_so():
    arguments = (*QUICK, "--example", "nelson_plosser", "--columns", "cpi, gnp.real")
    result = invoke(*arguments)
    assert (result.exit_code, "80 of 129, 1909 to 1988" in result.stderr) == (0, True)
    output = prose(result.stdout)
    assert "fills in 49 missing values" in output
    assert "75 complete rows from 1914 to 1988" in output
    assert "80 rows from 1909 to 1988" in prose(succeed(*arguments, "--start", 1909))


@pytest.mark.parametrize(
    "index",
    [
        pd.period_range("1960Q1", periods=240, freq="Q"),
        pd.date_range("1960-03-31", periods=240, freq="QE"),
        pd.Index(1960 + np.arange(240) / 4),
    ],
)
def test_start_and_end_take_in_whole_periods(write, var2, index):
    path = write(var2.set_axis(index.rename("time")))
    assert "on 42 rows" in succeed(*QUICK, path, "--start", "1970Q3", "--end", 1980)


def damaged(frame, row, value):
    frame = frame.astype(object)
    frame.iloc[row, 0] = value
    return frame


@pytest.mark.parametrize(
    ("change", "options", "expected"),
    [
        (lambda f: damaged(f, 4, "abc"), [], "Column 'a' holds 'abc' at 1961Q1"),
        (lambda f: pd.concat([f, f[:1]]), [], "The file has more than one row for 1960Q1"),
        (lambda f: f.assign(c=1.0), [], "'c' is constant. Leave it out with --columns.$"),
        (lambda f: f.assign(c=range(240)), [], "exact trend. Leave it out with --columns.$"),
        (lambda f: f.assign(c=f.a), [], "'c' duplicates 'a'. Leave it out with --columns.$"),
        (lambda f: f[:3], [], "needs 4 values in a row"),
        (lambda f: f.set_axis(f.index.strftime("01/%m/%Y"))[:4], [], "'01/03/1960', an ambiguous"),
        (lambda f: f.set_axis(f.index.strftime("%Y%q")), [], "19611 follows 19604"),
        (lambda f: f, ["--columns", "a,z"], "no column 'z'. Choose among 'a', 'b'"),
        (lambda f: f, ["--steps", 0], "--steps"),
        (lambda f: f, ["--model", "arima"], "--model.*'conjugate'"),
        (lambda f: f, ["--lags", 0], "--lags"),
        (lambda f: f, ["--lags", 2], "chooses its own lags.*add --model"),
        (lambda f: f[:20], ["--lags", 12, "--model", "sv"], "needs 26 rows, and there are 20"),
        (lambda f: f[:29], ["--backtest"], "--backtest needs 30 complete rows, and there are 29"),
        (lambda f: f.drop(f.index[200:-1]), ["--backtest"], "too many of them have missing"),
        (
            lambda f: f.assign(c=f.a.shift(7) * (np.arange(240) > 220)).fillna(0),
            ["--backtest", "--model", "conjugate"],
            "--backtest starts with the rows from 1960Q1 to 2008Q1. Column 'c' is constant",
        ),
        (lambda f: f, ["--seed", -1], "--seed"),
        (lambda f: f, ["--start", "soon"], "--start must be a date"),
        (lambda f: f, ["--start", 2030], "run from 1960Q1 to 2019Q4"),
        (lambda f: f, ["--example", "us_macro"], "not both"),
    ],
)
def test_bad_forecast_input_writes_nothing(write, var2, out, change, options, expected):
    assert re.search(expected, refuse("forecast", write(change(var2)), *options, "--out", out))
    assert not out.parent.exists()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["forecast"], "Give a CSV file"),
        (["forecast", "absent.csv"], "Cannot read absent.csv"),
        (["forecast", "--example", "uk"], "--example must be one of 'us_macro'"),
        (["regress", "y ~ x"], "Give a CSV file"),
        (["regress", "data.csv"], "Give a formula"),
        (["regress", "data.csv", "y ~ x", "--example", "us_macro"], "not both"),
    ],
)
def test_bad_arguments(arguments, expected):
    assert expected in refuse(*arguments)


def test_out_must_be_a_folder_that_spares_the_input(write, var2, tmp_path):
    path = write(var2, "forecast.csv")
    before = contents(tmp_path)
    assert "would overwrite the input" in refuse("forecast", path, "--out", tmp_path)
    assert "is a file, not a folder" in refuse("forecast", path, "--out", path)
    assert "is a file, not a folder" in refuse("forecast", path, "--out", path / "below")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [(OSError(errno.ENOSPC, "Disk full"), 1, "Disk full"), (KeyboardInterrupt, 130, "Interrupted")],
)
def test_a_failed_write_changes_nothing(write, var2, tmp_path, monkeypatch, fault, status, message):
    def fail(*_):
        raise fault

    earlier, fresh = tmp_path / "earlier", tmp_path / "fresh"
    earlier.mkdir()
    (earlier / "forecast.csv").write_bytes(b"old")
    monkeypatch.setattr(Result, "save", fail)
    for folder in (earlier, fresh / "below"):
        result = invoke(*QUICK, write(var2), "--columns", "a", "--out", folder)
        assert (result.exit_code, result.stdout) == (status, "")
        assert message in result.stderr
    assert contents(earlier) == {"forecast.csv": b"old"}
    assert not fresh.exists()


def test_regress_discounts_and_dates_the_outliers(write, line, out):
    text = succeed("regress", write(line), "y ~ x", "--seed", 1, "--out", out)
    files = {"summary.csv", "weights.csv", "regression.png", "fit.nc", "report.html"}
    assert set(contents(out)) == files
    assert "Converged" in text
    assert "0.000 under normal errors" in prose(text)
    assert float(re.search(r"minus normal\): (\S+),", prose(text))[1]) > 50
    assert re.findall(r"^(\d{4}) +0\.\d+$", text, re.MULTILINE)[:2] == ["1960", "1990"]

    clean = line.drop([1960, 1990])
    summary = pd.read_csv(out / "summary.csv", index_col="parameter")
    slope = summary.loc["beta[x]", "mean"]
    assert slope == pytest.approx(np.polyfit(clean.x, clean.y, 1)[0], abs=0.02)
    assert printed_rows(text, "x")[0, 0] == pytest.approx(slope, abs=1e-4)
    assert printed_rows(text, "x")[0, -1] == pytest.approx(
        np.polyfit(line.x, line.y, 1)[0], abs=1e-4
    )
    weights = pd.read_csv(out / "weights.csv", index_col="date").weight
    assert list(weights.index) == list(line.index)
    np.testing.assert_allclose(weights, cv.load(out / "fit.nc").weights)


@pytest.mark.parametrize("name", ["time", "year", "scale", "gnp.real"])
def test_any_first_column_can_be_a_regressor(write, line, name):
    path = write(line.reset_index(drop=True).round(1).rename(columns={"x": name}))
    text = succeed("regress", path, f"y ~ {name}", "--seed", 1)
    assert printed_rows(text, name)[0, 0] == pytest.approx(2, abs=0.05)


def test_regress_on_the_years_of_an_example():
    arguments = ("regress", "--example", "nelson_plosser", "gnp.real ~ year", "--seed", 1)
    assert "--start 1909" in refuse(*arguments)
    growth = printed_rows(succeed(*arguments, "--start", 1909), "year")[0, 0]
    assert growth == pytest.approx(0.031, abs=0.002)


def test_text_before_the_start_leaves_a_column_numeric(write, line):
    path = write(damaged(line, 0, "unknown"))
    text = succeed("regress", path, "y ~ x", "--start", 1951, "--seed", 1)
    assert printed_rows(text, "x")[0, 0] == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize(
    ("x", "formula", "expected"),
    [
        (lambda f: f.x, "y ~ z", "no column 'z'"),
        (lambda f: f.x, "y ~ log(z)", "`z`|'z'"),
        (lambda f: f.x, "y x", "Cannot read the formula"),
        (lambda f: f.x, "y + x", "needs two sides"),
        (lambda f: f.x.round().astype(str) + "%", "y ~ x", "'5.0%' at 1950"),
        (lambda f: f.x.mask(f.index == 1955), "y ~ log(x)", "'x' is missing at 1955"),
        (lambda f: 3.0, "y ~ x", "'x' duplicates 'Intercept'.* Drop it.$"),
    ],
)
def test_bad_regressions(write, line, x, formula, expected):
    assert re.search(expected, refuse("regress", write(line.assign(x=x)), formula))


def test_a_warning_is_one_line_and_reaches_the_page(write, line, out, monkeypatch):
    def review(*_):
        warn("Two\nmodes.")
        warn("Two\nmodes.")

    monkeypatch.setattr(cv.StudentTRegression, "_review", review)
    result = invoke("regress", write(line), "y ~ x", "--seed", 1, "--out", out)
    assert (result.exit_code, result.stderr) == (0, "Warning: Two modes.\n")
    assert "Warning: Two modes." in (out / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "expected", "unwanted"),
    [
        (["--version"], f"cultivars {cv.__version__}", {"numpy", "pandas"}),
        (["forecast", "--help"], "--columns", {"numpy", "pandas"}),
        (["forecast", "--example", "us_macro", "--out", "."], "2011Q3", {"pymc", "pytensor"}),
    ],
)
def test_a_command_imports_only_what_it_needs(tmp_path, arguments, expected, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "cultivars", *arguments]
    run = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert expected in run.stdout
    assert "typer" in imported
    assert not imported & unwanted


@pytest.mark.parametrize(
    ("model", "text"),
    [
        ("auto", "date,tbill_rate,tbill_rate sd\n2009Q4,1,\n2010Q2,2,0.5\n"),
        ("conjugate", "step;tbill_rate;tbill_rate sd\n1;1;\n3;2;0,5\n"),
    ],
)
def test_a_scenario_file_sets_its_cells(model, text, tmp_path):
    (file := tmp_path / "rates.csv").write_text(text)
    options = ("--model", model, "--scenario", file, "--seed", 1, "--out", tmp_path / "out")
    output = succeed("forecast", "--example", "us_macro", *options)
    table = pd.read_csv(tmp_path / "out" / "forecast.csv", index_col=["series", "date"]).loc[
        "tbill_rate"
    ]
    assert (table.loc["2009Q4"] == 1).all()
    assert table.loc["2010Q2", ["q16", "q84"]].tolist() == pytest.approx([1.5, 2.5], abs=0.06)
    assert "strays as far" in prose(output)
    assert "and those of 'tbill_rate' to within any sds" in prose(output)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,rate\n2009Q4,1\n", "names 'rate'"),
        ("date,inflation\n2019Q4,1\n", "raise --steps"),
        ("inflation,tbill_rate\n,\n2,\n", "first column of dates"),
        ("date,inflation\n2010,1\n", "different frequencies"),
    ],
)
def test_a_bad_scenario_file_is_named(text, message, tmp_path):
    (file := tmp_path / "rates.csv").write_text(text)
    error = refuse("forecast", "--example", "us_macro", "--scenario", file)
    assert "rates.csv" in error
    assert message in error


@pytest.mark.parametrize("model", ["sv", "sv-t"])
def test_stochastic_volatility_is_refused_for_a_series_at_rest(model, write, var2, monkeypatch):
    var2.loc["2009Q1":"2011Q4", "b"] = 0.25
    monkeypatch.setattr(models, "fitted", None)  # nothing may be fitted first
    error = prose(refuse("forecast", write(var2), "--model", model))
    assert "12 or more equal values in a row in 'b'" in error
    assert "--model auto or student" in error
    models.require_suitable("student", as_table(var2, "y"))
    models.require_suitable(model, as_table(var2[:"2011Q3"], "y"))
    assert "is constant" in refuse("forecast", write(var2.assign(b=1.0)), "--model", model)
