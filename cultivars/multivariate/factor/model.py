"""The factor model: its prior, its variables and its starting values."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cultivars.arguments import count, is_symbolic, numbers
from cultivars.bayes.priors import volatility as priors
from cultivars.data.rounding import Rounding
from cultivars.exceptions import SpecificationError
from cultivars.forecast.densities import unit_log_density
from cultivars.kernels.sweep import Sweep
from cultivars.multivariate.factor.result import FactorSVResult
from cultivars.multivariate.factor.simulation import new_paths, new_series
from cultivars.multivariate.factor.sweep import factor_sweep
from cultivars.multivariate.relabelling import matched_columns, relabelled
from cultivars.protocols import Array, Draws, Tensor
from cultivars.sampling.definition import Dims
from cultivars.sampling.records import by_name
from cultivars.sampling.series import SeriesModel

if TYPE_CHECKING:
    from cultivars.graph.declaration import Declaration

_CONST_SD = 10.0
_SIGNED, _UNSIGNED = ("loadings", "factors"), ("h_factor", "phi_factor", "sigma_factor")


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
        terms = priors.dynamics_terms(stated)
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
        zeros = {"zero": self.data.cell_labels(*self.rounding.cells.T)} if self.rounding else {}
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
        from cultivars.multivariate.factor.graph import declare_factor_model

        declare_factor_model(graph, self, sampler)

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
        mu, phi, sigma = priors.draw_parameters(terms, (n, k), rng)
        draws = {"mu": mu, "phi": phi, "sigma": sigma}
        _, phi, sigma = priors.draw_parameters(terms | {"mu_mean": 0}, (n, r), rng)
        draws |= {"phi_factor": phi, "sigma_factor": sigma}
        draws["const"] = rng.normal(terms["centre"], np.sqrt(terms["const_variance"]), (n, k))
        draws["loadings"] = rng.normal(0, terms["scales"][:, None], (n, k, r))
        draws |= new_paths(draws, len(self.index), rng, after=False)
        return draws | {"factors": rng.normal(0, np.exp(draws["h_factor"] / 2))}

    def _replicate(self, draws: Draws, rng: np.random.Generator) -> Array:
        """With new paths, so that a check tests their dynamics too."""
        with np.errstate(over="ignore", invalid="ignore"):
            return new_series(new_paths(draws, len(self.index), rng, after=False), rng)

    def _log_likelihood(self, rows: Any, draws: Draws) -> Array:
        errors = self.observed[rows] - draws["const"][:, None]
        errors, h = errors - draws["factors"][:, rows] @ draws["loadings"].mT, draws["h"][:, rows]
        if "unrounded" in draws:
            errors += self.rounding.corrections(draws["unrounded"], self.observed.shape)[:, rows]
        return unit_log_density(np.vecdot(errors**2, np.exp(-h)), h.sum(-1) / 2, len(self.names))
