"""Each estimator against known answers, and its reported error against its true spread."""

import closed_forms as exact
import nelson_plosser
import numpy as np
import pytest
from cases import DUMMIES
from montecarlo import critical_z
from samples import contaminated, correlated_series, running_example
from scipy import integrate, signal, stats
from scipy.linalg import block_diag
from scipy.special import logsumexp

import cultivars as cv
from cultivars.bayes.evidence import (
    MarginalLikelihoodSelection,
    bridge_sampling,
    compare,
    marginal_likelihood,
    modified_harmonic_mean,
)
from cultivars.bayes.evidence.estimators import log_mean_unbounded
from cultivars.bayes.evidence.record import fingerprint_of
from cultivars.multivariate.evidence.integrated import Integrated

Y, X = contaminated()
SIMULATED = pytest.mark.parametrize("method", ["chib", "bridge", "mhm"])
REFERENCE_ERROR = 0.01  # of the published log Bayes factors


def assert_near(record, expected, error=0.0, errors=3):
    assert 0 < record.mcse < 0.1
    assert abs(record.log_value - expected) < errors * np.hypot(record.mcse, error)


@pytest.fixture(scope="module")
def lags():
    return [cv.BVAR(running_example()[2 - p :], order=p).fit(seed=0) for p in (1, 2)]


def test_analytic_records_and_their_table(lags):
    one, two = map(marginal_likelihood, lags)
    assert (one.method, one.mcse, one.nobs) == ("analytic", 0.0, 158)
    assert one.log_bayes_factor(two) == pytest.approx(-482.249745 + 483.140461, abs=2e-6)
    assert one.bayes_factor_strength(two) == "not worth more than a bare mention"
    table = compare(one, two, names=("<a>", "b"))
    np.testing.assert_allclose(table.to_frame().probability, [0.709, 0.291], atol=5e-4)
    assert table.rows[1][:4] == ("b", "-483.140", "0.000", "-0.891")
    assert "-482.250" in repr(table)
    assert "<a>" not in table._repr_html_()
    odds = compare(one, two, prior_probabilities=[1, 3]).probabilities
    assert odds[0] / odds[1] == pytest.approx(np.exp(0.890716) / 3)


@pytest.mark.parametrize("method", ["bridge", "mhm"])
def test_simulation_finds_the_conjugate_answer(lags, method):
    assert_near(marginal_likelihood(lags[0], method, seed=0), -482.249745)


@SIMULATED
def test_the_independent_prior(method, tmp_path):
    cv.GibbsBVAR(running_example()[1:], order=1).fit(seed=0).save(tmp_path / "fit.nc")
    record = marginal_likelihood(cv.load(tmp_path / "fit.nc"), method, seed=0)
    assert (record.method, record.nobs) == (method, 158)
    assert_near(record, -481.328, 0.001)


def dense_evidence(model, y, x, rng):
    """Σ drawn from its prior and B integrated out, with dense matrices; and the error."""
    terms, level = model.terms, model.design.presample_mean
    y, x = y - x[:, :1] * level, x - x[:, :1] * np.r_[0, level]
    sigmas = stats.invwishart.rvs(4, np.diag(terms.scales**2), 40_000, random_state=rng)
    design = np.kron(np.eye(2), x)
    covariances = np.kron(sigmas, np.eye(len(y))) + design * terms.variance.T.ravel() @ design.T
    errors = (y - x @ terms.mean).T.ravel()
    logs = (
        -(
            np.linalg.solve(covariances, errors) @ errors
            + np.linalg.slogdet(2 * np.pi * covariances)[1]
        )
        / 2
    )
    return logsumexp(logs) - np.log(len(logs)), stats.variation(np.exp(logs - logs.max())) / 200


@SIMULATED
def test_the_independent_prior_with_dummy_rows(method):
    y, rng = correlated_series(2, 9) / 2, np.random.default_rng(0)
    model = cv.GibbsBVAR(y, order=1, prior=cv.IndependentNormalWishartPrior() + DUMMIES)
    dummies = exact.dummy_rows(y, 1, 0.5, 2.0)
    both = (np.vstack(pair) for pair in zip(dummies, exact.lagged(y, 1), strict=True))
    (joint, one), (alone, other) = (
        dense_evidence(model, *both, rng),
        dense_evidence(model, *dummies, rng),
    )
    assert_near(
        model.fit(seed=0).marginal_likelihood(method, seed=0), joint - alone, np.hypot(one, other)
    )


def test_chib_under_a_change_of_units_and_level():
    y = correlated_series(3)
    plain, moved = (
        marginal_likelihood(cv.GibbsBVAR(data, order=2).fit(seed=0))
        for data in (y, y * [1, 1000, 1] + [1e8, 0, 0])
    )
    assert_near(moved, plain.log_value - 118 * np.log(1000), plain.mcse)


@SIMULATED
@pytest.mark.parametrize(("nu", "expected"), [(cv.NuGrid(), 3.619), (None, 3.762)])
def test_t_against_normal_errors(method, nu, expected):
    fit = cv.StudentTRegression(Y, X, nu=nu).fit(sampler="gibbs", seed=0)
    normal = marginal_likelihood(cv.NormalRegression(Y, X).fit(10))
    assert_near(
        fit.marginal_likelihood(method, seed=0), normal.log_value + expected, REFERENCE_ERROR
    )


@SIMULATED
@pytest.mark.parametrize("nu", [None, 1e6])
def test_a_proper_regression_prior_against_quadrature(method, nu):
    y, x, prior = Y[:30], X[:30], cv.RegressionPrior(1, 2, 3, 4)

    def density(sigma2):
        fit = stats.multivariate_normal.logpdf(y, x.sum(axis=1), sigma2 * np.eye(30) + 4 * x @ x.T)
        return np.exp(fit + stats.invgamma.logpdf(sigma2, 3, scale=4) + 60)

    model = (
        cv.StudentTRegression(y, x, nu=nu, prior=prior)
        if nu
        else cv.NormalRegression(y, x, prior=prior)
    )
    expected = np.log(integrate.quad(density, 0.05, 30)[0]) - 60
    assert_near(model.fit(seed=0).marginal_likelihood(method, seed=0), expected)


@pytest.mark.parametrize("analysis", nelson_plosser.ANALYSES)
def test_nelson_plosser(analysis):
    favoured = 0
    for series in nelson_plosser.REFERENCE:
        y, x = nelson_plosser.regression(series, analysis)
        student = (
            cv.StudentTRegression(y, x, nu=cv.NuGrid())
            .fit(6000, seed=0)
            .marginal_likelihood(seed=0)
        )
        normal = cv.NormalRegression(y, x).fit(10).marginal_likelihood()
        expected = normal.log_value + nelson_plosser.reference(series, analysis)[2]
        assert_near(student, expected, REFERENCE_ERROR, critical_z(42))
        favoured += student.log_bayes_factor(normal) > 0
    assert analysis != "five lags" or favoured == 13


def assert_calibrated(records):
    spread = np.std([record.log_value for record in records], ddof=1)
    assert 1 / 1.5 < np.sqrt(np.mean([record.mcse**2 for record in records])) / spread < 1.5


@SIMULATED
@pytest.mark.parametrize(
    "model",
    [
        cv.GibbsBVAR(correlated_series(2, 40), order=1),
        cv.StudentTRegression(Y[:40], X[:40], nu=cv.NuGrid([2, 4, 10])),
    ],
    ids=["VAR", "regression"],
)
def test_reported_errors_match_the_spread_over_seeds(model, method):
    assert_calibrated(
        [model.fit(1000, seed=s).marginal_likelihood(method, seed=s) for s in range(50)]
    )


def gaussian(z):
    return -0.5 * np.sum(z * z, axis=-1)


def both_estimates(z, function, seed=0):
    return modified_harmonic_mean(z, function(z)), bridge_sampling(
        z, function(z), function, seed=seed
    )


def test_reported_errors_allow_for_autocorrelation():
    def estimates(seed):
        shocks = np.random.default_rng(seed).standard_normal((3100, 3))
        return both_estimates(
            signal.lfilter([np.sqrt(0.19)], [1, -0.9], shocks, axis=0)[100:], gaussian, seed
        )

    for records in zip(*map(estimates, range(50)), strict=True):
        assert_calibrated(records)


def test_a_narrow_gaussian_in_60_dimensions_and_a_huge_constant():
    z = 1e-4 * np.random.default_rng(0).standard_normal((2, 8000, 60))
    plain = both_estimates(z, lambda v: gaussian(v / 1e-4))
    raised = both_estimates(z, lambda v: gaussian(v / 1e-4) + 1e5)
    for low, high in zip(plain, raised, strict=True):
        assert_near(low, 30 * np.log(2 * np.pi * 1e-8))
        assert (high.log_value - low.log_value, low.nobs) == (pytest.approx(1e5, abs=1e-6), 0)


Z = np.random.default_rng(2).standard_normal((3000, 2))
WIDE = np.random.default_rng(2).standard_normal((300, 80))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda: bridge_sampling(Z, gaussian(Z), gaussian, max_iter=1),
            cv.NumericalError,
            "not converge",
        ),
        (
            lambda: bridge_sampling(WIDE, gaussian(WIDE), gaussian, seed=0),
            cv.NumericalError,
            "more draws",
        ),
        (lambda: modified_harmonic_mean(WIDE, gaussian(WIDE)), cv.NumericalError, "more draws"),
        (lambda: bridge_sampling(Z, gaussian(Z) + 1, gaussian), cv.SpecificationError, "differs"),
        (lambda: modified_harmonic_mean(Z[:, [0, 0]], gaussian(Z)), cv.DataError, "do not span"),
        (lambda: modified_harmonic_mean(Z[:20], gaussian(Z[:20])), cv.DataError, "50 draws"),
        (lambda: modified_harmonic_mean(Z, gaussian(Z)[1:]), cv.DataError, r"\(S, d\)"),
        (lambda: modified_harmonic_mean(Z, np.sort(gaussian(Z))), cv.NumericalError, "R-hat"),
        (lambda: marginal_likelihood(Z), cv.SpecificationError, "model="),
        (
            lambda: marginal_likelihood(cv.GibbsBVAR(Z, order=1).fit(99), "analytic"),
            cv.SpecificationError,
            "'chib'",
        ),
    ],
)
def test_what_cannot_be_estimated_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_chains_too_sticky_for_their_dimension_are_refused():
    shocks = np.random.default_rng(0).standard_normal((4, 1500, 30))
    z = signal.lfilter([np.sqrt(1 - 0.98**2)], [1, -0.98], shocks, axis=1)[:, 500:]
    with pytest.raises(cv.NumericalError, match="independent draws"):
        bridge_sampling(z, gaussian(z), gaussian)


def test_the_fingerprint_minds_the_order_of_rows_but_not_of_columns():
    y = running_example()
    assert fingerprint_of(y) == fingerprint_of(y[:, 1], y[:, 0]) != fingerprint_of(y[::-1])


def test_weights_are_seeded_and_belong_to_their_fits(lags):
    fits = [cv.StudentTRegression(Y, X, nu=nu).fit(400, seed=0) for nu in (3, 8)]
    first, second = (cv.bayesian_model_average(*fits, seed=0).weights for _ in range(2))
    np.testing.assert_array_equal(first, second)
    with pytest.raises(cv.SpecificationError, match="other data"):
        cv.bayesian_model_average(*fits, records=[marginal_likelihood(fit) for fit in lags])
    with pytest.raises(cv.SpecificationError, match="row an origin"):
        cv.stacking([Y, Y + 1])


def test_heavy_tailed_terms_are_refused():
    terms = np.log(stats.pareto.ppf(np.random.default_rng(0).permutation(40_000) / 40_000, 1.1))
    with pytest.raises(cv.NumericalError, match="Pareto k"):
        log_mean_unbounded(terms[None])


def test_the_default_turns_to_the_bridge_where_chib_breaks_down():
    """Many series and few rows: Σ given B is then much narrower than its posterior."""
    prior = cv.IndependentNormalWishartPrior(1.0)
    fit = cv.GibbsBVAR(correlated_series(14, 30), order=2, prior=prior).fit(seed=0)
    with pytest.raises(cv.NumericalError):
        fit.marginal_likelihood("chib")
    default, other = (
        fit.marginal_likelihood(seed=0),
        fit.model.fit(seed=1).marginal_likelihood(seed=1),
    )
    assert default.method == "bridge"
    assert_near(default, other.log_value, other.mcse)


def test_records_of_different_data_draw_a_warning(lags):
    y, record = running_example(), marginal_likelihood(lags[0])
    for other, message in [
        (marginal_likelihood(cv.BVAR(y, order=1).fit(5)), "different numbers of observations"),
        (marginal_likelihood(cv.BVAR(2 * y, order=2).fit(5)), "different data"),
        (MarginalLikelihoodSelection(-480.0), "no fingerprint"),
    ]:
        with pytest.warns(cv.CultivarsWarning, match=message):
            assert message in compare(record, other).notes[1]


def test_the_reference_prior_compares_only_with_its_like():
    def record(y=Y, x=X, **options):
        return cv.NormalRegression(y, x, **options).fit(200, seed=0).marginal_likelihood()

    assert record().log_bayes_factor(record(x=X[:, ::-1])) == pytest.approx(0, abs=1e-9)
    for other in (
        record(x=X[:, :2]),
        record(x=2 * X),
        record(x=X[::-1]),
        record(y=Y + 1),
        record(prior=cv.RegressionPrior()),
    ):
        for call in (compare, MarginalLikelihoodSelection.log_bayes_factor):
            with pytest.raises(cv.SpecificationError, match="arbitrary constant"):
                call(record(), other)


def test_a_users_own_result_and_a_close_call():
    class Own:
        def marginal_likelihood(self):
            return MarginalLikelihoodSelection(-10.0, 0.3, "mine", "own", nobs=5)

    table = compare(marginal_likelihood(Own(), seed=0), MarginalLikelihoodSelection(-10.5, 0.1))
    assert table.to_frame().method.tolist() == ["mine", "analytic"]
    assert "within two Monte Carlo standard errors" in table.notes[-1]


@pytest.mark.parametrize("rows", [3, 7])
@pytest.mark.parametrize("share", [0, 0.3, 1], ids=["one shape", "a few apart", "all apart"])
def test_coefficients_integrate_out_to_the_dense_normal(rows, share):
    rng, scales = np.random.default_rng(0), np.array([0.1, 1.0, 30.0])
    x, errors = rng.standard_normal((rows, 7)), scales * rng.standard_normal((rows, 3))
    variance = np.outer(rng.lognormal(0, 2, 7), scales**2)
    variance *= np.where(rng.random((7, 3)) < share, rng.lognormal(0, 2, (7, 3)), 1)
    sigma = stats.wishart.rvs(5, np.diag(scales**2), random_state=rng)
    dense = np.kron(sigma, np.eye(rows)) + block_diag(*((x * v) @ x.T for v in variance.T))
    expected = stats.multivariate_normal.logpdf(errors.T.ravel(), cov=dense)
    assert Integrated(x, errors, variance, scales)(sigma[None]) == pytest.approx(expected, rel=1e-7)
