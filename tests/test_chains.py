import arviz as az
import numpy as np
import pytest
from montecarlo import FALSE_ALARM
from scipy import signal, stats

import cultivars as cv
from cultivars.bayes.chains import convergence, ess_bulk, ess_tail, geweke, mcse, rhat
from cultivars.sampling.quantiles import quantiles_of


def autoregression(shape, phi=0.7, seed=0):
    """Stationary chains along the second axis, with unit innovations."""
    shocks = np.random.default_rng(seed).standard_normal(shape)
    shocks[:, 0] /= np.sqrt(1 - phi**2)
    return signal.lfilter([1], [1, -phi], shocks, axis=1)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(
    ("length", "phi", "offset"),
    [(400, 0.7, 0), (403, 0.7, 0), (9, 0.7, 0), (30, -0.8, 0), (101, 0.99, 0), (2501, 0.7, 2)],
)
def test_values_equal_arviz(length, phi, offset, tied):
    draws = autoregression((3, length), phi) * [[1], [1], [1.5]] + [[0], [0], [offset]]
    draws = draws.round() if tied else draws
    assert rhat(*draws) == pytest.approx(az.rhat(draws), rel=1e-12)
    assert ess_bulk(*draws) == pytest.approx(az.ess(draws), rel=1e-9)
    assert ess_tail(*draws) == pytest.approx(az.ess(draws, method="tail", prob=(0.05, 0.95)))
    assert mcse(*draws) == pytest.approx(az.mcse(draws))
    halves = np.stack([draws[0, : length // 2], draws[0, -(length // 2) :]])
    assert rhat(draws[0]) == pytest.approx(az.rhat(halves), rel=1e-12)


def test_errors_match_the_theory_of_an_autoregression_in_any_units():
    draws = autoregression((2, 4000, 100))
    assert np.mean(ess_bulk(*draws)) == pytest.approx(8000 * 0.3 / 1.7, rel=0.05)
    assert np.mean(mcse(*draws * 1e-30)) == pytest.approx(
        1e-30 / 0.3 / np.sqrt(8000), rel=0.05, abs=0
    )


def test_geweke_scores_are_standard_normal_for_stationary_chains():
    scores = geweke(*autoregression((2, 5000, 200)))
    assert scores.shape == (2, 200)
    assert stats.kstest(scores.ravel(), "norm").pvalue > FALSE_ALARM
    late_start = autoregression((1, 5000))[0] + 3 * (np.arange(5000) < 500)
    assert geweke(late_start)[0] > 10


def test_shapes_and_the_report():
    a, b = autoregression((2, 3000, 2))
    assert isinstance(rhat(a[:, 0]), float)
    assert (ess_tail(a).shape, geweke(a[:, 0], b[:, 0]).shape) == ((2,), (2,))
    report = convergence(a, b + np.array([0, 2]), names=["fine", "apart"])
    assert (report.flagged, report.worst(1), report.separate_modes) == (
        ("apart",),
        ("apart",),
        True,
    )
    assert convergence(a[:, 0], b[:, 0], names=["x"]).converged


@pytest.mark.parametrize(
    ("chains", "message"),
    [
        ((), "one or more chains"),
        ((np.ones(50), np.ones(60)), "one shape"),
        ((np.ones((50, 2, 2)),), "one shape"),
        ((np.ones((8, 1000)),), "draws down the rows"),
        ((np.r_[np.ones(50), np.nan],), "Draw 50 of chain 0"),
        (("text",), "array of numbers"),
    ],
)
def test_unusable_chains_are_refused(chains, message):
    with pytest.raises(cv.DataError, match=message):
        rhat(*chains)


def test_quantiles_equal_numpys_in_blocks_and_with_nan(monkeypatch):
    monkeypatch.setattr("cultivars.sampling.quantiles._NUMBERS_AT_ONCE", 100)
    draws = autoregression((50, 7, 3))
    draws[:9, 4, 1] = np.nan
    expected = np.moveaxis(np.quantile(draws, [0.05, 0.5], axis=0), 0, -1)
    np.testing.assert_allclose(quantiles_of(draws, [0.05, 0.5]), expected)


def test_many_quantities_are_judged_in_parts_as_they_are_together(monkeypatch):
    chains = autoregression((2, 300, 30))
    together = convergence(*chains).summary()
    monkeypatch.setattr("cultivars.sampling.convergence._NUMBERS_AT_ONCE", 100)
    assert convergence(*chains).summary().round(9).equals(together.round(9))
