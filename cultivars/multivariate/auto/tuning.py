"""Lags and a prior for each equation, by the evidence of regressions that discount noisy dates.

Each equation is taken by itself, with known error variances that follow its recent errors. Its
evidence is then exact on a whole grid of settings. The equations share a lag order, and the centre
of a prior on their settings; each takes its posterior mean.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from cultivars.bayes.priors.by_series import SeriesMinnesotaPrior
from cultivars.multivariate.auto.noise import clustering, has_outliers, local_variances
from cultivars.multivariate.design import Design
from cultivars.protocols import Array, PriorContext

DECAY = np.array([1.0, 2.0])
OWN = np.array([0.05, 0.1, 0.2, 0.4, 0.8, 1.6])
CROSS = np.array([0.003, 0.007, 0.015, 0.03, 0.06, 0.12, 0.25, 0.5])
PERSISTENCE = np.array([0.0, 0.5, 1.0])

_START = SeriesMinnesotaPrior(own=0.3, cross=0.03)
_SPREAD = 0.7  # the sd of an equation's log settings around those that all share
_ROUNDS, _REWEIGHTINGS = 2, 3
_CLUSTERED = 3.0
_TIE = 0.5  # in log evidence, within which the shorter order is taken


class Tuning(NamedTuple):
    """What the equations, taken one by one, tell of the data.

    Attributes:
        evidence: The log evidence of each order, less the best one's.
        unsteadiness: (k,) The sd over time of each series' log error variance.
        volatile, extreme: The series whose large errors cluster, and those with outliers.
    """

    order: int
    prior: SeriesMinnesotaPrior
    evidence: Array
    unsteadiness: Array
    volatile: tuple[str, ...]
    extreme: tuple[str, ...]


def tune(design: Design) -> Tuning:
    """The best order up to that of `design`, and its prior."""
    context, prior = design.context(None, robust=True), _START
    x, y = np.split(design.rows, [len(context.lag)], axis=1)
    seen = _usable(design)
    variances = np.broadcast_to(context.scales**2, y.shape)
    for _ in range(_ROUNDS):
        for _ in range(_REWEIGHTINGS):
            errors = _errors(x, y, seen / variances, prior, context)
            variances = local_variances(errors / context.scales, seen) * context.scales**2
        order, prior, evidence = _pooled(grid_evidence(x, y, seen / variances, context), context)
    each = dict(zip(context.series, map(np.compress, seen.T, errors.T), strict=True))
    volatile = tuple(name for name, own in each.items() if clustering(own) > _CLUSTERED)
    extreme = tuple(name for name, own in each.items() if has_outliers(own))
    unsteadiness = np.log(variances).std(axis=0, where=seen)
    return Tuning(order, prior, evidence, unsteadiness, volatile, extreme)


def _usable(design: Design) -> NDArray[np.bool_]:
    """(rows, k) Where a series is observed. So is its last value, unless that seldom happens."""
    seen = ~np.isnan(design.data.values)
    now = seen[design.order :]
    running = now & seen[design.order - 1 : -1]
    return np.where(2 * running.sum(axis=0) > now.sum(axis=0), running, now)


def _errors(
    x: Array, y: Array, precisions: Array, prior: SeriesMinnesotaPrior, context: PriorContext
) -> Array:
    """(rows, k) Errors at the posterior mean, enlarged to undo each row's pull on the fit."""
    errors, sd = y - x @ prior.coefficient_mean(context), prior.coefficient_variance(context) ** 0.5
    for i, error in enumerate(errors.T):
        z = x * sd[:, i]
        weighted = z.T * precisions[:, i]
        gain = np.linalg.solve(weighted @ z + np.eye(len(sd)), weighted)
        error -= z @ (gain @ error)
        error /= np.sqrt(1 - np.vecdot(z, gain.T))
    return errors


def grid_evidence(x: Array, y: Array, precisions: Array, context: PriorContext) -> Array:
    """(k, decay, own, cross, persistence, order) Log evidence, less a constant for each series.

    With the regressors in order of lag, one Cholesky factor holds the evidence of every order.
    """
    k, m, n = y.shape[1], x.shape[1], len(PERSISTENCE)
    by_lag, n_fixed = np.argsort(context.lag, kind="stable"), np.count_nonzero(context.lag == 0)
    priors = [SeriesMinnesotaPrior(own, cross, d) for d, own, cross in product(DECAY, OWN, CROSS)]
    sds = np.sqrt([prior.coefficient_variance(context)[by_lag] for prior in priors])
    evidence = []
    for i in range(k):
        targets = y[:, [i]] - x[:, context.own[:, i] * context.lag == 1] * PERSISTENCE
        rows = np.hstack([x[:, by_lag], targets]) * np.sqrt(precisions[:, [i]])
        gram, sd = rows.T @ rows, np.pad(sds[..., i], [(0, 0), (0, n)], constant_values=1)
        gains = np.array([_gains(gram * np.outer(s, s), m) for s in sd]).cumsum(axis=-1)
        evidence.append(gains[..., n_fixed + k - 1 :: k] - np.diag(gram)[m:, None] / 2)
    return np.reshape(evidence, (k, len(DECAY), len(OWN), len(CROSS), n, -1))


def _gains(gram: Array, m: int) -> Array:
    """(targets, m) What each regressor adds to the log evidence, if coefficients are N(0, 1)."""
    root = np.linalg.cholesky(gram + np.diag(np.r_[np.ones(m), np.diag(gram)[m:] + 1]))
    return root[m:, :m] ** 2 / 2 - np.log(np.diag(root)[:m])


def _pooled(evidence: Array, context: PriorContext) -> tuple[int, SeriesMinnesotaPrior, Array]:
    """The order, the prior, and the log evidence of each order."""
    likelihood = np.exp(evidence - evidence.max(axis=(1, 2, 3, 4, 5), keepdims=True)) + 1e-300
    around = [
        _around(grid, spread) for grid, spread in ((DECAY, 0.4), (OWN, _SPREAD), (CROSS, _SPREAD))
    ]
    each = np.einsum("idocrp,Dd,Oo,Cc->iDOCp", likelihood, *around, optimize=True)
    total = np.log(each).sum(axis=0)
    by_order = logsumexp(total, axis=(0, 1, 2))
    last = int(np.argmax(by_order > by_order.max() - _TIE))
    given_others = softmax(total[..., last]) / each[..., last]
    shared = np.einsum("iDOC,Dd,Oo,Cc->idoc", given_others, *around, optimize=True)
    posterior = likelihood[..., last] * shared[..., None]
    posterior /= posterior.sum(axis=(1, 2, 3, 4), keepdims=True)
    means = (
        np.exp(np.einsum("idocr,o->i", posterior, np.log(OWN))),
        np.exp(np.einsum("idocr,c->i", posterior, np.log(CROSS))),
        np.einsum("idocr,d->i", posterior, DECAY),
        np.einsum("idocr,r->i", posterior, PERSISTENCE),
    )
    named = (dict(zip(context.series, mean.round(4).tolist(), strict=True)) for mean in means)
    return last + 1, SeriesMinnesotaPrior(*named), by_order - by_order.max()


def _around(grid: Array, spread: float) -> Array:
    """(centre, value) Log-normal probabilities on `grid`."""
    return softmax(-((np.log(grid[:, None] / grid) / spread) ** 2) / 2, axis=1)
