"""Mean losses of several backtests, and whether they differ by more than chance.

A difference is tested as by Diebold and Mariano (1995). Its standard error comes from the B lowest
cosine frequencies of the loss differences, whose mean square estimates their long-run variance.
The ratio is compared with Student's t on B degrees of freedom (Lazarus, Lewis, Stock and Watson
2018).
"""

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from cultivars.arguments import choice, quoted
from cultivars.exceptions import SpecificationError
from cultivars.forecast.record import BacktestResult
from cultivars.protocols import Array


def score_table(
    backtests: Mapping[str, BacktestResult],
    baseline: str | None = None,
    *,
    kinds: Sequence[str] | str = ("log", "crps"),
) -> pd.DataFrame:
    """A row for each kind of loss, shared horizon, series (and "joint") and model.

    `loss` is the mean over origins, and `difference` is that less the baseline's, so negative is
    better. `se` is its standard error, and `p_value` is two-sided. The baseline is by default the
    first model.
    """
    _require_comparable(backtests)
    baseline = next(iter(backtests)) if baseline is None else baseline
    reference = backtests[choice("baseline", baseline, backtests)]
    horizons = [h for h in reference.horizons if all(h in b.horizons for b in backtests.values())]
    kinds = [kinds] if isinstance(kinds, str) else list(kinds)
    if not horizons or not kinds:
        raise SpecificationError("The table needs a kind of loss, and a horizon that all share.")
    blocks = []
    for kind, horizon in itertools.product(kinds, horizons):
        losses = np.stack([_losses(b, kind, horizon) for b in backtests.values()], axis=-1)
        differences = losses - _losses(reference, kind, horizon)[..., None]
        se, p_value = mean_test(differences, overlap=math.ceil(horizon / reference.step))
        blocks.append(np.stack([losses.mean(axis=0), differences.mean(axis=0), se, p_value], -1))
    rows = pd.MultiIndex.from_product(
        [kinds, horizons, [*reference.names, "joint"], list(backtests)],
        names=["kind", "horizon", "series", "model"],
    )
    columns = ["loss", "difference", "se", "p_value"]
    return pd.DataFrame(np.reshape(blocks, (-1, 4)), rows, columns).reset_index()


def mean_test(values: Array, overlap: int) -> tuple[Array, Array]:
    """The standard error of the mean over the first axis, and the p-value of a zero mean.

    A shock enters `overlap` values in a row. B is 0.4 n^(2/3), but at most n / (2 overlap), which
    keeps to frequencies that the overlap hardly damps. With too few values for one, both are NaN.
    """
    from scipy.fft import dct
    from scipy.special import stdtr

    n = len(values)
    df = min(math.ceil(0.4 * n ** (2 / 3)), n // (2 * overlap))
    with np.errstate(invalid="ignore", divide="ignore"):
        se = np.sqrt((dct(values, axis=0, norm="ortho")[1 : df + 1] ** 2).sum(axis=0) / (df * n))
        return se, 2 * stdtr(df, -np.abs(values.mean(axis=0) / se))


def _losses(backtest: BacktestResult, kind: str, horizon: int) -> Array:
    """(origins, k + 1), with the joint loss last."""
    return np.column_stack([backtest.losses(kind, horizon=horizon, joint=j) for j in (False, True)])


def _require_comparable(backtests: Mapping[str, BacktestResult]) -> None:
    if not isinstance(backtests, Mapping) or not backtests:
        raise SpecificationError('Pass the backtests by name: score_table({"name": backtest}).')
    if wrong := [name for name, b in backtests.items() if not isinstance(b, BacktestResult)]:
        raise SpecificationError(f"{quoted(wrong)} must be what Backtest(...).run() returns.")
    for (first, one), (second, other) in itertools.combinations(backtests.items(), 2):
        if fault := one.mismatch(other):
            raise SpecificationError(
                f"{first!r} and {second!r} cannot be compared: {fault}. Run them on the same y, "
                "with the same start, step and horizons."
            )
