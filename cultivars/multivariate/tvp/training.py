"""Primiceri's (2005) priors, from a training sample. Coefficients are those of centred data."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from cultivars.bayes.priors import NormalInverseWishartPrior
from cultivars.bayes.priors.composition import resolve
from cultivars.data.columns import redundant_column
from cultivars.kernels.conjugate import NormalInverseWishart
from cultivars.kernels.drift import DriftPrior
from cultivars.kernels.linalg import triangular_factor
from cultivars.multivariate.design import Design
from cultivars.multivariate.posterior import conjugate_prior
from cultivars.protocols import Array

_WIDENED = 4.0
_SHORT_SAMPLE_PRIOR = NormalInverseWishartPrior(exogenous=5, persistence="auto")


class Trained(NamedTuple):
    beta: DriftPrior
    impact: DriftPrior
    h: DriftPrior
    sigma: Array
    shrunk: bool  # whether the sample was too short for least squares

    def blocks(self, name: str) -> list[tuple[slice, DriftPrior]]:
        """The parts of a path that drift independently, with their priors: A's are its rows."""
        if name != "impact":
            return [(slice(None), getattr(self, name))]
        mean, first, scale, _ = self.impact
        rows = {i: slice(i * (i - 1) // 2, i * (i + 1) // 2) for i in range(1, len(self.sigma))}
        return [(b, DriftPrior(mean[b], first[b, b], scale[b, b], i + 1)) for i, b in rows.items()]


def trained(design: Design, training: int) -> Trained:
    """From the first `training` scored rows.

    A path starts at its estimate there, with 4 times its variance V (1 for log variances). Its
    steps have covariance IW(κ² df V, df), with V = I for log variances. df is the number of
    rows for B, and at least one above the dimension, which it is for the others.
    """
    m, k = design.x.shape[1], design.y.shape[1]
    factor = triangular_factor(design.rows[:training])
    names = (*design.regressors, *design.data.names)
    if shrunk := training < max(2 * m, m + k + 2) or bool(redundant_column(factor, names)):
        prior = conjugate_prior(
            resolve(_SHORT_SAMPLE_PRIOR, design.context(None, True)), design.centring
        )
        fit, count = prior.updated(factor, training), training + 1
    else:
        fit, count = NormalInverseWishart.from_factor(factor, np.zeros((m, k)), training), training
    root = fit.scale_root.T / np.sqrt(count)
    sigma, shock_sd, inverse = root @ root.T, np.diag(root), np.linalg.inv(root)
    rows, df = fit.coefficient_root(), max(training, m * k + 1)
    precision = np.kron(fit.precision_root.T @ fit.precision_root, inverse.T @ inverse)
    beta = DriftPrior(
        fit.mean.ravel(), precision / _WIDENED, df * np.kron(rows @ rows.T, sigma), float(df)
    )
    blocks = [(count * sigma[:i, :i] / shock_sd[i] ** 2) for i in range(1, k)]
    impact = DriftPrior(
        (shock_sd[:, None] * inverse)[np.tril_indices(k, -1)],
        block_diag(np.empty((0, 0)), *blocks) / _WIDENED,
        block_diag(np.empty((0, 0)), *((len(b) + 1) * np.linalg.inv(b) for b in blocks)),
        np.nan,
    )
    h = DriftPrior(2 * np.log(shock_sd), np.eye(k), (k + 1) * np.eye(k), k + 1.0)
    return Trained(beta, impact, h, sigma, shrunk)
