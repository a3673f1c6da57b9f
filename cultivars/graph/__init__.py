"""PyMC distributions, transforms and the `Gibbs` step. Importing any of them registers the step."""

from cultivars.graph.step import Gibbs

__all__ = ["Gibbs"]
