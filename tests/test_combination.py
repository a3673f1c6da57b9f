import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from montecarlo import assert_mean, critical_z
from samples import contaminated, quarterly, running_example, simulate_var
from scipy import stats

import cultivars as cv
from cultivars.bayes.combination import bayesian_model_average, stacking
from cultivars.forecast.backtest import Backtest

Y = quarterly(running_example())
P1 = cv.BVAR(Y[1:], order=1).fit(200, seed=0)
P2 = cv.BVAR(Y, order=2).fit(200, seed=0)


def mix(*results, shares=(1, 3), **options):
    """A combination with weights in proportion to `shares`."""
    scores = np.where(np.eye(len(shares)), 0, -np.inf).repeat(shares, axis=0)
    return stacking(scores, results, **options)


class Level:
    """A user's forecaster: two series of unit noise around a level."""

    def __init__(self, level, n=100, k=2):
        self.level, self.n, self.k = level, n, k

    def forecast_paths(self, steps=8, *, seed=None):
        return np.random.default_rng(seed).normal(self.level, 1, (self.n, steps, self.k))


def test_the_average_has_the_known_weights():
    bma = bayesian_model_average(P1, P2, names=("BVAR(1)", "BVAR(2)"))
    assert (bma.method, bma.names) == ("bayesian model average", ("BVAR(1)", "BVAR(2)"))
    assert list(bma.weights.round(3)) == [0.709, 0.291]
    assert list(bma.scores.round(3)) == [-482.25, -483.14]
    assert bma.forecast_paths(4, seed=0).shape == (200, 4, 2)
    assert bma.forecast(4, seed=0).shape == (4, 2, 3)
    assert bma.forecast_frame(2).index.equals(P2.forecast_frame(2).index)
    assert len(bma.plot_forecast(2).axes) >= 2


def test_prior_probabilities_and_records_of_a_users_own_classes():
    records = [fit.marginal_likelihood() for fit in (P1, P2)]
    bma = bayesian_model_average(
        Level(0), Level(1), records=records, prior_probabilities=[0.2, 0.8]
    )
    odds = np.exp(P1.log_marginal_likelihood - P2.log_marginal_likelihood) / 4
    assert bma.weights[0] == pytest.approx(odds / (1 + odds))
    with pytest.raises(cv.SpecificationError, match="record for each of the 2"):
        bayesian_model_average(P1, P2, records=records[:1])


def test_evidence_on_other_data_is_refused():
    words = "^The marginal likelihoods score different numbers of observatio"
    with pytest.raises(cv.SpecificationError, match=words):
        bayesian_model_average(cv.BVAR(running_example(), order=1).fit(20), P2)
    with pytest.raises(cv.SpecificationError):
        bayesian_model_average(P1, cv.BVAR(2 * Y, order=2).fit(20))


def test_whole_paths_come_from_members_in_proportion_and_never_twice():
    combined = mix(Level(-50), Level(50, n=40))
    assert combined.forecast(3).shape == (3, 2, 3)
    assert len(combined.forecast_paths(3)) == 100
    paths = combined.forecast_paths(3, n_draws=1000, seed=0)
    high = (paths > 0).mean(axis=(1, 2))
    assert (set(high), high.sum(), len(np.unique(paths[:, 0, 0]))) == ({0, 1}, 750, 1000)
    assert_mean(high[None, :300], 0.75)
    np.testing.assert_array_equal(paths, combined.forecast_paths(3, n_draws=1000, seed=0))
    with pytest.raises(cv.SpecificationError, match="No member holds a time series"):
        combined.forecast_frame()


def test_paths_of_a_random_walk_stay_joint():
    y = simulate_var([np.eye(2)], 4000, covariance=[[1, 0.9], [0.9, 1]])
    fits = cv.BVAR(y, order=1).fit(4000, seed=0), cv.BVAR(y, order=2).fit(4000, seed=1)
    paths = mix(*fits).forecast_paths(2, seed=0)
    error = critical_z(2) * np.sqrt(2 / 4000)  # of Fisher's z, from the data and from the draws
    for other, expected in ((paths[:, 1, 0], 0.5**0.5), (paths[:, 0, 1], 0.9)):
        found = np.corrcoef(paths[:, 0, 0], other)[0, 1]
        assert abs(np.arctanh(found) - np.arctanh(expected)) < error


def test_the_density_is_the_mixture_of_the_members():
    outcome = np.array([[0.3, -4.0]])
    parts = [fit.log_predictive(outcome) for fit in (P1, P2)]
    for mixed, one, two in zip(mix(P1, P2).log_predictive(outcome), *parts, strict=True):
        np.testing.assert_allclose(np.exp(mixed), np.exp(one) / 4 + 3 * np.exp(two) / 4)


def test_members_with_paths_alone_are_scored_as_normals():
    combined = mix(Level(0, n=20_000), Level(3, n=20_000))
    each, joint = combined.log_predictive([[1.0, 2.0]], seed=0)
    density = stats.norm.pdf([1.0, 2.0], [[0], [3]])
    error = critical_z(3) * np.sqrt(14 / 20_000)  # from the five fitted moments, at z = (1, 2)
    np.testing.assert_allclose(each[0], np.log([0.25, 0.75] @ density), atol=error)
    np.testing.assert_allclose(joint, np.log([0.25, 0.75] @ density.prod(axis=1)), atol=error)
    tested = Backtest(Y, lambda w: mix(Level(0), cv.BVAR(w, order=1).fit(50)), start=158).run()
    assert np.isfinite(tested.losses("log")).all()


def test_columns_in_another_order_are_matched_by_name():
    y = Y.assign(s2=Y.s0.shift(3, fill_value=0) ** 2) + np.array([0, 100, 200])
    plain, turned = (cv.BVAR(y[c], order=1).fit(50) for c in (list(y), ["s1", "s2", "s0"]))
    combined = mix(plain, turned)
    assert np.abs(combined.forecast_paths(2) - [0, 100, 200]).max() < 50
    outcome = y[-1:].to_numpy()
    expected = plain.log_predictive(outcome)
    for given in (outcome, pd.DataFrame(outcome, columns=list(y)).iloc[:, ::-1]):
        for found, wanted in zip(combined.log_predictive(given), expected, strict=True):
            np.testing.assert_allclose(found, wanted)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: cv.BVAR(Y[:-1], order=1).fit(5), "ends at 2029Q4 and the other at 2029Q3"),
        (lambda: cv.BVAR(Y[:-1].to_numpy(), order=1).fit(5), "rows of 's0', 's1' and of 'y1'"),
        (lambda: cv.BVAR(Y[["s0"]], order=1).fit(5), "and the other 's0'"),
        (lambda: cv.BVAR(Y + 1, order=1).fit(5), "differ"),
        (lambda: cv.NormalRegression(*contaminated()).fit(5), "one kind"),
        (lambda: Level(0, k=3), r"'model 2' gave draws of shape \(100, 8, 3\)"),
        (lambda: Level(np.nan), "'model 2' gave draws that are not finite"),
    ],
)
def test_members_that_forecast_something_else_are_refused(other, message):
    with pytest.raises(cv.SpecificationError, match=message):
        mix(P1, other()).forecast_paths()


def test_exog_reaches_only_the_members_that_have_it():
    x = np.random.default_rng(1).standard_normal((160, 1))
    y = Y + 5 * x
    inner = mix(cv.BVAR(y, order=1, exog=x).fit(400), cv.BVAR(y, order=1).fit(400))
    paths = mix(Level(0), inner, shares=(1, 1)).forecast_paths(1, n_draws=800, exog=[[100.0]])
    assert (paths[:, 0, 0] > 250).sum() == 100
    with pytest.raises(cv.SpecificationError, match="needs the future"):
        inner.forecast(1)
    with pytest.raises(cv.SpecificationError, match="Leave exog out"):
        mix(P1, P2).forecast(1, exog=[[1.0]])


def test_regressions_predict_the_mixture_of_their_student_t_laws():
    y, x = contaminated()
    x = pd.DataFrame(x, columns=["const", "a", "b"])
    designs, new = (x, x[["const", "b"]]), pd.DataFrame({"b": 1, "a": 4, "const": 1}, ["new"])
    fits = [cv.NormalRegression(y, design).fit(4000, seed=0) for design in designs]
    laws = []
    for design in designs:
        beta, [rss], *_ = np.linalg.lstsq(design, y)
        row, df = new[list(design)].to_numpy()[0], len(y) - len(beta)
        leverage = row @ np.linalg.solve(design.T @ design, row)
        laws.append(stats.t(df, row @ beta, np.sqrt(rss / df * (1 + leverage))))
    combined = mix(*fits)
    draws = combined.predictive_paths(new, seed=0)
    levels = laws[0].cdf(draws) / 4 + 3 * laws[1].cdf(draws) / 4
    assert_mean(levels[None] < [0.05, 0.5, 0.95], [0.05, 0.5, 0.95])
    table = combined.predict(new, seed=0).loc["new"]
    means = [fit.predict(new)["mean"].item() for fit in fits]
    assert table["mean"] == pytest.approx(np.dot([0.25, 0.75], means))
    assert table["q95"] == pytest.approx(np.quantile(draws, 0.95))
    assert combined.predict().shape == (120, 6)
    with pytest.raises(cv.SpecificationError, match="different observed data"):
        mix(fits[0], cv.NormalRegression(y + 1, x).fit(5))


def test_a_combination_backtests_like_any_result():
    def fits(window):
        return cv.BVAR(window[1:], order=1).fit(50, seed=0), cv.BVAR(window, order=2).fit(
            50, seed=0
        )

    def densities(fit):
        return np.exp(-Backtest(Y, fit, start=155).run(seed=0).losses("log", joint=True))

    one, two = densities(lambda w: fits(w)[0]), densities(lambda w: fits(w)[1])
    weights = np.array([bayesian_model_average(*fits(Y[:t])).weights[0] for t in range(155, 160)])
    averaged = densities(lambda w: bayesian_model_average(*fits(w)))
    np.testing.assert_allclose(averaged, weights * one + (1 - weights) * two)


def test_reprs_show_the_table_and_escape_names():
    combined = mix(P1, P2, names=["<b>", "two"])
    assert "<b>   0.250" in repr(combined)
    assert "&lt;b&gt;" in combined._repr_html_()
    assert "<b>" not in combined._repr_html_()
    assert combined.summary().weight.to_dict() == pytest.approx({"<b>": 0.25, "two": 0.75})


def test_nested_combinations_survive_a_file_and_a_pickle(tmp_path):
    inner = mix(P1, P2, names=["a/b", "é"])
    combined = mix(inner, cv.GibbsBVAR(Y[20:], order=3).fit(40, n_chains=2, seed=0))
    combined.save(tmp_path / "mix.nc")
    for copy in (cv.load(tmp_path / "mix.nc"), pickle.loads(pickle.dumps(combined))):
        assert (repr(copy), repr(copy.results[0])) == (repr(combined), repr(inner))
        np.testing.assert_array_equal(copy.log_density, combined.log_density)
        pd.testing.assert_frame_equal(copy.forecast_frame(seed=0), combined.forecast_frame(seed=0))


def test_a_member_that_cannot_be_saved_is_refused_before_writing(tmp_path):
    with pytest.raises(cv.SpecificationError, match="'model 2: mine' is a Level"):
        mix(P1, mix(P2, Level(0), names=["ours", "mine"])).save(tmp_path / "mix.nc")
    assert not list(tmp_path.iterdir())


def test_a_combination_saved_in_format_1_opens_whole():
    loaded = cv.load(Path(__file__).parent / "fixtures" / "format1_combination.nc")
    data = cv.load_example("us_macro").iloc[:16, :2]
    evidence = [cv.BVAR(data[2 - p :], order=p).log_marginal_likelihood() for p in (1, 2)]
    assert (loaded.names, [fit.order for fit in loaded.results]) == (("one", "two"), [1, 2])
    np.testing.assert_allclose(loaded.scores, evidence)
    assert np.log(loaded.weights[0] / loaded.weights[1]) == pytest.approx(-np.diff(evidence)[0])
    assert str(loaded.forecast_frame(1).index[0]) == "1963Q2"


def test_a_loaded_prior_of_the_users_own_is_not_refitted(tmp_path):
    class Scaled(cv.Prior):
        def coefficient_variance(self, context):
            return 1 / context.regressor_scales**2

    y = running_example()
    cv.BVAR(y, order=1, prior=Scaled()).fit(20).save(tmp_path / "fit.nc")
    with pytest.raises(cv.SpecificationError, match="look ahead"):
        cv.stacking({"own": cv.load(tmp_path / "fit.nc"), "plain": cv.BVAR(y, order=1).fit(20)})
