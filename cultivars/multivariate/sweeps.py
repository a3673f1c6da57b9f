"""A VAR's sweep from numbers, for the compiled loop and the PyMC step alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cultivars.bayes.priors.composition import Terms
from cultivars.bayes.priors.volatility import kernel_prior
from cultivars.kernels import conjugate_chain, equation_chain, var_sv
from cultivars.kernels.conjugate_chain import ConjugateChain, conjugate_loop
from cultivars.kernels.equation import CoefficientPrior
from cultivars.kernels.equation_chain import EquationChain, equation_loop
from cultivars.kernels.gaps import completed
from cultivars.kernels.hyper import Hierarchy
from cultivars.kernels.linalg import triangular_factor
from cultivars.kernels.proposal import Proposal
from cultivars.kernels.rows import Rows
from cultivars.kernels.shrinkage import Shrinkage
from cultivars.kernels.sweep import Sweep
from cultivars.kernels.tails import TailPrior, tail_prior
from cultivars.kernels.var_sv import VolatileVAR, var_sv_loop
from cultivars.multivariate.design import Centring
from cultivars.multivariate.design.gaps import MissingCells
from cultivars.multivariate.hyper import Hyperprior, fit_proposal
from cultivars.multivariate.posterior import conjugate_prior, fixed_sweep, prior_df
from cultivars.protocols import Array

_PILOT_SWEEPS = 50


@dataclass(frozen=True, eq=False)
class Layout:
    """What a VAR draws beside B and Σ: all that its sweep needs, but for a graph's numbers.

    Attributes:
        shapes: Of every variable that is drawn.
        lags: The rows of B that hold lag coefficients.
        shrinkage: The kind of adaptive prior, if any.
        proposal: For the hyperparameters. If None, it is fitted to the data.
    """

    shapes: Mapping[str, tuple[int, ...]]
    lags: slice
    gaps: MissingCells
    hyperprior: Hyperprior = field(default_factory=Hyperprior)
    shrinkage: int | None = None
    proposal: Proposal | None = None

    def without_data(self) -> "Layout":
        """The layout of the prior of B and Σ."""
        hyperprior, k = replace(self.hyperprior, break_row=None), self.shapes["beta"][1]
        kept = ("beta", "local_scale", "global_scale", "inclusion", *hyperprior.gammas)
        shapes = {"sigma": (k, k)} | {name: s for name, s in self.shapes.items() if name in kept}
        gaps = MissingCells.of(np.empty((0, 0)), self.gaps.order)
        return Layout(shapes, self.lags, gaps, hyperprior, self.shrinkage)


def var_sweep(
    layout: Layout,
    rows: Array,
    centring: Centring,
    terms: Terms,
    nu: Mapping[str, Any] = {},
    shrinkage: Mapping[str, Any] = {},
) -> Sweep:
    """The sweep for centred `rows` [X, Y]. `nu` and `shrinkage` hold those priors' numbers."""
    if len(layout.shapes) == 2 and layout.shrinkage is None:
        return fixed_sweep(triangular_factor(rows), len(rows), terms, centring)
    (m, k), dummies = terms.mean.shape, centring.rows(terms.dummy_x, terms.dummy_y)
    changes = layout.gaps.touched(len(rows)) | (layout.hyperprior.since_break(len(rows)) >= 0)
    changes |= "nu" in layout.shapes
    df = prior_df(k) + len(dummies)
    tails = tail_prior(len(rows), k * (df + m * terms.conjugate) / 2, np.nan, **nu, k=k)
    changing = _changing(layout, rows, changes, centring, tails)
    if terms.conjugate:
        model = _hierarchy(layout.hyperprior, rows, changes, dummies, terms, centring)
        return _conjugate_sweep(layout, changing, model)
    scale = np.hstack([np.zeros((k, m)), np.diag(terms.scales)])
    fixed = triangular_factor(np.vstack([scale, dummies, rows[~changes]]))
    prior = coefficient_prior(layout, terms, shrinkage)
    arrays = EquationChain(changing, prior, fixed, fixed.T @ fixed, float(df + len(rows)))
    flags = {"local_scale": (prior.n_shrunk, k)}
    return Sweep.over(equation_loop, arrays, equation_chain.STATE, layout.shapes, **flags)


def volatile_sweep(
    layout: Layout,
    rows: Array,
    centring: Centring,
    terms: Terms,
    volatility: Mapping[str, Any],
    nu: Mapping[str, Any] = {},
    shrinkage: Mapping[str, Any] = {},
) -> Sweep:
    """The like of `var_sweep`, under stochastic volatility."""
    k, prior = len(terms.scales), coefficient_prior(layout, terms, shrinkage)
    tails, everywhere = tail_prior(len(rows), 0, 0, **nu, k=k), np.ones(len(rows), dtype=bool)
    arrays = VolatileVAR(
        _changing(layout, rows, everywhere, centring, tails),
        prior,
        np.array(volatility["impact_variance"]),
        np.array(volatility["mu_mean"]),
        kernel_prior(volatility),
    )
    flags = {"local_scale": (prior.n_shrunk, k)}
    return Sweep.over(var_sv_loop, arrays, var_sv.STATE, layout.shapes, **flags)


def _changing(
    layout: Layout, rows: Array, changes: NDArray[np.bool_], centring: Centring, tails: TailPrior
) -> Rows:
    origin, level = np.array(centring.origin), np.array(centring.level)
    gaps = layout.gaps.among(changes, layout.lags.start, len(origin), level)
    return Rows(np.ascontiguousarray(rows[changes]), origin, level, gaps, tails)


def coefficient_prior(layout: Layout, terms: Terms, numbers: Mapping[str, Any]) -> CoefficientPrior:
    """The prior of independent coefficients, as the kernels take it."""
    n_shrunk = 0 if layout.shrinkage is None else layout.lags.stop - layout.lags.start
    shrinkage = Shrinkage(layout.shrinkage or 0, **{n: float(v) for n, v in numbers.items()})
    sd = np.sqrt(terms.variance).T.copy()
    return CoefficientPrior(terms.mean.T.copy(), sd, layout.lags.start, n_shrunk, shrinkage)


def _hierarchy(
    hyperprior: Hyperprior,
    rows: Array,
    changes: NDArray[np.bool_],
    dummies: Array,
    terms: Terms,
    centring: Centring,
) -> Hierarchy:
    k = len(terms.scales)
    base = terms._replace(dummy_y=terms.dummy_y[:0], dummy_x=terms.dummy_x[:0])
    return Hierarchy(
        conjugate_prior(base, centring).factor(),
        np.ascontiguousarray(dummies),
        hyperprior.groups(len(dummies)),
        triangular_factor(rows[~changes]),
        hyperprior.since_break(len(rows))[changes],
        *hyperprior.parameters(),
        k,
        float(prior_df(k) + len(dummies)),
        len(rows),
    )


def _conjugate_sweep(layout: Layout, rows: Rows, model: Hierarchy) -> Sweep:
    def with_proposal(proposal: Proposal) -> Sweep:
        arrays, memo = ConjugateChain(rows, model, proposal), (1 + model.prior.size,)
        return Sweep.over(conjugate_loop, arrays, conjugate_chain.STATE, layout.shapes, memo=memo)

    sweep = with_proposal(proposal := layout.proposal or fit_proposal(model, rows.values))
    if layout.proposal or not (proposal.centres.size and len(layout.gaps)):
        return sweep
    # Interpolated gaps are too smooth, so fit again to a draw of them.
    rng, point = np.random.default_rng(0), layout.hyperprior.named(proposal.centres[0])
    point["missing"] = layout.gaps.guess
    for _ in range(_PILOT_SWEEPS):
        point = sweep.step(rng, point)
    return with_proposal(fit_proposal(model, completed(rows.values, rows.gaps, point["missing"])))


def sweep_from_graph(
    make: Callable[..., Sweep], layout: Layout, x: Array, y: Array, **groups: Any
) -> Sweep:
    """`var_sweep` or `volatile_sweep`, for the values that a graph holds now."""
    centring, terms = Centring(**groups.pop("centring")), Terms(**groups.pop("terms"))
    return make(layout, centring.rows(x, y), centring, terms, **groups)
