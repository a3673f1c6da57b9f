"""The Bayesian VAR with independent coefficients."""

from cultivars.bayes.priors import IndependentNormalWishartPrior
from cultivars.multivariate.result import VARResult
from cultivars.multivariate.var import GaussianVAR


class GibbsBVARResult(VARResult):
    """The result of `GibbsBVAR.fit`."""


class GibbsBVAR(GaussianVAR[GibbsBVARResult]):
    """A VAR whose coefficients each have their own prior variance, sampled equation by equation.

        y_t = B' x_t + e_t,    e_t ~ N(0, Σ),    B_ij ~ N(B₀_ij, V_ij),    Σ ~ IW(S, k + 2)

    The arguments are those of `GaussianVAR`; the default prior is
    `IndependentNormalWishartPrior()`. Under a conjugate prior the draws are exact, as in `BVAR`.
    """

    result_type = GibbsBVARResult
    default_prior = IndependentNormalWishartPrior()
