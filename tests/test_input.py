"""Awkward time series: dated rightly, or refused with the cause."""

import numpy as np
import pandas as pd
import pytest
from samples import correlated_series, quarterly

import cultivars as cv

VALUES = correlated_series(2, 24)
QUARTERS = pd.period_range("1990Q1", periods=24, freq="Q")
MONTHS = pd.period_range("1990-01", periods=24, freq="M")


def fit(index, values=VALUES):
    return cv.BVAR(pd.DataFrame(values, index=index), order=1).fit(20, seed=0)


@pytest.mark.parametrize(
    ("index", "following"),
    [
        (QUARTERS, "1996Q1"),
        (QUARTERS.astype(str), "1996Q1"),
        (QUARTERS.strftime("%Y Q%q"), "1996Q1"),
        (1990 + np.arange(24) / 4, "1996Q1"),
        (list(QUARTERS.to_timestamp()), "1996-01-01"),
        (list(QUARTERS.to_timestamp(how="end").normalize()), "1996-03-31"),
        (QUARTERS.asfreq("M"), "1996-03"),
        (MONTHS.strftime("%YM%m"), "1992-01"),
        (MONTHS.strftime("%Y-%m-15"), "1992-01-15"),
        (list(MONTHS.to_timestamp().date), "1992-01-01"),
        (list(pd.date_range("1990-01", periods=24, freq="BME")), "1992-01-31"),
        (range(1950, 1974), "1974"),
        (range(24), "24"),
        (pd.bdate_range("2024-01-01", "2024-02-02").delete(10), "2024-02-05"),
        (list(pd.date_range("2024-01-07", periods=24, freq="W")), "2024-06-23"),
        (pd.date_range("2024-03-08", periods=24, tz="Europe/Paris"), "2024-04-01 00:00:00+02:00"),
    ],
)
def test_forecasts_continue_the_dates_also_after_saving(index, following, tmp_path):
    result = fit(index)
    result.save(tmp_path / "fit.nc")
    for each in (result, cv.load(tmp_path / "fit.nc")):
        assert each.forecast_frame(2).index.astype(str)[0] == following


@pytest.mark.parametrize("index", [QUARTERS, QUARTERS.to_timestamp(), pd.RangeIndex(1950, 1974)])
def test_newest_row_first(index):
    np.testing.assert_array_equal(fit(index[::-1], VALUES[::-1]).beta_draws, fit(index).beta_draws)


def test_a_frame_that_its_user_reversed_is_taken_as_it_stands():
    reversed_frame = pd.DataFrame(VALUES[::-1]).iloc[::-1]
    np.testing.assert_array_equal(cv.BVAR(reversed_frame, order=1).design.y, VALUES[1:])


def changed(row, value):
    frame = quarterly(VALUES).astype(object if isinstance(value, str) else float)
    frame.iloc[row, 1] = value
    return frame


@pytest.mark.parametrize("model", [cv.BVAR, cv.GibbsBVAR])
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (changed(0, np.inf), "'s1' of y is infinite at 1990Q1"),
        (changed(3, "n/a"), "'s1' of y holds 'n/a' at 1990Q4"),
        (changed(3, 1e200), "'s1' of y is of size 1e.200"),
        (quarterly(VALUES).iloc[[0, 1, 2, 3, 23]], "skips from 1990Q4 to 1995Q4"),
        (quarterly(VALUES).iloc[[0, 1, 2, 2, 3, 4]], "more than one row for 1990Q3"),
        (quarterly(VALUES).set_axis(MONTHS.strftime("01/%m/%Y")), "'01/01/1990', which is not"),
        (quarterly(VALUES).assign(year=QUARTERS.year), "'year' of y looks like part of a date"),
        (quarterly(VALUES).assign(flat=0.1), "'flat' of y is constant"),
        (quarterly(VALUES).assign(line=0.1 * np.arange(24) + 7), "'line' of y is an exact trend"),
        (quarterly(VALUES).assign(flip=[1, -1] * 12), "'flip' of y follows exactly"),
        (quarterly(VALUES).assign(twin=VALUES[:, 0]), "'twin' duplicates 's0'"),
        (quarterly(VALUES).assign(gap=VALUES @ [1, -1]), "'gap' is an exact .* 's0', 's1'"),
        (correlated_series(9, 8)[:, [*range(9), 3]], "'y10' duplicates 'y4'"),
        (quarterly(VALUES).set_axis(["a", "a"], axis=1), "more than one column named 'a'"),
        (VALUES[:1], "1 rows and 2 columns"),
        (VALUES[:3], "scales need 4 rows"),
        (VALUES[:0], "empty"),
        (VALUES[None], "one or two dimensions"),
        (VALUES + 1j, "not a real number"),
        ("data.csv", "one or two dimensions"),
    ],
)
def test_unusable_data_are_refused_with_the_cause(model, data, message):
    with pytest.raises(cv.DataError, match=message):
        model(data, order=1).fit(10)


@pytest.mark.parametrize(
    ("exog", "message"),
    [
        (np.ones(24), "'exog1' duplicates 'const'"),
        (VALUES[:, 1], "'s1' duplicates 'exog1'"),
        (np.arange(23.0), "23 rows"),
        (quarterly(VALUES**2, "1991Q1"), "no row for 1990Q2"),
    ],
)
def test_unusable_exogenous_columns_are_refused(exog, message):
    with pytest.raises(cv.DataError, match=message):
        cv.BVAR(quarterly(VALUES), order=1, exog=exog)


@pytest.mark.parametrize(
    "options", [{"order": 0}, {"order": 1.5}, {"order": True}, {"trend": "x"}, {"names": ["a"]}]
)
def test_bad_settings_are_refused_by_name(options):
    with pytest.raises(cv.SpecificationError, match=next(iter(options))):
        cv.BVAR(VALUES, **{"order": 1} | options)


def test_masked_values_are_missing():
    masked = np.ma.masked_greater(VALUES, 7)
    np.testing.assert_array_equal(
        cv.BVAR(masked, order=1).design.data.values, masked.filled(np.nan)
    )


def test_errors_share_a_base_and_are_value_errors():
    for error in (cv.SpecificationError, cv.DataError):
        assert issubclass(error, cv.CultivarsError)
        assert issubclass(error, ValueError)


def test_rows_that_their_user_sorted_are_not_put_back_by_their_numbers():
    shuffled = quarterly(VALUES).sample(frac=1, random_state=0).reset_index(names="when")
    model = cv.BVAR(shuffled.sort_values("when")[["s0", "s1"]], order=1)
    np.testing.assert_array_equal(model.design.y, VALUES[1:])


HOURS = pd.date_range("2024-10-26 12:00", periods=24, freq="h", tz="Europe/Berlin")


@pytest.mark.parametrize(
    ("y", "exog"),
    [
        (quarterly(VALUES)[::-1], VALUES[::-1, 0] ** 2),
        (quarterly(VALUES)[::-1], pd.Series(VALUES[::-1, 0] ** 2)),
        (quarterly(VALUES), pd.Series(VALUES[:, 0] ** 2, QUARTERS.to_timestamp(how="end"))),
        (quarterly(VALUES).to_timestamp(how="end"), pd.Series(VALUES[:, 0] ** 2, QUARTERS)),
        (pd.DataFrame(VALUES, HOURS), pd.Series(VALUES[:, 0] ** 2, HOURS.tz_convert("UTC"))),
    ],
)
def test_exogenous_rows_stay_with_their_dates(y, exog):
    model = cv.BVAR(y, order=1, exog=exog)
    np.testing.assert_array_equal(model.design.x[:, -1], VALUES[1:, 0] ** 2)
    assert model.coords["time"].is_unique


@pytest.mark.parametrize("y", [quarterly(VALUES), quarterly(VALUES).to_timestamp()])
def test_monthly_exog_beside_quarterly_data_is_refused(y):
    exog = pd.Series(np.arange(72.0) ** 2, pd.date_range("1990-01", periods=72, freq="MS"))
    with pytest.raises(cv.DataError, match="different frequencies"):
        cv.BVAR(y, order=1, exog=exog)
