import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from montecarlo import assert_mean, chains

import cultivars as cv

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "y": RNG.standard_normal(60),
        "x": RNG.gamma(2, size=60),
        "g": list("abc") * 20,
        "spare": None,
    },
    index=[f"firm {i}" for i in range(60)],
)
FORMULA = "y ~ np.log(x) + center(x) + g"


def test_a_formula_agrees_with_statsmodels_on_new_rows_too():
    fit, ols = (
        cv.NormalRegression.from_formula(FORMULA, DATA).fit(seed=0),
        smf.ols(FORMULA, DATA).fit(),
    )
    assert_mean(chains(fit, "beta"), ols.params[list(fit.names)].to_numpy())
    new = pd.DataFrame({"g": ["c"], "x": [9.0]}, index=["new"])
    assert_mean(fit.predictive_paths(new, seed=0)[None], ols.predict(new).to_numpy())
    assert list(fit.predict(new).index) == ["new"]


def test_polars_data():
    model = cv.NormalRegression.from_formula(FORMULA, pl.from_pandas(DATA[["y", "x", "g"]]))
    np.testing.assert_array_equal(model.X, cv.NormalRegression.from_formula(FORMULA, DATA).X)


@pytest.mark.parametrize("groups", [DATA.g, pd.Categorical(DATA.g, list("cba")), DATA.x > 1])
def test_a_saved_or_pickled_fit_predicts_from_its_formula(groups, tmp_path):
    data = DATA.assign(g=groups).rename(columns={"x": "x 1"})
    model = cv.StudentTRegression.from_formula("y ~ scale(`x 1`) + I(`x 1`**2) + C(g)", data, nu=5)
    fit = model.fit(50, seed=0)
    expected = fit.predict(data[:2], seed=0)
    fit.save(tmp_path / "fit.nc")
    for other in (cv.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        pd.testing.assert_frame_equal(other.predict(data[:2], seed=0), expected)
        pd.testing.assert_series_equal(other.weights, fit.weights)


def test_a_loaded_formula_does_not_run_arbitrary_code(tmp_path):
    cv.NormalRegression.from_formula("y ~ {x.clip(0, 2)}", DATA).fit(50).save(tmp_path / "fit.nc")
    loaded = cv.load(tmp_path / "fit.nc")
    with pytest.raises(cv.SpecificationError, match="could run any code"):
        loaded.predict(DATA)
    assert len(loaded.predict(np.array([[1, 0.5]]))) == 1


@pytest.mark.parametrize(
    ("formula", "data", "error", "message"),
    [
        ("y ~ z", DATA, cv.SpecificationError, "no column 'z'.*among 'y', 'x'"),
        ("x + g", DATA, cv.SpecificationError, "needs two sides"),
        ("y ~ x +* (", DATA, cv.SpecificationError, "Cannot read"),
        ("y ~ f(x)", DATA, cv.SpecificationError, "cannot be applied"),
        ("y ~ a.b", DATA.assign(**{"a.b": "5%"}), cv.DataError, "'a.b' holds '5%'"),
        ("y ~ x + x^2", DATA, cv.SpecificationError, r"write I\(x\*\*2\)"),
        ("g ~ x", DATA, cv.SpecificationError, "one numeric column"),
        ("y ~ np.log(x - 1)", DATA, cv.DataError, r"np.log\(x - 1\).* undefined at row firm"),
        ("y ~ g", DATA.replace({"g": {"b": None}}), cv.DataError, "'g' is missing at row firm 1"),
        (
            "y ~ x",
            DATA.assign(x=["1,5", *map(str, range(59))]),
            cv.DataError,
            "'x' holds '1,5' at row firm 0",
        ),
    ],
)
def test_faults_are_named(formula, data, error, message):
    with pytest.raises(error, match=message):
        cv.NormalRegression.from_formula(formula, data)


def test_an_unseen_category_is_refused():
    fit = cv.NormalRegression.from_formula(FORMULA, DATA).fit(50)
    with pytest.raises(cv.DataError, match="never saw"):
        fit.predict(DATA.assign(g="d"))


def test_a_dot_stands_for_the_other_columns_and_the_index_can_be_named():
    data = DATA[["y", "x"]].set_axis(pd.RangeIndex(1950, 2010, name="year"))
    assert cv.NormalRegression.from_formula("y ~ .", data).names == ("Intercept", "x")
    model = cv.NormalRegression.from_formula("y ~ year", data)
    np.testing.assert_array_equal(model.X[:, 1], data.index)


def test_a_term_that_depends_on_other_rows_is_not_recomputed_on_new_ones():
    fit = cv.NormalRegression.from_formula("y ~ I(x / np.max(x))", DATA).fit(50)
    with pytest.raises(cv.SpecificationError, match="depends on other rows"):
        fit.predict(DATA[:2])


def test_one_row_as_a_mapping_or_a_series():
    fit = cv.NormalRegression.from_formula(
        FORMULA + " + bs(x, df=4, degree=0)", DATA, prior=cv.RegressionPrior()
    ).fit(50)
    for row in (DATA.iloc[4], DATA.iloc[4].to_dict()):
        assert fit.predict(row)["mean"].item() == pytest.approx(fit.predict()["mean"].iloc[4])
