"""The errors and warnings that cultivars raises."""

import warnings
from pathlib import Path


class CultivarsError(Exception):
    """Base of every cultivars error."""


class SpecificationError(CultivarsError, ValueError):
    """A choice of model, prior or setting that cannot be honoured."""


class DataError(CultivarsError, ValueError):
    """Data or a file that cannot be used as given."""


class NumericalError(CultivarsError):
    """A computation that broke down in floating point."""


class SolutionError(SpecificationError):
    """A DSGE model that has no unique stable solution at these parameters."""


class SteadyStateError(SolutionError):
    """The steady state is wrong, or none was found."""


class IndeterminacyError(SolutionError):
    """There are many stable solutions."""


class NoStableSolutionError(SolutionError):
    """Every solution explodes."""


class CultivarsWarning(UserWarning):
    """Base of every cultivars warning."""


class ConvergenceWarning(CultivarsWarning):
    """The draws may not represent the posterior."""


class ExtremeDatesWarning(CultivarsWarning):
    """A few dates dominate a fit that takes the errors to be normal."""


class IdentificationWarning(CultivarsWarning):
    """The likelihood does not depend on a parameter, or cannot tell two apart."""


class HandoverWarning(CultivarsWarning):
    """An extension broke a Gibbs block's conjugacy, so NUTS samples its variables."""


def warn(message: str, category: type[CultivarsWarning] = CultivarsWarning) -> None:
    """Warn from the first caller outside this package."""
    warnings.warn(message, category, stacklevel=2, skip_file_prefixes=(str(Path(__file__).parent),))
