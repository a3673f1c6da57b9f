"""Running until the chains converge."""

import math
from collections.abc import Callable

import numpy as np

from cultivars.exceptions import ConvergenceWarning, warn
from cultivars.sampling.convergence import ConvergenceTest
from cultivars.sampling.plan import Plan
from cultivars.sampling.result import Result

LONGEST_STRETCH = {
    "gibbs": 256,
    "nuts": 16,
    "gibbs+nuts": 32,
    "metropolis": 256,
    "particle": 32,
    "pymc": 32,
}
"""How many times longer than the first attempt the last may be."""

_MOST_NUMBERS = 4 * 10**9
"""No attempt but the first draws more numbers than this, which takes some minutes."""

_ESS_PER_CHAIN = 400


def until_converged[R: Result](attempt: Callable[[Plan], R], plan: Plan, sampler: str) -> R:
    """Repeat `attempt` with longer, more thinned runs until its `convergence()` passes.

    Every attempt keeps as many draws, so memory and the cost of judging stay level.
    """
    stretch, longest = 1, LONGEST_STRETCH[sampler]
    while True:
        result = attempt(plan.stretched(stretch))
        report = result.convergence()
        if report.converged:
            return result
        longest = min(longest, _MOST_NUMBERS // (plan.n_chains * plan.n_draws * result.model.size))
        if stretch >= longest:
            warn(_failure(report, plan.stretched(stretch)), ConvergenceWarning)
            return result
        # R-hat passes for all of many quantities only well above the least acceptable ESS.
        shortfall = _ESS_PER_CHAIN * plan.n_chains / np.nanmin([*report.ess_bulk, math.inf])
        stretch = min(longest, stretch * int(np.clip(math.ceil(shortfall), 2, 8)))
        del result, report


def _failure(report: ConvergenceTest, plan: Plan) -> str:
    worst = int(np.argmax(np.nan_to_num(report.rhat)))
    remedy = (
        "Each chain mixes well in a mode of its own, so a longer run will not help and the modes' "
        "shares are arbitrary. Look at the chains one by one, and use a more informative prior."
        if report.separate_modes
        else f"Run longer, as in fit(n_draws={4 * plan.n_draws}, thin={4 * plan.thin}, "
        f"n_chains={plan.n_chains}), try the other sampler, or use a tighter prior."
    )
    fault = "sit in separate modes" if report.separate_modes else "have not converged"
    return (
        f"The chains {fault} after {plan.n_draws:,} iterations each: {report.labels[worst]} has "
        f"R-hat {report.rhat[worst]:.3f} and bulk ESS {report.ess_bulk[worst]:.0f}. {remedy}"
    )
