"""A VAR that specifies itself: `tuning` sets the prior, and `holdout` scores the `candidates`."""

from cultivars.multivariate.auto.choice import AutoBVARChoice
from cultivars.multivariate.auto.model import AutoBVAR
from cultivars.multivariate.auto.result import AutoBVARResult

__all__ = ["AutoBVAR", "AutoBVARChoice", "AutoBVARResult"]
