"""The conjugate Bayesian VAR."""

from cultivars.bayes.priors import NormalInverseWishartPrior
from cultivars.multivariate.result import VARResult
from cultivars.multivariate.var import GaussianVAR


class BVARResult(VARResult):
    """The result of `BVAR.fit`."""


class BVAR(GaussianVAR[BVARResult]):
    """The conjugate VAR, with exact draws and analytic evidence (Kadiyala and Karlsson 1997).

        y_t = B' x_t + e_t,    e_t ~ N(0, Σ),    vec B | Σ ~ N(vec B₀, Σ ⊗ Ω),    Σ ~ IW(S, k + 2)

    The arguments are those of `GaussianVAR`; the default prior is `NormalInverseWishartPrior()`.
    """

    result_type = BVARResult
    default_prior = NormalInverseWishartPrior()
    conjugate_only = True
