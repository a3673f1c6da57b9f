"""Units, awkward data and the workflow, for every model that they can touch."""

import tracemalloc
from copy import deepcopy
from functools import partial

import cloudpickle
import numpy as np
import pymc as pm
import pytensor
import pytest
from cases import example, over_cases
from montecarlo import assert_same_moments, chains, critical_z
from samples import correlated_series, quarterly, simulate_var

import cultivars as cv
from cultivars.kernels.paths import is_explosive

over_vars = over_cases(lambda case: case.family == "var")
DATA = quarterly(correlated_series(2))


def fit(model, n_draws=3000, **options):
    return model.fit(n_draws, **{"sampler": "gibbs", "seed": 0} | options)


def evidence(result):
    return cv.marginal_likelihood(result, seed=0)


def has_evidence(case):
    return (
        case.family == "var"
        and not case.paths
        and "gaps" not in case.name
        and not example(case).adaptive
    )


def assert_differ_by(first, second, difference):
    error = critical_z(1) * np.hypot(first.mcse, second.mcse) + 1e-5
    assert first.log_value - second.log_value == pytest.approx(difference, abs=error)


@over_cases(has_evidence)
def test_units_shift_the_evidence_by_their_jacobian(case):
    plain, scaled = (fit(case.make(DATA * units, 2)) for units in (1, [1000, 1]))
    assert_differ_by(evidence(plain), evidence(scaled), plain.nobs * np.log(1000))


@over_cases(
    lambda case: (
        case.key == "beta" and case.time_series and not getattr(example(case), "n_dummy", 0)
    )
)
@pytest.mark.parametrize("shift", [1e3, 1e8])
def test_a_shift_changes_neither_the_lags_nor_the_evidence(case, shift):
    plain, moved = (fit(case.make(DATA + add, 2)) for add in (0, [shift, 0]))
    assert_same_moments(*(chains(result, "beta")[..., 1:, :] for result in (plain, moved)))
    if has_evidence(case):
        assert_differ_by(evidence(plain), evidence(moved), 0)


@over_cases(lambda case: case.time_series and "break" not in case.name)
def test_more_regressors_than_rows(case):
    result = fit(case.make(quarterly(correlated_series(8, 25)), 4), 20)
    assert np.isfinite(result.forecast(4, seed=0)).all()


@over_cases(lambda case: case.time_series and case.family != "one")
@pytest.mark.parametrize(
    ("column", "fault"),
    [
        (1.5, "is constant"),
        (np.arange(120.0), "is an exact trend"),
        (DATA["s0"], "duplicates 's0'"),
    ],
)
def test_a_column_that_adds_nothing_is_refused_by_name(case, column, fault):
    with pytest.raises(cv.DataError, match=f"'odd'.* {fault}"):
        case.make(DATA.assign(odd=column), 1)


@over_vars
def test_gaps_are_modelled_and_dated(case):
    holed = DATA.copy()
    holed.iloc[60, 0] = np.nan
    table = fit(case.make(holed, 2), 1000).nowcasts()
    mean, sd = table.loc[(DATA.index[60], "s0"), ["mean", "sd"]]
    assert abs(mean - DATA.iloc[60, 0]) < 4 * sd < 4


@over_cases()
def test_the_documented_count_of_draws(case):
    with pytest.raises(cv.SpecificationError, match="leaves nothing"):
        example(case).fit(10, n_burn=10)
    assert fit(example(case), 21, n_burn=4, thin=5).n_kept == 4


@pytest.mark.parametrize(
    "make",
    [
        partial(cv.StudentBVAR, prior=None),
        partial(cv.StudentBVAR, prior=cv.IndependentNormalWishartPrior()),
        partial(cv.StudentBVAR, prior=cv.HorseshoePrior()),
        partial(cv.BVARSV, errors="normal"),
        partial(cv.BVARSV, errors="t"),
    ],
)
@pytest.mark.parametrize("persistent", [True, False], ids=["shocks", "slips"])
def test_three_huge_errors_leave_a_heavy_tailed_fit_near_the_clean_one(make, persistent):
    lags = np.array([[0.6, 0.2], [0.0, 0.5]])
    clean, kicks = simulate_var([lags], 240), np.zeros((240, 2))
    kicks[200:203] = [[-20, -20], [20, -20], [-20, 20]]
    for t in range(200, 240 * persistent):
        kicks[t] += lags @ kicks[t - 1]
    before, after = (fit(make(y, order=1)) for y in (clean, clean + kicks))
    np.testing.assert_allclose(after.model.terms.scales, before.model.terms.scales, rtol=0.05)
    moved = np.abs(after.beta_draws.mean(axis=0) - before.beta_draws.mean(axis=0))
    assert np.all(moved < 2 * before.beta_draws.std(axis=0))


@over_cases(lambda case: case.time_series)
def test_checks_backtests_and_stacking_take_it(case):
    result = fit(model := case.make(DATA, 1), 200)
    for check in (cv.prior_predictive_check(model, seed=0), cv.posterior_predictive_check(result)):
        assert case.family != "var" or 0 <= check.explosive_share <= 1
        assert check.replicated.shape == (200, 5, len(model.names))
    rows = result.history.to_frame()[:-1]
    backtest = cv.Backtest(rows, lambda y: fit(model._on_rows(slice(len(y))), 100), start=115)
    assert np.isfinite(backtest.run(seed=0).losses("log", joint=True)).all()
    pair = {"own": fit(model._on_rows(slice(-1)), 200), "other": fit(cv.BVAR(rows, order=2), 200)}
    assert sum(cv.stacking(pair, start=112, n_draws=100, seed=0).weights) == pytest.approx(1)


@over_cases(lambda case: case.time_series and case.world)
def test_the_step_in_pm_sample_agrees_with_the_compiled_loop(case):
    model = example(case)
    options = {"chains": 1, "quiet": True, "compute_convergence_checks": False, "random_seed": 0}
    with model.build(sampler="gibbs"), pytensor.config.change_flags(mode="FAST_COMPILE"):
        idata = pm.sample(1200, tune=50, **options)
    stepped, looped = model.result(idata), fit(model, 10_000)
    assert not stepped.run.extended
    for name, quantity in stepped._judged().items():
        pair = quantity.values, looped._judged()[name].values
        assert_same_moments(*(np.arcsinh(values) for values in pair))


@over_cases(lambda case: case.time_series and case.world)
def test_the_step_survives_the_trip_to_another_process(case):
    with example(case).build(sampler="gibbs") as graph:
        step = cv.Gibbs(rng=0, compile_kwargs={"mode": "FAST_COMPILE"})
    copy, point = cloudpickle.loads(cloudpickle.dumps(step)), graph.initial_point()
    np.testing.assert_equal(copy.step(point)[0], step.step(point)[0])


def test_the_explosive_share_equals_that_by_eigenvalues():
    draws = np.random.default_rng(0).normal(0, 0.12, (300, 20, 5)) + 0.4 * np.eye(20, 5)
    companions = [np.vstack([draw.T, np.eye(15, 20)]) for draw in draws]
    expected = np.mean(np.abs(np.linalg.eigvals(companions)).max(axis=1) > 1)
    assert 0.1 < is_explosive(draws).mean() == expected < 0.9


@pytest.mark.parametrize("model", [cv.BVAR, pytest.param(cv.GibbsBVAR, marks=pytest.mark.slow)])
def test_a_hundred_series_take_little_more_memory_than_their_draws(model):
    y = np.random.default_rng(0).standard_normal((240, 100))
    options = {} if model is cv.BVAR else {"prior": cv.HorseshoePrior()}
    fit(model(y[:, :2], order=4, **options), 8)
    tracemalloc.start()
    result = fit(model(y, order=4, **options), 200, n_burn=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sum(draws.nbytes for draws in result._parameters.values()) + 40e6
    with pytest.raises(cv.SpecificationError, match=r"would take [\d,.]+ GB.*raise thin"):
        result.model.fit(10**8)


@pytest.mark.parametrize("alone", [True, False])
def test_the_step_sees_a_point_that_is_overwritten_in_place(alone):
    """As PyMC's worker processes do."""
    with pm.Model() as graph:
        tightness = 0.2 if alone else pm.Gamma("tightness", 2, 5)
        cv.GibbsBVAR(DATA, order=1, prior=cv.IndependentNormalWishartPrior(tightness)).build()
        steps = [cv.Gibbs(rng=0, compile_kwargs={"mode": "FAST_COMPILE"}) for _ in range(2)]
    fresh = graph.initial_point()
    shared = deepcopy(fresh)
    for _ in range(3):
        fresh = {name: np.array(v + 0.1) for name, v in steps[0].step(fresh)[0].items()}
        for name, value in steps[1].step(shared)[0].items():
            shared[name][...] = value + 0.1
        np.testing.assert_equal(shared, fresh)


@pytest.mark.parametrize("close", [2, 3, 4])
def test_roots_that_crowd_just_inside_one_are_not_explosive(close):
    rng = np.random.default_rng(0)
    roots = np.c_[
        1 - rng.uniform(1e-3, 3e-3, (20, close)), rng.uniform(-0.5, 0.5, (20, 14 - close))
    ]
    assert not is_explosive(np.array([-np.poly(own)[1:, None] for own in roots])).any()
