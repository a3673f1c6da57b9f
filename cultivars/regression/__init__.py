"""Linear regression with Student-t or normal errors."""

from cultivars.regression.calls import (
    log_lik_normal,
    log_lik_t,
    normal_gibbs,
    posterior_summary,
    student_t_gibbs,
)
from cultivars.regression.figures import plot_nu_panel, plot_weight_heatmap
from cultivars.regression.normal import NormalRegression, NormalRegressionResult
from cultivars.regression.student import StudentTRegression, StudentTRegressionResult

__all__ = [
    "NormalRegression",
    "NormalRegressionResult",
    "StudentTRegression",
    "StudentTRegressionResult",
    "log_lik_normal",
    "log_lik_t",
    "normal_gibbs",
    "plot_nu_panel",
    "plot_weight_heatmap",
    "posterior_summary",
    "student_t_gibbs",
]
