"""DSGE models, solved by perturbation and estimated by their likelihood."""

from cultivars.dsge.model import PerturbationDSGE
from cultivars.dsge.priors import root_inverse_gamma
from cultivars.dsge.result import PerturbationDSGEPosterior
from cultivars.dsge.solution import Solution

__all__ = ["PerturbationDSGE", "PerturbationDSGEPosterior", "Solution", "root_inverse_gamma"]
