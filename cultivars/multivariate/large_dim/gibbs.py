"""The Bayesian VAR with independent coefficients."""

from cultivars.bayes.priors import IndependentNormalWishartPrior
from cultivars.multivariate.result import VARResult
from cultivars.multivariate.sparsity import Sparsity
from cultivars.multivariate.wishart import WishartVAR


class GibbsBVARResult(VARResult, Sparsity):
    """The result of `GibbsBVAR.fit`."""


class GibbsBVAR(WishartVAR[GibbsBVARResult]):
    """A VAR whose coefficients each have their own prior variance, sampled equation by equation.

        y_t = B' x_t + e_t,    e_t ~ N(0, Σ),    B_ij ~ N(B₀_ij, V_ij),    Σ ~ IW(S, k + 2)

    The arguments are those of `VAR`; the default prior is `IndependentNormalWishartPrior()`. An
    adaptive prior such as `HorseshoePrior()` draws V too. Under a conjugate prior, this is `BVAR`.
    """

    result_type = GibbsBVARResult
    default_prior = IndependentNormalWishartPrior()
