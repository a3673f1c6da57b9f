"""Conditional forecasts."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cultivars.arguments import count, generator, require_memory
from cultivars.data.dates import future_index
from cultivars.data.table import Table
from cultivars.exceptions import SpecificationError, warn
from cultivars.forecast.quantiles import MOST_STEPS, Forecasts
from cultivars.kernels.threads import serial_blas
from cultivars.protocols import Array, Dynamics, Seed, Sizes, VARDynamics
from cultivars.structural.conditioning import Conditioned, Variances, conditioned
from cultivars.structural.conditions import cell_table
from cultivars.structural.identified import SVARResult
from cultivars.structural.responses import parts
from cultivars.structural.schemes import places
from cultivars.structural.tables import labelled

MOST_CELLS = 2000
_HUGE, _FEW = 10.0, 0.05


class ConditionalForecastResult(Forecasts):
    """Joint draws of the future under a scenario. Its methods give all `steps` by default.

    Attributes:
        paths: (draws, steps, k).
        conditions: The scenario, by date and series.
        sd: In the same form, the standard deviations of its soft cells.
        plausibility: The chance that the model, left alone, strays as far from its expectation in
            those cells as the scenario does. Below 0.05, its answer is an extrapolation.
        shocks: (draw, time, shock) If chosen shocks drive the scenario, those behind each path.
    """

    def __init__(
        self,
        history: Table,
        means: Array,
        paths: Array,
        plausibility: float,
        shocks: Any = None,
        sds: Array | float = 0.0,
    ) -> None:
        self._history, self.names = history, history.names
        self.paths, self.plausibility, self.shocks = paths, plausibility, shocks
        self.paths.flags.writeable = False
        self.n_kept, self.steps, _ = paths.shape
        dates = future_index(history.index, self.steps).rename("date")
        self.conditions, self.sd = (
            pd.DataFrame(cells, dates, list(self.names)).dropna(axis=1, how="all")
            for cells in (means, np.where(~np.isnan(means) & (sds > 0), sds, np.nan))
        )

    @property
    def history(self) -> Table:
        return self._history

    def _steps(self, steps: int | None) -> int:
        return (
            self.steps if steps is None else count("steps, in this scenario,", steps, 1, self.steps)
        )

    def forecast_paths(
        self, steps: int | None = None, *, seed: Seed = None, exog: Any = None
    ) -> Array:
        """The first `steps` of `paths`. They are drawn already, so `seed` changes nothing."""
        if exog is not None:
            raise SpecificationError("Give exog to conditional_forecast, which draws the paths.")
        return self.paths[:, : self._steps(steps)].copy()

    def __repr__(self) -> str:
        return (
            f"Conditional forecast: {self.n_kept:,} paths of {self.steps} steps, plausibility "
            f"{self.plausibility:.3g}, given\n{self.conditions.to_string(na_rep='')}"
        )


def conditional_forecast(
    result: Any,
    steps: int,
    conditions: Any,
    *,
    sd: Any = None,
    shocks: Any = None,
    exog: Any = None,
    seed: Seed = None,
) -> Any:
    """The joint forecast of a VAR, given any cells of its future.

    The scenario is a supposition and not data, so the parameters keep their posterior.

    Args:
        result: A fitted VAR, or what its `identify` returns. A combination of VARs gives the
            combination of their conditional forecasts, with the same weights.
        conditions: {series: path}, or a frame. A path is a number for all steps, a value for each,
            or a dated series. NaN leaves a cell free.
        sd: In the same form, the standard deviation that a condition's cell is to keep.
        shocks: The identified shocks that bring the scenario about. The others keep their own
            distribution (Antolín-Díaz, Petrella and Rubio-Ramírez 2021).
        exog: The future of any exogenous regressors.
    """
    rng = generator(seed)
    if hasattr(result, "mapped"):
        settings = {"conditions": conditions, "sd": sd, "shocks": shocks, "seed": rng}
        return result.mapped(partial(conditional_forecast, steps=steps, **settings), exog)
    structural = result if isinstance(result, SVARResult) else None
    fit, steps = structural.fit if structural else result, count("steps", steps, 1, MOST_STEPS)
    if not isinstance(fit, VARDynamics):
        raise SpecificationError(f"conditional_forecast needs a VAR, not a {type(fit).__name__}.")
    means, sds = _cells(fit.history, steps, conditions, sd)
    movers = _movers(structural, shocks, means.shape[1])
    n_cells, drawn = np.count_nonzero(~np.isnan(means)), []
    require_memory(4 * result.n_kept * means.size, "The paths", "Ask for fewer steps.")
    with serial_blas:
        for part in parts(result.n_kept, means.size * (n_cells + means.shape[1])):
            future, sizes = fit.future_dynamics(
                structural.source[part] if structural else part, steps, rng, exog
            )
            if structural and shocks is not None:
                future, sizes = structural._rotated(_sized(future, sizes, rng), part, rng), Sizes()
            drawn.append(conditioned(future, sizes, means, sds, movers, rng))
    paths, behind, tails = _reachable(drawn, driven=shocks is not None)
    named = None
    if structural and shocks is not None:
        dates = future_index(fit.history.index, steps)
        named = labelled("shocks", behind, time=dates, shock=structural.shock_names)
    return ConditionalForecastResult(fit.history, means, paths, float(tails.mean()), named, sds)


def _reachable(drawn: list[Conditioned], driven: bool) -> tuple[Array, ...]:
    """The paths, shocks and tails of the draws that can meet the conditions."""
    paths, shocks, tails = map(np.concatenate, zip(*drawn, strict=True))
    if (met := ~np.isnan(tails)).mean() < 0.5:
        raise SpecificationError(
            "The shocks cannot move each of these cells by itself. Set no more cells at a step "
            "than there are shocks, and none that they leave unmoved on impact."
        )
    huge = np.mean(np.abs(shocks[met]).max(axis=(1, 2)) > _HUGE) if driven else 0.0
    if not met.all() or huge > _FEW:
        warn(
            f"{np.count_nonzero(~met):,} of {len(met):,} draws cannot meet the conditions and are "
            f"left out, and {huge:.0%} need shocks beyond {_HUGE:g} sd. There the shocks "
            "hardly move the series that are set, so the bands say little. Set fewer steps, "
            "allow more shocks, or identify them more tightly."
        )
    return (paths, shocks, tails) if met.all() else (paths[met], shocks[met], tails[met])


def _cells(history: Table, steps: int, conditions: Any, sd: Any) -> tuple[Array, Array]:
    means = cell_table("conditions", conditions, history, steps)
    sds = cell_table("sd", {} if sd is None else sd, history, steps)
    if not 0 < (n_cells := np.count_nonzero(stated := ~np.isnan(means))) <= MOST_CELLS:
        raise SpecificationError(
            f"The conditions set {n_cells:,} cells, and must set 1 to {MOST_CELLS:,}. For none, "
            "use forecast()."
        )
    astray = (sds > 0) & ~stated & (np.isnan(sds).any(axis=0) | ~stated.any(axis=0))
    if np.any(sds < 0) or astray.any():
        raise SpecificationError("sd must not be negative, and is only for cells with conditions.")
    return means, np.nan_to_num(sds)


def _movers(structural: SVARResult | None, shocks: Any, k: int) -> Array:
    if shocks is None:
        return np.ones(k)
    if structural is None:
        raise SpecificationError("shocks needs named shocks. Pass result.identify(scheme).")
    return np.isin(range(k), places("shocks", shocks, structural.identified)).astype(float)


def _sized(future: Dynamics, sizes: Sizes, rng: np.random.Generator) -> Dynamics:
    """With one draw of the shocks' sizes built into the roots."""
    sd = np.sqrt(Variances(sizes, future.constants.shape, rng).values())
    return future._replace(roots=future.roots * sd.reshape(future.constants.shape)[:, :, None])
