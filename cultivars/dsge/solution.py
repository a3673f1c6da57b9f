"""A DSGE model solved at one set of parameters."""

import itertools
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from cultivars.arguments import count, generator, require_memory
from cultivars.data.table import as_frame, as_table
from cultivars.dsge import dynamics
from cultivars.dsge.failures import roots
from cultivars.dsge.system import System
from cultivars.dsge.timing import lag_label
from cultivars.exceptions import SpecificationError
from cultivars.forecast.quantiles import MOST_STEPS
from cultivars.kernels.dsge.rule import Rule, select
from cultivars.kernels.dsge.status import UNIT_ROOT
from cultivars.protocols import Array, Seed
from cultivars.structural.schemes import places
from cultivars.structural.tables import labelled

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Moments(NamedTuple):
    """Exact stationary moments. `variance_shares`, by shock, are those of the first order."""

    mean: pd.Series
    sd: pd.Series
    covariance: pd.DataFrame
    correlation: pd.DataFrame
    autocorrelation: pd.DataFrame
    variance_shares: pd.DataFrame


class Solution:
    """With x the `states` less their steady values, and u the shocks in their own units:

        y_t = steady_state + ghx x + ghu u + ghxx (x ⊗ x)/2 + ghxu (x ⊗ u) + ghuu (u ⊗ u)/2 + ghs2/2

    The names are Dynare's. Each is a frame with a row a variable; the last four need order=2.
    """

    def __init__(self, system: System, parameters: Array) -> None:
        self._system, self._values = system, parameters
        self.order, self.variables, self.shocks = system.order, system.variables, system.shocks
        self.states = tuple(lag_label(system.names[i]) for i in system.equations.states)
        full, slots = system.rule(parameters)
        self._rule = select(full, system.every)
        self.parameters = pd.Series(parameters, list(system.places))
        self.steady_state = self._series(full.steady)
        self.shock_sds = pd.Series(slots[system.equations.shock_sds], list(self.shocks))

    def _series(self, values: Array) -> pd.Series:
        return pd.Series(values[: len(self.variables)], list(self.variables))

    def _frame(self, values: Array, columns: Any) -> pd.DataFrame:
        rows = values[: len(self.variables)].reshape(len(self.variables), -1)
        return pd.DataFrame(rows + 0.0, list(self.variables), list(columns))

    @cached_property
    def _per_unit(self) -> Rule:
        """The rule when every sd is 1, since dividing by the sds would fail where one is 0."""
        model = self._system.equations
        ones = np.full_like(model.shock_sds, len(model.slots))
        unit = model._replace(slots=np.append(model.slots, 1.0), shock_sds=ones)
        return self._system.rule(self._values, unit)[0]

    def _second_derivatives(self, left: tuple[str, ...], right: tuple[str, ...]) -> pd.DataFrame:
        self._require_second_order()
        inputs = (*self.states, *self.shocks)
        forms = 2 * self._per_unit.quadratic.reshape(-1, len(inputs), len(inputs))
        a, b = ([inputs.index(name) for name in names] for names in (left, right))
        return self._frame(forms[:, a][:, :, b], map("*".join, itertools.product(left, right)))

    def _require_second_order(self) -> None:
        if self.order == 1:
            raise SpecificationError(
                "This solution is of first order. Create the model with order=2."
            )

    @property
    def ghx(self) -> pd.DataFrame:
        return self._frame(self._rule.lagged, self.states)

    @property
    def ghu(self) -> pd.DataFrame:
        return self._frame(self._per_unit.impact, self.shocks)

    @property
    def ghxx(self) -> pd.DataFrame:
        return self._second_derivatives(self.states, self.states)

    @property
    def ghxu(self) -> pd.DataFrame:
        return self._second_derivatives(self.states, self.shocks)

    @property
    def ghuu(self) -> pd.DataFrame:
        return self._second_derivatives(self.shocks, self.shocks)

    @property
    def ghs2(self) -> pd.Series:
        self._require_second_order()
        return self._series(2 * self._rule.risk)

    @property
    def eigenvalues(self) -> Array:
        """From the smallest: a stable one a state, then one for each variable with a lead."""
        return roots(self._system.equations, self._values)

    def irf(self, horizon: int = 20) -> Any:
        """(horizon, response, shock) The effects of one-sd shocks, at horizons 0 to `horizon`."""
        values = dynamics.responses(self._rule, count("horizon", horizon, 0, MOST_STEPS))
        labels = {"horizon": range(len(values)), "response": self.variables, "shock": self.shocks}
        return labelled("irf", values[None], **labels)[0]

    def plot_irf(self, horizon: int = 20, *, responses: Any = None, shocks: Any = None) -> "Figure":
        """A panel for each response and shock."""
        from cultivars.plots.structural import responses as grid

        wanted = self.variables if responses is None else responses
        chosen = self.irf(horizon).isel(
            response=places("responses", wanted, self.variables),
            shock=places("shocks", self.shocks if shocks is None else shocks, self.shocks),
        )
        return grid(chosen.data[..., None], (), chosen["response"].data, chosen["shock"].data)

    def simulate(self, periods: int = 200, *, seed: Seed = None) -> pd.DataFrame:
        """Levels, pruned, from states with the stationary moments; with a unit root, from rest."""
        size = 3 * count("periods", periods) * (len(self.variables) + len(self.shocks))
        require_memory(size, "The simulation", "Ask for fewer periods.")
        rng = generator(seed)
        path = dynamics.draw_path(
            self._rule, dynamics.draw_stationary(self._rule, rng), periods, rng
        )
        return pd.DataFrame(path, columns=list(self.variables))

    def respond(self, shocks: Any) -> pd.DataFrame:
        """Levels under a table of shocks in their own units, from rest. Those left out are zero."""
        table = as_table(as_frame(shocks, "shocks"), "shocks")
        values = np.zeros((len(table), len(self.shocks), 1))
        values[:, places("shocks", table.names, self.shocks), 0] = table.values
        rule = self._per_unit._replace(risk=self._system.rule(self._values)[0].risk)
        paths = dynamics.from_rest(select(rule, self._system.every), values)
        return self.steady_state + pd.DataFrame(paths[..., 0], table.index, list(self.variables))

    def moments(self, lags: int = 5) -> Moments:
        """In closed form, at the solution's order."""
        rule, lags = self._rule, count("lags", lags, 0, MOST_STEPS)
        mean, covariances = dynamics.moments(rule, lags)
        if np.isnan(covariances).any():
            self._system.require(UNIT_ROOT, self._values)
        variances = np.diag(covariances[0]).clip(0)
        linear = dynamics.linear(rule)
        alone = (linear._replace(impact=column[:, None].copy()) for column in rule.impact.T)
        parts = np.column_stack([np.diag(dynamics.moments(one, 0)[1][0]) for one in alone])
        with np.errstate(invalid="ignore", divide="ignore"):  # a constant has no correlations
            return Moments(
                self._series(mean),
                self._series(np.sqrt(variances)),
                self._frame(covariances[0], self.variables),
                self._frame(
                    covariances[0] / np.sqrt(np.outer(variances, variances)), self.variables
                ),
                self._frame((covariances[1:].diagonal(0, 1, 2) / variances).T, range(1, lags + 1)),
                self._frame(parts / parts.sum(axis=1, keepdims=True), self.shocks),
            )

    def _table(self) -> pd.DataFrame:
        parts = [self.steady_state.rename("steady state"), self.ghx, self.ghu]
        if self.order == 2:
            parts.insert(1, (self.ghs2 / 2).rename("risk"))
        return pd.concat(parts, axis=1).round(12) + 0.0

    def __repr__(self) -> str:
        table = self._table().to_string(float_format="{:.4g}".format, max_cols=12)
        return f"DSGE solution of order {self.order}\n{table}"

    def _repr_html_(self) -> str:
        table = self._table().to_html(float_format="{:.4g}".format)
        return f"<p>DSGE solution of order {self.order}</p>{table}"
