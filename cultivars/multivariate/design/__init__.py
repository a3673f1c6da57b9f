"""A VAR's data: its regressors, its gaps, and what its prior is told."""

from cultivars.multivariate.design.centring import Centring
from cultivars.multivariate.design.matrices import Design, regressor_matrix

__all__ = ["Centring", "Design", "regressor_matrix"]
