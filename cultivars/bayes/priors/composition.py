"""VAR priors that compose with `+`, and the numbers that a composition comes to."""

from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cultivars.arguments import is_symbolic, numbers
from cultivars.exceptions import SpecificationError
from cultivars.protocols import Array, PriorContext, Tensor, VARPrior
from cultivars.sampling.records import Hyperparameter, Record, Saveable, by_name


class Prior:
    """A base for VAR priors: override the parts that yours states, and it composes with `+`."""

    def coefficient_mean(self, context: PriorContext) -> Tensor | None:
        return None

    def coefficient_variance(self, context: PriorContext) -> Tensor | None:
        return None

    def dummy_observations(self, context: PriorContext) -> tuple[Tensor, Tensor] | None:
        return None

    def __add__(self, other: VARPrior) -> "PriorSum":
        return PriorSum((*parts_of(self), *parts_of(other)))

    def __radd__(self, other: VARPrior) -> "PriorSum":
        return PriorSum((*parts_of(other), *parts_of(self)))


@dataclass(frozen=True)
class PriorSum(Record, Prior):
    """One part states the variances, at most one the mean, and any of them add dummy rows."""

    parts: tuple[VARPrior, ...]


@dataclass(frozen=True, eq=False)
class ExplicitPrior(Saveable, Prior):
    """A prior given as arrays, in the shapes that `cultivars.protocols.VARPrior` describes.

    `from_sample` marks arrays that a user's own prior worked out from the whole sample.
    """

    mean: Tensor = None
    variance: Tensor = None
    dummy_y: Tensor = None
    dummy_x: Tensor = None
    scales: Any = None
    label: str = "explicit"
    from_sample: bool = False

    def coefficient_mean(self, context: PriorContext) -> Tensor | None:
        return self.mean

    def coefficient_variance(self, context: PriorContext) -> Tensor | None:
        return self.variance

    def dummy_observations(self, context: PriorContext) -> tuple[Tensor, Tensor] | None:
        return (
            None if self.dummy_y is None and self.dummy_x is None else (self.dummy_y, self.dummy_x)
        )

    def _arguments(self) -> dict[str, Any]:
        return dict(vars(self))


class Terms(NamedTuple):
    """A prior's numbers for one model. Dummy rows are in the units of the data as given."""

    mean: Tensor
    variance: Tensor
    scales: Array
    dummy_y: Tensor
    dummy_x: Tensor

    @property
    def conjugate(self) -> bool:
        return bool(self.variance.ndim == 1)

    @property
    def symbolic(self) -> bool:
        return any(map(is_symbolic, self))


def parts_of(prior: Any) -> tuple[VARPrior, ...]:
    """The priors that were added to make `prior`."""
    if isinstance(prior, type):
        raise SpecificationError(f"prior is a class. Pass an instance: {prior.__name__}().")
    if not isinstance(prior, VARPrior):
        raise SpecificationError(
            f"{prior!r} is not a VAR prior: it needs the methods coefficient_mean, "
            "coefficient_variance and dummy_observations. Subclass cultivars.Prior to get them."
        )
    return prior.parts if isinstance(prior, PriorSum) else (prior,)


def snapshot(prior: Any) -> VARPrior:
    """`prior` as it is now, whatever later happens to the attributes of a user's own parts."""
    parts = []
    for part in parts_of(prior):
        parts.append(part if isinstance(part, Record) else copy(part))
        state = getattr(parts[-1], "__dict__", {})
        state |= {key: copy(v) for key, v in state.items() if isinstance(v, np.ndarray | list)}
    return PriorSum(tuple(parts)) if isinstance(prior, PriorSum) else parts[0]


def label_of(prior: VARPrior) -> str:
    """A short description: each part's `label`, or else the name of its class."""
    return " + ".join(str(getattr(part, "label", type(part).__name__)) for part in parts_of(prior))


def shown(value: Any) -> str:
    """A prior's field, as it appears in a label."""
    if is_symbolic(value) or isinstance(value, Hyperparameter):
        return "variable"
    if isinstance(value, tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        return f"[{', '.join(map(shown, items))}]"
    return f"{value:g}" if isinstance(value, int | float) else str(value)


def stated_scales(prior: VARPrior, series: tuple[str, ...]) -> Array | None:
    """The residual standard deviations that the prior gives in place of the data's, if any."""
    stated = [s for part in parts_of(prior) if (s := getattr(part, "scales", None)) is not None]
    if len(stated) > 1 or any(map(is_symbolic, stated)):
        raise SpecificationError("scales must be plain numbers, stated by one part of the prior.")
    if not stated:
        return None
    return numbers("scales", by_name("scales", stated[0], series), len(series), sign="positive")


def resolve(prior: VARPrior, context: PriorContext) -> Terms:
    """Ask each part what it states, and check that the answers make one prior."""
    m, k = context.own.shape
    parts = parts_of(prior)
    means = [x for part in parts if (x := part.coefficient_mean(context)) is not None]
    variances = [x for part in parts if (x := part.coefficient_variance(context)) is not None]
    dummies = [x for part in parts if (x := part.dummy_observations(context)) is not None]
    if not variances:
        raise SpecificationError(
            f"The prior {label_of(prior)} states no coefficient variances. Add it to one that "
            "does, as in NormalInverseWishartPrior() + ..."
        )
    if len(variances) > 1 or len(means) > 1:
        raise SpecificationError(
            f"In {label_of(prior)}, more than one part states the coefficients' mean or variance. "
            "Keep one; the others may only add dummy observations."
        )
    mean = _checked("coefficient_mean", means[0] if means else np.zeros((m, k)), (m, k))
    variance = _checked("coefficient_variance", variances[0], (m,), (m, k))
    if not is_symbolic(variance) and not np.all(variance > 0):
        raise SpecificationError("The prior's coefficient_variance must be positive throughout.")
    rows = [_checked_rows(pair, m, k) for pair in [(np.empty((0, k)), np.empty((0, m))), *dummies]]
    dummy_y, dummy_x = (_stacked(blocks) for blocks in zip(*rows, strict=True))
    return Terms(mean, variance, context.scales, dummy_y, dummy_x)


def _checked_rows(pair: Any, m: int, k: int) -> tuple[Tensor, Tensor]:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise SpecificationError("The prior's dummy_observations must be a pair (Y, X), or None.")
    y, x = pair
    d = (y.type.shape if is_symbolic(y) else np.shape(y) or (0,))[0]
    if d is None:
        raise SpecificationError("The number of dummy rows must be fixed: use pt.specify_shape.")
    return _checked("dummy Y", y, (d, k)), _checked("dummy X", x, (d, m))


def _checked(name: str, value: Any, *shapes: tuple[int, ...]) -> Tensor:
    expected = " or ".join(map(str, shapes))
    if is_symbolic(value):
        from pytensor.tensor import specify_shape

        for shape in shapes:
            if len(shape) == value.ndim:
                return specify_shape(value, shape)
        raise SpecificationError(f"The prior's {name} must have shape {expected}.")
    try:
        array = np.array(value, dtype=float)
    except (TypeError, ValueError):
        raise SpecificationError(f"The prior's {name} must be numbers, not {value!r}.") from None
    if array.shape not in shapes:
        raise SpecificationError(f"The prior's {name} has shape {array.shape}, not {expected}.")
    if not np.isfinite(array).all():
        raise SpecificationError(f"The prior's {name} must be finite throughout.")
    return array


def _stacked(blocks: tuple[Tensor, ...]) -> Tensor:
    if not any(map(is_symbolic, blocks)):
        return np.concatenate(blocks)
    from pytensor.tensor import concatenate

    return concatenate(blocks[1:])


def saveable(prior: VARPrior, context: PriorContext) -> VARPrior:
    """`prior`, with each part that is a user's own class replaced by the arrays that it gives."""
    if isinstance(prior, PriorSum):
        return PriorSum(tuple(saveable(part, context) for part in prior.parts))
    if type(prior) in Saveable.known.values():
        return prior
    stated = (
        prior.coefficient_mean(context),
        prior.coefficient_variance(context),
        *(prior.dummy_observations(context) or (None, None)),
        stated_scales(prior, tuple(context.series)),
    )
    mean, variance, y, x, scales = (
        v if v is None or is_symbolic(v) else np.array(v) for v in stated
    )
    return ExplicitPrior(mean, variance, y, x, scales, label_of(prior), from_sample=True)
