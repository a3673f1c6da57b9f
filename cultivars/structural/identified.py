"""A VAR with named shocks: responses, decompositions and the shocks themselves."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from cultivars.arguments import count, flag, generator, numbers, require_memory
from cultivars.exceptions import NumericalError, SpecificationError, warn
from cultivars.forecast.quantiles import MOST_STEPS
from cultivars.kernels.threads import serial_blas
from cultivars.protocols import Array, Dynamics, Seed, VARDynamics
from cultivars.structural.figures import Figures
from cultivars.structural.responses import impulse_responses, parts, respond
from cultivars.structural.schemes import Cholesky, Rotations, Scheme, places
from cultivars.structural.tables import labelled

BASELINE = "baseline"


class SVARResult(Figures):
    """Draws of the impacts R Q, where R R' is the errors' covariance and Q a rotation.

    There are always k shocks. Those that the scheme leaves open come last, as "unidentified 1" and
    so on: only their sum means anything, and plots and frames pool or omit them.

    Attributes:
        fit, scheme: What was identified, and how.
        identified: The names of the identified shocks.
    """

    def __init__(self, fit: VARDynamics, scheme: Scheme, seed: Seed = None) -> None:
        if not isinstance(scheme, Scheme):
            raise SpecificationError(
                "scheme must be Cholesky(), LongRun(), Proxy(instrument) or "
                f"SignRestrictions(...), not {scheme!r}."
            )
        self.fit, self.scheme, self.names = fit, scheme, tuple(fit.history.names)
        self.identified, self.nobs = scheme.shock_names(self.names), fit.nobs
        others = range(1, len(self.names) - len(self.identified) + 1)
        self.shock_names = (*self.identified, *(f"unidentified {j}" for j in others))
        if len({*self.shock_names, BASELINE}) <= len(self.names):
            raise SpecificationError(
                f"Rename the shocks: {BASELINE!r} and 'unidentified' are taken."
            )
        self._entropy = int(generator(seed).integers(2**63))
        self._last = self._rotations(None)

    def _rotations(self, at: Any) -> Rotations:
        with serial_blas:
            rng = np.random.default_rng(self._entropy)
            return self.scheme.rotations(self.fit, *self.fit.dynamics_at(at), rng)

    @property
    def acceptance_rate(self) -> float:
        """The share of rotations that met the signs, or of draws that have a long run."""
        return self._last.acceptance_rate

    @property
    def source(self) -> Any:
        """For each draw here, the posterior draw that it came from."""
        return np.arange(self.fit.n_kept)[self._last.draws]

    @property
    def n_kept(self) -> int:
        return len(self.source)

    def convergence(self, *args: Any, **options: Any) -> Any:
        """That of the fit."""
        return self.fit.convergence(*args, **options)  # type: ignore[attr-defined]

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}: {self.scheme!r} on {getattr(self.fit, 'model', self.fit)!r}\n"
            f"{self.n_kept:,} draws of the shocks {', '.join(self.identified)}; acceptance rate "
            f"{self.acceptance_rate:.1%}"
        )

    def _responses(self, horizon: int, at: Any, shocks: Any = slice(None)) -> Array:
        horizon, k = count("horizon", horizon, 0, MOST_STEPS), len(self.names)
        lags, roots = self.fit.dynamics_at(at)
        draws, q, _ = self._last if at is None else self._rotations(at)
        impact = (roots[draws] if q is None else roots[draws] @ q)[..., shocks]
        require_memory(impact.size * (horizon + 1 + k), "The responses", "Use a shorter horizon.")
        with serial_blas:
            return impulse_responses(lags[draws], impact, horizon)

    def _by_horizon(self, name: str, values: Array, shocks: Any) -> Any:
        return labelled(
            name, values, horizon=range(values.shape[1]), response=self.names, shock=shocks
        )

    def irf(
        self,
        horizon: int = 20,
        *,
        cumulative: bool = False,
        scale: Mapping[str, Any] | None = None,
        shocks: Any = None,
        at: Any = None,
    ) -> Any:
        """(draw, horizon, response, shock) Responses to one-sd shocks, at horizons 0 to `horizon`.

        Args:
            cumulative: Whether to sum them up to each horizon.
            scale: {shock: (series, size)} resizes a shock to move that series so much on impact.
                {name: size} is short for a shock and a series of one name.
            shocks: The shocks to give; by default, all.
            at: If the model changes over time, the date whose parameters hold. By default the last.
        """
        chosen = places("shocks", self.shock_names if shocks is None else shocks, self.shock_names)
        names, values = [self.shock_names[j] for j in chosen], self._responses(horizon, at, chosen)
        if not isinstance(scale, Mapping | None):
            raise SpecificationError('scale must be like {"shock": ("series", 0.25)}.')
        for shock, target in (scale or {}).items():
            [j] = places("scale", shock, names)
            values[..., j] *= self._factor(values[:, 0, :, j], shock, target)[:, None, None]
        if flag("cumulative", cumulative):
            np.cumsum(values, axis=1, out=values)
        return self._by_horizon("irf", values, names)

    def _factor(self, impact: Array, shock: str, target: Any) -> Array:
        pair = isinstance(target, tuple | list) and len(target) == 2
        series, size = target if pair else (shock, target)
        [i], roots = places("scale", [series], self.names), self.fit.dynamics_at(None)[1]
        if np.abs(impact[:, i]).max() <= 1e-10 * np.abs(roots[:, i]).max():
            raise SpecificationError(
                f"{shock!r} does not move {series!r} on impact. Scale it by another series."
            )
        return numbers("The size in scale", size) / impact[:, i]

    def fevd(self, horizon: int = 20, *, at: Any = None) -> Any:
        """(draw, horizon, response, shock) Shares in the variance of the forecast error.

        Horizon h is the error h + 1 steps ahead, which holds the responses at 0 to h.
        """
        shares = self._responses(horizon, at)
        np.cumsum(np.square(shares, out=shares), axis=1, out=shares)
        shares /= shares.sum(axis=-1, keepdims=True)
        return self._by_horizon("fevd", shares, self.shock_names)

    def _rotated(self, dynamics: Dynamics, own: Any, rng: np.random.Generator) -> Dynamics:
        """With the impacts for its roots, for the draws at `own` here. NaN marks none."""
        lags, roots = dynamics.lags, dynamics.roots
        q = self.scheme.rule(self.names, lags, roots)
        if q is None and isinstance(self, TVPSVARResult):
            q = self.scheme.by_date(self.names, lags, roots, rng)
        if q is None and self._last.q is not None:
            q = self._last.q[own, None]
        return dynamics if q is None else dynamics._replace(roots=roots @ q)

    def _in_sample(self, n_draws: int | None, width: int) -> tuple[Array, Iterator[Any]]:
        """Room for `width` numbers a draw, date and series; and its parts with their dynamics."""
        source, shape = self.source, (self.nobs, len(self.names), width)
        n = len(source) if n_draws is None else min(len(source), count("n_draws", n_draws))
        require_memory(n * int(np.prod(shape)), "These draws", "Pass n_draws= to use fewer.")
        out, own = np.empty((n, *shape)), np.arange(n) * len(source) // n
        rng = np.random.default_rng(self._entropy)
        return out, (
            (out[part], self._rotated(self.fit.sample_dynamics(source[own[part]]), own[part], rng))
            for part in parts(n, shape[0] * shape[1] * (shape[1] + 1))
        )

    def shocks(self, *, n_draws: int | None = None) -> Any:
        """(draw, time, shock) The shocks, in standard deviations. `n_draws` takes fewer draws."""
        out, each = self._in_sample(n_draws, 1)
        for part, dynamics in each:
            part[..., 0] = dynamics.shocks()
        return labelled(
            "shocks", _admissible(out)[..., 0], time=self._dates, shock=self.shock_names
        )

    def historical_decomposition(self, *, n_draws: int | None = None) -> Any:
        """(draw, time, response, shock) What each shock has added to each series, by each date.

        The last "shock" is the baseline: the path from the presample, with the deterministic and
        exogenous terms. In every draw, the sum over shocks is the data.
        """
        out, each = self._in_sample(n_draws, len(self.names) + 1)
        with serial_blas:
            for part, dynamics in each:
                part[..., :-1] = dynamics.roots * dynamics.shocks()[:, :, None]
                part[..., -1] = dynamics.constants
                respond(dynamics.lags, part, dynamics.start)
        labels = {
            "time": self._dates,
            "response": self.names,
            "shock": (*self.shock_names, BASELINE),
        }
        return labelled("historical_decomposition", _admissible(out), **labels)

    @property
    def _dates(self) -> Any:
        return self.fit.history.index[-self.nobs :]


def _admissible(draws: Array) -> Array:
    """Without the draws that have no rotation at some date."""
    if (kept := ~np.isnan(draws[..., 0, 0]).any(axis=1)).all():
        return draws
    remedy = "Raise max_tries, or loosen the restrictions."
    if not kept.any():
        raise NumericalError(f"No draw meets the restrictions at every date. {remedy}")
    warn(
        f"Only {kept.sum():,} of {len(kept):,} draws meet the restrictions at every date. {remedy}"
    )
    return draws[kept]


class TVPSVARResult(SVARResult):
    """For a model that changes over time: `irf` and `fevd` identify at the date `at`."""

    def acceptance_rate_at(self, at: Any) -> float:
        """`acceptance_rate` at another date than the last."""
        return self._rotations(at).acceptance_rate


class Identifiable:
    """Adds `identify` and `irf` to a `VARDynamics`."""

    changes_over_time = False

    def _default_scheme(self) -> Scheme:
        return Cholesky()

    def identify(self: Any, scheme: Scheme | None = None, *, seed: Seed = None) -> SVARResult:
        """Name the shocks by `Cholesky`, the default, `LongRun`, `Proxy` or `SignRestrictions`."""
        kind = TVPSVARResult if self.changes_over_time else SVARResult
        return kind(self, self._default_scheme() if scheme is None else scheme, seed)

    def irf(self, horizon: int = 20, **options: Any) -> Any:
        """`identify().irf(horizon, ...)`: (draw, horizon, response, shock)."""
        return self.identify().irf(horizon, **options)
