"""Identification, responses and decompositions."""

import numpy as np
import pandas as pd
import pytest
from cases import example, over_cases
from montecarlo import assert_mean
from samples import quarterly, simulate_var
from scipy.linalg import null_space
from statsmodels.tsa.api import VAR

import cultivars as cv
from cultivars.kernels.rotations import try_rotations
from cultivars.sampling.plan import Run, Sampled
from cultivars.structural.signs import _restricted_rows, log_volumes

LAGS = np.array([[[0.5, 0.1, -0.2], [0.1, 0.4, 0.0], [0.2, 0.2, 0.5]], 0.1 * np.eye(3)])
IMPACT = np.array([[1.0, 0.0, 0.5], [-0.4, 0.8, 0.6], [0.7, 0.5, -0.6]])
LOOSE = cv.NormalInverseWishartPrior(5.0)
SIGNS = {"a": {"s0": "+", "s1": "-"}, "b": {"s0": 0, "s1": "+", "s2": "+"}}
over_vars = over_cases(lambda case: case.family in ("var", "drifting"))


def world(impact, rows=1500, sizes=1.0):
    """Data with these impacts, and the shocks behind them."""
    shocks = np.random.default_rng(2).standard_normal((rows, 3))
    y = (sizes * shocks) @ impact.T
    for t in range(2, rows):
        y[t] += LAGS[0] @ y[t - 1] + LAGS[1] @ y[t - 2]
    return quarterly(y + 5, "1700Q1"), shocks


def fitted(frame):
    return cv.BVAR(frame, order=2, prior=LOOSE).fit(1000, seed=0)


def assert_recovered(identified, impact, shocks):
    draws = identified.irf(0)[:, 0, :, : impact.shape[1]]
    assert np.all(np.abs(draws.mean("draw") - impact) <= 4 * draws.std("draw") + 1e-12)
    assert draws.std("draw").max() < 0.15
    estimates = identified.shocks(n_draws=100).mean("draw").data
    for j in range(impact.shape[1]):
        assert np.corrcoef(estimates[:, j], shocks[2:, j])[0, 1] > 0.95


def test_at_fixed_parameters_responses_and_shares_equal_statsmodels():
    y = simulate_var(LAGS, 200, covariance=IMPACT @ IMPACT.T)
    theirs = VAR(y).fit(2)
    values = {"beta": theirs.params[None, None], "sigma": theirs.sigma_u[None, None]}
    ours = cv.BVARResult(cv.BVAR(y, order=2), Sampled(values), Run("exact")).identify(cv.Cholesky())
    close = {"rtol": 0, "atol": 1e-10}
    assert ours.irf(12).dims == ("draw", "horizon", "response", "shock")
    np.testing.assert_allclose(ours.irf(12)[0], theirs.irf(12).orth_irfs, **close)
    np.testing.assert_allclose(
        ours.irf(12, cumulative=True)[0], theirs.irf(12).orth_cum_effects, **close
    )
    np.testing.assert_allclose(ours.fevd(11)[0], theirs.fevd(12).decomp.swapaxes(0, 1), **close)
    np.testing.assert_allclose(
        ours.shocks().data[0] @ np.linalg.cholesky(theirs.sigma_u).T, theirs.resid, **close
    )


def test_cholesky_recovers_recursive_shocks_in_any_order():
    impact = np.tril(np.abs(IMPACT))[[1, 2, 0]]
    frame, shocks = world(impact)
    identified = fitted(frame).identify(cv.Cholesky(["s2", "s0", "s1"]))
    assert_recovered(identified, impact, shocks)
    assert identified.shock_names == ("s2", "s0", "s1")


def test_long_run_restrictions_recover_their_shocks():
    impact = (np.eye(3) - LAGS.sum(axis=0)) @ np.tril(2 * np.abs(IMPACT))
    frame, shocks = world(impact, 2200)
    identified = fitted(frame).identify(cv.LongRun())
    assert_recovered(identified, impact, shocks)
    assert np.abs(np.triu(identified.irf(300, cumulative=True)[:, -1], 1)).max() < 1e-8


def test_explosive_draws_have_no_long_run():
    result = cv.BVAR(np.random.default_rng(0).normal(size=(60, 2)).cumsum(0), order=1).fit(
        500, seed=0
    )
    rate = result.identify(cv.LongRun()).acceptance_rate
    assert 0 < rate < 1
    assert rate == pytest.approx(1 - result.explosive_share())


def test_a_proxy_recovers_its_shock():
    frame, shocks = world(IMPACT)
    noise = pd.Series(np.random.default_rng(3).standard_normal(len(frame)), frame.index, name="z")
    result, instrument = fitted(frame), (noise + shocks[:, 0] + 3)[200:]
    identified = result.identify(cv.Proxy(instrument[::-1]), seed=0)
    assert_recovered(identified, IMPACT[:, :1], shocks)
    by_position = result.identify(cv.Proxy(instrument.reindex(frame.index).to_numpy()), seed=0)
    np.testing.assert_allclose(by_position.irf(2), identified.irf(2))
    assert set(identified.fevd_frame(2)["shock"]) == {"z", "other"}
    with pytest.warns(cv.CultivarsWarning, match="instrument is weak"):
        result.identify(cv.Proxy(noise), seed=0)


def test_zeros_that_settle_the_rotation_recover_their_shocks():
    impact = np.array([[0.0, 0.0, 1.0], [0.0, 0.8, 0.6], [0.7, 0.5, -0.6]])[:, [1, 0, 2]]
    frame, shocks = world(impact)
    stated = {"b": {"s0": 0, "s1": "+"}, "a": {"s0": 0, "s1": 0, "s2": "+"}, "c": {"s0": "+"}}
    assert_recovered(fitted(frame).identify(cv.SignRestrictions(stated), seed=0), impact, shocks)


def test_signs_bound_the_true_shock():
    frame, shocks = world(IMPACT)
    scheme = cv.SignRestrictions({"a": {"s0": "+", "s1": "-", "s2": "+"}}, horizons=1)
    identified = fitted(frame).identify(scheme, seed=0)
    draws = identified.irf(0)[:, 0, :, 0]
    assert np.all((draws.min("draw") < IMPACT[:, 0]) & (IMPACT[:, 0] < draws.max("draw")))
    assert np.corrcoef(identified.shocks().mean("draw")[:, 0], shocks[2:, 0])[0, 1] > 0.9


def test_draws_count_by_the_share_of_rotations_that_they_admit():
    """With correlation r, both series rise for a share 1/2 + asin(r)/π of shocks, up to sign."""
    correlations = np.repeat([-0.8, 0.8], 3000)
    sigma = np.eye(2) + correlations[:, None, None] * (1 - np.eye(2))
    values = {"beta": np.zeros((1, 6000, 3, 2)), "sigma": sigma[None]}
    result = cv.BVARResult(
        cv.BVAR(simulate_var([np.eye(2)], 30), order=1), Sampled(values), Run("exact")
    )
    identified = result.identify(cv.SignRestrictions({"up": {"y1": "+", "y2": "+"}}), seed=0)
    share = 0.5 + np.arcsin(0.8) / np.pi
    assert_mean(np.random.default_rng(0).permutation(identified.source >= 3000)[None], share)
    assert identified.acceptance_rate == pytest.approx(0.5, abs=4 * np.sqrt(0.25 / 12_000))


def numerical_weight(sigma, q, zeros):
    """|det A0|^-(2n + 1) over the volume element of A0 -> (Σ, w) on the zeros, as in the paper."""

    def mapped(a0):
        impact = np.linalg.inv(a0.reshape(3, 3)).T
        root = np.linalg.cholesky(impact @ impact.T)
        own, parts = np.linalg.solve(root, impact), [np.ravel(impact @ impact.T)]
        for j in range(3):
            taken = np.vstack([own[:, :j].T, root[zeros[j]], fixed[j + zeros[j].sum() :]])
            basis, r = np.linalg.qr(taken.T)
            parts.append(own[:, j] @ (basis * np.sign(np.diag(r)))[:, j + zeros[j].sum() :])
        return np.concatenate(parts), impact.T[zeros]

    fixed = np.random.default_rng(0).standard_normal((3, 3))
    a0 = np.linalg.inv(np.linalg.cholesky(sigma) @ q).T.ravel()
    pairs = [zip(mapped(a0 + h), mapped(a0 - h), strict=True) for h in 1e-6 * np.eye(9)]
    slopes, constraints = (
        np.array(d).T for d in zip(*([u - v for u, v in p] for p in pairs), strict=True)
    )
    along = slopes / 2e-6 @ null_space(constraints)
    return -7 * np.linalg.slogdet(a0.reshape(3, 3))[1] - np.linalg.slogdet(along.T @ along)[1] / 2


@pytest.mark.parametrize("places", [([0], [0]), ([0, 1], [0, 1]), ([0, 0, 1], [0, 1, 2])])
def test_importance_weights_equal_those_from_numerical_volume_elements(places):
    rng, table = np.random.default_rng(1), np.full((3, 3), np.nan)
    table[places] = 0
    roots = np.linalg.cholesky((z := rng.normal(size=(5, 3, 5))) @ z.mT)
    densities = try_rotations(
        rng, *_restricted_rows(table, [0], roots[:, None]), q := np.empty((5, 3, 3))
    )
    theirs = [numerical_weight(r @ r.T, own.T, table == 0) for r, own in zip(roots, q, strict=True)]
    assert np.ptp(densities + log_volumes(table, roots, q.mT) - theirs) < 1e-5


@over_vars
def test_every_var_decomposes_exactly_and_meets_its_restrictions(case):
    result = example(case, k=3, order=1).fit(90, n_burn=30, sampler="gibbs", seed=0)
    instrument = np.nan_to_num(result.history.to_frame()["s0"].diff().to_numpy())
    for scheme in (
        None,
        cv.Cholesky(["s1", "s0", "s2"]),
        cv.Proxy(instrument),
        cv.SignRestrictions(SIGNS),
    ):
        identified = result.identify(scheme, seed=0)
        data = np.tile(result.history.values, (identified.n_kept, 1, 1))
        if "missing" in result.model.variables:
            data[:, np.isnan(result.history.values)] = result.missing_draws[identified.source]
        total = identified.historical_decomposition().sum("shock")
        np.testing.assert_allclose(total, data[:, -result.nobs :], atol=1e-8)
        np.testing.assert_allclose(identified.fevd(3).sum("shock"), 1)
    for at in (None, "2005Q1") if result.changes_over_time else (None,):
        impact = identified.irf(0, at=at)[:, 0].data
        assert np.all(np.sign(impact[:, :2, 0]) == [1, -1])
        assert np.all(impact[:, 1:, 1] > 0)
        assert np.abs(impact[:, 0, 1]).max() < 1e-12


def test_a_drifting_fit_gives_each_dates_own_responses():
    result = cv.TVPVARSV(world(IMPACT, 100)[0], order=1).fit(60, seed=0)
    identified, date = result.identify(cv.Cholesky()), result.path_index[5]
    assert isinstance(identified, cv.TVPSVARResult)
    impact = np.linalg.cholesky(result.covariance(date).data)
    expected = np.linalg.matrix_power(result.beta_draws[:, 5, 1:].mT, 3) @ impact
    np.testing.assert_allclose(identified.irf(3, at=date)[:, 3], expected, atol=1e-10)
    assert identified.convergence() is result.convergence()


def test_restrictions_hold_at_every_date_of_a_decomposition():
    result = cv.TVPVARSV(world(IMPACT, 100)[0].to_numpy(), order=1, drift="learned").fit(40, seed=0)
    identified = result.identify(
        cv.SignRestrictions({"a": {"y1": 0, "y2": "+", "y3": "-"}}), seed=0
    )
    parts, shocks = identified.historical_decomposition().data[..., 0], identified.shocks().data
    lags = result.beta_draws[identified.source, 1:, 1:]
    impacts = (parts[:, 1:] - np.vecmat(parts[:, :-1], lags)) / shocks[:, 1:, :1]
    assert np.abs(impacts[..., 0]).max() < 1e-6
    assert np.all(np.sign(impacts[..., 1:]) == [1, -1])
    np.testing.assert_array_equal(identified.irf(2, at=99), identified.irf(2))  # a row's label


def test_scaling_frames_and_plots():
    identified = fitted(world(IMPACT, 80)[0]).identify(cv.SignRestrictions(SIGNS, [0, 1]), seed=0)
    scaled, plain = identified.irf(4, scale={"a": ("s1", -0.25)}), identified.irf(4)
    np.testing.assert_allclose(
        scaled[..., 0], plain[..., 0] * -0.25 / plain[:, 0, 1, 0].data[:, None, None]
    )
    row = identified.irf_frame(4).set_index(["horizon", "response", "shock"]).loc[2, "s1", "b"]
    assert row["q84"] == pytest.approx(np.quantile(plain[:, 2, 1, 1], 0.84))
    assert identified.shocks_frame()["time"].iloc[0] == pd.Timestamp("1700-07-01")
    assert set(identified.historical_decomposition_frame()["shock"]) == {
        "a",
        "b",
        "other",
        "baseline",
    }
    np.testing.assert_allclose(
        identified.plot_irf(4).axes[3].lines[0].get_ydata(), plain[:, :, 1, 1].median("draw")
    )
    for figure in (identified.plot_fevd(), identified.plot_historical_decomposition()):
        assert [ax.get_title("left") for ax in figure.axes] == ["s0", "s1", "s2"]
    assert len(identified.plot_shocks().axes) == 2
    with pytest.raises(cv.SpecificationError, match="does not move 's0'"):
        identified.irf(scale={"b": ("s0", 1)})


@pytest.mark.parametrize(
    ("scheme", "message"),
    [
        (lambda: cv.SignRestrictions({"a": {"s0": "pos"}}), 'must be "\\+", "-" or 0'),
        (lambda: cv.SignRestrictions({"a": {"gdp": "+"}}), "names 'gdp'. Choose among"),
        (lambda: cv.SignRestrictions({"a": {"s0": 0}}), "only zeros"),
        (lambda: cv.SignRestrictions({n: {"s0": 0, "s1": 0, "s2": "+"} for n in "ab"}), "too many"),
        (lambda: cv.SignRestrictions({"a": {"s0": "-", "s1": 0, "s2": 0}}, 900, 2), "None of|only"),
        (lambda: cv.Cholesky(["s0", "s1"]), "each of"),
        (lambda: cv.Proxy(np.ones(7)), "a value for each"),
        (lambda: "cholesky", "scheme must be"),
    ],
)
def test_bad_schemes_are_refused(scheme, message):
    y = quarterly(simulate_var([-0.9 * np.eye(3)], 200))
    with pytest.raises(cv.CultivarsError, match=message):
        cv.BVAR(y, order=1, prior=LOOSE).fit(200, seed=0).identify(scheme(), seed=0)


@pytest.fixture(scope="module")
def volatile():
    return world(IMPACT, 700, np.exp(np.sin(np.arange(700)[:, None] / [20, 33, 51])))


def test_volatility_identifies_the_shocks_in_any_column_order(volatile):
    frame, shocks = volatile
    first, second = (
        cv.StochasticVolatilitySVAR(y, order=2).fit(1200, n_chains=2, seed=0)
        for y in (frame, frame[["s2", "s0", "s1"]])
    )
    assert first.identification()["identified"].all()
    correlations = np.corrcoef(first.identify().shocks(n_draws=50).mean("draw").T, shocks[2:].T)[
        :3, 3:
    ]
    assert np.all(np.abs(correlations).max(axis=0) > 0.9)
    ours, theirs = (fit.irf(2).sel(response=list(frame)).data for fit in (first, second))
    assert_mean(np.reshape(ours - theirs, (2, -1, *ours.shape[1:])), 0)


def test_steady_volatility_identifies_nothing():
    result = cv.StochasticVolatilitySVAR(world(IMPACT, 200)[0], order=2).fit(2000, seed=0)
    assert not result.identification()["identified"].any()
