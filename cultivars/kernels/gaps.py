"""Drawing all of a VAR's missing values at once (Chan, Poon and Zhu 2023).

The errors are linear in the missing cells, and a cell at date t enters those of dates t to t + p
alone. So, in date order and given the parameters, the cells are normal with a banded precision.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cultivars.kernels.banded import draw_banded
from cultivars.kernels.compiler import kernel
from cultivars.protocols import Array


class Gaps(NamedTuple):
    """Missing cells in date order, and where each stands in the rows of [X, Y] that hold any."""

    dates: NDArray[np.int64]  # (cells,)
    rows: NDArray[np.int64]  # (cells, p + 1) the row in which it is lag l; -1 if that is not scored
    columns: NDArray[np.int64]  # (cells, p + 1) its column there
    level: Array  # (cells,) what centring takes from it
    prior_mean: Array  # (cells,)
    prior_precision: Array  # (cells,) zero but in the presample
    width: int  # the most earlier cells with which one shares a row


@kernel
def completed(values: Array, gaps: Gaps, missing: Array) -> Array:
    """The centred rows `values`, with `missing` in their gaps."""
    if len(missing) == 0:
        return values
    out = values.copy()
    for cell in range(len(missing)):
        for lag in range(gaps.rows.shape[1]):
            row = gaps.rows[cell, lag]
            if row >= 0:
                out[row, gaps.columns[cell, lag]] = missing[cell] - gaps.level[cell]
    return out


@kernel
def conditional_of_gaps(
    gaps: Gaps, values: Array, to_shocks: Array, precisions: Array, missing: Array
) -> tuple[Array, Array]:
    """The band of P and the shift s, such that the change in `missing` is N(P⁻¹ s, P⁻¹).

    Args:
        values: (rows, m + k) The rows, completed with `missing`.
        to_shocks: (m + k, k) Turns a row into k independent shocks.
        precisions: (rows, k) Those of the shocks.
    """
    shocks, reach, k = np.dot(values, to_shocks), gaps.rows.shape[1], to_shocks.shape[1]
    band, shift = np.zeros((len(missing), gaps.width + 1)), np.empty(len(missing))
    effect = np.empty(k)
    for cell in range(len(missing)):
        band[cell, 0] = gaps.prior_precision[cell]
        shift[cell] = gaps.prior_precision[cell] * (gaps.prior_mean[cell] - missing[cell])
        for lag in range(reach):
            row = gaps.rows[cell, lag]
            if row < 0:
                continue
            for j in range(k):
                effect[j] = precisions[row, j] * to_shocks[gaps.columns[cell, lag], j]
                shift[cell] -= effect[j] * shocks[row, j]
            for back in range(min(cell, gaps.width) + 1):
                other_lag = lag + gaps.dates[cell] - gaps.dates[cell - back]
                if other_lag >= reach:
                    break
                other, total = to_shocks[gaps.columns[cell - back, other_lag]], 0.0
                for j in range(k):
                    total += effect[j] * other[j]
                band[cell - back, back] += total
    return band, shift


@kernel
def draw_gaps(
    rng: np.random.Generator,
    gaps: Gaps,
    values: Array,
    to_shocks: Array,
    precisions: Array,
    missing: Array,
) -> None:
    """Draw `missing` from `conditional_of_gaps`."""
    band, change = conditional_of_gaps(gaps, values, to_shocks, precisions, missing)
    draw_banded(rng, band, change)
    for cell in range(len(missing)):
        missing[cell] += change[cell]
