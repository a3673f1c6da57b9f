"""A functional interface to the regressions under the reference prior: arrays in, arrays out."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cultivars.arguments import generator, numbers, require_memory
from cultivars.bayes.priors import NuGrid
from cultivars.data.table import as_table
from cultivars.exceptions import DataError
from cultivars.protocols import Array, Seed
from cultivars.regression.estimates import t_log_density
from cultivars.regression.normal import NormalRegression, normal_log_density
from cultivars.regression.student import StudentTRegression


def student_t_gibbs(
    y: Any,
    X: Any,
    R: int = 15_000,
    burn: int | None = None,
    seed: Seed = None,
    nprint: int = 0,
    nu_grid: Sequence[float] = range(2, 41),
) -> dict[str, Array]:
    """Draws of "beta", "sigma2", "nu" and the weights "lam", with ν uniform on `nu_grid`.

    `R` iterations include `burn`, by default a quarter of them. A non-zero `nprint` shows progress.
    """
    model, rng = StudentTRegression(y, X, nu=NuGrid(nu_grid)), generator(seed)
    fit = model.fit(R, n_burn=burn, seed=rng, progress=bool(nprint))
    require_memory(3 * fit.n_kept * fit.nobs, "lam", "Use StudentTRegression, which keeps none.")
    nu, squares = fit.nu_draws[:, None], model._squared_errors(slice(None), fit.beta_draws)
    lam = rng.gamma((nu + 1) / 2, 2 / (nu + squares / fit.sigma2_draws[:, None]))
    return {name: draws.copy() for name, draws in fit._parameters.items()} | {"lam": lam}


def normal_gibbs(
    y: Any, X: Any, R: int = 15_000, burn: int | None = None, seed: Seed = None, nprint: int = 0
) -> dict[str, Array]:
    """Draws of "beta" and "sigma2" under normal errors, as many as `student_t_gibbs` keeps."""
    model, n_burn = NormalRegression(y, X), R // 4 if burn is None else burn
    fit = model.fit(R, n_burn=n_burn, seed=seed, progress=bool(nprint))
    return {name: draws.copy() for name, draws in fit._parameters.items()}


def posterior_summary(
    draws: Any, names: Sequence[str] | None = None, true_vals: Sequence[float] | None = None
) -> pd.DataFrame:
    """The mean, sd and central 95% interval of each column, and whether it covers `true_vals`."""
    frame = as_table(draws, "draws", names=names).to_frame()
    table = pd.DataFrame(
        {
            "mean": frame.mean(),
            "sd": frame.std(),
            "q025": frame.quantile(0.025),
            "q975": frame.quantile(0.975),
        }
    )
    if true_vals is not None:
        table["true"] = numbers("true_vals", true_vals, len(table))
        table["covered"] = table["true"].between(table.q025, table.q975)
    return table


def log_lik_t(y: Any, X: Any, beta: Any, sigma2: Any, nu: Any) -> tuple[float, float]:
    """The mean and sd, over draws, of the log likelihood under t errors."""
    return _log_likelihood(t_log_density, y, X, beta, sigma2=sigma2, nu=nu)


def log_lik_normal(y: Any, X: Any, beta: Any, sigma2: Any) -> tuple[float, float]:
    """The mean and sd, over draws, of the log likelihood under normal errors."""
    return _log_likelihood(normal_log_density, y, X, beta, sigma2=sigma2)


def _log_likelihood(
    density: Callable[..., Array], y: Any, X: Any, beta: Any, **scalars: Any
) -> tuple[float, float]:
    response, x = as_table(y, "y").values, as_table(X, "X").values
    betas = as_table(beta, "beta").values
    if response.shape != (len(x), 1) or betas.shape[1] != x.shape[1]:
        raise DataError(
            f"y, X and beta must have shapes (n,), (n, m) and (draws, m), not {np.shape(y)}, "
            f"{x.shape} and {betas.shape}."
        )
    columns = [numbers(name, v, len(betas), sign="positive") for name, v in scalars.items()]
    totals = np.zeros(len(betas))
    for rows in np.array_split(np.arange(len(x)), len(x) // 256 + 1):
        totals += density((response[rows] - x[rows] @ betas.T) ** 2, *columns).sum(axis=0)
    return float(totals.mean()), float(totals.std())
