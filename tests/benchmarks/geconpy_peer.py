"""Times gEconpy's log posterior of the New Keynesian model, in its own environment. Prints JSON.

Its data are demeaned, which spares it the steady state.
"""

import json
import sys
import tempfile
from pathlib import Path

import gEconpy
import pymc as pm
from measures import keynesian_data, seconds

MODEL = """
options { linear = True; };
block STEADY_STATE {
  identities {
    y[ss] = 0; p[ss] = 0; r[ss] = 0; g[ss] = 0; z[ss] = 0;
    growth[ss] = 0; inflation[ss] = 0; rate[ss] = 0;
  };
};
block ECONOMY {
  identities {
    y[] = E[][y[1]] + g[] - E[][g[1]] - (r[] - E[][p[1]] - E[][z[1]]) / tau;
    p[] = E[][p[1]] / (1 + r_a / 400) + kappa * (y[] - g[]);
    r[] = rho_r * r[-1] + (1 - rho_r) * (psi1 * p[] + psi2 * (y[] - g[])) + e_r[];
    g[] = rho_g * g[-1] + e_g[];
    z[] = rho_z * z[-1] + e_z[];
    growth[] = y[] - y[-1] + z[];
    inflation[] = 4 * p[];
    rate[] = 4 * r[];
  };
  shocks { e_r[], e_g[], e_z[]; };
  calibration {
    tau = 2; kappa = 0.15; psi1 = 1.5; psi2 = 0.5; r_a = 0.5;
    rho_r = 0.75; rho_g = 0.95; rho_z = 0.9;
  };
};
"""
MEANS = {"tau": 2, "kappa": 0.15, "psi1": 1.5, "psi2": 0.5, "r_a": 0.5}
MEANS |= {"sigma_e_r": 0.2, "sigma_e_g": 0.7, "sigma_e_z": 0.2}
CALLS = 200

data = keynesian_data(sys.argv[1])[:200]
with tempfile.TemporaryDirectory() as folder:
    (path := Path(folder) / "model.gcn").write_text(MODEL)
    space = gEconpy.statespace_from_gcn(path, verbose=False)
space.configure(observed_states=list(data), solver="cycle_reduction", verbose=False)
with pm.Model(coords=space.coords) as graph:
    for name, mean in MEANS.items():
        pm.Gamma(name, mu=mean, sigma=mean / 4)
    for name in ("rho_r", "rho_g", "rho_z"):
        pm.Beta(name, 12, 3)
    space.build_statespace_graph((data - data.mean()).to_numpy())
logp, point = graph.compile_logp(), graph.initial_point()
assert abs(logp(point)) < 1e6
print(json.dumps({"dsge density": CALLS / seconds(lambda _: [logp(point) for _ in range(CALLS)])}))
