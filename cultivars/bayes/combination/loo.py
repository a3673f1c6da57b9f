"""Held-out log densities by Pareto-smoothed importance sampling (Vehtari et al. 2017)."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from cultivars.arguments import quoted
from cultivars.exceptions import DataError, NumericalError, SpecificationError, warn
from cultivars.protocols import Array


def loo_scores(
    models: Mapping[str, Any], var_name: str | Mapping[str, str] | None
) -> tuple[list[Array], Array]:
    """Each model's log p(y_i | y_-i), and Pareto k (observations, models), from results or trees.

    Each cell of a log likelihood, beyond `chain` and `draw`, is an observation, in row-major order.
    """
    trees = {name: _tree(name, model) for name, model in models.items()}
    wanted = var_name if isinstance(var_name, Mapping) else dict.fromkeys(trees, var_name)
    variables = {name: _variable(name, tree, wanted.get(name)) for name, tree in trees.items()}
    _require_same_observations(trees, variables)
    scores, shapes = zip(*(_psis(n, trees[n], variables[n]) for n in trees), strict=True)
    return list(scores), np.column_stack(shapes)


def _tree(name: str, model: Any) -> Any:
    tree = getattr(model, "idata", model)
    if "log_likelihood" not in getattr(tree, "children", ()):
        raise DataError(
            f"{name!r} has no log_likelihood group. Pass a result or an ArviZ tree; for a PyMC "
            "model, call pm.compute_log_likelihood(idata) first."
        )
    label = tree["log_likelihood"].attrs.get("conditional_on_latent_paths", False)
    if str(label).lower() not in ("false", "0"):
        raise SpecificationError(
            f"The log likelihood of {name!r} is conditional on latent paths, which have seen the "
            "observation that is left out, so LOO would flatter it. Stack backtests instead."
        )
    return tree


def _variable(name: str, tree: Any, wanted: str | None) -> str:
    held = list(tree["log_likelihood"].data_vars)
    if len(held) == 1:
        return held[0]
    if wanted is None or wanted not in held:
        raise SpecificationError(
            f"The log likelihood of {name!r} holds {quoted(held)}. Choose one with var_name="
            + ("." if wanted is None else f", which is now {wanted!r}.")
        )
    return wanted


def _require_same_observations(trees: Mapping[str, Any], variables: Mapping[str, str]) -> None:
    shapes, observed = {}, {}
    for name, tree in trees.items():
        sizes = tree["log_likelihood"][variables[name]].sizes
        shapes[name] = tuple(
            n for dim, n in sizes.items() if dim not in ("chain", "draw") and n > 1
        )
        if "observed_data" in tree.children and variables[name] in tree["observed_data"]:
            observed[name] = tree["observed_data"][variables[name]].to_numpy().squeeze()
    if len(set(shapes.values())) > 1:
        raise SpecificationError(
            f"The log likelihoods score different observed data: their shapes are {shapes}. Fit "
            "the models to the same rows, and sum over any dimension that is scored jointly."
        )
    for name, values in observed.items():
        first = next(iter(observed))
        if not np.array_equal(observed[first], values, equal_nan=True):
            raise SpecificationError(
                f"{first!r} and {name!r} were fitted to different observed data. Fit them to the "
                "same values, in the same order and units."
            )
    if observed and (unknown := [name for name in trees if name not in observed]):
        warn(
            f"There are no observed_data for {quoted(unknown)}, so nothing shows that the models "
            "score the same observations."
        )


def _psis(name: str, tree: Any, variable: str) -> tuple[Array, Array]:
    from arviz_stats import loo

    if not np.isfinite(tree["log_likelihood"][variable].to_numpy()).all():
        raise DataError(f"The log likelihood of {name!r} is not finite throughout. Check that fit.")
    efficiency = None if "posterior" in tree.children else 1.0
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # they name no model
            estimate = loo(tree, pointwise=True, var_name=variable, reff=efficiency)
    except ValueError as error:
        raise NumericalError(
            f"PSIS-LOO failed for {name!r} ({error}). It needs hundreds of draws, over which each "
            "observation's log likelihood varies."
        ) from None
    shapes = estimate.pareto_k.to_numpy().ravel()
    if unreliable := np.count_nonzero(~(shapes <= estimate.good_k)):
        warn(
            f"{name!r} has Pareto k above {estimate.good_k:.2f} at {unreliable} of {len(shapes)} "
            f"observations (largest {shapes.max():.2f}), so its LOO scores and the weights may be "
            "wrong. Use more draws or a more robust model, or stack scores from refits."
        )
    return estimate.elpd_i.to_numpy().ravel(), shapes
