"""Run lengths, running until converged, progress and interruption."""

import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from montecarlo import chains, critical_z
from samples import contaminated, running_example, simulate_var

import cultivars as cv
from cultivars.sampling import attempts
from cultivars.sampling.loop import Chains
from cultivars.sampling.plan import Plan, Run, Sampled
from cultivars.sampling.progress import Progress

GIBBS = cv.GibbsBVAR(running_example(), order=1)
EXACT = cv.BVAR(running_example(), order=1)


@pytest.mark.parametrize(
    ("model", "options", "shape"),
    [
        (GIBBS, {"n_draws": 600, "n_burn": 200}, (1, 400)),
        (GIBBS, {"n_draws": 100}, (1, 75)),
        (GIBBS, {"n_draws": 100, "thin": 7, "n_chains": 3}, (3, 11)),
        (GIBBS, {"thin": 2, "n_chains": 2}, (2, 1000)),
        (EXACT, {"n_draws": 100}, (1, 100)),
        (EXACT, {"n_draws": 1}, (1, 1)),
        (EXACT, {}, (4, 1000)),
    ],
)
def test_the_documented_number_of_draws(model, options, shape):
    fit = model.fit(seed=0, **options)
    assert chains(fit, "beta").shape[:2] == shape
    assert len(fit.summary()) == 10


def test_burn_in_and_thinning_select_from_one_chain():
    whole = GIBBS.fit(5000, n_burn=0, seed=0).beta_draws
    np.testing.assert_array_equal(GIBBS.fit(5000, n_burn=9, thin=7, seed=0).beta_draws, whole[9::7])


@pytest.mark.parametrize(
    "options",
    [
        {"n_burn": 10, "n_draws": 10},
        {"n_draws": 0},
        {"n_draws": 1e3},
        {"n_burn": -1},
        {"thin": 0},
        {"n_chains": 0},
        {"sampler": "metropolis"},
        {"seed": "x"},
        {"progress": "yes"},
    ],
)
def test_bad_settings_are_refused_by_name(options):
    with pytest.raises(cv.SpecificationError, match=next(iter(options))):
        GIBBS.fit(**options)


@pytest.mark.parametrize("sampler", ["gibbs", "nuts"])
def test_a_run_too_large_for_memory_is_refused_with_its_size(sampler):
    with pytest.raises(cv.SpecificationError, match=r"[\d,.]+ GB.*Lower n_draws"):
        GIBBS.fit(10**11, sampler=sampler)


def sticky_model():
    """Errors with correlation 0.99, which equation-by-equation draws find slow."""
    y = simulate_var([0.5 * np.eye(2)], 200, covariance=[[1, 0.99], [0.99, 1]])
    return cv.GibbsBVAR(y, order=1, prior=cv.IndependentNormalWishartPrior(2.0))


def test_the_default_runs_longer_until_it_converges():
    assert not sticky_model().fit(1400, n_chains=4, seed=0).convergence().converged
    fit = sticky_model().fit(seed=0)
    assert fit.run.thin > 1
    assert fit.n_kept == 4000
    assert fit.convergence().converged


@pytest.mark.parametrize("factor", [2, 3, 8])
def test_a_longer_attempt_carries_on_to_the_draws_of_one_long_run(factor):
    plan, sample = Plan(140, 40, 2, 3), Chains(GIBBS._sweep(), GIBBS._start)
    for stretch in (1, factor):
        draws = sample(plan.stretched(stretch), np.random.default_rng(0), Progress(False))
    whole = GIBBS.fit(140 * factor, n_burn=40 * factor, thin=2 * factor, n_chains=3, seed=0)
    np.testing.assert_array_equal(draws.values["beta"], chains(whole, "beta"))


def test_reaching_the_cap_warns_with_the_remedy(monkeypatch):
    monkeypatch.setitem(attempts.LONGEST_STRETCH, "gibbs", 2)
    with pytest.warns(cv.ConvergenceWarning, match=r"2,800 iterations.*fit\(n_draws=") as caught:
        sticky_model().fit(seed=0)
    assert caught[0].filename == __file__


def with_draws(values, sampler="gibbs"):
    return cv.GibbsBVARResult(GIBBS, Sampled(values), Run(sampler))


def test_chains_in_separate_modes_are_named_as_such():
    values = {name: chains(EXACT.fit(seed=0), name).copy() for name in GIBBS.variables}
    values["beta"][:2, :, 1, 0] += 1
    with pytest.warns(cv.ConvergenceWarning, match=r"separate modes.*beta\[y1.L1, y1\]"):
        attempts.until_converged(lambda plan: with_draws(values), Plan(1400, 400, 1, 4), "gibbs")


def test_the_report_pools_runs_and_selects_variables():
    first, second = (GIBBS.fit(600, n_burn=200, seed=seed) for seed in (0, 1))
    report = first.convergence(second, exclude="sigma", rhat_tol=1.05)
    assert (report.n_chains, report.n_draws, report.converged) == (2, 400, True)
    assert report.names[:3] == ("beta[0,0]", "beta[0,1]", "beta[1,0]")
    assert report.worst(1) == (report.names[report.rhat.argmax()],)
    assert report.summary().notna().all(axis=None)
    assert len(first.convergence(min_ess=1000).flagged) == 10
    for others, options in [
        ((), {"include": "gamma"}),
        ((GIBBS.fit(50),), {}),
        ((EXACT.fit(),), {}),
    ]:
        with pytest.raises(cv.SpecificationError):
            first.convergence(*others, **options)


def test_one_drifting_chain_is_flagged_and_a_constant_is_not_judged():
    values = {name: chains(EXACT.fit(2000, seed=0), name).copy() for name in GIBBS.variables}
    values["beta"][0, :, 0, 0] += np.linspace(0, 1, 2000)
    values["beta"][0, :, 0, 1] = 7
    report = with_draws(values).convergence()
    assert (report.flagged, report.degenerate) == (("beta[0,0]",), ("beta[0,1]",))
    assert report.geweke[0] < -critical_z(1)


def test_exact_draws_are_never_flagged_but_short_chains_are():
    assert EXACT.fit(20, seed=0).convergence().converged
    assert not any(GIBBS.fit(n, n_burn=0, seed=0).convergence().converged for n in (1, 5, 20))


def test_an_error_in_one_chain_stops_the_fit(monkeypatch):
    sweep = GIBBS._sweep()
    broken = replace(sweep, arrays=sweep.arrays._replace(scale=-1e9 * np.eye(2)))
    monkeypatch.setattr(cv.GibbsBVAR, "_sweep", lambda self: broken)
    with pytest.raises(cv.NumericalError):
        GIBBS.fit(seed=0)


def test_progress_shows_only_when_asked_for_off_a_terminal(capsys):
    quiet = GIBBS.fit(100, seed=0)
    assert capsys.readouterr() == ("", "")
    np.testing.assert_array_equal(
        GIBBS.fit(100, seed=0, progress=True).beta_draws, quiet.beta_draws
    )
    assert "100%" in capsys.readouterr().err


ENDLESS = """
import threading, numpy as np, cultivars as cv
from cultivars.sampling.progress import Progress
begin = Progress.begin
def announce(self, label, *rest):
    begin(self, label, *rest)
    if label == "Sampling":
        threading.Timer(0.3, print, ["sampling"], {{"flush": True}}).start()
Progress.begin = announce
model = cv.GibbsBVAR(np.random.default_rng(0).standard_normal((99, 2)), order=1)
model.fit(10**11, thin=10**9, n_chains={chains})
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
@pytest.mark.parametrize("n_chains", [1, 4])
def test_ctrl_c_ends_a_run_that_would_take_days(n_chains):
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", script + ENDLESS.format(chains=n_chains)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            assert child.stdout.readline() == b"sampling\n"
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


def test_the_compiled_path_imports_neither_pymc_nor_arviz():
    script = (
        "import sys, cultivars as cv; assert 'numpy' not in sys.modules;"
        "cv.BVAR(cv.load_example('us_macro'), order=2).fit().forecast_frame();"
        "assert not {'pymc', 'pytensor', 'arviz_stats', 'xarray', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_every_public_name_loads():
    assert all(getattr(cv, name) is not None for name in cv.__all__)


@pytest.mark.slow
def test_compare_samplers():
    table = cv.compare_samplers(cv.StudentTRegression(*contaminated()), seed=0)
    assert list(table) == ["mean_nuts", "mean_gibbs", "z", "ess_per_s_nuts", "ess_per_s_gibbs"]
    assert list(table.index) == ["beta[x1]", "beta[x2]", "beta[x3]", "sigma2", "nu"]
    assert 0 < table.z.abs().max() < critical_z(5)
    assert (table.filter(like="ess") > 0).all(axis=None)
