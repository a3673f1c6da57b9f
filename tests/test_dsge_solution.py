"""Reading and solving DSGE models, against Dynare's figures, closed forms and QZ."""

import numpy as np
import pandas as pd
import pytest
from dsge_models import new_keynesian, real_business_cycle, smets_wouters
from montecarlo import assert_mean, assert_moments
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import ordqz

import cultivars as cv


def model(equations, variables="x", shocks=None, parameters=None, **options):
    shocks = shocks or {"e": 1.0}
    return cv.PerturbationDSGE(
        equations, variables=variables, shocks=shocks, parameters=parameters or {}, **options
    )


def test_responses_are_dynares():
    irf = cv.PerturbationDSGE(**new_keynesian()).solve().irf(3)
    assert irf.dims == ("horizon", "response", "shock")
    for (shock, response), path in {
        ("e_r", "y"): [-0.20880028, -0.11559405, -0.06399409, -0.03542781],
        ("e_r", "rate"): [0.59051798, 0.32691702, 0.18098473, 0.10019507],
        ("e_g", "growth"): [0.7, -0.035, -0.03325, -0.0315875],
        ("e_z", "inflation"): [0.65268225, 0.48663034, 0.38217238, 0.31306648],
    }.items():
        assert_allclose(irf.sel(shock=shock, response=response), path, atol=1e-7)


def test_second_order_terms_are_dynares_with_the_steady_state_solved_for():
    solution = cv.PerturbationDSGE(**real_business_cycle(), order=2).solve()
    assert solution.states == ("k(-1)", "a(-1)", "b(-1)")
    assert_allclose(solution.steady_state[["c", "k"]], [0.8351509039, 10.26403838])
    assert_allclose(solution.ghx.loc["c"], [0.02930886591, 0.268241907, 0.2602268519])
    assert_allclose(solution.ghu.loc["n"], [0.08815145012, -0.2120630207])
    assert_allclose(solution.ghxx.loc["c"][:3], [-0.001513302881, 0.001725959128, 0.01222483611])
    assert_allclose(solution.ghxu.loc["k"][:3], [0.02533615135, -0.02593727067, 1.174878907])
    assert_allclose(solution.ghuu.loc["y"][1:], [-0.4805427156, -0.4805427156, 0.1865319334])
    assert_allclose(solution.ghs2[["c", "k"]], [-0.0004911309397, 0.001137989661])


def test_brock_and_mirmans_rule():
    """With log utility and full depreciation, k = alpha·beta·exp(e)·k(-1)^alpha exactly."""
    solution = model(
        ["1/c = 0.96*0.3*exp(e(+1))*k^(0.3 - 1)/c(+1)", "c + k = exp(e)*k(-1)^0.3"],
        "c k",
        {"e": 0.1},
        order=2,
    ).solve()
    k = (0.3 * 0.96) ** (1 / 0.7)
    found = [part.loc["k"].iloc[0] for part in (solution.ghx, solution.ghu, solution.ghxx)]
    assert_allclose(found, [0.3, k, 0.3 * -0.7 / k])
    assert_allclose(solution.ghs2, 0, atol=1e-12)


def test_long_leads_and_lags():
    equations = ["x = 0.5*x(-1) + 0.3*x(-4) + e + 0.4*e(-3)", "f = x(+5) - x(-2)"]
    irf = model(equations, "x f").solve().irf(20).sel(shock="e")
    x = np.zeros(24)  # four zeros, then the responses
    for t in range(20):
        x[t + 4] = 0.5 * x[t + 3] + 0.3 * x[t] + (t == 0) + 0.4 * (t == 3)
    assert_allclose(irf.sel(response="x")[:20], x[4:], atol=1e-12)
    assert_allclose(irf.sel(response="f")[:15], x[9:] - x[2:17], atol=1e-12)


def test_a_nonlinear_lead_keeps_all_its_risk():
    """E exp(x(+3)) = 1 + var/2 to second order, with the variance of three shocks."""
    equations = ["x = 0.5*x(-1) + e", "p = exp(x(+3))"]
    solution = model(equations, "x p", {"e": 0.2}, order=2).solve()
    assert_allclose(solution.ghs2["p"], 0.04 * (1 + 0.25 + 0.25**2))


def test_random_systems_are_solved_and_classified_as_by_qz():
    names, rng, seen = (
        [f"{m}{i}{j}" for m in "abc" for i in range(3) for j in range(3)],
        np.random.default_rng(0),
        set(),
    )
    terms = {"a": "x{}(+1)", "b": "x{}", "c": "x{}(-1)"}
    equations = [
        " + ".join(f"{m}{i}{j}*{term.format(j)}" for m, term in terms.items() for j in range(3))
        + " + e"
        for i in range(3)
    ]
    zeros = {f"x{i}": 0 for i in range(3)}
    system = model(equations, list(zeros), None, dict.fromkeys(names, 1), steady_state=zeros)
    for _ in range(300):
        a, b, c = values = rng.normal(size=(3, 3, 3)) * [[[1]], [[2]], [[1]]]
        later, now = np.eye(6), np.block([[np.zeros((3, 3)), np.eye(3)], [-c, -b]])
        later[3:, 3:] = a
        *_, above, below, _, z = ordqz(now, later, "iuc")
        stable, parameters = (
            np.sum(abs(above) < abs(below)),
            dict(zip(names, values.flat, strict=True)),
        )
        seen.add(np.sign(stable - 3))
        if stable == 3:
            expected = z[3:, :3] @ np.linalg.inv(z[:3, :3])
            assert_allclose(system.solve(parameters).ghx, expected, rtol=1e-6, atol=1e-8)
            continue
        with pytest.raises(cv.IndeterminacyError if stable > 3 else cv.NoStableSolutionError):
            system.solve(parameters)
    assert seen == {-1, 0, 1}


def test_a_weak_taylor_rule_is_indeterminate():
    with pytest.raises(cv.IndeterminacyError, match=r"3 eigenvalues .* 4 forward-looking.*Taylor"):
        cv.PerturbationDSGE(**new_keynesian()).solve({"psi1": 0.5})


def test_a_unit_root_has_responses_but_no_moments():
    solution = model("x = x(-1) + e", steady_state={"x": 0}).solve()
    assert_allclose(solution.irf(5), 1)
    with pytest.raises(cv.SolutionError, match="unit root"):
        solution.moments()


def test_first_order_moments():
    equations = ["x = 1 + 0.8*x(-1) + e", "y = x + u"]
    moments = model(equations, "x y", {"e": 0.6, "u": 2}).solve().moments(2)
    assert_allclose(moments.mean, 5)
    assert_allclose(moments.covariance, [[1, 1], [1, 5]])
    assert_allclose(moments.autocorrelation, [[0.8, 0.64], [0.16, 0.128]])
    assert_allclose(moments.variance_shares, [[1, 0], [0.2, 0.8]], atol=1e-12)


def test_second_order_moments_are_those_of_a_long_simulation():
    equations = ["x = 0.6*x(-1) + 0.3*x(-1)^2 + e + 0.4*e*x(-1) + 0.3*e^2", "y = exp(x(+1))"]
    solution = model(equations, "x y", {"e": 0.5}, order=2, steady_state={"x": 0, "y": 1}).solve()
    moments, path = solution.moments(1), solution.simulate(200_000, seed=0).to_numpy()
    gaps = (path - moments.mean.to_numpy())[None]
    assert_mean(gaps, 0)
    assert_mean(gaps[..., None] * gaps[..., None, :], moments.covariance.to_numpy())
    assert_mean(gaps[:, 1:] * gaps[:, :-1], (moments.autocorrelation[1] * moments.sd**2).to_numpy())


def test_given_shocks_are_in_their_own_units():
    solution = model("x = 1 + 0.5*x(-1) + e", shocks={"e": 0.1}).solve()
    assert_allclose(solution.respond(pd.DataFrame({"e": [2.0, 0, -1]}))["x"], [4, 3, 1.5])


def test_reserved_words_are_the_users_own():
    values = {"gamma": 0.1, "beta": 0.2, "lambda": 0.3, "pi": 0.4, "E": 0.5, "I": 0.6, "λ": 0.7}
    solution = model(f"in = {'*'.join(values)}*in(-1) + e", "in", None, values).solve()
    assert_allclose(solution.ghx, np.prod(list(values.values())))


def test_a_medium_model_has_the_textbook_response_to_tighter_money():
    medium = cv.PerturbationDSGE(**smets_wouters())
    impact = medium.solve().irf(0).sel(shock="e_m")[0].to_series()
    assert (len(medium.system.variables), len(medium.system.shocks)) == (42, 7)
    assert impact["rate"] > 0 > impact[["y", "pi", "c", "i"]].max()
    assert_allclose(impact[["y_f", "r_f"]], 0, atol=1e-12)


def test_text_is_never_run(tmp_path):
    for text in (f"open('{tmp_path}/made', 'w')", "__import__(os)", "x.real", "[x for x in e]"):
        with pytest.raises(cv.SpecificationError, match="Equation 1"):
            model(f"x = e + {text}")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (
            "y = rhoo*x",
            "Equation 2, 'y = rhoo\\*x', uses the unknown name 'rhoo'. Did you mean 'rho'",
        ),
        ("y = rho(x + 1)", "Equation 2.*'rho'.*Is a \\* missing"),
        ("y = 2x", "Equation 2.*Write products with \\*"),
        ("y = (x", "Equation 2.*unpaired"),
        ("y = x(0.5)", "'x' a lead or lag"),
        ("y = max(x)", "'max', which is none of the smooth functions"),
        ("y = x^2^3", "ambiguous"),
        ("y = 9^(9^9)*x", "too large"),
        ("y = x = e", "too many"),
        ("x = e", "'y' is declared, but appears in no equation"),
        ("y = x(-400) + y(-400)", "over 500 variables"),
        ("y^2 = -1 - x^2", "No steady state was found.*equation 2"),
    ],
)
def test_a_mistake_is_reported_with_its_equation_and_name(second, message):
    with pytest.raises(cv.SpecificationError, match=message):
        model(["x = rho*x(-1) + e", second], "x y", None, {"rho": 0.5})


def test_a_given_steady_state_is_checked():
    equations = ["x = 0.5*x(-1) + e", "y = 3 + x"]
    with pytest.raises(cv.SteadyStateError, match="equation 2, 'y = 3 \\+ x', is off by -1"):
        model(equations, "x y", steady_state={"x": 0, "y": 2})
    with pytest.raises(cv.SteadyStateError, match="'y' as 2, but the equations need 3"):
        model(equations, "x y", steady_state={"y": 2})


def test_a_slightly_wrong_steady_state_is_refused():
    for equation, value in (("x = 0.9999*x(-1) + 0.01 + e", 101), ("x = x(-1)/2 + 1e-7 + e", 1e-6)):
        with pytest.raises(cv.SteadyStateError):
            model(equation, steady_state={"x": value})


def test_the_steady_state_is_followed_far_from_the_calibration():
    rbc, rng = cv.PerturbationDSGE(**real_business_cycle()), np.random.default_rng(0)
    for draw in rng.uniform([0.1, 0.8, 0.005, 0.5, 0.2], [0.7, 0.999, 0.2, 6, 5], (500, 5)):
        alpha, beta, delta, gamma, phi = draw
        changes = dict(zip(["alpha", "beta", "delta", "gamma", "phi"], draw, strict=True))
        ratio = (alpha / (1 / beta - 1 + delta)) ** (1 / (1 - alpha))  # k/n
        wage, consumed = (1 - alpha) * ratio**alpha, ratio**alpha - delta * ratio
        hours = (wage / (8 * consumed**gamma)) ** (1 / (phi + gamma))
        assert_allclose(rbc.solve(changes).steady_state[["n", "k"]], [hours, hours * ratio])


def test_the_rest_of_a_steady_state_moves_beside_a_unit_root():
    equations = ["p = p(-1) + pi", "pi = 0.5*pi(-1) + e", "seen = mu + pi"]
    walk = model(equations, "p pi seen", None, {"mu": "1"}, steady_state={"p": 3})
    assert_allclose(walk.solve({"mu": 2}).steady_state, [3, 0, 2], atol=1e-12)


def test_a_second_order_start_has_the_stationary_mean_and_variance():
    equations = ["z = 0.9*z(-1) + e", "x = 0.98*x(-1) + 0.05*z^2"]
    options = {"order": 2, "data": {"x": [8.0]}, "measurement_errors": {"x": 0.3}}
    slow = model(equations, "z x", **options)
    solution, rng = slow.solve(), np.random.default_rng(0)
    mean, sd = solution.moments().mean["x"], solution.moments().sd["x"]
    firsts = [solution.simulate(1, seed=rng)["x"][0] for _ in range(1000)]
    assert_moments(np.array([firsts]), mean, sd)
    assert_allclose(slow.log_likelihood(seed=0), stats.norm.logpdf(8, mean, sd), atol=0.1)


def test_a_redundant_equation_is_named_as_such():
    equations = ["x + y = e", "2*x + 2*y = 2*e"]
    with pytest.raises(cv.SolutionError, match="redundant"):
        model(equations, "x y", steady_state={"x": 0, "y": 0}).solve()
