"""Why a model cannot be solved or filtered, in words."""

from typing import Any

import numpy as np
from scipy.linalg import eigvals

from cultivars.arguments import quoted
from cultivars.exceptions import (
    IndeterminacyError,
    NoStableSolutionError,
    SolutionError,
    SpecificationError,
    SteadyStateError,
)
from cultivars.kernels.dsge import status as codes
from cultivars.kernels.dsge.equations import (
    TOLERANCE,
    Equations,
    linearise,
    static_system,
    with_parameters,
)
from cultivars.kernels.dsge.first_order import STABLE_BELOW
from cultivars.kernels.dsge.tape import run
from cultivars.protocols import Array


def failure(system: Any, status: int, parameters: Array) -> SpecificationError:
    """The error for a kernel's `status`."""
    match status:
        case codes.NO_STEADY_STATE | codes.WRONG_STEADY_STATE:
            return SteadyStateError(_steady_state_fault(system, status, parameters))
        case codes.UNDEFINED:
            return SolutionError(_undefined_part(system, parameters))
        case codes.UNIT_ROOT:
            return SolutionError(
                "The solution has a unit root, so there is no stationary distribution. Write the "
                "model in stationary terms: detrend it, and observe growth rates, not levels."
            )
        case codes.SINGULAR:
            return SpecificationError(
                f"The model ties the observed {quoted(system.observed)} together exactly, or holds "
                "one constant, so the data have no density. Add measurement_errors with positive "
                "sds, or shocks that move them apart, or observe fewer."
            )
    return _determinacy_fault(system.equations, parameters)


def roots(model: Equations, parameters: Array) -> Array:
    """The generalised eigenvalues, by QZ, from the smallest. NaN marks a singular system."""
    jacobian, n, s = (
        linearise(model, model.slots, parameters)[2],
        len(model.steady),
        len(model.states),
    )
    leads, current, lags, _ = np.split(jacobian, np.cumsum([len(model.forward), n, s]), axis=1)
    later, now = np.zeros((2, s + n, s + n))  # of (states at t - 1, variables at t)
    later[:s, :s], later[s:, s + model.forward] = np.eye(s), leads
    now[np.arange(s), s + model.states], now[s:] = 1, -np.hstack([lags, current])
    sizes = np.abs(np.hstack([later, now])).max(axis=1, keepdims=True) + 1e-300
    above, below = eigvals(now / sizes, later / sizes, homogeneous_eigvals=True)
    with np.errstate(all="ignore"):
        values = np.where(abs(below) > 1e-12 * abs(above), above / below, np.inf)
    values = np.where(abs(above) + abs(below) > 1e-11, values, np.nan)
    return (
        values[np.argsort(abs(values))][: s + len(model.forward)]
        if not np.isnan(values).any()
        else values
    )


def _determinacy_fault(model: Equations, parameters: Array) -> SolutionError:
    values, n_forward = roots(model, parameters), len(model.forward)
    if np.isnan(values).any():
        return SolutionError(
            "The linearised equations do not determine every variable: one follows from the "
            "others, or a variable drops out at the steady state. Look for a redundant equation."
        )
    n_unstable = int(np.sum(abs(values) > STABLE_BELOW))
    counts = (
        f"{n_unstable} eigenvalues lie outside the unit circle, for {n_forward} forward-looking "
        "variables (Blanchard and Kahn)"
    )
    timing = "and that each predetermined variable is dated when it is chosen"
    if n_unstable < n_forward:
        return IndeterminacyError(
            f"The model is indeterminate: {counts}. Check that policy responds strongly enough, "
            f"as in the Taylor principle, {timing}."
        )
    if n_unstable == n_forward and np.sum(abs(abs(values) - 1) < 1e-6) > 1:
        return SolutionError(
            "The solution has a repeated unit root, which rounding cannot tell from an explosive "
            "one. Write the model in differences, or as one random walk that drives another."
        )
    rank = ", but the rank condition fails" if n_unstable == n_forward else ""
    return NoStableSolutionError(
        f"The model has no stable solution: {counts}{rank}. Check that no process is explosive, "
        f"{timing}."
    )


def _steady_state_fault(system: Any, status: int, parameters: Array) -> str:
    model, spec = system.equations, system.spec
    slots = with_parameters(model, model.slots, parameters, 1.0)
    for slot, name in enumerate(spec.definitions, len(spec.calibration)):
        if not np.isfinite(slots[slot]):
            return (
                f"The formula for {name!r} gives {slots[slot]} at these parameters. Correct either."
            )
    if model.solves and status == codes.WRONG_STEADY_STATE:
        solved = linearise(model, model.slots, parameters)[1]
        moves = np.abs(solved - slots)[model.steady] * np.isin(model.steady, model.given)
        slot, name = model.steady[moves.argmax()], system.names[moves.argmax()]
        return (
            f"steady_state gives {name!r} as {slots[slot]:.8g}, but the equations need "
            f"{solved[slot]:.8g}. Correct it, or move it to initial_values if it is a guess."
        )
    residuals, _, scales = static_system(model, slots)
    misses = np.nan_to_num(np.abs(residuals[:, 0]) / (scales + 1e-300), nan=np.inf)[
        : len(spec.texts)
    ]
    worst = [row for row in np.argsort(-misses)[:5] if misses[row] >= min(TOLERANCE, misses.max())]
    listed = "; ".join(f"{spec.describe(row)}, is off by {residuals[row, 0]:.4g}" for row in worst)
    if model.solves:
        return (
            f"No steady state was found. At the best values tried, {listed}. Give initial_values "
            "near it, or formulas in steady_state."
        )
    return f"The steady state does not solve the model: {listed}. Correct either."


def _undefined_part(system: Any, parameters: Array) -> str:
    model, slots = system.equations, system.linearise(parameters)[1]
    owners = (*system.shocks, *system.observed)
    for name, sd in zip(owners, slots[np.r_[model.shock_sds, model.error_sds]], strict=True):
        if not 0 <= sd < np.inf:
            return f"The standard deviation for {name!r} is {sd:g}. It must not be negative."
    run(model.second, slots)
    entries = np.vstack([model.jacobian, model.hessian])
    rows = entries[~np.isfinite(slots[entries[:, 3]]), 0]
    own = rows[rows < len(system.variables)]
    place = system.spec.describe(own[0]) if len(own) else "the equations"
    return f"A derivative of {place}, is not finite at the steady state. Check its parameters."
