"""A specification's equations and their derivatives, in the form that the kernels take."""

from collections.abc import Iterator, Sequence

import numpy as np
import sympy

from cultivars.arguments import require_memory
from cultivars.dsge.parsing import Expression, at, dated
from cultivars.dsge.program import Program, indices
from cultivars.dsge.specification import Specification
from cultivars.dsge.timing import Shortened
from cultivars.kernels.dsge.equations import Equations


def compile_equations(
    spec: Specification, observed: Sequence[str], order: int
) -> tuple[Equations, tuple[str, ...]]:
    """The equations, and the names of all their variables: the user's, then the helpers."""
    short = Shortened(spec.equations, spec.shocks)
    names = (*spec.variables, *short.helpers)
    program = Program(dict.fromkeys([*spec.calibration, *spec.definitions, *names, *spec.shocks]))
    program.slots[: len(spec.calibration)] = spec.calibration.values()
    for name, value in spec.definitions.items():
        program.assign(name, value)
    shock_sds = indices(map(program.slot, spec.shock_sds.values()))
    error_sds = indices(program.slot(spec.error_sds.get(name, sympy.S.Zero)) for name in observed)
    setup = program.section()

    used = {when for equation in short.equations for when in dated(equation).values()}
    forward, states = ([name for name in names if (name, shift) in used] for shift in (1, -1))
    groups = ((forward, 1), (names, 0), (states, -1), (spec.shocks, 0))
    places = {s: i for i, s in enumerate(at(n, shift) for group, shift in groups for n in group)}
    position = {name: i for i, name in enumerate(names)}

    for name, value in short.helpers.items():
        program.assign(name, value)
    residuals = indices(map(program.slot, short.equations))
    slopes = [(row, *each) for row, f in enumerate(short.equations) for each in _derivatives(f)]
    jacobian = [
        (row, places.get(symbol, -1), position.get(name, -1), program.slot(slope))
        for row, symbol, name, slope in slopes
    ]
    first = program.section()

    if order == 2:
        size = 4 * len(names) * (len(states) + len(spec.shocks)) ** 2
        require_memory(size, "The second-order solution", "Use fewer lags, or order=1.")
    hessian = [
        (row, places[symbol], places[other], program.slot(curvature))
        for row, symbol, _, slope in (slopes if order == 2 else ())
        for other, _, curvature in _derivatives(slope)
        if symbol in places and other in places
    ]
    given = [name for name in spec.variables if name in spec.definitions]
    return Equations(
        slots=np.array(program.slots),
        setup=setup,
        first=first,
        second=program.section(),
        steady=indices(map(program.places.get, names)),
        residuals=residuals,
        jacobian=indices(jacobian, 4),
        hessian=indices(hessian, 4),
        shock_sds=shock_sds,
        error_sds=error_sds,
        forward=indices(map(position.get, forward)),
        states=indices(map(position.get, states)),
        given=indices(map(program.places.get, given)),
        solves=len(given) < len(spec.variables),
    ), names


def _derivatives(expression: Expression) -> Iterator[tuple[Expression, str, Expression]]:
    """By each variable and shock. SymPy's a·x^a/x would be undefined at zero."""
    for symbol, (name, _) in dated(expression).items():
        slope = expression.diff(symbol)
        if any(not power.exp.is_number for power in slope.atoms(sympy.Pow)):
            slope = sympy.powsimp(slope, combine="exp", deep=True)
        if slope != 0:
            yield symbol, name, slope
