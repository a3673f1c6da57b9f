"""Factor stochastic volatility."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cultivars.arguments import count, is_symbolic, numbers
from cultivars.bayes.priors import volatility as priors
from cultivars.bayes.states import StateResult
from cultivars.data.dates import date_labels
from cultivars.data.rounding import Rounding
from cultivars.exceptions import SpecificationError
from cultivars.forecast.densities import normal_log_densities, unit_log_density
from cultivars.kernels import factor_sv
from cultivars.kernels.sweep import Sweep
from cultivars.multivariate.covariances import VaryingCovariance
from cultivars.multivariate.labels import matched_columns, relabelled
from cultivars.protocols import Array, Draws, Tensor
from cultivars.sampling.definition import Dims
from cultivars.sampling.judging import Quantity
from cultivars.sampling.records import by_name
from cultivars.sampling.series import SeriesModel

if TYPE_CHECKING:
    from cultivars.graph.declaration import Declaration

_CONST_SD = 10.0
_SIGNED, _UNSIGNED = ("loadings", "factors"), ("h_factor", "phi_factor", "sigma_factor")


def _new_paths(draws: Draws, dates: int, rng: np.random.Generator, after: bool) -> Draws:
    """`draws`, with log variances that come `after` theirs, or else are stationary."""
    paths = {}
    for suffix in ("", "_factor"):
        phi, sigma = draws[f"phi{suffix}"], draws[f"sigma{suffix}"]
        normal = rng.standard_normal((len(phi), dates, phi.shape[1]))
        before = draws[f"h{suffix}"][:, -1] if after else None
        mu = draws.get(f"mu{suffix}", 0 * phi)
        paths[f"h{suffix}"] = priors.log_variances(mu, phi, sigma, normal, before)
    return {**draws, **paths}


def _series(draws: Draws, rng: np.random.Generator) -> Array:
    factors, errors = (rng.normal(0, np.exp(draws[name] / 2)) for name in ("h_factor", "h"))
    return draws["const"][:, None] + factors @ draws["loadings"].mT + errors


class FactorSVResult(VaryingCovariance, StateResult):
    """Draws of `loadings` (draws, k, factors), `factors`, and the log variances with their laws."""

    @property
    def loadings(self) -> pd.DataFrame:
        """The posterior mean, with a row a series."""
        return pd.DataFrame(self.loadings_draws.mean(0), list(self.names), self._coords["factor"])

    @property
    def n_zeros(self) -> int:
        """How many observations were taken as rounded."""
        return len(self.model.rounding)

    def _roots(self, draws: Draws, dates: slice) -> Array:
        own = np.exp(draws["h"][:, dates, None] / 2) * np.eye(len(self.names))
        return np.concatenate([self._common(draws, dates), own], axis=-1)

    def _common(self, draws: Draws, dates: slice) -> Array:
        return draws["loadings"][:, None] * np.exp(draws["h_factor"][:, dates, None] / 2)

    def _covariances(self, draws: Draws, dates: slice) -> Array:
        common, diagonal = self._common(draws, dates), range(len(self.names))
        covariances = common @ common.mT.copy()
        covariances[..., diagonal, diagonal] += np.exp(draws["h"][:, dates])
        return covariances

    def _volatility(self, dates: slice) -> Array:
        common = np.exp(self.h_factor_draws[:, dates]) @ self.loadings_draws.mT**2
        return np.sqrt(common + np.exp(self.h_draws[:, dates]))

    def _judged(self) -> dict[str, Quantity]:
        """The last date's covariance stands for the loadings, which depend on the labelling."""
        values = self._at(None).reshape(self.n_chains, -1, *[len(self.names)] * 2)
        return super()._judged() | {"covariance": Quantity.of(values, [self.names] * 2)}

    def _simulate(self, draws: Draws, steps: int, rng: np.random.Generator) -> Array:
        return _series(_new_paths(draws, steps, rng, after=True), rng)

    def _log_densities(
        self, draws: Draws, outcomes: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        covariances = self._covariances(_new_paths(draws, len(outcomes), rng, True), slice(None))
        errors = outcomes - draws["const"][:, None]
        return normal_log_densities(errors, np.linalg.cholesky(covariances))


class FactorSV(SeriesModel[FactorSVResult]):
    """Many series whose covariance changes through a few factors (Kastner et al. 2017).

        y_t = c + Λ f_t + e_t,    f_tj ~ N(0, exp h_factor_tj),    e_ti ~ N(0, exp h_ti)

    Each log variance is an AR(1) as in `SV`; the factors' have mean zero. No loading is fixed, so
    the order of the columns does not matter. The factors' signs and order are settled after
    sampling. With s_i the sd of series i: Λ_ij ~ N(0, s_i²), μ_i ~ N(log s_i², 10), and c_i is
    normal around `centre`, the sample mean, with sd 10 s_i.

    Args:
        scales, centre: s and the centre, one a series, in place of the data's.
        prior_phi, prior_sigma2, rounding: As in `SV`.
    """

    result_type = FactorSVResult
    unjudged = ("unrounded", "loadings", "factors", "h_factor", "h")

    def __init__(
        self,
        y: Any,
        *,
        n_factors: int,
        prior_phi: Sequence[Tensor] = (10, 3),
        prior_sigma2: Sequence[Tensor] = (0.5, 0.5),
        scales: Any = None,
        centre: Any = None,
        rounding: Any = None,
        names: Sequence[str] | None = None,
    ) -> None:
        self.n_factors = count("n_factors", n_factors)
        stated = {"prior_phi": prior_phi, "prior_sigma2": prior_sigma2, "scales": scales}
        super().__init__(y, names, n_factors=n_factors, centre=centre, rounding=rounding, **stated)
        if self.n_factors >= min(self.data.values.shape):
            raise SpecificationError(
                f"n_factors={n_factors} must be below the number of series and of rows, "
                f"{self.data.values.shape[::-1]}. Use fewer factors or, for one series, SV."
            )
        self.rounding = Rounding.of(
            self.data.values, by_name("rounding", rounding, self.names), True
        )

    @cached_property
    def terms(self) -> dict[str, Tensor]:
        """The prior's numbers for these data."""
        stated, values = self.settings, self.data.values
        terms = priors.dynamics_terms(stated["prior_phi"], stated["prior_sigma2"])
        for name, default, sign in (
            ("scales", values.std(0), "positive"),
            ("centre", values.mean(0), "any"),
        ):
            value = default if stated[name] is None else by_name(name, stated[name], self.names)
            terms[name] = numbers(name, value, len(self.names), sign=sign)
        if is_symbolic(scales := terms["scales"]):
            raise SpecificationError("scales must be plain numbers.")
        levels = {"mu_mean": 2 * np.log(scales), "mu_variance": priors.MU_VARIANCE}
        return terms | levels | {"const_variance": (_CONST_SD * scales) ** 2}

    @property
    def variables(self) -> Dims:
        variables: Dims = dict.fromkeys(("const", "mu", "phi", "sigma"), ("series",))
        variables |= {"loadings": ("series", "factor"), "h": ("time", "series")}
        variables |= dict.fromkeys(("phi_factor", "sigma_factor"), ("factor",))
        variables |= dict.fromkeys(("factors", "h_factor"), ("time", "factor"))
        return variables | ({"unrounded": ("zero",)} if len(self.rounding) else {})

    @property
    def notes(self) -> tuple[str, ...]:
        return self.rounding.notes

    def __repr__(self) -> str:
        rows, k = self.observed.shape
        return f"FactorSV({self.n_factors}) of {k} series on {rows} observations"

    def _labels(self) -> dict[str, Any]:
        dates, series = self.rounding.cells.T
        cells = zip(date_labels(self.index[dates]), series, strict=True)
        zeros = {"zero": [f"{date}, {self.names[j]}" for date, j in cells]} if len(dates) else {}
        factors = [f"f{j + 1}" for j in range(self.n_factors)]
        return {"series": self.names, "series_2": self.names, "factor": factors, **zeros}

    @cached_property
    def _rough(self) -> dict[str, Array]:
        """Principal components, shrunk so that they explain no series wholly."""
        values = self.data.values
        centred, sd = values - values.mean(axis=0), values.std(axis=0)
        factors = np.sqrt(len(values)) * np.linalg.svd(centred / sd, False)[0][:, : self.n_factors]
        loadings = 0.9 * centred.T @ factors / len(values)
        h, g = map(priors.rough_log_variances, (centred - factors @ loadings.T, factors))
        return {
            "const": values.mean(0),
            "loadings": loadings,
            "factors": factors,
            "h": h,
            "h_factor": g,
        }

    def _declare(self, graph: "Declaration", sampler: str) -> None:
        from cultivars.multivariate.volatile_graph import declare_factor_model

        declare_factor_model(
            graph, self, partial(factor_sweep, self.shapes, self.rounding), sampler
        )

    def _sweep(self) -> Sweep:
        return factor_sweep(self.shapes, self.rounding, self.data.values, self.terms)

    def _start(self, rng: np.random.Generator) -> dict[str, Any]:
        mu, phi, sigma = priors.start_parameters(self._rough["h"], rng)
        _, phi_factor, sigma_factor = priors.start_parameters(self._rough["h_factor"], rng)
        of_factors = {"phi_factor": phi_factor, "sigma_factor": sigma_factor}
        return self._rough | {"mu": mu, "phi": phi, "sigma": sigma} | of_factors

    def _identified(self, values: dict[str, Array]) -> dict[str, Array]:
        order, signs = matched_columns(values["loadings"] / self.data.values.std(axis=0)[:, None])
        signed = {name: relabelled(values[name], order, signs) for name in _SIGNED}
        return values | signed | {name: relabelled(values[name], order) for name in _UNSIGNED}

    def _draw_prior(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        terms, k, r = self.terms, len(self.names), self.n_factors
        draws = dict(
            zip(("mu", "phi", "sigma"), priors.draw_parameters(terms, (n, k), rng), strict=True)
        )
        _, phi, sigma = priors.draw_parameters(terms | {"mu_mean": 0}, (n, r), rng)
        draws |= {"phi_factor": phi, "sigma_factor": sigma}
        draws["const"] = rng.normal(terms["centre"], np.sqrt(terms["const_variance"]), (n, k))
        draws["loadings"] = rng.normal(0, terms["scales"][:, None], (n, k, r))
        draws |= _new_paths(draws, len(self.index), rng, after=False)
        return draws | {"factors": rng.normal(0, np.exp(draws["h_factor"] / 2))}

    def _replicate(self, draws: Draws, rng: np.random.Generator) -> Array:
        """With new paths, so that a check tests their dynamics too."""
        with np.errstate(over="ignore", invalid="ignore"):
            return _series(_new_paths(draws, len(self.index), rng, after=False), rng)

    def _log_likelihood(self, rows: Any, draws: Draws) -> Array:
        errors = self.observed[rows] - draws["const"][:, None]
        errors, h = errors - draws["factors"][:, rows] @ draws["loadings"].mT, draws["h"][:, rows]
        if "unrounded" in draws:
            errors += self.rounding.corrections(draws["unrounded"], self.observed.shape)[:, rows]
        return unit_log_density(np.vecdot(errors**2, np.exp(-h)), h.sum(-1) / 2, len(self.names))


def factor_sweep(
    shapes: Mapping[str, tuple[int, ...]], rounding: Rounding, y: Array, terms: Mapping[str, Any]
) -> Sweep:
    """The sweep from numbers, for the compiled loop and the PyMC step alike."""
    prior = priors.kernel_prior(terms)
    arrays = factor_sv.FactorArrays(
        (y - terms["centre"]).T.copy(),
        np.array(terms["centre"]),
        np.array(terms["const_variance"]),
        np.square(terms["scales"]),
        rounding.cells,
        rounding.bound,
        np.array(terms["mu_mean"]),
        prior,
        prior._replace(mu_variance=0.0),
    )
    return Sweep.over(factor_sv.factor_loop, arrays, factor_sv.STATE, shapes)
