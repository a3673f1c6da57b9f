"""What every model promises."""

import pickle

import arviz as az
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from cases import example, over_cases
from montecarlo import chains
from samples import correlated_series, quarterly

import cultivars as cv
from cultivars.protocols import PredictiveResult

over_time_series = over_cases(lambda case: case.time_series)


def fit(model, n_draws=200, **options):
    return model.fit(n_draws, **{"n_burn": 40, "sampler": "gibbs", "seed": 0} | options)


def key(case, result):
    return getattr(result, f"{case.key}_draws")


def assert_same_result(first, second):
    assert type(first) is type(second)
    assert repr(first) == repr(second)
    assert first.run == second.run
    xr.testing.assert_identical(first.idata, second.idata)
    pd.testing.assert_index_equal(first.model.index, second.model.index)
    assert getattr(first.model, "prior", None) == getattr(second.model, "prior", None)


@over_cases()
def test_a_seed_repeats_on_any_number_of_cores_and_chains_differ(case, monkeypatch):
    model = example(case)
    draws = chains(fit(model, n_chains=3), case.key)
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    np.testing.assert_array_equal(draws, chains(fit(example(case), n_chains=3), case.key))
    assert not np.isin(draws[0], draws[1:]).any()
    assert not np.isin(draws, chains(fit(model, n_chains=3, seed=1), case.key)).any()


@over_cases()
@pytest.mark.parametrize("k", [1, 2, 5])
@pytest.mark.parametrize("order", [1, 2, 13])
def test_shapes(case, k, order):
    k = {"one": 1, "factor": k + 1}.get(case.family, k)
    result = fit(example(case, k, order), 7, n_burn=2, n_chains=2)
    assert result.n_kept == 10
    if case.family == "var":
        assert result.nobs == 80 - order
        assert result.beta_draws.shape == (10, 1 + k * order, k)
        assert result.sigma_draws.shape == (10, k, k)
    if case.family == "drifting":
        assert result.beta_draws.shape == (10, result.nobs, 1 + k * order, k)
        assert result.residual_sd().shape == (10, result.nobs, k)
    if case.time_series:
        assert result.forecast_paths(3).shape == (10, 3, k)
        assert result.forecast(3).shape == (3, k, 3)
    else:
        assert (result.beta_draws.shape, result.sigma2_draws.shape) == ((10, k), (10,))
    assert result.idata["log_likelihood"]["y"].to_numpy().shape == (2, 5, result.nobs)
    assert np.isfinite(result.summary()[["mean", "sd"]]).all(axis=None)


@over_cases(marks=lambda case: [pytest.mark.slow] * (case.family in ("factor", "drifting")))
def test_the_default_fit_converges(case):
    result = example(case, k=5 if case.family == "factor" else 2).fit(sampler="gibbs", seed=0)
    assert (result.n_chains, result.n_kept) == (4, 4000)
    assert result.convergence().converged


@over_cases()
def test_names_and_dates_reach_the_outputs(case):
    result = fit(example(case))
    label = {"var": "s1.L2", "drifting": "s1.L2", "one": "2009-10-01"}.get(case.family, "s1")
    assert any(label in row for row in result.summary().index)
    assert label in repr(result)
    if case.key == "beta":
        assert label in result.idata["posterior"]["regressor"]
    for group in ("observed_data", "log_likelihood"):
        dates = result.idata[group].indexes[result.model.observed_dims[0]]
        assert dates[-1] == pd.Timestamp("2009-10-01")


@over_cases()
def test_markup_in_a_name_stays_text(case):
    frame = quarterly(correlated_series(2)).set_axis(
        ["<script>", "<b>"][:: 1 if case.time_series else -1], axis=1
    )
    page = fit(case.make(frame, 1))._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "<b>" not in page


@over_cases()
def test_pickling(case):
    model = example(case)
    result = fit(model)
    result.idata["log_likelihood"].load()
    assert_same_result(pickle.loads(pickle.dumps(result)), result)
    np.testing.assert_array_equal(
        key(case, fit(pickle.loads(pickle.dumps(model)))), key(case, result)
    )


@over_cases()
def test_save_and_load(case, tmp_path):
    result = fit(example(case), n_chains=2)
    result.save(tmp_path / "fit.nc")
    loaded = cv.load(tmp_path / "fit.nc")
    assert_same_result(loaded, result)
    np.testing.assert_array_equal(key(case, fit(loaded.model, n_chains=2)), key(case, result))
    if case.time_series:
        pd.testing.assert_frame_equal(loaded.forecast_frame(seed=0), result.forecast_frame(seed=0))
    assert "log_likelihood" not in xr.load_datatree(tmp_path / "fit.nc").children


@over_cases()
def test_arviz_reads_the_tree(case, tmp_path):
    result = fit(example(case), 1040, n_chains=2)
    summary = az.summary(result.idata, var_names=[case.key], round_to="none")
    np.testing.assert_allclose(summary["mean"], key(case, result).mean(axis=0).ravel())
    rhat = az.rhat(result.idata)[case.key].to_numpy().ravel()
    np.testing.assert_allclose(rhat, result.convergence(include=case.key).rhat)
    if case.paths:
        assert result.idata["log_likelihood"].attrs["conditional_on_latent_paths"]
        return
    in_sample = float(result.idata["log_likelihood"]["y"].mean(("chain", "draw")).sum())
    assert in_sample - 20 < az.loo(result.idata).elpd < in_sample
    result.idata.to_netcdf(tmp_path / "tree.nc")
    xr.testing.assert_equal(xr.load_datatree(tmp_path / "tree.nc"), result.idata)


@over_cases()
def test_draws_are_held_once_and_cannot_be_changed(case):
    result = fit(example(case), n_chains=2)
    assert np.shares_memory(key(case, result), chains(result, case.key))
    with pytest.raises(ValueError, match="read-only"):
        key(case, result)[0] = 0


@over_cases()
def test_the_model_keeps_its_own_copy_of_the_data(case):
    frame = quarterly(correlated_series(2))
    expected, model = fit(case.make(frame.copy(), 1)), case.make(frame, 1)
    frame.iloc[5:9] = 0.0
    np.testing.assert_array_equal(key(case, fit(model)), key(case, expected))


@over_time_series
def test_no_look_ahead(case):
    """A fit to the first rows of an array is blind to the rest, in its prior scales too."""
    full, changed = correlated_series(2), correlated_series(2)
    changed[80:] *= 100
    first, second = (fit(case.make(y[:80], 2)) for y in (full, changed))
    assert isinstance(first, PredictiveResult)
    np.testing.assert_array_equal(first.forecast_paths(seed=0), second.forecast_paths(seed=0))


@over_time_series
def test_arrays_pandas_and_polars_give_the_same_draws(case):
    frame = quarterly(correlated_series(2)).to_timestamp().rename_axis("date")
    polars = fit(case.make(pl.from_pandas(frame.reset_index()), 2))
    for data in (frame, frame.to_numpy(), np.asfortranarray(frame), frame.to_numpy().tolist()):
        np.testing.assert_array_equal(key(case, fit(case.make(data, 2))), key(case, polars))
    assert polars.forecast_frame(1).index[0] == pd.Timestamp("2020-01-01")
    assert polars.names == (("s0",) if case.family == "one" else ("s0", "s1"))
