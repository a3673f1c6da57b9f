"""Marginal likelihoods of results, of PyMC models, and of draws from elsewhere."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from cultivars.arguments import choice, count, generator, numbers
from cultivars.bayes.evidence import estimators
from cultivars.bayes.evidence.record import MarginalLikelihoodSelection
from cultivars.exceptions import DataError, SpecificationError
from cultivars.kernels.threads import serial_blas
from cultivars.protocols import Array, EvidenceResult, Seed


def marginal_likelihood(
    result: Any, method: str | None = None, *, model: Any = None, seed: Seed = None, **options: Any
) -> MarginalLikelihoodSelection:
    """The log evidence of a result, or of the PyMC `model` whose draws the tree `result` holds.

    Args:
        method: "analytic", "importance", "chib", "bridge" or "mhm". By default, the first that
            applies.
        model: Any `pm.Model` with continuous variables and proper priors.
        options: For the result's own method, such as a DSGE fit's `presample`.
    """
    if model is not None:
        from cultivars.bayes.evidence.graphs import graph_evidence

        method = choice("For a PyMC model, method", method or "bridge", ("bridge", "mhm"))
        return graph_evidence(
            getattr(result, "idata", result), model, method, generator(seed), **options
        )
    if not isinstance(result, EvidenceResult):
        raise SpecificationError(
            f"A {type(result).__name__} has no marginal_likelihood(). Pass a fit, or an ArviZ tree "
            "with model=; compare other forecasters by a Backtest."
        )
    options |= {} if method is None else {"method": method}
    accepted = inspect.signature(result.marginal_likelihood).parameters
    if method is not None and "method" not in accepted:
        raise SpecificationError(
            f"A {type(result).__name__} has one method only. Leave method out."
        )
    record = result.marginal_likelihood(**options, **({"seed": seed} if "seed" in accepted else {}))
    if not isinstance(record, MarginalLikelihoodSelection):
        raise SpecificationError(
            f"marginal_likelihood() must return a MarginalLikelihoodSelection, not {record!r}."
        )
    return record


def modified_harmonic_mean(
    draws: Any, log_kernel: Any, *, tau: float = 0.9
) -> MarginalLikelihoodSelection:
    """Geweke's (1999) estimate, with a normal envelope cut to its central mass `tau`.

    Args:
        draws: (S, d) in the order drawn, or (chains, S, d). Transform bounded parameters to the
            real line, since the envelope must lie inside the support.
        log_kernel: (S,) or (chains, S): log p(y | θ) p(θ) at each draw, with any Jacobian.
    """
    if numbers("tau", tau, sign="positive") >= 1:
        raise SpecificationError(f"tau must lie between 0 and 1, not {tau!r}.")
    points, values = _checked(draws, log_kernel)
    with serial_blas:
        estimate = estimators.harmonic_mean(points, values, tau)
    return MarginalLikelihoodSelection(*estimate, "mhm", "draws", n_draws=values.size)


def bridge_sampling(
    draws: Any,
    log_kernel: Any,
    log_kernel_fn: Callable[[Array], float],
    *,
    seed: Seed = None,
    max_iter: int = 1000,
) -> MarginalLikelihoodSelection:
    """Meng and Wong's (1996) estimate. `log_kernel_fn` gives the log kernel at one point (d,).

    `draws` and `log_kernel` are as for `modified_harmonic_mean`.
    """
    points, values = _checked(draws, log_kernel)

    def function(rows: Array) -> Array:
        return np.array([np.asarray(log_kernel_fn(row.copy()), dtype=float).item() for row in rows])

    if not np.allclose(function(points[0, :5]), values[0, :5], rtol=1e-6, atol=1e-4):
        raise SpecificationError(
            "log_kernel_fn differs from log_kernel at the draws. They must be one function, "
            "constants and Jacobian included."
        )
    with serial_blas:
        estimate = estimators.bridge(
            points, values, function, generator(seed), count("max_iter", max_iter)
        )
    return MarginalLikelihoodSelection(*estimate, "bridge", "draws", n_draws=values.size)


def _checked(draws: Any, log_kernel: Any) -> tuple[Array, Array]:
    """(chain, draw, d) and (chain, draw)."""
    try:
        points, values = np.asarray(draws, dtype=float), np.asarray(log_kernel, dtype=float)
    except (TypeError, ValueError):
        raise DataError("draws and log_kernel must be arrays of numbers.") from None
    if (
        values.ndim not in (1, 2)
        or values.shape not in (points.shape, points.shape[:-1])
        or not points.size
    ):
        raise DataError(
            f"draws must be (S, d) and log_kernel (S,), or both have chains first, not "
            f"{points.shape} and {values.shape}."
        )
    if not (np.isfinite(points).all() and np.isfinite(values).all()):
        raise DataError("draws and log_kernel must be finite. Check the sampler's output.")
    values = np.atleast_2d(values)
    return points.reshape(*values.shape, -1), values
