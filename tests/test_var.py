"""The VARs' posteriors and evidence, against closed forms and reference values."""

from dataclasses import dataclass

import closed_forms as exact
import numpy as np
import pytest
from montecarlo import assert_mean, assert_moments, assert_same_moments, chains
from samples import correlated_series, running_example, simulate_var
from statsmodels.tsa.api import VAR

import cultivars as cv

NIW, INW = cv.NormalInverseWishartPrior, cv.IndependentNormalWishartPrior
BOTH = pytest.mark.parametrize("model", [cv.BVAR, cv.GibbsBVAR])


def evidence(y, order=2, **options):
    return cv.BVAR(y, order=order, **options).log_marginal_likelihood()


def test_reference_evidence():
    y = running_example()
    first, second = (cv.BVAR(y[2 - p :], order=p).fit(200, seed=0) for p in (1, 2))
    assert (first.nobs, second.nobs, first.n_kept) == (158, 158, 200)
    assert first.log_marginal_likelihood == pytest.approx(-482.249745, abs=1e-6)
    assert second.log_marginal_likelihood == pytest.approx(-483.140461, abs=1e-6)


def test_reference_coefficients_under_the_independent_prior():
    fit = cv.GibbsBVAR(running_example()[1:], order=1).fit(10_000, n_chains=2, seed=0)
    rounding = 0.001 / np.sqrt(12)
    assert_mean(chains(fit, "beta")[:, :, 1:], [[0.598, 0.007], [0.087, 0.591]], rounding)


@BOTH
def test_conjugate_draws_match_the_closed_form(model):
    y, settings = correlated_series(3, 50), (0.3, 2, 10, 0.5)
    posterior = exact.update(exact.minnesota(y, 2, *settings), *exact.lagged(y, 2))
    fit = model(y, order=2, prior=NIW(*settings)).fit(20_000, seed=0)
    assert_moments(chains(fit, "beta"), posterior.mean, posterior.sd)
    assert_mean(chains(fit, "sigma"), posterior.sigma)
    assert fit.log_marginal_likelihood == pytest.approx(posterior.evidence, abs=1e-7)


def test_evidence_with_dummy_rows_is_the_sum_of_one_step_predictives():
    y = correlated_series(2, 40)
    belief, total = exact.update(exact.minnesota(y, 2), *exact.dummy_rows(y, 2, 0.5, 2.0)), 0.0
    for row, x in zip(*exact.lagged(y, 2), strict=True):
        total += exact.predictive(belief, x).logpdf(row)
        belief = exact.update(belief, row[None], x[None])
    prior = NIW() + cv.SumOfCoefficientsPrior(0.5) + cv.DummyInitialObservationPrior(2.0)
    fit = cv.BVAR(y, order=2, prior=prior).fit(10_000, seed=0)
    assert fit.log_marginal_likelihood == pytest.approx(total, abs=1e-7)
    assert_moments(chains(fit, "beta"), belief.mean, belief.sd)


def test_labels_and_dummy_counts():
    prior = NIW(tightness=0.1) + cv.SumOfCoefficientsPrior()
    fit = cv.BVAR(running_example(), order=1, prior=prior).fit(10)
    assert (fit.prior_label, fit.n_dummy) == ("niw(l1=0.1, l3=1, l4=100) + soc(1)", 2)


def test_independent_prior_variances():
    y, prior = correlated_series(2), INW(0.3, 2, 10, cross_equation=0.25)
    (s0, s1), terms = exact.ar_scales(y, 2), cv.GibbsBVAR(y, order=2, prior=prior).terms
    lag = np.array([[1, 0.25 * s1 / s0], [0.25 * s0 / s1, 1]])
    expected = 0.3 * np.vstack([[10 * s0, 10 * s1], lag, lag / 4])
    np.testing.assert_allclose(np.sqrt(terms.variance), expected)


@BOTH
@pytest.mark.parametrize("trend", ["n", "c", "ct", "ctt"])
def test_a_diffuse_prior_gives_least_squares(model, trend):
    y, exog = correlated_series(2), np.random.default_rng(0).normal(5, 2, (120, 1))
    prior = type(model.default_prior)(tightness=1e4)
    fit = model(y, order=2, trend=trend, exog=exog, prior=prior).fit(8000, seed=0)
    params, d = VAR(y, exog=exog).fit(2, trend=trend).params, len(trend) * (trend != "n")
    assert_mean(chains(fit, "beta"), np.vstack([params[:d], params[d + 1 :], params[d]]))


def test_persistence_by_series_by_name_and_automatically():
    y = simulate_var([np.diag([0.98, 0.1])], 300)
    stated = ([1, 0], {"b": 0, "a": 1}, "auto")
    values = {evidence(y, prior=NIW(persistence=p), names=("a", "b")) for p in stated}
    assert len(values) == 1
    assert evidence(y) not in values


def test_rescaling_a_column_lowers_the_evidence_by_its_jacobian():
    y, prior = correlated_series(3), NIW() + cv.SumOfCoefficientsPrior()
    gap = evidence(y, prior=prior) - evidence(y * [1, 1000, 1], prior=prior)
    assert gap == pytest.approx(118 * np.log(1000), abs=1e-8)


def test_the_units_and_level_of_an_exogenous_column_do_not_matter():
    y, exog = correlated_series(2), np.random.default_rng(0).standard_normal(120)
    assert evidence(y, exog=1e-6 * exog + 3) == pytest.approx(evidence(y, exog=exog), abs=1e-6)


@pytest.mark.parametrize("shift", [1e3, 1e8])
def test_shifting_a_column_leaves_lags_and_evidence(shift):
    y = running_example()
    assert evidence(y + np.array([shift, 0])) == pytest.approx(evidence(y), abs=1e-5)
    for model in (cv.BVAR, cv.GibbsBVAR):
        plain, shifted = (model(y + s, order=2).fit(4000, seed=0) for s in (0, [shift, 0]))
        assert_same_moments(chains(shifted, "beta")[:, :, 1:], chains(plain, "beta")[:, :, 1:])
        paths = shifted.forecast_paths(2, seed=0) - [shift, 0]
        assert_same_moments(paths[None], plain.forecast_paths(2, seed=1)[None])


@BOTH
def test_more_regressors_than_rows(model):
    y = correlated_series(8, 25)
    fit = model(y, order=4).fit(seed=0)
    assert fit.convergence().converged
    assert np.isfinite(fit.forecast()).all()


def test_evidence_with_more_regressors_than_rows():
    y = correlated_series(8, 25)
    expected = exact.update(exact.minnesota(y, 4), *exact.lagged(y, 4)).evidence
    assert evidence(y, 4) == pytest.approx(expected, abs=1e-6)


@dataclass(frozen=True)
class Ridge(cv.Prior):
    sd: float

    def coefficient_variance(self, context):
        return np.where(context.lag > 0, self.sd**2, 100.0)


class Unrelated:
    """Meets the protocol without inheriting from anything."""

    def coefficient_mean(self, context):
        return None

    def coefficient_variance(self, context):
        return None

    def dummy_observations(self, context):
        return [[1.0, 2.0]], [[0.0, 3.0, 1.0]]


def test_own_priors_fit_compose_and_save(tmp_path):
    y = running_example()
    prior = exact.minnesota(y, 1)
    prior.mean, prior.omega = np.zeros((3, 2)), np.diag([100, 0.01, 0.01])  # the presample is zero
    prior = exact.update(prior, np.array([[1.0, 2.0]]), np.array([[0.0, 3.0, 1.0]]))
    expected = exact.update(prior, *exact.lagged(y, 1)).evidence
    cv.BVAR(y, order=1, prior=Unrelated() + Ridge(0.1)).fit(10).save(tmp_path / "fit.nc")
    loaded = cv.load(tmp_path / "fit.nc")
    assert loaded.log_marginal_likelihood == pytest.approx(expected, abs=1e-7)
    assert (loaded.prior_label, loaded.n_dummy) == ("Unrelated + Ridge", 1)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (INW(), "Use GibbsBVAR"),
        (cv.SumOfCoefficientsPrior(), "no coefficient variances"),
        (NIW() + NIW(), "more than one part"),
        (NIW(tightness=-1), "tightness must be finite and positive"),
        (NIW(decay=np.nan), "decay must be finite"),
        (NIW(persistence=[1, 1, 1]), "persistence .* one number or 2"),
        (NIW(persistence={"z": 1}), "must name each of"),
        (NIW(scales=[1, 0]), "scales must be finite and positive"),
        (NIW() + cv.DummyInitialObservationPrior(0), "tightness"),
        (cv.ExplicitPrior(variance=np.ones(5)), r"shape \(5,\)"),
        (Ridge(0.0), "must be positive"),
        (NIW, "Pass an instance"),
        (cv.RegressionPrior(), "not a VAR prior"),
    ],
)
def test_a_prior_that_cannot_be_honoured_is_refused(prior, message):
    with pytest.raises(cv.SpecificationError, match=message):
        cv.BVAR(running_example(), order=1, prior=prior).fit(10)


def test_changing_a_prior_afterwards_does_not_change_the_model():
    variance = np.ones(3)
    model = cv.BVAR(running_example(), order=1, prior=cv.ExplicitPrior(variance=variance))
    variance *= 100
    np.testing.assert_array_equal(model.terms.variance, 1)


def test_evidence_without_a_closed_form_is_refused():
    with pytest.raises(cv.SpecificationError, match="no closed form"):
        cv.GibbsBVAR(running_example(), order=1).log_marginal_likelihood()


def test_the_evidence_table_scores_a_common_sample_and_finds_the_order():
    y = simulate_var([0.2 * np.eye(2), -0.6 * np.eye(2)], 300)
    table = cv.evidence_table(y, max_order=4)
    assert (table.order[0], table.persistence[0]) in {(2, 0.0), (2, "auto")}
    for order, tightness, persistence, value in table.iloc[::37].itertuples(index=False):
        prior = NIW(tightness, persistence=persistence)
        assert value == pytest.approx(evidence(y[4 - order :], order, prior=prior))
