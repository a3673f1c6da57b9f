"""The registered `Gibbs` step method."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import pymc as pm
from pymc.step_methods import STEP_METHODS
from pymc.step_methods.compound import BlockedStep, Competence, CompoundStep, StepMethodState
from pymc.util import get_random_generator, get_value_vars_from_user_vars
from pytensor.graph.traversal import ancestors

from cultivars.arguments import quoted
from cultivars.exceptions import HandoverWarning, SpecificationError, warn
from cultivars.graph.blocks import Block, BlockUpdate, GridUpdate, Options, Point, claims_on
from cultivars.graph.distributions import GridRV
from cultivars.kernels.threads import serial_blas
from cultivars.protocols import Tensor


class Gibbs(BlockedStep):
    """Draws the conjugate blocks and grid variables of cultivars models.

    `pm.sample()` assigns it unasked. A block is used only if no foreign term of the log density
    depends on its variables. Otherwise a grid variable is enumerated over all its terms, and the
    others go to NUTS with a `HandoverWarning`; the constructor then returns that NUTS step, or a
    compound of the two. Further keywords, `pm.sample(gibbs={...})`, are for that NUTS step.
    """

    name = "gibbs"
    default_blocked = True
    _state_class = StepMethodState

    def __new__(
        cls,
        vars: Sequence[Tensor] | None = None,
        *,
        model: Any = None,
        rng: Any = None,
        initial_point: Point | None = None,
        compile_kwargs: Options | None = None,
        **nuts_options: Any,
    ) -> Any:
        model = pm.modelcontext(model)
        division = _divide(model, _requested(model, vars))
        steps = []
        if drawn := division.drawn():
            step = super().__new__(cls, drawn, model=model)
            step._compile(division, model, compile_kwargs or {})
            step.rng = get_random_generator(rng)
            steps.append(step)
        if division.handed:
            warn(division.explanation(), HandoverWarning)
            nuts_options |= {"initial_point": initial_point, "compile_kwargs": compile_kwargs}
            steps.append(pm.NUTS(division.handed, model=model, rng=rng, **nuts_options))
        return steps[0] if len(steps) == 1 else CompoundStep(steps)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """`__new__` has done the work, since it had to decide what to return."""

    def __reduce__(self) -> tuple[Any, ...]:
        state = {key: value for key, value in vars(self).items() if not key.endswith("__newargs")}
        return object.__new__, (type(self),), state

    def _compile(self, division: "_Division", model: Any, options: Options) -> None:
        self.vars = [model.rvs_to_values[variable] for variable in division.drawn()]
        self.var_names = [value.name for value in self.vars]
        self._updates: list[BlockUpdate | GridUpdate] = [
            *(BlockUpdate(block, model, options) for block in division.blocks),
            *(GridUpdate(grid, terms, model, options) for grid, terms in division.grids.items()),
        ]

    def step(self, point: Point) -> tuple[Point, list[dict[str, Any]]]:
        with serial_blas:
            for update in self._updates:
                point = point | update(self.rng, point)
        return point, [{}]

    @staticmethod
    def competence(var: Tensor, has_grad: bool) -> Any:
        return Competence.IDEAL if _is_grid(var) or claims_on(var) else Competence.INCOMPATIBLE


STEP_METHODS.append(Gibbs)


@dataclass
class _Division:
    """Who draws what: whole blocks, grids with the log densities that they enter, and NUTS."""

    blocks: list[Block]
    grids: dict[Tensor, list[Tensor]]
    handed: list[Tensor]
    foreign: list[Tensor]

    def drawn(self) -> list[Tensor]:
        return [*(v for block in self.blocks for v in block.variables.values()), *self.grids]

    def explanation(self) -> str:
        cause = (
            f"{_names(self.foreign)} also depends on their Gibbs block"
            if self.foreign
            else "the rest of their Gibbs block has another step method"
        )
        return (
            f"NUTS will sample {_names(self.handed)}, because {cause}. The posterior is still "
            'right. build(sampler="nuts") asks for NUTS outright, and lets PyMC use nutpie.'
        )


def _divide(model: Any, requested: list[Tensor]) -> _Division:
    owners = [*model.basic_RVs, *model.potentials]

    @cache  # slow, and of no use to a block that is the whole model
    def densities() -> dict[Tensor, Tensor]:
        return dict(zip(owners, model.logp(owners, sum=False), strict=True))

    def dependants(variables: Iterable[Tensor], among: Iterable[Tensor]) -> list[Tensor]:
        values = {model.rvs_to_values[variable] for variable in variables}
        return [term for term in among if not values.isdisjoint(ancestors([densities()[term]]))]

    left, blocks, foreign = dict.fromkeys(requested), [], dict[Tensor, None]()
    for block in dict.fromkeys(block for variable in requested for block in claims_on(variable)):
        variables = set(block.variables.values())
        if not variables <= left.keys():
            continue
        own = {*variables, *block.terms}
        strangers = dependants(variables, (term for term in owners if term not in own))
        foreign |= dict.fromkeys(strangers)
        if not strangers:
            blocks.append(block)
            left = dict.fromkeys(variable for variable in left if variable not in variables)
    grids = {v: [densities()[t] for t in dependants([v], owners)] for v in left if _is_grid(v)}
    return _Division(blocks, grids, [v for v in left if v not in grids], list(foreign))


def _requested(model: Any, given: Sequence[Tensor] | None) -> list[Tensor]:
    drawable = [variable for variable in model.free_RVs if Gibbs.competence(variable, False)]
    if given is None:
        requested = drawable
    else:
        requested = [model.values_to_rvs[v] for v in get_value_vars_from_user_vars(given, model)]
    others = [variable for variable in requested if variable not in set(drawable)]
    if others or not requested:
        raise SpecificationError(
            f"Gibbs has no block for {_names(others) or 'any variable here'}. It draws grid "
            'variables, and what build(sampler="auto") or build(sampler="gibbs") claims for it.'
        )
    return requested


def _is_grid(variable: Tensor) -> bool:
    return isinstance(variable.owner.op, GridRV)


def _names(variables: Iterable[Tensor]) -> str:
    return quoted([variable.name for variable in variables])
