"""Log densities of a row of k series: each series' own (..., k), and the joint one (...)."""

import math
from typing import Any

import numpy as np
from scipy.special import gammaln

from cultivars.data.columns import ROUNDING
from cultivars.protocols import Array

_LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)


def normal_log_densities(errors: Array, root: Array) -> tuple[Array, Array]:
    """Of `errors` (..., k) under N(0, L L'), with L the lower-triangular `root` (..., k, k)."""
    scales, distance, log_det = _standardised(errors, root)
    each = -0.5 * (errors / scales) ** 2 - np.log(scales) - _LOG_ROOT_2PI
    return each, unit_log_density(distance, log_det, errors.shape[-1])


def student_log_densities(errors: Array, root: Array, nu: Any) -> tuple[Array, Array]:
    """The same under a multivariate t with scale matrix L L' and `nu` (...) degrees of freedom."""
    scales, distance, log_det = _standardised(errors, root)
    each = student_log_density((errors / scales) ** 2, np.log(scales), 1, np.expand_dims(nu, -1))
    return each, student_log_density(distance, log_det, errors.shape[-1], nu)


def student_log_density(distance: Array, log_det: Array, k: int, nu: Any) -> Array:
    """Of k errors, from |L⁻¹ errors|² and log |det L|."""
    constant = gammaln((nu + k) / 2) - gammaln(nu / 2) - k / 2 * np.log(nu * np.pi)
    return constant - log_det - (nu + k) / 2 * np.log1p(distance / nu)


def unit_log_density(distance: Array, log_det: Array, k: int, nu: Array | None = None) -> Array:
    """Of k errors (draws, dates) with covariance L L': normal, or t with `nu` (draws,)."""
    if nu is None:
        return -0.5 * distance - log_det - k * _LOG_ROOT_2PI
    shrink = 1 - 2 / nu[:, None]
    return student_log_density(distance / shrink, log_det + k / 2 * np.log(shrink), k, nu[:, None])


def unit_shocks(nu: Array | None, shape: tuple[int, int], rng: np.random.Generator) -> Array:
    """(draws, dates) Shocks of unit variance: normal, or t with `nu` (draws,)."""
    if nu is None:
        return rng.standard_normal(shape)
    return rng.standard_t(nu[:, None], shape) * np.sqrt(1 - 2 / nu[:, None])


def fitted_log_densities(paths: Array, realized: Array) -> tuple[Array, Array]:
    """Of `realized` (steps, k), under normals with the moments of `paths` (draws, steps, k).

    NaN marks where no such density exists: a series whose draws do not vary, or a row whose
    covariance is singular.
    """
    n, steps, k = paths.shape
    shifted = paths - paths[0]  # draws that do not vary become exact zeros
    mean = shifted.mean(axis=0)
    errors, spread = realized - paths[0] - mean, (shifted - mean) / math.sqrt(n - 1)
    scales = np.linalg.norm(spread, axis=0)
    scales[scales == 0] = np.nan
    each = normal_log_densities(errors[..., None], scales[..., None, None])[1]
    joint = np.full(steps, np.nan)
    if n > k:
        root = np.linalg.qr(spread.swapaxes(0, 1), mode="r").mT
        regular = (np.abs(np.diagonal(root, axis1=1, axis2=2)) > ROUNDING * scales).all(axis=1)
        joint[regular] = normal_log_densities(errors[regular], root[regular])[1]
    return each, joint


def _standardised(errors: Array, root: Array) -> tuple[Array, Array, Array]:
    """Each series' scale, |L⁻¹ errors|² and log |det L|. NumPy has no stacked triangular solve."""
    diagonal, whitened = np.diagonal(root, axis1=-2, axis2=-1), np.empty(errors.shape)
    for i in range(errors.shape[-1]):
        explained = np.einsum("...j,...j->...", root[..., i, :i], whitened[..., :i])
        whitened[..., i] = (errors[..., i] - explained) / diagonal[..., i]
    scales = np.sqrt(np.einsum("...j,...j->...", root, root))
    return scales, (whitened**2).sum(axis=-1), np.log(np.abs(diagonal)).sum(axis=-1)
