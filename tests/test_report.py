"""report.html, and users' names in every output."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from commands import invoke, prose, succeed

import cultivars as cv

NAMES = ["<script>", "[bold]", "$x_$", "=1+1", "[/]", "Ωμέγα ВВП", "{{ 7 }}", "\x1b[31m"]
SHOWN = [*NAMES[:-1], r"\x1b[31m"]


class Page(HTMLParser):
    """The tags, the texts under each heading, the rows of each table, and the charts."""

    def __init__(self, folder):
        super().__init__()
        self.tags, self.texts, self.tables, self.charts, self.addresses = [], {}, [], [], []
        self.feed((folder / "report.html").read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag == "img":
            image = base64.b64decode(dict(attributes)["src"].partition(",")[2])
            self.charts.append(ElementTree.fromstring(image))

    def handle_data(self, data):
        if data.strip():
            self.texts.setdefault(self.tags[-1], []).append(data)
            if self.tags[-1] in ("th", "td", "b", "small"):
                self.tables[-1][-1].append(data)

    def table(self, *header):
        return next(rows[1:] for rows in self.tables if tuple(rows[0][: len(header)]) == header)


def test_the_page_holds_the_forecast_and_the_checks_of_the_saved_fit(tmp_path):
    y = cv.load_example("us_macro").iloc[-120:, :2].copy()
    y.iloc[60, 0] += 60
    y.iloc[-1, 1] = np.nan
    y.to_csv(tmp_path / "y.csv")
    options = ("--model", "student", "--lags", 1, "--steps", 4, "--seed", 2, "--out", tmp_path)
    assert invoke("forecast", tmp_path / "y.csv", *options).exit_code == 0
    page, fit = Page(tmp_path), cv.load(tmp_path / "fit.nc")
    assert (type(fit), fit.order) == (cv.StudentBVARResult, 1)
    assert all(address.startswith(("#", "data:image/")) for address in page.addresses)
    assert len(page.charts) == 3

    forecast = fit.forecast_frame(4, seed=2)
    shown = np.array(page.table("date", "5%"))
    assert list(shown[:, 0]) == list(forecast.index.astype(str))
    np.testing.assert_allclose(shown[:, 1:].astype(float), forecast[y.columns[0]], atol=0.005)
    first, second = page.table("series", "latest")
    assert first[-2:] == [shown[-1, 3], f"{shown[-1, 1]} to {shown[-1, 5]}"]
    assert second[1] == f"{y.iloc[-2, 1]:.2f} ({y.index[-2]})"

    check = cv.posterior_predictive_check(fit, n_replications=400, seed=2)
    pvalues = np.array(page.table("series", "mean"))[:, 1:].astype(float)
    np.testing.assert_allclose(pvalues.T, check.pvalues, atol=0.00501)
    assert page.table("date", "weight")[0][0] == str(y.index[60])
    assert f"R-hat is {fit.convergence().rhat.max():.3f}" in " ".join(page.texts["p"])


def test_a_feature_that_the_model_misses_is_named(tmp_path):
    rng = np.random.default_rng(0)
    y = pd.DataFrame({"calm": rng.normal(size=300), "wild": rng.laplace(size=300)})
    y.to_csv(tmp_path / "y.csv", index=False)
    text = succeed("forecast", tmp_path / "y.csv", "--model", "conjugate", "--seed", 1)
    assert "The model understates the fat tails of wild." in prose(text)


def test_the_names_of_series_stay_text(tmp_path):
    y = pd.DataFrame(np.random.default_rng(0).standard_normal((40, len(NAMES))), columns=NAMES)
    y.to_csv(file := tmp_path / "<b>.csv", index=False)
    options = ("--model", "conjugate", "--steps", 1, "--backtest", "--seed", 1)
    result = invoke("forecast", file, *options, "--out", tmp_path)
    assert set(result.stdout.splitlines()) >= set(SHOWN)
    page = Page(tmp_path)
    assert "script" not in page.tags
    assert page.texts["h1"] == ["Forecast from <b>.csv"]
    assert page.texts["h3"][: len(NAMES)] == SHOWN
    for table in ("backtest.csv", "forecast.csv"):
        written = pd.read_csv(tmp_path / table)
        assert set(written.series) - {"joint"} == {*NAMES, "'=1+1"} - {"=1+1"}
    assert (written.q05 < 0).all()


def test_the_names_of_regressors_stay_text(tmp_path):
    x, error = np.random.default_rng(0).standard_normal((2, 40))
    data = pd.DataFrame({"<script>": x + error, "$x_$ 物価": x})
    data.to_csv(tmp_path / "y.csv", index=False)
    invoke(
        "regress", tmp_path / "y.csv", "`<script>` ~ `$x_$ 物価`", "--seed", 1, "--out", tmp_path
    )
    page = Page(tmp_path)
    assert "script" not in page.tags
    assert [row[0] for row in page.table("regressor")] == ["Intercept", "$x_$ 物価"]
    assert set(page.charts[0].itertext()) >= set(data.columns)
