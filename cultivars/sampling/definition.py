"""What a model states about itself. `Model` does the rest."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from cultivars.arguments import is_symbolic
from cultivars.data.dates import as_coordinate
from cultivars.kernels.sweep import Sweep
from cultivars.protocols import Array, Draws, Tensor
from cultivars.sampling.records import Saveable

if TYPE_CHECKING:
    from cultivars.graph.declaration import Declaration

type Dims = dict[str, tuple[str, ...]]


class Definition(Saveable, ABC):
    """A model's variables and data, its graph, its sweep and its simulators.

    Attributes:
        unjudged: The variables that `convergence()` and `summary()` leave out by default.
        observed_dims: The dimensions of the observed variable, `y`; the first runs over `index`.
        index: The labels of the rows that the likelihood scores.
        observed_names: The names of the series that it scores.
        terms: The prior's numbers by name, any of which may be a PyMC variable.
    """

    unjudged: ClassVar[tuple[str, ...]] = ()
    observed_dims: ClassVar[tuple[str, ...]]
    index: pd.Index
    observed_names: tuple[str, ...]
    terms: Any = MappingProxyType({})
    _nu: Any = None

    @property
    @abstractmethod
    def variables(self) -> Dims:
        """The parameters, each with its dimensions."""

    @abstractmethod
    def _labels(self) -> dict[str, Any]:
        """The labels of each dimension, that of `index` aside."""

    @abstractmethod
    def _data(self) -> dict[str, Array]:
        """The contents of the graph's `pm.Data` containers; `y_data` is what is scored."""

    @abstractmethod
    def _with_data(self, data: Mapping[str, Array]) -> Self:
        """The same model on other `_data` of the same shapes."""

    @abstractmethod
    def _declare(self, graph: "Declaration", sampler: str) -> None:
        """Write the graph, and claim the Gibbs blocks that `sampler` calls for."""

    @abstractmethod
    def _sweep(self) -> Sweep:
        """The compiled sweep over all of `variables`."""

    @abstractmethod
    def _start(self, rng: np.random.Generator) -> dict[str, Any]:
        """Where a chain of the sweep starts: near a data-based estimate, and dispersed."""

    @abstractmethod
    def _log_likelihood(self, rows: Any, draws: Draws) -> Array:
        """(draws, rows): the log density of each of `rows` at each draw of `variables`."""

    @abstractmethod
    def _draw_prior(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        """`n` draws of `variables` from a prior whose fields are numbers."""

    @abstractmethod
    def _replicate(self, draws: Draws, rng: np.random.Generator) -> Array:
        """(draws, rows, k): a data set like `observed` from each draw of `variables`."""

    @property
    def nu(self) -> Any:
        """The prior of ν if the errors are Student-t, and otherwise None."""
        return self._nu

    def _nu_terms(self) -> dict[str, Tensor]:
        return self.nu.terms() if self.nu else {}

    def _has_symbolic_prior(self) -> bool:
        """Whether the prior holds a PyMC variable."""
        return any(map(is_symbolic, (*self.terms.values(), *self._nu_terms().values())))

    def _prefers_nuts(self) -> bool:
        """Whether sampler="auto" means NUTS for the whole model."""
        return False

    def _identified(self, values: dict[str, Array]) -> dict[str, Array]:
        """Draws (chain, draw, ...) with whatever labels the posterior leaves free settled."""
        return values

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of a result should know of the model."""
        return ()

    @property
    def paths(self) -> tuple[str, ...]:
        """The variables that have a value at each date."""
        return tuple(name for name, dims in self.variables.items() if dims[:1] == ("time",))

    @property
    def coords(self) -> dict[str, Any]:
        """The labels of each dimension."""
        return {self.observed_dims[0]: as_coordinate(self.index), **self._labels()}

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of one draw of each parameter."""
        sizes = {dim: len(labels) for dim, labels in self._labels().items()}
        sizes[self.observed_dims[0]] = len(self.index)
        return {name: tuple(sizes[dim] for dim in dims) for name, dims in self.variables.items()}

    @property
    def size(self) -> int:
        """How many numbers one draw holds."""
        return sum(map(math.prod, self.shapes.values()))

    @property
    def observed(self) -> Array:
        """(rows, k) What the likelihood scores."""
        return self._data()["y_data"].reshape(len(self.index), len(self.observed_names))

    def _has_data(self, data: Mapping[str, Array]) -> bool:
        own = self._data()
        same = (np.array_equal(own[key], data[key], equal_nan=True) for key in own)
        return own.keys() == data.keys() and all(same)
