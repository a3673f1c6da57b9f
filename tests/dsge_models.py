"""DSGE models for the tests and benchmarks, as keyword arguments of `PerturbationDSGE`."""

import numpy as np
import pandas as pd
import pymc as pm

import cultivars as cv


def gamma(mean, sd):
    return pm.Gamma.dist(mu=mean, sigma=sd)


def beta(mean, sd):
    return pm.Beta.dist(mu=mean, sigma=sd)


def new_keynesian():
    """After An and Schorfheide (2007), in percent."""
    return {
        "equations": """
            y - g = y(+1) - g(+1) - (r - pi(+1) - z(+1))/tau
            pi = beta*pi(+1) + kappa*(y - g)
            r = rho_r*r(-1) + (1 - rho_r)*(psi1*pi + psi2*(y - g)) + e_r
            g = rho_g*g(-1) + e_g
            z = rho_z*z(-1) + e_z
            growth = gam_q + y - y(-1) + z
            inflation = pi_a + 4*pi
            rate = pi_a + r_a + 4*(gam_q + r)
        """,
        "variables": "y pi r g z growth inflation rate",
        "shocks": {"e_r": "sig_r", "e_g": "sig_g", "e_z": "sig_z"},
        "parameters": {
            **{"tau": 2.0, "kappa": 0.15, "psi1": 1.5, "psi2": 0.5, "beta": "1/(1 + r_a/400)"},
            **{"r_a": 0.5, "pi_a": 2.5, "gam_q": 0.65, "rho_r": 0.75, "rho_g": 0.95, "rho_z": 0.9},
            **{"sig_r": 0.2, "sig_g": 0.7, "sig_z": 0.2},
        },
    }


def new_keynesian_priors():
    return {
        **{"tau": gamma(2, 0.5), "kappa": gamma(0.2, 0.1), "psi1": gamma(1.5, 0.25)},
        **{"psi2": gamma(0.5, 0.25), "r_a": gamma(0.8, 0.4), "pi_a": gamma(3, 1)},
        "gam_q": pm.Normal.dist(0.5, 0.2),
        **{"rho_r": pm.Beta.dist(3, 3), "rho_g": pm.Beta.dist(12, 3), "rho_z": pm.Beta.dist(6, 3)},
        **{
            f"sig_{s}": pm.InverseGamma.dist(4, b)
            for s, b in {"r": 0.9, "g": 2.4, "z": 1.2}.items()
        },
    }


def real_business_cycle():
    """In levels, with CRRA utility, separable hours, and shocks to technology and impatience."""
    return {
        "equations": """
            exp(b)/c^gamma = beta*exp(b(+1))/c(+1)^gamma*(alpha*y(+1)/k + 1 - delta)
            chi*n^phi*c^gamma = (1 - alpha)*y/n
            y = exp(a)*k(-1)^alpha*n^(1 - alpha)
            c + k = y + (1 - delta)*k(-1)
            a = rho_a*a(-1) + e_a
            b = rho_b*b(-1) + e_b
        """,
        "variables": "y c k n a b",
        "shocks": {"e_a": "sig_a", "e_b": "sig_b"},
        "parameters": {
            **{"alpha": 0.33, "beta": 0.99, "delta": 0.025, "gamma": 2.0, "phi": 1.0, "chi": 8.0},
            **{"rho_a": 0.95, "rho_b": 0.8, "sig_a": 0.01, "sig_b": 0.02},
        },
    }


_ECONOMY = """
    mpk{f} = w{f} + l{f} - ks{f}
    {mc} = alpha*mpk{f} + (1 - alpha)*w{f} - a
    u{f} = (1 - psi)/psi*mpk{f}
    ks{f} = k{f}(-1) + u{f}
    i{f} = (i{f}(-1) + bg*i{f}(+1) + q{f}/(trend^2*phi))/(1 + bg) + s
    q{f} = (rk*mpk{f}(+1) + (1 - delta)*q{f}(+1))/(rk + 1 - delta) - {real} + b/c3
    c{f} = (hg*c{f}(-1) + c{f}(+1))/(1 + hg) + c2*(l{f} - l{f}(+1)) - c3*{real} + b
    y{f} = cy*c{f} + iy*i{f} + rk*ky*u{f} + g
    y{f} = Phi*(alpha*ks{f} + (1 - alpha)*l{f} + a)
    k{f} = (1 - ik)*k{f}(-1) + ik*(i{f} + (1 + bg)*trend^2*phi*s)
    mrs{f} = sigma_l*l{f} + (c{f} - hg*c{f}(-1))/(1 - hg)
"""
_SEVEN_SHOCKS = "abgsmpw"


def smets_wouters():
    """Smets and Wouters (2007), near their posterior mode. Names in _f have flexible prices."""
    sticky = _ECONOMY.format(f="", mc="mc", real="(r - pi(+1))")
    flexible = _ECONOMY.format(f="_f", mc="0", real="r_f")
    rest = """
        w_f = mrs_f
        pi = (bg*pi(+1) + iota_p*pi(-1) + slope_p*mc)/(1 + bg*iota_p) + mu_p
        indexed = w - w(-1) + pi - iota_w*pi(-1)
        indexed = bg*indexed(+1) + slope_w*(mrs - w) + (1 + bg)*mu_w
        gap = y - y_f
        r = rho*r(-1) + (1 - rho)*(r_pi*pi + r_y*gap) + r_dy*(gap - gap(-1)) + m
        a = rho_a*a(-1) + e_a
        b = rho_b*b(-1) + e_b
        g = rho_g*g(-1) + e_g + rho_ga*e_a
        s = rho_s*s(-1) + e_s
        m = rho_m*m(-1) + e_m
        mu_p = rho_p*mu_p(-1) + e_p - ma_p*e_p(-1)
        mu_w = rho_w*mu_w(-1) + e_w - ma_w*e_w(-1)
        dy = growth + y - y(-1)
        dc = growth + c - c(-1)
        di = growth + i - i(-1)
        dw = growth + w - w(-1)
        hours = l_bar + l
        inflation = pi_bar + pi
        rate = 100*((1 + pi_bar/100)*trend/bg - 1) + r
    """
    twice = "mpk w l ks u k i q c y mrs r "
    once = "mc pi indexed gap a b g s m mu_p mu_w "
    return {
        "equations": sticky + flexible + rest,
        "variables": twice + twice.replace(" ", "_f ") + once + " ".join(SEVEN_OBSERVED),
        "shocks": {f"e_{s}": f"sd_{s}" for s in _SEVEN_SHOCKS},
        "parameters": {name: row[0] for name, row in _SMETS_WOUTERS.items()}
        | {"delta": 0.025, "gy": 0.18, "markup_w": 1.5, "kimball": 10}
        | {
            "trend": "1 + growth/100",
            "bg": "trend^(1 - sigma_c)/(1 + impatience/100)",
            "hg": "h/trend",
            "rk": "trend/bg - 1 + delta",
            "wage": "(alpha^alpha*(1 - alpha)^(1 - alpha)/(Phi*rk^alpha))^(1/(1 - alpha))",
            "ik": "1 - (1 - delta)/trend",
            "ky": "Phi*((1 - alpha)/alpha*rk/wage)^(alpha - 1)",
            "iy": "ik*trend*ky",
            "cy": "1 - gy - iy",
            "c2": "(sigma_c - 1)*(1 - alpha)/alpha*rk*ky/(markup_w*cy*sigma_c*(1 + hg))",
            "c3": "(1 - hg)/(sigma_c*(1 + hg))",
            "slope_p": "(1 - xi_p)*(1 - bg*xi_p)/(xi_p*((Phi - 1)*kimball + 1))",
            "slope_w": "(1 - xi_w)*(1 - bg*xi_w)/(xi_w*((markup_w - 1)*kimball + 1))",
        },
    }


_PERSISTENCE = dict(zip(_SEVEN_SHOCKS, [0.95, 0.18, 0.97, 0.71, 0.12, 0.9, 0.97], strict=True))
_SDS = dict(zip(_SEVEN_SHOCKS, [0.45, 0.24, 0.52, 0.45, 0.24, 0.14, 0.24], strict=True))
_SMETS_WOUTERS = {  # the value, then the prior's family, mean and sd
    "phi": (5.48, pm.Normal.dist, 4, 1.5),
    "sigma_c": (1.39, pm.Normal.dist, 1.5, 0.375),
    "h": (0.71, beta, 0.7, 0.1),
    "xi_w": (0.73, beta, 0.5, 0.1),
    "sigma_l": (1.92, pm.Normal.dist, 2, 0.75),
    "xi_p": (0.65, beta, 0.5, 0.1),
    "iota_w": (0.59, beta, 0.5, 0.15),
    "iota_p": (0.22, beta, 0.5, 0.15),
    "psi": (0.54, beta, 0.5, 0.15),
    "Phi": (1.61, pm.Normal.dist, 1.25, 0.125),
    "r_pi": (2.03, pm.Normal.dist, 1.5, 0.25),
    "rho": (0.81, beta, 0.75, 0.1),
    "r_y": (0.08, pm.Normal.dist, 0.125, 0.05),
    "r_dy": (0.22, pm.Normal.dist, 0.125, 0.05),
    "pi_bar": (0.81, gamma, 0.625, 0.1),
    "impatience": (0.16, gamma, 0.25, 0.1),
    "l_bar": (-0.1, pm.Normal.dist, 0, 2),
    "growth": (0.43, pm.Normal.dist, 0.4, 0.1),
    "alpha": (0.19, pm.Normal.dist, 0.3, 0.05),
    "ma_p": (0.74, beta, 0.5, 0.2),
    "ma_w": (0.88, beta, 0.5, 0.2),
    "rho_ga": (0.52, pm.Normal.dist, 0.5, 0.25),
    **{f"rho_{s}": (value, beta, 0.5, 0.2) for s, value in _PERSISTENCE.items()},
    **{f"sd_{s}": (value, cv.root_inverse_gamma, 0.1, 2) for s, value in _SDS.items()},
}
SEVEN_OBSERVED = ["dy", "dc", "di", "dw", "hours", "inflation", "rate"]


def smets_wouters_priors():
    return {name: family(mean, sd) for name, (_, family, mean, sd) in _SMETS_WOUTERS.items()}


def simulated(spec, columns, rows, seed=0, errors=0.0):
    """Quarterly data from the model as calibrated."""
    rng = np.random.default_rng(seed)
    data = cv.PerturbationDSGE(**spec).solve().simulate(rows, seed=rng)[columns]
    data.index = pd.period_range("1970Q1", periods=rows, freq="Q")
    return data + errors * rng.standard_normal(data.shape)
