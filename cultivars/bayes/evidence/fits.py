"""What the evidence of every model's result has in common."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cultivars.arguments import generator, quoted
from cultivars.bayes.evidence.estimators import Estimate, require_converged
from cultivars.bayes.evidence.record import MarginalLikelihoodSelection, fingerprint_of
from cultivars.exceptions import NumericalError, SpecificationError
from cultivars.kernels.threads import serial_blas
from cultivars.protocols import Seed

type Route = Callable[[Any, np.random.Generator], Estimate]


def fit_evidence(
    result: Any,
    method: str | None,
    seed: Seed,
    routes: Callable[[Any], Mapping[str, Route]],
    source: str,
) -> MarginalLikelihoodSelection:
    """The record by one of `routes(model)`, by default the first; a hyperprior needs the graph."""
    model, rng = result.model, generator(seed)
    if result.run.extended:
        raise SpecificationError(
            "These draws may come from an extended graph. Pass that graph too: "
            "marginal_likelihood(idata, model=graph)."
        )
    symbolic = model._has_symbolic_prior()
    offered = ["bridge", "mhm"] if symbolic else list(routes(model))
    if method is None:
        try:
            return fit_evidence(result, offered[0], rng, routes, source)
        except NumericalError:
            if offered[0] not in ("chib", "importance"):
                raise
            method = "bridge"  # slower, but its terms are bounded
    if method not in offered:
        raise SpecificationError(
            f"method={method!r} does not apply to {model!r}. Choose among {quoted(offered)}."
        )
    if symbolic:
        from cultivars.bayes.evidence.graphs import graph_evidence

        draws = result.idata.drop_nodes("sample_stats")  # the graph is known to be theirs
        record = graph_evidence(draws, model._private_graph("nuts"), method, rng)
        return replace(record, source=source)
    if result.run.sampler != "exact":
        report = result.convergence()  # of thousands of R-hats, some are large by chance
        require_converged(report.rhat[report.ess_bulk.argsort()[:8]])
    with serial_blas:
        estimate = routes(model)[method](result, rng)
    n_draws = 0 if method == "analytic" else result.n_kept
    return MarginalLikelihoodSelection(
        *estimate, method, source, result.nobs, n_draws, fingerprint_of(result.observed)
    )
