"""Between the data as given, and the centred data that priors and sweeps work with."""

from dataclasses import dataclass

import numpy as np

from cultivars.protocols import Array


@dataclass(frozen=True, eq=False)
class Centring:
    """Regressors measured from `origin` (m,) and series from `level` (k,), through the constant."""

    origin: Array
    level: Array

    def rows(self, x: Array, y: Array) -> Array:
        """Centred [X, Y], for observations and dummy rows alike."""
        return np.hstack([x, y]) - x[:, :1] * np.concatenate([self.origin, self.level])

    def coefficients(self, beta: Array) -> Array:
        """Draws of B for centred data, from those for the data as given."""
        centred = np.array(beta)
        centred[:, 0] += self.origin @ beta - self.level
        return centred

    def uncentred(self, centred: Array) -> Array:
        """Undo `coefficients`, for any stack of B."""
        basis, offset = self.undoing()
        return offset + basis @ centred

    def undoing(self) -> tuple[Array, Array]:
        """(basis, offset), such that B for the data as given is offset + basis @ B centred."""
        basis, offset = np.eye(len(self.origin)), np.zeros((len(self.origin), len(self.level)))
        basis[0] -= self.origin
        offset[0] = self.level
        return basis, offset
