"""Whether a PyMC model's prior integrates to one, and what it comes to where it is cut."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.transforms import Ordered, _default_transform
from pytensor.graph.traversal import toposort

from cultivars.bayes.evidence.estimators import Estimate, log_mean
from cultivars.exceptions import SpecificationError, warn
from cultivars.graph.distributions import GridRV
from cultivars.graph.wrappers import StartedRV
from cultivars.protocols import Array, Tensor

_IMPROPER = ("flat", "half_flat", "scale_free", "icar")
_PRIOR_DRAWS = 50_000


def require_integrable(model: Any) -> None:
    """Refuse a graph whose evidence is undefined, or is not an integral."""
    for rv in model.free_RVs:
        if not rv.dtype.startswith("float") or isinstance(rv.owner.op, GridRV):
            raise SpecificationError(
                f"{rv.name!r} is discrete. Sum it out of the model first; a cultivars result does "
                "that for its grid itself."
            )
        if any(getattr(node.op, "name", None) in _IMPROPER for node in toposort([rv])):
            raise SpecificationError(
                f"{rv.name!r} has an improper prior, which leaves the evidence undefined. Give it "
                "a proper one."
            )
    if any(getattr(term.tag, "unnormalised_prior", False) for term in model.potentials):
        raise SpecificationError(
            "The graph holds dummy rows without their normalising constant. Use "
            "marginal_likelihood(model.fit()), with numbers in the prior's fields."
        )


def warn_of_label_switching(model: Any) -> None:
    """A mixture of like components has a mode for each labelling; chains seldom see them all."""
    if any(_is_ordered(model.rvs_to_transforms[rv]) for rv in model.free_RVs):
        return
    for rv in model.basic_RVs:
        if type(rv.owner.op).__name__ == "MixtureRV" and len(rv.owner.inputs) == 3:
            warn(
                f"{rv.name!r} is a mixture. If its K components can swap labels, the estimate "
                "misses the labellings that no chain visited, by up to log K!. Order the "
                "components with transform=pm.distributions.transforms.ordered."
            )


def prior_mass(
    model: Any, forward: Callable[..., list[Array]], rng: np.random.Generator
) -> Estimate:
    """The prior probability of the region to which it is confined.

    A transform such as `ordered` may do that, or a likelihood with `admitted`, as a DSGE's has.
    """
    transforms, nodes = model.rvs_to_transforms, (rv.owner for rv in model.observed_RVs)
    regions = [node.op.admitted(node) for node in nodes if hasattr(node.op, "admitted")]
    cut = [rv for rv in model.free_RVs if _may_cut(rv, transforms[rv])]
    if not regions and all(_is_sorted_sample(rv, transforms[rv]) for rv in cut):  # 1 of K! orders
        shapes = (rv.shape.eval(mode="FAST_COMPILE") for rv in cut)
        return Estimate(-float(sum(math.prod(s[:-1]) * math.lgamma(s[-1] + 1) for s in shapes)))
    with np.errstate(all="ignore"):
        draws = pm.draw([*regions, *model.free_RVs], _PRIOR_DRAWS, random_seed=rng)
        values = [*draws[: len(regions)], *forward(*map(np.asarray, draws[len(regions) :]))]
    outside = np.any(
        [np.isnan(array).reshape(len(array), -1).any(axis=1) for array in values], axis=0
    )
    if np.count_nonzero(~outside) < 100:
        raise SpecificationError(
            "The prior is confined to a region too small for its probability to be "
            "simulated. State the prior on that region directly, as with positive increments."
        )
    return log_mean(np.where(outside, -np.inf, 0.0)[None])


def _may_cut(rv: Tensor, transform: Any) -> bool:
    own = transform is None or isinstance(rv.owner.op, StartedRV)
    return not own and type(transform) is not type(_default_transform(rv.owner.op, rv))


def _is_ordered(transform: Any) -> bool:
    return any(
        isinstance(part, Ordered) for part in getattr(transform, "transform_list", [transform])
    )


def _is_sorted_sample(rv: Tensor, transform: Any) -> bool:
    """Whether `rv` is independent, identical draws along its last axis, then put in order."""
    op = rv.owner.op
    if type(transform) is not Ordered or transform.positive or getattr(op, "ndim_supp", 1):
        return False
    return all(p.type.shape[-1:] in ((), (1,)) for p in op.dist_params(rv.owner))
