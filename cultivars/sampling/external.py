"""Reading the draws of a user's own `pm.sample` of a model's graph."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cultivars.arguments import quoted
from cultivars.exceptions import DataError
from cultivars.sampling.plan import Run


class Build(NamedTuple):
    """A graph that `build` wrote to (None after pickling), its prefix, and the terms it added."""

    graph: Any
    prefix: str
    terms: set[str]

    def is_plain(self) -> bool:
        return self.graph is not None and term_names(self.graph.root) == self.terms


def term_names(graph: Any) -> set[str]:
    """The terms of a graph's log density."""
    return {term.name for term in (*graph.basic_RVs, *graph.potentials)}


def result_from_tree(model: Any, idata: Any, name: str | None, builds: tuple[Build, ...]) -> Any:
    """`model`'s result, from the variables of `idata` that `build(name)` declared."""
    from cultivars.sampling.trees import draws_from_tree

    if "posterior" not in getattr(idata, "children", ()):
        raise DataError("idata must be an ArviZ tree with a posterior group, as from pm.sample.")
    prefix = builds[-1].prefix if builds else ""
    if name is not None:
        prefix = f"{name}::" if name else ""
    draws = draws_from_tree(idata, prefix)
    for variable, shape in model.shapes.items():
        if variable not in draws.values or draws.values[variable].shape[2:] != shape:
            raise DataError(
                f"idata has no draws of {prefix + variable!r} with shape {shape}; it holds "
                f"{quoted(idata['posterior'].data_vars)}. Pass the name given to build()."
            )
    sampled = _as_sampled(model, idata, prefix)
    # The draws do not say which graph they came from, so every one must be plain.
    plain = sampled is model and bool(builds) and all(build.is_plain() for build in builds)
    draws = replace(draws, values=sampled._identified(draws.values))
    return model.result_type(sampled, draws, Run("pymc", extended=not plain))


def _as_sampled(model: Any, idata: Any, prefix: str) -> Any:
    """The model on the data that `idata` saw, which `pm.set_data` may have changed."""
    own = model._data()
    places = [("observed_data", "y", "y_data"), *(("constant_data", key, key) for key in own)]
    seen = {
        key: idata[group][prefix + name]
        for group, name, key in places
        if group in idata.children and prefix + name in idata[group].data_vars
    }
    data = own | {key: array.to_numpy() for key, array in seen.items()}
    if model._has_data(data):
        return model
    rows, y = model.coords[model.observed_dims[0]], seen.get("y_data")
    relabelled = y is not None and not np.array_equal(y[y.dims[0]], rows)
    if relabelled or any(data[key].shape != own[key].shape for key in own):
        raise DataError(
            "These draws are for other rows than this model holds. Create the model on the data "
            "that were sampled, and call result() on that one."
        )
    return model._with_data(data)
