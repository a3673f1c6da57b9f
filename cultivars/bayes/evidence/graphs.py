"""The evidence of any continuous PyMC model, in the unconstrained space that NUTS works in."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.transforms import _default_transform
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pymc.pytensorf import compile as compile_graph
from pytensor.graph import graph_replace
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import toposort

from cultivars.bayes.evidence.estimators import Estimate, from_kernel, log_mean
from cultivars.bayes.evidence.record import MarginalLikelihoodSelection, fingerprint_of
from cultivars.exceptions import DataError, SpecificationError
from cultivars.graph.distributions import GridRV, StartedRV
from cultivars.kernels.threads import serial_blas
from cultivars.protocols import Array, Tensor

_IMPROPER = ("flat", "half_flat", "scale_free", "icar")
_PRIOR_DRAWS = 50_000


def graph_evidence(
    idata: Any, model: Any, method: str, rng: np.random.Generator
) -> MarginalLikelihoodSelection:
    """The "bridge" or "mhm" estimate. Potentials count as part of the likelihood."""
    if not isinstance(model, pm.Model) or "posterior" not in getattr(idata, "children", ()):
        raise SpecificationError(
            "Pass the tree that pm.sample returned, and its pm.Model as model=."
        )
    model = model.root
    _require_integrable(model)
    observed, natural = _observed(idata, model), _natural_draws(idata, model)
    n_chains, n_draws = natural[0].shape[:2]
    forward = _rowwise(model.free_RVs, _unconstrained(model))
    values = forward(*(array.reshape(-1, *array.shape[2:]) for array in natural))
    draws = np.hstack([array.reshape(len(array), -1) for array in values])
    kernel = _log_kernel(model, [array.shape[1:] for array in values])
    with serial_blas:
        estimate = from_kernel(
            method, draws.reshape(n_chains, n_draws, -1), kernel, rng, bounded=True
        )
    return MarginalLikelihoodSelection(
        *estimate.minus(_prior_mass(model, forward, rng)),
        method,
        model.name or "PyMC model",
        nobs=sum(len(np.atleast_1d(array)) for array in observed),
        n_draws=len(draws),
        fingerprint=fingerprint_of(*observed) if observed else None,
    )


def _require_integrable(model: Any) -> None:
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


def _observed(idata: Any, model: Any) -> list[Array]:
    """The model's data, which must be those that were sampled."""
    observed = {
        rv.name: model.rvs_to_values[rv].eval(mode="FAST_COMPILE") for rv in model.observed_RVs
    }
    held = {data.name: data.eval(mode="FAST_COMPILE") for data in model.data_vars}
    for group, current in (("observed_data", observed), ("constant_data", held)):
        sampled = idata[group].data_vars if group in idata.children else {}
        for name in current.keys() & sampled.keys():
            if not np.array_equal(np.ravel(sampled[name]), np.ravel(current[name]), equal_nan=True):
                raise DataError(
                    f"The model's {name!r} differs from what was sampled. Restore it with "
                    "pm.set_data, or sample again."
                )
    return list(observed.values())


def _natural_draws(idata: Any, model: Any) -> list[Array]:
    posterior = idata["posterior"]
    if missing := [rv.name for rv in model.free_RVs if rv.name not in posterior.data_vars]:
        raise DataError(
            f"idata has no draws of {missing[0]!r}. Sample every variable of this model."
        )
    return [
        posterior[rv.name].transpose("chain", "draw", ...).to_numpy().astype(rv.dtype)
        for rv in model.free_RVs
    ]


def _unconstrained(model: Any) -> list[Tensor]:
    """Each free variable's transform, whose bounds may depend on other variables."""
    transforms = ((rv, model.rvs_to_transforms[rv]) for rv in model.free_RVs)
    return [rv if t is None else t.forward(rv, *rv.owner.inputs) for rv, t in transforms]


def _rowwise(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Callable[..., list[Array]]:
    """`outputs` for each row of arrays of `inputs`, in one compiled loop."""
    batches = [pt.tensor(dtype=value.dtype, shape=(None, *value.type.shape)) for value in inputs]

    def one(*rows: Tensor) -> list[Tensor]:
        replaced = graph_replace(list(outputs), dict(zip(inputs, rows, strict=True)), strict=False)
        return [value.copy() for value in replaced]

    results = pytensor.scan(one, sequences=batches, return_updates=False)
    return compile_graph(batches, results if isinstance(results, list) else [results])


def _log_kernel(model: Any, shapes: Sequence[tuple[int, ...]]) -> Callable[[Array], Array]:
    """The joint log density with its Jacobians, at rows of the value variables end to end."""
    invalid_is_zero = in2out(local_check_parameter_to_ninf_switch)
    logp = rewrite_graph(model.logp(), include=(), custom_rewrite=invalid_is_zero)
    function = _rowwise([model.rvs_to_values[rv] for rv in model.free_RVs], [logp])
    edges = np.cumsum([math.prod(shape) for shape in shapes])[:-1]

    def kernel(points: Array) -> Array:
        parts = zip(np.hsplit(points, edges), shapes, model.free_RVs, strict=True)
        return function(*(p.reshape(len(p), *s).astype(rv.dtype) for p, s, rv in parts))[0]

    return kernel


def _prior_mass(
    model: Any, forward: Callable[..., list[Array]], rng: np.random.Generator
) -> Estimate:
    """The prior probability of the region to which a transform, such as `ordered`, confines it."""
    if not any(_may_cut(rv, model.rvs_to_transforms[rv]) for rv in model.free_RVs):
        return Estimate(0.0)
    with np.errstate(all="ignore"):
        values = forward(*map(np.asarray, pm.draw(model.free_RVs, _PRIOR_DRAWS, random_seed=rng)))
    outside = np.any(
        [np.isnan(array).reshape(len(array), -1).any(axis=1) for array in values], axis=0
    )
    if np.count_nonzero(~outside) < 100:
        raise SpecificationError(
            "A transform confines the prior to a region too small for its probability to be "
            "simulated. State the prior on that region directly, as with positive increments."
        )
    return log_mean(np.where(outside, -np.inf, 0.0)[None])


def _may_cut(rv: Tensor, transform: Any) -> bool:
    own = transform is None or isinstance(rv.owner.op, StartedRV)
    return not own and type(transform) is not type(_default_transform(rv.owner.op, rv))
