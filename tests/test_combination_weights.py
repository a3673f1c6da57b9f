import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from samples import contaminated, running_example
from scipy import optimize, special, stats

import cultivars as cv
from cultivars.bayes.combination import stacking
from cultivars.forecast.backtest import Backtest

Y = running_example()


def assert_optimal(log_density, weights):
    """The Karush-Kuhn-Tucker conditions, which are sufficient as the score is concave."""
    mixed = special.logsumexp(log_density, b=weights, axis=1, keepdims=True)
    gradient = np.exp(log_density - mixed).mean(axis=0)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1, abs=1e-12)
    assert gradient.max() < 1 + 1e-9
    assert np.abs(weights * (gradient - 1)).max() < 1e-9


def test_weights_agree_with_a_general_optimiser():
    y = stats.t.rvs(4, size=(300, 1), random_state=0)
    scores = stats.norm.logpdf(y, [0, 0, 1, 6], [0.8, 2.5, 1, 1])
    best = optimize.minimize(
        lambda w: -np.log(np.exp(scores) @ w).mean(),
        np.full(4, 0.25),
        method="SLSQP",
        bounds=[(1e-12, 1)] * 4,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-14,
    )
    stacked = stacking(scores)
    np.testing.assert_allclose(stacked.weights, best.x, atol=1e-5)
    np.testing.assert_allclose(stacked.scores, scores.mean(axis=0))
    assert (stacked.method, stacked.n_origins) == ("stacking", 300)


@pytest.mark.parametrize("origins", [1, 10, 400])
@pytest.mark.parametrize("spread", [1e-6, 1, 300])
def test_fifty_models_with_extreme_scores(origins, spread):
    rng = np.random.default_rng(0)
    scores = -1e4 + spread * rng.standard_t(3, (origins, 50))
    scores[rng.random(scores.shape) < 0.1] = -np.inf
    scores[:, 7] = -np.inf
    weights = stacking(scores).weights
    assert_optimal(scores, weights)
    assert weights[7] == 0

    order, top = rng.permutation(50), weights.argmax()
    np.testing.assert_allclose(stacking(scores[:, order]).weights, weights[order], atol=1e-14)
    copied = stacking(scores[:, [*range(50), top, top]]).weights
    np.testing.assert_allclose(copied[[top, 50, 51]], weights[top] / 3)


def test_a_model_that_alone_allows_one_outcome_gets_that_share():
    scores = np.zeros((1000, 2))
    scores[0, 0] = scores[1:, 1] = -np.inf
    np.testing.assert_allclose(stacking(scores).weights, [0.999, 0.001])


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        ([[0, 0], [-np.inf, -np.inf]], {}, "Every model.*row 1"),
        ([[0, 0], [0, np.nan]], {}, "'model 2' is nan in row 1"),
        ([[np.inf, 0]], {}, "'model 1' is inf in row 0"),
        (np.zeros((0, 2)), {}, "one score at each"),
        ({"a": [0, 1], "b": [0]}, {}, "one score at each"),
        (np.zeros(3), {}, "must be a matrix"),
        ([["a", "b"]], {}, "matrix of numbers"),
        (np.zeros((3, 1)), {}, "at least two"),
        (np.zeros((3, 2)), {"names": ["a", "a"]}, "its own name"),
        (np.zeros((3, 2)), {"results": [None] * 3}, "each of the 2"),
        (np.zeros((3, 2)), {"results": [1, 2]}, "cannot predict"),
        (np.zeros((3, 2)), {"start": 1}, "'start' cannot apply"),
    ],
)
def test_bad_scores_are_refused(scores, options, message):
    with pytest.raises(cv.CultivarsError, match=message):
        stacking(scores, **options)


def test_named_scores_find_their_results():
    fits = {name: cv.BVAR(Y, order=p).fit(20, seed=0) for name, p in (("b", 2), ("a", 1))}
    scores = pd.DataFrame({"a": [0.0, 0.0], "b": [-1.0, -1.0]})
    stacked = stacking(scores, fits)
    assert (stacked.names, stacked.results) == (("a", "b"), (fits["a"], fits["b"]))
    assert list(stacked.weights) == [1, 0]
    with pytest.raises(cv.SpecificationError, match="same names"):
        stacking(scores.rename(columns={"b": "c"}), fits)
    with pytest.raises(cv.SpecificationError, match="weights alone"):
        stacking(scores).forecast()


def backtest(order, y=Y, start=120):
    def fit(window):
        return cv.BVAR(window, order=order).fit(200, seed=0)

    return Backtest(y, fit, start=start, step=2).run(seed=0)


def test_backtests_and_refits_give_the_exact_joint_scores():
    fits = {"one": cv.BVAR(Y, order=1).fit(20), "two": cv.BVAR(Y, order=2).fit(20)}
    tested = stacking({"one": backtest(1), "two": backtest(2)}, fits)
    refitted = stacking(fits, start=120, step=2, seed=0)
    np.testing.assert_allclose(tested.scores, [-3.442, -3.423], atol=5e-4)
    np.testing.assert_allclose(refitted.log_density, tested.log_density)
    assert_optimal(tested.log_density, tested.weights)
    assert (refitted.n_origins, refitted.results) == (20, tuple(fits.values()))


def test_backtests_of_other_outcomes_are_refused():
    first = backtest(1, start=150)
    with pytest.raises(cv.SpecificationError, match=r"5 origins from 150.*4 origins from 152"):
        stacking([first, backtest(1, start=152)])
    with pytest.raises(cv.SpecificationError, match=r"outcomes of .* differ"):
        stacking([first, backtest(1, 2 * Y, start=150)])
    with pytest.raises(cv.SpecificationError, match="different ways"):
        stacking([first, cv.BVAR(Y, order=1).fit(20)])


class DataDrivenPrior:
    def coefficient_mean(self, context):
        return context.own * (context.lag == 1)[:, None] * context.autocorrelation

    def coefficient_variance(self, context):
        return 0.01 / context.regressor_scales**2

    def dummy_observations(self, context):
        return None


def test_refits_keep_each_models_settings_and_see_no_later_row():
    x = np.random.default_rng(1).standard_normal((160, 1))
    y = Y + 2 * x

    def rich(end):
        return cv.BVAR(y[:end], order=2, trend="ct", exog=x[:end], prior=DataDrivenPrior())

    def short(end):
        return cv.BVAR(y[10:end], order=1)

    stacked = stacking({"rich": rich(160).fit(20), "short": short(160).fit(20)}, start=145)
    by_hand = [
        [
            rich(t).fit(20).log_predictive(y[[t]], exog=x[[t]])[1][0],
            short(t).fit(20).log_predictive(y[[t]])[1][0],
        ]
        for t in range(155, 160)
    ]
    np.testing.assert_allclose(stacked.log_density, by_hand)


def test_sampled_refits_repeat_with_a_seed():
    fits = [cv.GibbsBVAR(Y[:40], order=1).fit(20), cv.BVAR(Y[:40], order=1).fit(20)]
    one, same, other = (stacking(fits, seed=seed, n_draws=40) for seed in (0, 0, 1))
    assert one.n_origins == 20
    np.testing.assert_array_equal(one.log_density, same.log_density)
    assert one.scores[0] != other.scores[0]
    with pytest.raises(cv.SpecificationError, match="'model 1' cannot be refitted"):
        stacking([one, fits[0]])


OUTCOMES = stats.t.rvs(5, size=(30, 2), random_state=0)


def location_tree(sd, y=OUTCOMES, **attrs):
    """Exact draws for y ~ N(mu, sd²) with a flat prior, as another library would hold them."""
    mu = np.random.default_rng(0).normal(y.mean(), sd / np.sqrt(y.size), (2, 2000))
    pointwise = stats.norm.logpdf(y, mu[..., None, None], sd)
    tree = az.from_dict(
        {"posterior": {"mu": mu}, "log_likelihood": {"obs": pointwise}, "observed_data": {"obs": y}}
    )
    tree["log_likelihood"].attrs.update(attrs)
    return tree


def test_loo_of_foreign_trees_matches_the_closed_form_cell_by_cell():
    stacked = stacking({"narrow": location_tree(1.0), "wide": location_tree(2.0)})
    y, n = OUTCOMES.reshape(-1, 1), OUTCOMES.size
    sd, others = np.array([1.0, 2.0]), (y.sum() - y) / (n - 1)
    exact = stats.norm.logpdf(y, others, sd * np.sqrt(n / (n - 1)))
    # The importance ratios are log-normal, with this variance of their log.
    error = np.sqrt(np.expm1((((y - y.mean()) / sd) ** 2 + 1 / n) / n) / 4000)
    assert np.all(np.abs(stacked.log_density - exact) < 5 * error)
    assert list(stacked.summary()) == ["weight", "score", "max_pareto_k"]
    with pytest.raises(cv.SpecificationError, match="'narrow' is a DataTree"):
        stacked.forecast()


def test_loo_weights_agree_with_arviz_for_our_results_beside_a_pymc_model():
    import pymc as pm

    y, x = contaminated()
    with pm.Model():
        mu = pm.Normal("mu", 0, 10, shape=3)
        pm.Laplace("response", x @ mu, 0.7, observed=y)
        pm.Normal("aside", mu[0], 10, observed=[2.0])
        mode = {"mode": "FAST_COMPILE"}
        draws = np.random.default_rng(0).normal([2.0, 0.8, -0.5], 0.08, (2, 500, 3))
        tree = az.from_dict({"posterior": {"mu": draws}, "observed_data": {"response": y}})
        pm.compute_log_likelihood(tree, progressbar=False, compile_kwargs=mode)
    ours = cv.NormalRegression(y, x).fit(2000, n_chains=2, seed=0)
    with pytest.raises(cv.SpecificationError, match=r"'pymc' holds.*var_name"):
        stacking({"ours": ours, "pymc": tree})
    stacked = stacking({"ours": ours, "pymc": tree}, var_name="response")
    loos = {
        "ours": az.loo(ours.idata, pointwise=True),
        "pymc": az.loo(tree, pointwise=True, var_name="response"),
    }
    theirs = az.compare(loos, round_to="none").loc[["ours", "pymc"]]
    assert 0.05 < stacked.weights[0] < 0.95
    np.testing.assert_allclose(stacked.weights, theirs["weight"], atol=1e-3)
    np.testing.assert_allclose(stacked.scores * len(y), theirs["elpd"])


def test_a_high_pareto_k_is_reported_with_its_model_and_count():
    y = np.array([[0.1, -0.3, 0.2, 0.0, -0.1, 0.3, 0.1, -0.2, 0.0, 0.1]])
    wild = location_tree(1.0, y)
    wild["log_likelihood"]["obs"][:, :, 0, 3] = -2 * np.random.default_rng(0).exponential(
        size=(2, 2000)
    )
    with pytest.warns(cv.CultivarsWarning, match="'wild' has Pareto k.* 1 of 10 ") as caught:
        stacking({"tame": location_tree(2.0, y), "wild": wild})
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: location_tree(1.0, OUTCOMES + 1), "different observed data"),
        (lambda: location_tree(1.0, OUTCOMES[1:]), "shapes"),
        (lambda: location_tree(1.0, conditional_on_latent_paths=1), "'b' is conditional on latent"),
        (lambda: location_tree(1.0).drop_nodes("log_likelihood"), "compute_log_likelihood"),
        (lambda: location_tree(1.0).isel(draw=slice(5), missing_dims="ignore"), "failed for 'b'"),
        (xr.DataTree, "no log_likelihood"),
    ],
)
def test_unsuitable_trees_are_refused(other, message):
    with pytest.raises(cv.CultivarsError, match=message):
        stacking({"a": location_tree(2.0), "b": other()})


def test_a_tree_without_its_data_draws_a_warning():
    with pytest.warns(cv.CultivarsWarning, match="no observed_data for 'b'"):
        stacking({"a": location_tree(2.0), "b": location_tree(1.0).drop_nodes("observed_data")})
