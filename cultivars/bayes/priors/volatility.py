"""The prior of a stationary log variance, as a mapping of numbers or PyMC variables.

h_(t+1) = μ + φ (h_t - μ) + σ η_t,    μ ~ N(mu_mean, mu_variance),
(φ + 1)/2 ~ Beta(phi_a, phi_b),    σ² ~ Gamma(shape, rate),    (ρ + 1)/2 ~ Beta(rho_a, rho_b)
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cultivars.arguments import choice, numbers
from cultivars.bayes.priors.nu import ContinuousNu, NuGrid, as_nu_prior
from cultivars.exceptions import SpecificationError
from cultivars.kernels.paths import autoregress
from cultivars.kernels.volatility_parameters import VolatilityPrior
from cultivars.protocols import Array, Tensor

MU_VARIANCE = 10.0
_START_WINDOW = 25


def pair(
    name: str, value: Any, first: str, second: str, first_sign: str = "positive"
) -> dict[str, Tensor]:
    """Two checked numbers under those keys. The second is positive."""
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != 2:
        raise SpecificationError(f"{name} must be a pair of numbers, not {value!r}.")
    return {
        first: numbers(name, value[0], sign=first_sign, variable=first),
        second: numbers(name, value[1], sign="positive", variable=second),
    }


def dynamics_terms(settings: Mapping[str, Any]) -> dict[str, Tensor]:
    """The numbers for φ and σ."""
    phi = pair("prior_phi", settings["prior_phi"], "phi_a", "phi_b")
    return phi | pair("prior_sigma2", settings["prior_sigma2"], "shape", "rate")


def normal_terms(settings: Mapping[str, Any], name: str, *default: float) -> dict[str, Tensor]:
    """The mean and variance of `name`: its prior in `settings`, or else `default`."""
    stated = settings[f"prior_{name}"]
    value = default if stated is None else stated
    return pair(f"prior_{name}", value, f"{name}_mean", f"{name}_variance", "any")


def unit_variance_nu(errors: str, nu: Any) -> ContinuousNu | NuGrid | None:
    """The prior of ν for errors="t", which are scaled to unit variance; None for "normal"."""
    if choice("errors", errors, ("normal", "t")) == "normal":
        if nu is not None:
            raise SpecificationError('nu needs errors="t". Add that, or leave nu out.')
        return None
    prior = as_nu_prior(nu, time_series=True)
    lowest, grid = prior.support()
    if lowest < 2 or (lowest == 2 and grid is not None):
        raise SpecificationError(
            f"These t errors have unit variance, which needs nu above 2, but nu can be {lowest:g}. "
            "Use ContinuousNu(), or a grid such as NuGrid(range(3, 41))."
        )
    return prior


def kernel_prior(terms: Mapping[str, Any]) -> VolatilityPrior:
    """Those of `terms` that the kernel holds as its prior."""
    return VolatilityPrior(**{n: float(terms[n]) for n in VolatilityPrior._fields if n in terms})


def draw_parameters(
    terms: Mapping[str, Any], shape: tuple[int, ...], rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """μ, φ and σ from the prior."""
    return (
        rng.normal(terms["mu_mean"], np.sqrt(terms["mu_variance"]), shape),
        2 * rng.beta(terms["phi_a"], terms["phi_b"], shape) - 1,
        np.sqrt(rng.gamma(terms["shape"], 1 / terms["rate"], shape)),
    )


def log_variances(
    mu: Array, phi: Array, sigma: Array, normal: Array, before: Array | None = None
) -> Array:
    """Paths with innovations `normal` (draws, dates, ...), after `before` or else stationary."""
    steps = sigma[:, None] * normal
    if before is None:
        steps[:, 0] /= np.sqrt(1 - phi**2)
    return mu[:, None] + autoregress(0 * phi if before is None else before - mu, phi, steps)


def rough_log_variances(errors: Array) -> Array:
    """Where paths start: the log of a moving average of squares, along the first axis."""
    from scipy.ndimage import uniform_filter1d

    squares = errors**2
    return np.log(uniform_filter1d(squares, _START_WINDOW, axis=0) + squares.mean(axis=0) / 100)


def start_parameters(h: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Dispersed μ, φ and σ, to go with rough paths."""
    size = h.shape[1:]
    return h.mean(axis=0), rng.uniform(0.8, 0.98, size), rng.uniform(0.1, 0.5, size)
