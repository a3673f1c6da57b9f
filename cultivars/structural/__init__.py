"""Structural analysis and scenarios, for any result that is a `protocols.VARDynamics`."""

from cultivars.structural.identified import Identifiable, SVARResult, TVPSVARResult
from cultivars.structural.scenario import ConditionalForecastResult, conditional_forecast
from cultivars.structural.schemes import Cholesky, LongRun, Proxy
from cultivars.structural.signs import SignRestrictions
from cultivars.structural.tables import tidy

__all__ = [
    "Cholesky",
    "ConditionalForecastResult",
    "Identifiable",
    "LongRun",
    "Proxy",
    "SVARResult",
    "SignRestrictions",
    "TVPSVARResult",
    "conditional_forecast",
    "tidy",
]
