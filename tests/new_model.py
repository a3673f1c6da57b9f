"""A whole model in one module, as docs/architecture.md describes it."""

import numpy as np

from cultivars.forecast.densities import unit_log_density
from cultivars.kernels.compiler import kernel
from cultivars.kernels.sweep import Sweep, repeat
from cultivars.sampling.result import Result
from cultivars.sampling.series import SeriesModel


@kernel
def transition(rng, state, y):
    (mu, tau), n = state, len(y) + 1  # the prior counts as one more row, at zero
    mu[0] = rng.normal(y.sum() / n, 1 / np.sqrt(n * tau[0]))
    tau[0] = rng.gamma(3 + n / 2, 1 / (2 + (np.sum((y - mu[0]) ** 2) + mu[0] ** 2) / 2))


@kernel
def loop(rng, state, y, out, span):
    repeat(transition, rng, state, y, out, span)


class Level(SeriesModel[Result]):
    """y_t ~ N(μ, 1/τ), with μ ~ N(0, 1/τ) and τ ~ Gamma(3, 2)."""

    result_type, observed_dims = Result, ("time",)

    @property
    def variables(self):
        return {"mu": (), "tau": ()}

    def _declare(self, graph, sampler):
        import pymc as pm

        tau, y = pm.Gamma("tau", 3, 2), graph.data("y_data", self.observed[:, 0], "time")
        pm.Normal("y", pm.Normal("mu", 0, tau=tau), tau=tau, observed=y, dims=graph.dims("time"))

    def _sweep(self):
        return Sweep(loop, self.observed[:, 0].copy(), self.shapes)

    def _start(self, rng):
        return {"tau": rng.uniform(0.5, 2) / self.observed.var()}

    def _draw_prior(self, n, rng):
        tau = rng.gamma(3, 1 / 2, n)
        return {"mu": rng.normal(0, tau**-0.5), "tau": tau}

    def _replicate(self, draws, rng):
        errors = rng.standard_normal((len(draws["mu"]), *self.observed.shape))
        return draws["mu"][:, None, None] + errors / np.sqrt(draws["tau"])[:, None, None]

    def _log_likelihood(self, rows, draws):
        mu, tau = draws["mu"][:, None], draws["tau"][:, None]
        return unit_log_density(tau * (self.observed[rows, 0] - mu) ** 2, -np.log(tau) / 2, 1)
