"""Adding a model takes one module, `new_model.py`, and one line in the list of public names."""

import sys
from pathlib import Path

import lazy_loader
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cultivars as cv
from cultivars.sampling.records import Saveable

MODULE = "cultivars.univariate.new_model"
REGISTRATION = "from .univariate.new_model import Level as Level\n"

DATES = pd.period_range("2000Q1", periods=30, freq="Q")
Y = pd.Series(np.random.default_rng(0).normal(1.0, 0.7, 30), DATES, name="y")
N = len(Y) + 1
SHAPE, RATE = 3 + len(Y) / 2, 2 + ((Y**2).sum() - Y.sum() ** 2 / N) / 2
POSTERIOR = {
    "mu": stats.t(2 * SHAPE, Y.sum() / N, np.sqrt(RATE / SHAPE / N)),
    "tau": stats.gamma(SHAPE, scale=1 / RATE),
}


def forget():
    """Leave the package as a new process would find it."""
    sys.modules.pop(MODULE, None)
    Saveable.known.pop("Level", None)
    vars(cv.univariate).pop("new_model", None)
    vars(cv).pop("Level", None)


@pytest.fixture
def fit(monkeypatch, tmp_path):
    """With the module in `univariate`, and its line in `__init__.pyi`."""
    folders = [*cv.univariate.__path__, str(Path(__file__).parent)]
    monkeypatch.setattr(cv.univariate, "__path__", folders)
    stub = tmp_path / "__init__.pyi"
    stub.write_text(Path(cv.__file__).with_suffix(".pyi").read_text() + REGISTRATION)
    attached = lazy_loader.attach_stub("cultivars", str(stub))
    for name, value in zip(("__getattr__", "__dir__", "__all__"), attached, strict=True):
        monkeypatch.setattr(cv, name, value)
    yield cv.Level(Y).fit(seed=1)
    forget()


def assert_has_the_exact_posterior(fit):
    report = fit.convergence()
    assert report.converged
    for name, exact in POSTERIOR.items():
        ess = report.ess_bulk[report.names.index(name)]
        assert abs(fit.summary().loc[name, "mean"] - exact.mean()) < 4 * exact.std() / ess**0.5
        draws = getattr(fit, f"{name}_draws")[:: int(np.ceil(2 * fit.n_kept / ess))]
        assert stats.kstest(draws, exact.cdf).pvalue > 0.001


def test_it_fits_and_reports(fit):
    assert_has_the_exact_posterior(fit)
    assert repr(fit).startswith("Level of 1 series on 30 observations\n4,000 Gibbs draws")
    mu, tau = (fit.idata.posterior[name].to_numpy()[..., None] for name in ("mu", "tau"))
    pointwise = fit.idata.log_likelihood["y"]
    np.testing.assert_allclose(pointwise, stats.norm.logpdf(Y.to_numpy(), mu, tau**-0.5))
    assert pointwise.indexes["time"].equals(DATES.to_timestamp())


def test_checks_pass_its_own_data_and_catch_a_trend(fit):
    assert cv.prior_predictive_check(fit.model, seed=1).adequate(0.01)
    assert cv.posterior_predictive_check(fit, seed=1).adequate(0.01)
    trending = cv.Level(Y + np.arange(30)).fit(seed=1)
    assert "acf1[y]" in cv.posterior_predictive_check(trending, seed=1).extreme(0.01)


def test_its_registration_lets_a_file_bring_it_back(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    forget()
    loaded = cv.load(tmp_path / "fit.nc")
    assert type(loaded.model) is cv.Level
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    np.testing.assert_array_equal(loaded.model.fit(seed=1).mu_draws, fit.mu_draws)


def test_a_model_outside_the_package_is_refused_a_file_that_would_not_load(fit, tmp_path):
    Saveable.known.pop("Level")  # as if its module were the user's own
    with pytest.raises(cv.SpecificationError, match="cannot hold a Level"):
        fit.save(tmp_path / "fit.nc")
    assert not (tmp_path / "fit.nc").exists()


@pytest.mark.exhaustive
def test_its_graph_gives_nuts_and_evidence(fit):
    assert_has_the_exact_posterior(fit.model.fit(sampler="nuts", seed=1))
    record = cv.marginal_likelihood(fit, model=fit.model.build(), seed=1)
    exact = stats.multivariate_t(np.zeros(30), 2 / 3 * (np.eye(30) + 1), df=6).logpdf(Y)
    assert abs(record.log_value - exact) < 4 * record.mcse
