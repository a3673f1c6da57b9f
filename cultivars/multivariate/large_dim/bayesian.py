"""The conjugate Bayesian VAR."""

from cultivars.multivariate.conjugate import ConjugateVAR
from cultivars.multivariate.result import VARResult


class BVARResult(VARResult):
    """The result of `BVAR.fit`."""


class BVAR(ConjugateVAR[BVARResult]):
    """The conjugate VAR, with exact draws and analytic evidence (Kadiyala and Karlsson 1997).

        y_t = B' x_t + e_t,    e_t ~ N(0, Σ),    vec B | Σ ~ N(vec B₀, Σ ⊗ Ω),    Σ ~ IW(S, k + 2)

    The arguments are those of `ConjugateVAR`; the default prior is `NormalInverseWishartPrior()`.
    With missing values or a volatility break, the draws are a Markov chain.
    """

    result_type = BVARResult
