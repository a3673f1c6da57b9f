"""The regressions' sweeps from numbers, for the compiled loop and the PyMC step alike.

The prior is β ~ N(mean, sd²) and p(σ²) ∝ σ^(-2a-2) exp(-b/σ²). The reference prior is the case
sd = ∞ and a = b = 0.
"""

import numpy as np

from cultivars.kernels.conjugate import NormalInverseWishart, exact_arrays, exact_loop
from cultivars.kernels.independent import independent_arrays, independent_loop
from cultivars.kernels.linalg import triangular_factor
from cultivars.kernels.student import student_arrays, student_loop
from cultivars.kernels.sweep import Sweep
from cultivars.kernels.tails import tail_prior
from cultivars.protocols import Array


def normal_sweep(y: Array, x: Array, mean: Array, sd: Array, a: float, b: float) -> Sweep:
    """A VAR's blocks with one equation: exact draws under the reference prior, else Gibbs."""
    n, m = x.shape
    factor, shapes = triangular_factor(x, y[:, None]), {"beta": (m,), "sigma2": ()}
    as_given = np.eye(m), np.zeros((m, 1))
    if np.isinf(sd).all():
        posterior = NormalInverseWishart.from_factor(factor, np.zeros((m, 1)), n - m)
        return Sweep(exact_loop, exact_arrays(posterior, *as_given), shapes, exact=True)
    prior = mean[:, None], sd[:, None] ** 2, np.full((1, 1), 2 * b)
    return Sweep(independent_loop, independent_arrays(factor, *prior, 2 * a + n, *as_given), shapes)


def student_sweep(
    y: Array,
    x: Array,
    mean: Array,
    sd: Array,
    a: float,
    b: float,
    centre: Array,
    sigma2: float,
    **nu: Array,
) -> Sweep:
    """The sweep over β, σ² and ν, with ν's prior as `tail_prior` takes it."""
    tails = tail_prior(len(y), a, b, **nu)  # type: ignore[arg-type]
    arrays = student_arrays(y, x, mean, sd, tails, centre, float(np.sqrt(sigma2)))
    return Sweep(student_loop, arrays, {"beta": (x.shape[1],), "sigma2": (), "nu": ()})
