"""NUTS against Gibbs on one model."""

from typing import Any

import numpy as np
import pandas as pd

from cultivars.arguments import generator
from cultivars.protocols import Seed


def compare_samplers(model: Any, seed: Seed = None, *, n_draws: int = 3000) -> pd.DataFrame:
    """Fit `model` by both samplers, with four chains of `n_draws` iterations each.

    Returns a row a parameter. `z` is the NUTS mean minus the Gibbs mean in Monte Carlo standard
    errors, so it should look standard normal. Speeds are bulk effective draws a processor second,
    with burn-in and without compilation.
    """
    columns: dict[str, pd.Series] = {}
    for sampler, rng in zip(("nuts", "gibbs"), generator(seed).spawn(2), strict=True):
        # A hyperprior has no place in the compiled loop: "auto" gives it NUTS beside the blocks.
        asked = "auto" if sampler == "gibbs" and model._has_symbolic_prior() else sampler
        result = model.fit(n_draws, n_chains=4, sampler=asked, seed=rng)
        report = result.convergence()
        speed = report.ess_bulk / max(result.run.seconds, 1e-6)
        for name, values in (("mean", report.mean), ("mcse", report.mcse), ("ess_per_s", speed)):
            columns[f"{name}_{sampler}"] = pd.Series(values, index=list(report.labels))
    table = pd.DataFrame(columns)
    gap = table.mean_nuts - table.mean_gibbs
    error = np.hypot(table.mcse_nuts.fillna(0), table.mcse_gibbs.fillna(0))
    table["z"] = (gap / error).mask(gap == 0, 0.0)
    return table[["mean_nuts", "mean_gibbs", "z", "ess_per_s_nuts", "ess_per_s_gibbs"]]
