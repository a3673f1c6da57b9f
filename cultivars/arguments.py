"""Checks of the settings that users pass, with messages that name the cause."""

from collections.abc import Collection, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from cultivars.exceptions import SpecificationError
from cultivars.protocols import Array, Seed, Tensor


def count(name: str, value: Any, minimum: int = 1, maximum: int = 10**12) -> int:
    """`value` as a whole number within bounds."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise SpecificationError(
            f"{name} must be a whole number of at least {minimum}, not {value!r}."
        )
    if int(value) > maximum:
        raise SpecificationError(f"{name} must be at most {maximum:,}, not {int(value):,}.")
    return int(value)


def choice(name: str, value: Any, options: Collection[str]) -> str:
    """`value`, if it is one of `options`."""
    if not isinstance(value, str) or value not in options:
        raise SpecificationError(f"{name} must be one of {quoted(options)}, not {value!r}.")
    return value


def flag(name: str, value: Any) -> bool:
    """`value`, if it is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise SpecificationError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def is_symbolic(value: Any) -> bool:
    """Whether `value` is a PyMC variable, decided without importing PyMC."""
    return hasattr(value, "owner") and hasattr(value, "type")


def numbers(
    name: str, value: Any, size: int | None = None, *, sign: str = "any", variable: str = ""
) -> Tensor:
    """One finite number or, with `size`, that many. `sign` is "positive" or "non-negative".

    A PyMC expression passes through, with its anonymous variables named `variable` or `name`.
    """
    expected = "one number" + (f" or {size} of them" if size else "")
    if is_symbolic(value) or (isinstance(value, list | tuple) and any(map(is_symbolic, value))):
        expression = _with_named_variables(value, variable or name)
        if expression.type.shape not in ((), *([(size,), (1,), (None,)] if size else [])):
            raise SpecificationError(f"{name} must be {expected}, not {expression.type.shape}.")
        return expression * np.ones(size) if size else expression
    try:
        array = np.broadcast_to(np.asarray(value, dtype=float), size or ())
    except (TypeError, ValueError):
        raise SpecificationError(f"{name} must be {expected}, not {value!r}.") from None
    in_range = {"any": True, "positive": array > 0, "non-negative": array >= 0}[sign]
    if not np.all(np.isfinite(array) & in_range):
        wanted = "finite" if sign == "any" else f"finite and {sign}"
        raise SpecificationError(f"{name} must be {wanted}, not {value!r}.")
    return array.copy() if size else float(array)


def _with_named_variables(value: Any, name: str) -> Tensor:
    """Each `.dist()` becomes a named copy: as in PyMC, two uses of one are independent."""
    import pytensor.tensor as pt
    from pymc.distributions.shape_utils import change_dist_size
    from pymc.logprob.abstract import MeasurableOp
    from pytensor.graph import graph_replace
    from pytensor.graph.traversal import ancestors

    expression, copies = pt.as_tensor(value), {}
    random = [
        v for v in ancestors([expression]) if v.owner and isinstance(v.owner.op, MeasurableOp)
    ]
    outermost = [v for v in ancestors([expression], blockers=random) if v in set(random)]
    for i, rv in enumerate(v for v in outermost if not v.name):
        copies[rv] = change_dist_size(rv, (), expand=True)
        copies[rv].name = f"{name}_{i + 1}" if i else name
    return graph_replace(expression, copies)


def probabilities(name: str, levels: Sequence[float] | Array | float) -> Array:
    """One or more numbers strictly between 0 and 1."""
    array = numbers(name, levels, max(np.size(levels), 1))
    if not np.all((array > 0) & (array < 1)):
        raise SpecificationError(f"{name} must lie between 0 and 1, not {levels!r}.")
    return array


def generator(seed: Seed) -> np.random.Generator:
    """The generator for `seed`; a generator that is passed in is used, and so advances."""
    if isinstance(seed, np.random.SeedSequence):  # spawning would change the caller's object
        return np.random.default_rng(seed.generate_state(4))
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise SpecificationError(
            f"seed must be a non-negative whole number, a NumPy Generator or None, not {seed!r}."
        ) from None


def require_memory(n_numbers: int, what: str, remedy: str) -> None:
    """Refuse at once a request for more doubles than the free memory holds."""
    needed = 8 * n_numbers
    if needed < 2**27:
        return
    import psutil

    free = psutil.virtual_memory().available
    if needed > free:
        raise SpecificationError(
            f"{what} would take {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB of memory is "
            f"free. {remedy}"
        )


def quoted(names: Collection[Any], most: int = 25) -> str:
    """Names for a message: 'a', 'b', 'c'."""
    listed = ", ".join(repr(str(name)) for name in list(names)[:most])
    return listed + (f" and {len(names) - most} more" if len(names) > most else "")


def counted(n: int, noun: str) -> str:
    """1 lag, 2 lags."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"
