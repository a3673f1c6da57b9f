"""The evidence of any continuous PyMC model, in the unconstrained space that NUTS works in."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.logprob.transforms import CircularTransform
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pymc.pytensorf import compile as compile_graph
from pytensor.graph import graph_replace
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.rewriting.utils import rewrite_graph

from cultivars.bayes.evidence.estimators import LogKernel, from_kernel
from cultivars.bayes.evidence.record import MarginalLikelihoodSelection, fingerprint_of
from cultivars.bayes.evidence.support import prior_mass, require_integrable, warn_of_label_switching
from cultivars.exceptions import DataError, SpecificationError
from cultivars.graph.blocks import claims_on
from cultivars.kernels.threads import serial_blas
from cultivars.protocols import Array, Tensor

_OTHER_STEPS_STATS = ("accept", "nstep_in")  # Metropolis and its kin; Slice


def graph_evidence(
    idata: Any, model: Any, method: str, rng: np.random.Generator
) -> MarginalLikelihoodSelection:
    """The "bridge" or "mhm" estimate. Potentials count as part of the likelihood."""
    if not isinstance(model, pm.Model) or "posterior" not in getattr(idata, "children", ()):
        raise SpecificationError(
            "Pass the tree that pm.sample returned, and its pm.Model as model=."
        )
    model = model.root
    require_integrable(model)
    warn_of_label_switching(model)
    observed, natural = _observed(idata, model), _natural_draws(idata, model)
    n_chains, n_draws = natural[0].shape[:2]
    forward = _rowwise(model.free_RVs, _unconstrained(model))
    values = forward(*(array.reshape(-1, *array.shape[2:]) for array in natural))
    draws = np.hstack([array.reshape(len(array), -1) for array in values])
    kernel = _log_kernel(model, [array.shape[1:] for array in values])
    angles = [isinstance(model.rvs_to_transforms[rv], CircularTransform) for rv in model.free_RVs]
    draws, kernel = _on_one_turn(draws, kernel, np.repeat(angles, [a[0].size for a in values]))
    with serial_blas:
        at_draws = kernel(draws)
        _require_same_density(idata, model, at_draws)
        chains = draws.reshape(n_chains, n_draws, -1)
        estimate = from_kernel(method, chains, kernel, rng, log_kernel=at_draws, bounded=True)
    return MarginalLikelihoodSelection(
        *estimate.minus(prior_mass(model, forward, rng)),
        method,
        model.name or "PyMC model",
        nobs=len(np.atleast_1d(observed[0])) if len(observed) == 1 else 0,
        n_draws=len(draws),
        fingerprint=fingerprint_of(*observed) if observed else None,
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


def _require_same_density(idata: Any, model: Any, log_kernel: Array) -> None:
    """Where NUTS alone drew, the log density that it recorded (or minus that) must track ours.

    Beside other steps it records only its own terms, in mid-sweep, which shows nothing.
    """
    stats = idata["sample_stats"].data_vars if "sample_stats" in idata.children else {}
    claimed = any(map(claims_on, model.free_RVs))
    if claimed or "energy" not in stats or any(name in stats for name in _OTHER_STEPS_STATS):
        return
    for recorded in (stats[name] for name in ("lp", "logp") if name in stats):
        if recorded.dims == ("chain", "draw") and recorded.size == log_kernel.size:
            gaps = (np.std(log_kernel + sign * recorded.to_numpy().ravel()) for sign in (-1, 1))
            if min(gaps) > 0.01 + 1e-6 * np.abs(log_kernel).mean():
                raise DataError(
                    "The log density in idata's sample_stats is not this model's, so the draws "
                    "come from another. Pass the model that was sampled, or sample this one."
                )


def _on_one_turn(draws: Array, kernel: LogKernel, angles: Any) -> tuple[Array, LogKernel]:
    """The density of an angle repeats, so it is kept to the turn around the draws' mean."""
    centre, draws = np.angle(np.exp(1j * draws[:, angles]).mean(axis=0)), draws.copy()
    draws[:, angles] = centre + np.angle(np.exp(1j * (draws[:, angles] - centre)))

    def confined(points: Array) -> Array:
        inside = np.all(np.abs(points[:, angles] - centre) <= np.pi, axis=1)
        return np.where(inside, kernel(points), -np.inf)

    return draws, confined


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
