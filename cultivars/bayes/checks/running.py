"""Prior and posterior predictive checks (Gabry et al. 2019; Gelman, Meng and Stern 1996).

`statistics` are among "mean", "sd", "min", "max", "skewness", "kurtosis", "acf1" and "arch1", or
functions that turn one series into a number; a mapping gives them labels.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cultivars.arguments import count, generator, quoted
from cultivars.bayes.checks.record import PredictiveCheck
from cultivars.bayes.checks.statistics import Statistics, chosen
from cultivars.data.table import as_table
from cultivars.exceptions import DataError, SpecificationError
from cultivars.kernels.threads import serial_blas
from cultivars.protocols import Array, ReplicatingModel, ReplicatingResult, Seed

LEAST_REPLICATIONS = 20
_LEAST_ROWS = 3
_NUMBERS_AT_ONCE = 2**18


def prior_predictive_check(
    model: ReplicatingModel,
    *,
    statistics: Statistics = None,
    n_replications: int = 200,
    seed: Seed = None,
    **settings: Any,
) -> PredictiveCheck:
    """Are the data's features plausible under the prior? `settings` go to `prior_replications`."""
    if not isinstance(model, ReplicatingModel):
        raise SpecificationError(
            f"A {type(model).__name__} has no `observed` and `prior_replications`. Pass an "
            "unfitted model, such as `result.model`."
        )
    _require_known(settings, model.prior_replications)
    return _check(
        "prior", model, model.prior_replications, statistics, n_replications, seed, settings
    )


def posterior_predictive_check(
    result: ReplicatingResult,
    *,
    statistics: Statistics = None,
    n_replications: int = 200,
    seed: Seed = None,
) -> PredictiveCheck:
    """Does the fit reproduce the data's features? Under a right model, p-values sit near 0.5."""
    if not isinstance(result, ReplicatingResult):
        raise SpecificationError(
            f"A {type(result).__name__} has no `observed` and `posterior_replications`. Pass the "
            "result of `fit()`; of an AutoBVAR, its `best`."
        )
    simulate = result.posterior_replications
    return _check("posterior", result, simulate, statistics, n_replications, seed, {})


def replication_check(
    observed: Any,
    replicated: Any,
    *,
    statistics: Statistics = None,
    names: Sequence[str] | None = None,
) -> PredictiveCheck:
    """The comparison alone, of `observed` (n, k) with `replicated` (R, n, k) made elsewhere.

    Where `observed` is missing, the same cells of the replications are left out.
    """
    functions, table = chosen(statistics), as_table(observed, "y", names=names, missing=True)
    replications = _replications(replicated, table.values.shape)

    present = ~np.isnan(table.values.T)
    if (fewest := present.sum(axis=1).min()) < _LEAST_ROWS:
        raise DataError(f"A check needs at least {_LEAST_ROWS} observations, not {fewest}.")

    def evaluate(samples: Array) -> Array:
        series = np.ascontiguousarray(samples.mT)
        groups = (
            [series] if present.all() else [series[:, [j]][..., p] for j, p in enumerate(present)]
        )
        with serial_blas, np.errstate(all="ignore"):
            return np.stack([np.hstack([*map(f, groups)]) for f in functions.values()], axis=1)

    [seen] = evaluate(table.values[None])
    if np.isnan(seen).any():
        row, column = np.argwhere(np.isnan(seen))[0]
        raise DataError(
            f"{list(functions)[row]} is undefined for the observed {table.names[column]!r}. Leave "
            "that statistic or that series out."
        )
    parts = np.array_split(
        replications, min(len(replications), replications.size // _NUMBERS_AT_ONCE + 1)
    )
    values = np.concatenate([evaluate(part) for part in parts])
    return PredictiveCheck("replication", tuple(functions), table.names, seen, values)


def _check(
    kind: str,
    source: Any,
    simulate: Callable[..., Array],
    statistics: Statistics,
    n_replications: int,
    seed: Seed,
    settings: dict[str, Any],
) -> PredictiveCheck:
    chosen(statistics)  # refuses a bad choice before anything is simulated
    n = count("n_replications", n_replications, minimum=LEAST_REPLICATIONS)
    seed = int(generator(seed).integers(2**63))  # used twice, for the same parameter draws
    check = replication_check(
        source.observed,
        simulate(n, seed=seed, **settings),
        statistics=statistics,
        names=_names(source),
    )
    share = getattr(source, "explosive_share", None)
    return replace(
        check, kind=kind, explosive_share=share(n, seed=seed) if callable(share) else None
    )


def _names(source: Any) -> Sequence[str] | None:
    names = getattr(source, "observed_names", None) or getattr(source, "names", None)
    k = np.shape(source.observed)[1:] or (1,)
    return names if names is not None and (len(names),) == k else None


def _require_known(settings: dict[str, Any], method: Callable[..., Any]) -> None:
    parameters = inspect.signature(method).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return
    if unknown := [name for name in settings if name not in parameters]:
        own = [name for name in list(parameters)[1:] if name != "seed"]
        raise SpecificationError(
            f"{quoted(unknown)} is not a prior setting of this model, which takes "
            f"{quoted(own) or 'none: its prior is given when it is created'}."
        )


def _replications(replicated: Any, shape: tuple[int, ...]) -> Array:
    try:
        array = np.asarray(replicated, dtype=float)
    except (TypeError, ValueError):
        raise DataError("replicated must be an array of numbers, shaped (R, n, k).") from None
    if array.ndim == 2:
        array = array[:, :, None]
    if array.shape[1:] != shape:
        raise DataError(
            f"replicated has shape {array.shape}, and must be (R, {shape[0]}, {shape[1]}) to match "
            "the observed data."
        )
    if len(array) < LEAST_REPLICATIONS:
        raise SpecificationError(
            f"A check needs at least {LEAST_REPLICATIONS} replications, not {len(array)}."
        )
    return array
