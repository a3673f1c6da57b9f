"""A VAR's sweep from numbers, for the compiled loop and the PyMC step alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cultivars.bayes.priors.composition import Terms
from cultivars.kernels import conjugate_chain, equation_chain
from cultivars.kernels.conjugate_chain import ConjugateChain, conjugate_loop
from cultivars.kernels.equation import CoefficientPrior
from cultivars.kernels.equation_chain import EquationChain, equation_loop
from cultivars.kernels.gaps import completed
from cultivars.kernels.hyper import Hierarchy, Proposal
from cultivars.kernels.linalg import triangular_factor
from cultivars.kernels.rows import Rows
from cultivars.kernels.shrinkage import Shrinkage
from cultivars.kernels.sweep import Sweep
from cultivars.kernels.tails import tail_prior
from cultivars.multivariate.design import Centring
from cultivars.multivariate.gaps import MissingCells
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
        hyperprior, of_data = replace(self.hyperprior, break_row=None), ("missing", "nu", "break")
        shapes = {name: s for name, s in self.shapes.items() if not name.startswith(of_data)}
        gaps = MissingCells.of(np.empty((0, 0)), self.gaps.order)
        return Layout(shapes, self.lags, gaps, hyperprior, self.shrinkage)

    def state(self, names: tuple[str, ...], **hidden: tuple[int, ...]) -> dict[str, Any]:
        """The `shapes` and `hidden` of a sweep over `names`."""
        shapes = {name: (hidden | dict(self.shapes)).get(name, (0,)) for name in names}
        return {"shapes": shapes, "hidden": hidden.keys() - self.shapes.keys()}


def var_sweep(
    layout: Layout,
    rows: Array,
    centring: Centring,
    terms: Terms,
    nu: Mapping[str, Any],
    shrinkage: Mapping[str, Any],
) -> Sweep:
    """The sweep for centred `rows` [X, Y]. `nu` and `shrinkage` hold those priors' numbers."""
    if len(layout.shapes) == 2 and layout.shrinkage is None:
        return fixed_sweep(triangular_factor(rows), len(rows), terms, centring)
    (m, k), dummies = terms.mean.shape, centring.rows(terms.dummy_x, terms.dummy_y)
    changes = layout.gaps.touched(len(rows)) | (layout.hyperprior.since_break(len(rows)) >= 0)
    changes |= "nu" in layout.shapes
    df = prior_df(k) + len(dummies)
    changing = Rows(
        np.ascontiguousarray(rows[changes]),
        np.array(centring.origin),
        np.array(centring.level),
        layout.gaps.among(changes, layout.lags.start, m, centring.level),
        tail_prior(len(rows), k * (df + m * terms.conjugate) / 2, np.nan, **nu, k=k),
    )
    if terms.conjugate:
        model = _hierarchy(layout.hyperprior, rows, changes, dummies, terms, centring)
        return _conjugate_sweep(layout, changing, model)
    scale = np.hstack([np.zeros((k, m)), np.diag(terms.scales)])
    fixed = triangular_factor(np.vstack([scale, dummies, rows[~changes]]))
    prior = coefficient_prior(layout, terms, shrinkage)
    arrays = EquationChain(changing, prior, fixed, fixed.T @ fixed, float(df + len(rows)))
    state = layout.state(equation_chain.STATE, local_scale=(prior.n_shrunk, k))
    return Sweep(equation_loop, arrays, **state)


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
    state = layout.state(conjugate_chain.STATE, memo=(1 + model.prior.size,))

    def with_proposal(proposal: Proposal) -> Sweep:
        return Sweep(conjugate_loop, ConjugateChain(rows, model, proposal), **state)

    sweep = with_proposal(proposal := layout.proposal or fit_proposal(model, rows.values))
    if layout.proposal or not (len(proposal.centre) and len(layout.gaps)):
        return sweep
    # Interpolated gaps are too smooth, so fit again to a draw of them.
    rng, point = np.random.default_rng(0), layout.hyperprior.named(proposal.centre)
    point["missing"] = layout.gaps.guess
    for _ in range(_PILOT_SWEEPS):
        point = sweep.step(rng, point)
    return with_proposal(fit_proposal(model, completed(rows.values, rows.gaps, point["missing"])))


def sweep_from_graph(layout: Layout, x: Array, y: Array, **inputs: Array) -> Sweep:
    """`var_sweep` for the values that a graph holds now, named as "nu.shape" and so on."""

    def group(prefix: str) -> dict[str, Array]:
        return {n.removeprefix(prefix): v for n, v in inputs.items() if n.startswith(prefix)}

    centring, terms = Centring(**group("centring.")), Terms(**group("terms."))
    return var_sweep(
        layout, centring.rows(x, y), centring, terms, group("nu."), group("shrinkage.")
    )
