"""What the likelihood cannot learn, and where a posterior leans on a bound."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from cultivars.arguments import quoted
from cultivars.dsge.likelihood import Likelihood
from cultivars.protocols import Array

_ROWS = 200
_FLAT = 1e-6
_PILED = 0.13
"""The 5% quantile's distance from a bound, over the median's: 0.07 to 0.1 if the density peaks
there, and 0.2 or more if it falls to zero."""


def flat_groups(likelihood: Likelihood, theta: Array, scales: Array) -> list[list[int]]:
    """Sets of parameters that can move together from `theta` and leave the likelihood as it is.

    They span the null space of the information matrix (Rothenberg 1971), which the rows' scores
    give on data simulated there. `scales` are typical moves, such as posterior sds.
    """
    rows = max(_ROWS, 10 * len(theta))
    simulated = likelihood.on(likelihood.solved(theta).path(rows, np.random.default_rng(0)))
    scores = simulated.scores(theta, 1e-4 * scales) * scales
    sizes = np.linalg.norm(scores, axis=0)
    unit = scores / np.where(sizes > _FLAT, sizes, np.inf)
    _, values, directions = np.linalg.svd(unit, full_matrices=False)
    null = directions[values < _FLAT]
    linked = np.abs(null.T @ null) > 1e-6
    groups = connected_components(linked)[1]
    return [np.flatnonzero(groups == g).tolist() for g in np.unique(groups[linked.diagonal()])]


def flat_note(names: Sequence[str], order: int) -> str:
    likelihood = "The likelihood" if order == 1 else "The first-order likelihood"
    if len(names) == 1:
        return f"{likelihood} does not depend on {quoted(names)}, so that has only its prior."
    return (
        f"{likelihood} is flat along a combination of {quoted(names)}, which only their priors "
        "tell apart."
    )


def bound_notes(draws: Mapping[str, Array], bounds: Mapping[str, tuple[float, float]]) -> list[str]:
    notes = []
    for name, pair in bounds.items():
        for bound in filter(np.isfinite, pair):
            near, typical = np.quantile(np.abs(draws[name] - bound), [0.05, 0.5])
            if near < _PILED * typical:
                notes.append(f"The posterior of {name!r} leans on its prior's bound, {bound:g}.")
    return notes
