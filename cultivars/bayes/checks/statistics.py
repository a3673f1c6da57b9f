"""Discrepancy statistics. Each reduces the last axis, time; z is standardised with divisor n."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from cultivars.arguments import choice
from cultivars.exceptions import SpecificationError
from cultivars.protocols import Array

type Statistic = Callable[[Array], Array]
type Statistics = str | Callable[..., Any] | Sequence[Any] | Mapping[str, Any] | None


def _deviations(x: Array) -> tuple[Array, Array]:
    """x minus its mean, in units of the largest; and that unit. Explosive paths still square."""
    deviations = x - x.mean(axis=-1, keepdims=True)
    unit = np.abs(deviations).max(axis=-1, keepdims=True)
    return deviations / np.where(unit > 0, unit, 1.0), unit[..., 0]


def _z(x: Array) -> Array:
    deviations = _deviations(x)[0]
    return deviations / deviations.std(axis=-1, keepdims=True)


def _sd(x: Array) -> Array:
    deviations, unit = _deviations(x)
    return np.where(np.isfinite(unit), unit * deviations.std(axis=-1, ddof=1), np.inf)


def _acf1(x: Array) -> Array:
    z = _z(x)
    return np.vecdot(z[..., 1:], z[..., :-1]) / x.shape[-1]


def _skewness(x: Array) -> Array:
    z = _z(x)
    return np.vecdot(z * z, z) / x.shape[-1]


BUILT_IN: dict[str, Statistic] = {
    "mean": lambda x: x.mean(axis=-1),
    "sd": _sd,
    "min": lambda x: x.min(axis=-1),
    "max": lambda x: x.max(axis=-1),
    "skewness": _skewness,
    "kurtosis": lambda x: np.square(np.square(_z(x))).mean(axis=-1) - 3,
    "acf1": _acf1,
    "arch1": lambda x: _acf1(np.square(_z(x))),
}
DEFAULT = ("mean", "sd", "acf1", "kurtosis", "arch1")


def chosen(statistics: Statistics) -> dict[str, Statistic]:
    """Statistics by label, from names and functions of one series, in a sequence or a mapping."""
    if statistics is None:
        statistics = DEFAULT
    if isinstance(statistics, str) or callable(statistics):
        statistics = [statistics]
    if isinstance(statistics, Mapping):
        labelled = [(str(label), entry) for label, entry in statistics.items()]
    else:
        labelled = [(str(getattr(entry, "__name__", entry)), entry) for entry in statistics]
    if not labelled or len(dict(labelled)) < len(labelled):
        raise SpecificationError(
            "statistics must hold at least one statistic, each under its own name. Name functions "
            'with a mapping: {"range": np.ptp}.'
        )
    return {
        label: partial(_each_series, label, entry)
        if callable(entry)
        else BUILT_IN[choice("A statistic", entry, BUILT_IN)]
        for label, entry in labelled
    }


def _each_series(label: str, function: Callable[[Array], Any], x: Array) -> Array:
    def value(series: Array) -> float:
        result = np.asarray(function(series.copy()))
        if result.size != 1 or result.dtype.kind not in "fiub":
            raise SpecificationError(
                f"The statistic {label!r} must turn one series into one number, not {result!r:.60}."
            )
        return float(result.item())

    return np.apply_along_axis(value, -1, x)
