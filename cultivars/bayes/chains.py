"""Convergence diagnostics for draws of your own (Vehtari et al. 2021).

Each function takes one or more chains of equal shape, (S,) for one quantity or (S, d) for d of
them, and returns a float or a (d,) array. A quantity that never moves gives NaN.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cultivars.arguments import probabilities
from cultivars.exceptions import DataError, SpecificationError
from cultivars.protocols import Array
from cultivars.sampling import diagnostics
from cultivars.sampling.convergence import ConvergenceTest

__all__ = ["ConvergenceTest", "convergence", "ess_bulk", "ess_tail", "geweke", "mcse", "rhat"]

_FEW_ROWS = 50


def rhat(*chains: Any) -> Any:
    """Rank-normalised, folded, split R-hat. One chain is judged by its two halves."""
    return _apply(diagnostics.rhat, chains)


def ess_bulk(*chains: Any) -> Any:
    """The effective sample size of the rank-normalised draws, over all chains."""
    return _apply(diagnostics.ess_bulk, chains)


def ess_tail(*chains: Any) -> Any:
    """The smaller of the effective sample sizes of the 5% and 95% quantiles."""
    return _apply(diagnostics.ess_tail, chains)


def mcse(*chains: Any) -> Any:
    """The Monte Carlo standard error of the mean, allowing for autocorrelation."""
    return _apply(diagnostics.mcse, chains)


def geweke(*chains: Any, first: float = 0.1, last: float = 0.5) -> Array:
    """The z-score of each chain's `first` part against its `last` (Geweke 1992): (C,) or (C, d)."""
    if probabilities("first and last", [first, last]).sum() > 1:
        raise SpecificationError(f"first={first} and last={last} overlap. Their sum is at most 1.")
    draws = _stacked(chains, least=int(np.ceil(diagnostics.LEAST_DRAWS / min(first, last))))
    scores = diagnostics.geweke(draws, first, last)
    return scores if np.ndim(chains[0]) == 2 else scores[:, 0]


def convergence(
    *chains: Any,
    names: Sequence[str] | None = None,
    rhat_tol: float = 1.01,
    min_ess: float = 100.0,
) -> ConvergenceTest:
    """Every diagnostic with a verdict, as `result.convergence()` gives it."""
    draws = _stacked(chains)
    d = draws.shape[2]
    if names is None:
        names = getattr(chains[0], "columns", [f"theta[{j}]" for j in range(d)])
    labels = [names] if isinstance(names, str) else list(map(str, names))
    if len(labels) != d or len(set(labels)) != d:
        raise SpecificationError(f"names must hold {d} different names, one a quantity: {labels}.")
    return ConvergenceTest([draws], labels, rhat_tol=rhat_tol, min_ess=min_ess)


def _apply(statistic: Callable[[Array], Array], chains: Sequence[Any]) -> Any:
    values = statistic(_stacked(chains))
    return values if np.ndim(chains[0]) == 2 else float(values[0])


def _stacked(chains: Sequence[Any], least: int = diagnostics.LEAST_DRAWS) -> Array:
    """(chain, draw, quantity)."""
    try:
        arrays = [np.asarray(chain, dtype=float) for chain in chains]
    except (TypeError, ValueError):
        raise DataError(
            "Each chain must be an array of numbers. For a fit, use its convergence() method."
        ) from None
    shapes = [array.shape for array in arrays]
    if len(set(shapes)) != 1 or len(shapes[0]) not in (1, 2) or 0 in shapes[0]:
        raise DataError(
            f"Pass one or more chains of one shape, (draws,) or (draws, quantities), not {shapes}."
        )
    transposed = shapes[0][0] < _FEW_ROWS and shapes[0][-1] > 10 * shapes[0][0]
    if shapes[0][0] < least or transposed:
        raise DataError(
            f"Chains of shape {shapes[0]} have too few draws. Pass each chain as an argument of "
            f"its own, with {max(least, transposed * _FEW_ROWS)} or more draws down the rows."
        )
    draws = np.stack(arrays).reshape(len(arrays), shapes[0][0], -1)
    if not np.isfinite(draws).all():
        chain, draw, _ = np.argwhere(~np.isfinite(draws))[0]
        raise DataError(f"Draw {draw} of chain {chain} is not finite. Check the sampler's output.")
    return draws
