"""Proper scores of density forecasts (Gneiting and Raftery 2007), as losses: lower is better."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from cultivars.arguments import choice, generator
from cultivars.exceptions import DataError, NumericalError, SpecificationError
from cultivars.forecast.densities import fitted_log_densities
from cultivars.forecast.outcomes import (
    as_draws,
    finite,
    given,
    history_of,
    outcomes_after,
    simulated,
)
from cultivars.forecast.quantiles import TABLE_QUANTILES
from cultivars.protocols import Array, Seed
from cultivars.sampling.quantiles import quantiles_of

KINDS = ("log", "crps", "energy", "pinball", "squared", "absolute")
OWN_DENSITY, NORMAL_FIT = "predictive density", "normal fit to the paths"


@dataclass(frozen=True, eq=False)
class Scores:
    """The losses of draws X, X' for an outcome y.

    Arrays have the shape of the outcomes, and joint ones lose its last axis.

    Attributes:
        log_score: -log p(y) for each series.
        joint_log_score: -log p(y) for all series together.
        crps: E|X - y| - E|X - X'| / 2.
        energy: The same with Euclidean distances over all series; joint.
        pinball: The quantile loss, averaged over the levels 5%, 16%, 50%, 84% and 95%.
        squared: The squared error of the mean.
        absolute: The absolute error of the median.
        pit: The share of draws below y, with ties counted as one half.
        log_method: Where p comes from: "predictive density" or "normal fit to the paths".
    """

    log_score: Array
    joint_log_score: Array
    crps: Array
    energy: Array
    pinball: Array
    squared: Array
    absolute: Array
    pit: Array
    log_method: str

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """`parts` along a new first axis."""
        arrays = {name: np.stack([getattr(part, name) for part in parts]) for name in _ARRAYS}
        return cls(**arrays, log_method=" or ".join(sorted({part.log_method for part in parts})))

    @property
    def arrays(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in _ARRAYS}

    def at(self, selection: Any) -> Self:
        """The scores at a selection from the leading axes."""
        arrays = {name: values[selection] for name, values in self.arrays.items()}
        return type(self)(**arrays, log_method=self.log_method)

    def losses(self, kind: str, *, joint: bool = False) -> Array:
        """A loss for each series or, if `joint`, one for all.

        The joint log and energy scores judge the dependence between series too; the other joint
        losses are sums over series. The energy score of a single series is its CRPS.
        """
        if choice("kind", kind, KINDS) == "log":
            return self._log_losses(joint)
        if kind == "energy":
            return np.array(self.energy if joint else self.crps)
        values = np.array(getattr(self, kind))
        return values.sum(axis=-1) if joint else values

    def _log_losses(self, joint: bool) -> Array:
        values = np.array(self.joint_log_score if joint else self.log_score)
        if np.isnan(values).any():
            raise NumericalError(
                "These paths have no log score: a series does not vary or follows from the others, "
                'or there are no more draws than series. Use "crps" or "energy", or give the '
                "forecaster a log_predictive(realized, *, seed)."
            )
        return values


_ARRAYS = tuple(field.name for field in fields(Scores) if field.name != "log_method")


class DensityScore:
    """The scores of one forecast.

    Args:
        paths: Draws (draws, steps, k), (draws, k) or (draws,); or a result with `forecast_paths`.
            The log score is that of the result's `log_predictive` if it has one, and otherwise
            that of a normal distribution with the draws' mean and covariance.
        realized: The outcomes, shaped like one draw.
        seed, exog: For a result's `forecast_paths` and `log_predictive`.
    """

    def __init__(self, paths: Any, realized: Any, *, seed: Seed = None, exog: Any = None) -> None:
        self._result = paths if hasattr(paths, "forecast_paths") else None
        self._exog = exog
        self._seeds = generator(seed).integers(2**32, size=2).tolist()
        if self._result is None:
            if exog is not None:
                raise SpecificationError("Paths that are already drawn take no exog. Leave it out.")
            self.paths, self.realized = as_draws(paths), finite("realized", realized)
        else:
            history = history_of(paths)
            self.realized = (
                outcomes_after(history, realized) if history else finite("realized", realized)
            )
            if self.realized.ndim < 2:  # several steps of one series, or one step of several
                k = simulated(paths, 1, self._seeds[0], exog).shape[2]
                self.realized = self.realized.reshape((-1, 1) if k == 1 else (1, -1))
            self.paths = simulated(paths, len(self.realized), self._seeds[0], exog)
        shape = self.paths.shape[1:]
        if np.squeeze(self.realized).shape != np.squeeze(self.paths[0]).shape:
            raise DataError(
                f"The outcomes have shape {self.realized.shape}, but each of the {len(self.paths)} "
                f"draws has shape {shape}. Forecast the same steps and series that are scored."
            )
        self.realized = self.realized.reshape(shape)

    def compute(self) -> Scores:
        """Every score, in time and memory that grow about linearly with the draws."""
        shape = self.realized.shape
        realized = np.atleast_2d(self.realized)
        paths = self.paths.reshape(-1, *realized.shape)
        method, (each, joint) = self._log_densities(paths, realized)
        arrays = {"log_score": -each, "joint_log_score": -joint, **_sample_scores(paths - realized)}
        shaped = {
            name: values.reshape(shape if values.ndim == 2 else shape[:-1])
            for name, values in arrays.items()
        }
        return Scores(**shaped, log_method=method)

    def _log_densities(self, paths: Array, realized: Array) -> tuple[str, tuple[Array, Array]]:
        log_predictive = getattr(self._result, "log_predictive", None)
        if log_predictive is None:
            return NORMAL_FIT, fitted_log_densities(paths, realized)
        answer = log_predictive(realized.copy(), seed=self._seeds[1], **given(self._exog))
        shapes = [np.shape(part) for part in answer]
        if shapes != [realized.shape, realized.shape[:1]]:
            raise DataError(
                f"log_predictive must give two arrays, shaped {realized.shape} and "
                f"{realized.shape[:1]}, not {shapes}."
            )
        each, joint = (np.asarray(part, dtype=float) for part in answer)
        if np.isnan(each).any() or np.isnan(joint).any():
            raise NumericalError("log_predictive gave NaN. An impossible outcome has -inf.")
        return OWN_DENSITY, (each, joint)


def _sample_scores(errors: Array) -> dict[str, Array]:
    """The scores that need only the draws less the outcome, (draws, steps, k).

    Both CRPS and energy estimators are unbiased, so forecasts with few draws are not penalised.
    The energy score pairs each draw with one other, not with all; a fixed shuffle keeps the order
    in which draws came from deciding the pairs.
    """
    import scoringrules

    ordered = np.ascontiguousarray(np.moveaxis(errors, 0, -1))
    ordered.sort()
    shuffled = errors[np.random.default_rng(0).permutation(len(errors))].swapaxes(0, 1)
    zero, levels = np.zeros(errors.shape[1:]), np.array(TABLE_QUANTILES)
    quantiles = quantiles_of(errors, levels)
    with scoringrules.config_context(numba=False):
        crps = scoringrules.crps_ensemble(zero, ordered, estimator="pwm", sorted_ensemble=True)
        energy = scoringrules.es_ensemble(zero, shuffled, estimator="akr")
    return {
        "crps": crps,
        "energy": energy,
        "pinball": (quantiles * ((quantiles > 0) - levels)).mean(axis=-1),
        "squared": ordered.mean(axis=-1) ** 2,
        "absolute": np.abs(quantiles[..., TABLE_QUANTILES.index(0.5)]),
        "pit": (1 - np.sign(ordered).mean(axis=-1)) / 2,
    }
