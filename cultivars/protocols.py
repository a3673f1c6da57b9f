"""Contracts that tools rely on. Any object with these members is accepted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Draws = Mapping[str, Array]
"""Draws by variable, each with the draws along its first axis."""
type Seed = int | np.random.Generator | np.random.SeedSequence | None
type Tensor = Any
"""A number, a NumPy array, or a PyMC variable that stands for one."""


@dataclass(frozen=True, eq=False)
class PriorContext:
    """What a VAR tells its prior, for k series and m regressors.

    Attributes:
        series: The k names.
        regressors: The m names, in the order of the rows of `beta`.
        lag: (m,) The lag of each regressor; 0 for deterministic and exogenous ones.
        source: (m,) The series that each regressor lags; -1 for the others.
        scales: (k,) Each series' residual standard deviation, s.
        regressor_scales: (m,) s of the lagged series, the standard deviation of an exogenous
            column, and 1 for deterministic terms.
        presample_mean: (k,) The mean of the first `order` rows.
        resting_row: (m,) The regressors when every lag sits at `presample_mean`.
        autocorrelation: (k,) Each series' lag-one autocorrelation.
    """

    series: Sequence[str]
    regressors: Sequence[str]
    lag: NDArray[np.int64]
    source: NDArray[np.int64]
    scales: Array
    regressor_scales: Array
    presample_mean: Array
    resting_row: Array
    autocorrelation: Array

    @property
    def own(self) -> Array:
        """(m, k): 1 where the regressor is a lag of the equation's own series, else 0."""
        return np.equal.outer(self.source, np.arange(len(self.series))).astype(float)


@runtime_checkable
class VARPrior(Protocol):
    """A prior on VAR coefficients. A method returns None for a part that it does not state."""

    def coefficient_mean(self, context: PriorContext) -> Tensor | None:
        """(m, k), for the data minus their presample mean."""

    def coefficient_variance(self, context: PriorContext) -> Tensor | None:
        """(m,) for the diagonal of Ω in the conjugate Σ ⊗ Ω; (m, k) for independent variances."""

    def dummy_observations(self, context: PriorContext) -> tuple[Tensor, Tensor] | None:
        """Rows Y (d, k) and X (d, m), in the units of the data as given."""


@runtime_checkable
class PredictiveResult(Protocol):
    """Anything that simulates the future."""

    def forecast_paths(self, steps: int = 8, *, seed: Seed = None) -> Array:
        """Joint predictive draws, (draws, steps, k)."""


@runtime_checkable
class DensityResult(Protocol):
    """Anything that can give the predictive density of what came to pass."""

    def log_predictive(self, realized: Array, *, seed: Seed = None) -> tuple[Array, Array]:
        """For outcomes (steps, k): each one's log density (steps, k), and each row's (steps,).

        Every step is predicted from the end of the sample, not from the outcomes before it.
        """


@runtime_checkable
class ReplicatingModel(Protocol):
    """An unfitted model that simulates data sets from its prior."""

    @property
    def observed(self) -> Array:
        """(n, k) The rows that the likelihood scores."""

    def prior_replications(self, n_replications: int = 200, *, seed: Seed = None) -> Array:
        """(n_replications, n, k). Further keywords are the model's own settings."""


@runtime_checkable
class ReplicatingResult(Protocol):
    """A fit that simulates data sets from its posterior."""

    @property
    def observed(self) -> Array:
        """(n, k) The rows that the likelihood scores."""

    def posterior_replications(self, n_replications: int = 200, *, seed: Seed = None) -> Array:
        """(n_replications, n, k)."""


@runtime_checkable
class EvidenceResult(Protocol):
    """A fit that knows its marginal likelihood."""

    def marginal_likelihood(self) -> Any:
        """A `cultivars.bayes.evidence.MarginalLikelihoodSelection`."""


class Dynamics(NamedTuple):
    """Some draws of y_t = constants_t + lags_t' (y_(t-1), ..., y_(t-p)) + roots_t ε_t.

    In `lags` and `roots`, one date stands for all.
    """

    lags: Array  # (draws, dates, k p, k)
    roots: Array  # (draws, dates, k, k)
    constants: Array  # (draws, dates, k)
    start: Array  # (draws or 1, k p) the lags at the first date
    errors: Array | None = None  # (draws, dates, k) within the sample

    def shocks(self) -> Array:
        """ε, within the sample."""
        inverse, errors = np.linalg.inv(self.roots), np.asarray(self.errors)
        return errors @ inverse[:, 0].mT if inverse.shape[1] == 1 else np.matvec(inverse, errors)


class Sizes(NamedTuple):
    """Future ε have variances exp(centre + deviation)/λ, with λ ~ Gamma(nu/2, nu/2) by date."""

    centre: Array | float = 0.0  # broadcasts to (draws, dates, k)
    deviation: Callable[[np.random.Generator], Array] | None = None  # a normal draw of mean zero
    nu: Array | None = None  # (draws,)


@runtime_checkable
class VARDynamics(Protocol):
    """A fit that is a VAR given each draw. `draws` is a slice or an array of positions."""

    @property
    def history(self) -> Any:
        """The series, with `values`, `names` and `index`."""

    @property
    def nobs(self) -> int:
        """How many of the last rows are scored."""

    @property
    def n_kept(self) -> int:
        """The number of draws."""

    def dynamics_at(self, at: Any = None) -> tuple[Array, Array]:
        """The lags (draws, k p, k) and roots (draws, k, k) at a date, by default the last."""

    def sample_dynamics(self, draws: Any) -> Dynamics:
        """Over the scored rows."""

    def future_dynamics(
        self, draws: Any, steps: int, rng: np.random.Generator, exog: Any = None
    ) -> tuple[Dynamics, Sizes]:
        """Over the next `steps`, with any drifting parameters simulated."""
