import errno
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from samples import contaminated, running_example

import cultivars as cv

FIXTURES = Path(__file__).parent / "fixtures"
FIT = cv.BVAR(running_example(), order=1).fit(20, seed=0)


def test_an_automatic_fit_saved_in_format_1_opens_whole():
    fit, data = cv.load(FIXTURES / "format1_auto.nc"), cv.load_example("us_macro").iloc[:24, :2]
    np.testing.assert_array_equal(fit.history.values, data)
    assert list(fit.weights) == [weight for weight in fit.candidates["weight"] if weight]
    assert fit.reasons[0] in repr(fit)
    assert str(fit.forecast_frame(1).index[0]) == "1965Q2"
    assert fit.choice.fit(data, 4, n_burn=2).n_kept == fit.n_kept == 2


def test_a_var_saved_in_format_1_opens_whole():
    fit = cv.load(FIXTURES / "format1_var.nc")
    prior = cv.NormalInverseWishartPrior(0.3, persistence="auto") + cv.SumOfCoefficientsPrior()
    data = cv.load_example("us_macro")[:16]
    model = cv.BVAR(data.iloc[:, :2], order=2, prior=prior, trend="ct", exog=data.tbill_rate)
    assert (fit.model.prior, fit.n_kept, fit.n_dummy, fit.run.sampler) == (prior, 6, 2, "exact")
    assert fit.log_marginal_likelihood == pytest.approx(model.log_marginal_likelihood())
    assert str(fit.forecast_frame(1, exog=[3.0]).index[0]) == "1963Q2"
    stored = xr.load_datatree(FIXTURES / "format1_var.nc")["posterior"]["beta"]
    np.testing.assert_array_equal(fit.idata["posterior"]["beta"], stored)


def test_a_regression_saved_in_format_1_opens_whole():
    fit, data = cv.load(FIXTURES / "format1_regression.nc"), cv.load_example("us_macro")[:16]
    assert (fit.model.nu, fit.model.prior) == (cv.NuGrid([3, 5]), cv.RegressionPrior(sd=10))
    assert fit.weights.index.equals(data.index)
    expected = fit.coefficients @ np.array([np.ones(16), np.log(data.unemployment)])
    np.testing.assert_allclose(fit.predict(data)["mean"], expected)


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_earlier_file_whole(tmp_path, monkeypatch, failure):
    path = tmp_path / "fit.nc"
    FIT.save(path)
    before, write = path.read_bytes(), Path.write_bytes

    def write_half(self, data):
        write(self, data[: len(data) // 2])
        raise failure

    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(type(failure)):
        FIT.model.fit(30).save(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_saving_over_a_loaded_file_keeps_its_link_and_permissions(tmp_path):
    real, link = tmp_path / "real.nc", tmp_path / "link.nc"
    FIT.save(real)
    real.chmod(0o600)
    link.symlink_to(real)
    cv.load(link).model.fit(7).save(link)
    assert (link.is_symlink(), real.stat().st_mode & 0o777, cv.load(real).n_kept) == (
        True,
        0o600,
        7,
    )


@pytest.mark.parametrize(
    "index",
    [
        pd.MultiIndex.from_product([["é", "b"], pd.period_range("2000", periods=60, freq="M")]),
        pd.Index(["same"] * 120, name="firm"),
        pd.Index([1, "two", 3.5] * 40),
        pd.Index(np.arange(120) * 7 % 120),
        pd.to_timedelta(np.arange(120), unit="D"),
    ],
)
def test_row_labels_survive(index, tmp_path):
    y, x = contaminated()
    cv.NormalRegression(pd.Series(y, index), x).fit(5).save(tmp_path / "fit.nc")
    pd.testing.assert_index_equal(cv.load(tmp_path / "fit.nc").residuals.index, index)


def rewritten(path, **attrs):
    FIT.save(path)
    tree = xr.load_datatree(path)
    tree.attrs.update(attrs)
    tree.to_netcdf(path)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: path.write_text("a,b"), "not a netCDF file"),
        (
            lambda path: path.write_bytes((FIXTURES / "format1_var.nc").read_bytes()[:9000]),
            "damaged",
        ),
        (FIT.idata.to_netcdf, r"model\.result"),
        (lambda path: rewritten(path, cultivars_format=99), "version 99.*Upgrade"),
        (lambda path: rewritten(path, cultivars=json.dumps({"object": ["load", {}]})), "damaged"),
    ],
)
def test_other_files_are_refused_with_the_cause(write, message, tmp_path):
    write(tmp_path / "fit.nc")
    with pytest.raises(cv.DataError, match=message):
        cv.load(tmp_path / "fit.nc")


def test_missing_paths_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        FIT.save(tmp_path / "nowhere" / "fit.nc")
    with pytest.raises(FileNotFoundError, match="nothing"):
        cv.load(tmp_path / "nothing.nc")


@pytest.mark.parametrize(
    "index",
    [
        pd.period_range("1500", periods=400, freq="Y"),
        pd.date_range("2255", periods=400, freq="MS"),
        pd.date_range("2020", periods=400, freq="250ns"),
    ],
)
def test_dates_of_any_age_and_fineness_come_back(index, tmp_path):
    fit = cv.SV(pd.Series(np.random.default_rng(0).standard_normal(400), index)).fit(8, seed=0)
    fit.save(tmp_path / "fit.nc")
    loaded = cv.load(tmp_path / "fit.nc")
    xr.testing.assert_identical(loaded.idata, fit.idata)
    pd.testing.assert_frame_equal(loaded.forecast_frame(seed=0), fit.forecast_frame(seed=0))
