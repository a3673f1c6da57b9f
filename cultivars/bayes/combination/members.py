"""The results in a combination: their names, and what they must have in common."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from cultivars.arguments import quoted
from cultivars.data.dates import as_coordinate, date_labels, is_dated
from cultivars.data.table import Table
from cultivars.exceptions import SpecificationError
from cultivars.forecast.outcomes import history_of
from cultivars.sampling.result import Result

_USEFUL = ("forecast_paths", "predictive_paths", "idata", "children")


def model_names(names: Iterable[Any] | None, n_models: int) -> tuple[str, ...]:
    """A distinct name for each of two or more models: by default "model 1" and so on."""
    if n_models < 2:
        raise SpecificationError(f"A combination needs at least two models, not {n_models}.")
    if names is None:
        return tuple(f"model {i + 1}" for i in range(n_models))
    labels = (names,) if isinstance(names, str) else tuple(map(str, names))
    if len(labels) != n_models or len(set(labels)) != n_models:
        raise SpecificationError(
            f"names must give each of the {n_models} models its own name, not {quoted(labels)}."
        )
    return labels


def require_compatible(members: Mapping[str, Any]) -> None:
    """Refuse results that, as far as they tell, do not predict the same thing."""
    for name, member in members.items():
        if not any(hasattr(member, attribute) for attribute in _USEFUL):
            raise SpecificationError(
                f"{name!r} is a {type(member).__name__}, which cannot predict. Pass fitted "
                "results, each with forecast_paths(steps, *, seed) or predictive_paths(X, *, seed)."
            )
    fits = {name: fit for name, member in members.items() for fit in leaves(member)}
    series = {name: table for name, member in members.items() if (table := history_of(member))}
    responses = {
        name: fit.observed
        for name, fit in fits.items()
        if isinstance(fit, Result) and name not in series
    }
    if series and responses:
        raise SpecificationError(
            f"{quoted(series)} forecast time series and {quoted(responses)} do not. Combine "
            "results of one kind."
        )
    for name, table in series.items():
        first = next(iter(series))
        if fault := _difference(series[first], table):
            raise SpecificationError(
                f"{first!r} and {name!r} do not forecast the same series from the same date: "
                f"{fault}. Fit them to the same columns, ending at the same row."
            )
    for name, values in responses.items():
        first = next(iter(responses))
        if not np.array_equal(responses[first], values):
            raise SpecificationError(
                f"{first!r} and {name!r} were fitted to different observed data. Fit them to the "
                "same response, on the same rows."
            )


def _difference(one: Table, other: Table) -> str:
    """How two histories differ, beyond where they start and the order of their columns."""
    if len(one.names) != len(other.names):
        return f"one has {quoted(one.names)} and the other {quoted(other.names)}"
    ends = one.index[-1:], other.index[-1:]
    dated = is_dated(one.index) and is_dated(other.index)
    if dated and not as_coordinate(ends[0]).equals(as_coordinate(ends[1])):
        return f"one ends at {date_labels(ends[0])[0]} and the other at {date_labels(ends[1])[0]}"
    rows = min(len(one), len(other))
    aligned = other.values[-rows:, positions(other.names, one.names)]
    if not np.allclose(one.values[-rows:], aligned, rtol=1e-10, atol=0, equal_nan=True):
        return f"the last {rows} rows of {quoted(one.names)} and of {quoted(other.names)} differ"
    return ""


def positions(names: Sequence[str], wanted: Sequence[str]) -> Any:
    """Where `wanted` sit among `names`, if they are the same names; else every column in turn."""
    same = names and set(names) == set(wanted)
    return [names.index(name) for name in wanted] if same else slice(None)


def leaves(member: Any) -> list[Any]:
    """The results inside a combination, at any depth; any other member by itself."""
    inside = getattr(member, "_members", None)
    return [leaf for inner in inside.values() for leaf in leaves(inner)] if inside else [member]


def takes_exog(member: Any) -> bool:
    """Whether `member` has exogenous regressors; a user's class says so by its signature."""
    return any(
        "exog" in leaf.model._data()
        if isinstance(leaf, Result)
        else not hasattr(leaf, "conditions")
        and "exog" in inspect.signature(leaf.forecast_paths).parameters
        for leaf in leaves(member)
        if hasattr(leaf, "forecast_paths")
    )


def exog_option(member: Any, exog: Any) -> dict[str, Any]:
    """The keyword that hands `exog` to `member`, if there is any and it has a use for it."""
    return {"exog": exog} if exog is not None and takes_exog(member) else {}


def n_draws_of(member: Any) -> int:
    """How many draws `member` gives at a time; none if it cannot simulate."""
    if hasattr(member, "n_kept"):
        return member.n_kept
    if hasattr(member, "forecast_paths"):
        return len(member.forecast_paths(1, seed=0))
    return len(member.predictive_paths(seed=0)) if hasattr(member, "predictive_paths") else 0


def require_saveable(members: Mapping[str, Any]) -> None:
    """Refuse a member that a file cannot bring back as it is."""
    for name, member in members.items():
        inside = getattr(member, "_members", None)
        own = type(member).__module__.startswith("cultivars.")
        if not own or (inside is None and not isinstance(member, Result)):
            raise SpecificationError(
                f"{name!r} is a {type(member).__name__}, and a file holds only cultivars' own "
                "fits. Save summary() for the weights, or pickle the combination."
            )
        require_saveable({f"{name}: {key}": inner for key, inner in (inside or {}).items()})
