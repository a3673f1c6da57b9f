"""Changes to the data that must change nothing else, drawn at random for every model."""

import zlib
from dataclasses import dataclass

import numpy as np
from cases import over_cases
from montecarlo import assert_same_moments
from samples import correlated_series, quarterly

import cultivars as cv

K = 3
DATA = quarterly(correlated_series(K))


@dataclass(frozen=True)
class Change:
    """Column j becomes units[j] · (column + shifts[j]), and the columns are put in `order`."""

    units: np.ndarray
    shifts: np.ndarray
    order: np.ndarray

    @classmethod
    def draw(cls, case, rng):
        units, shifts = (
            10 ** rng.uniform(-20, 20, K),
            10 ** rng.uniform(1, 4, K) * rng.choice([-1, 1], K),
        )
        first = int(case.family in ("one", "regression"))  # that column is the one to explain
        order = np.r_[:first, np.roll(np.arange(first, K), rng.integers(1, K - first))]
        return cls(units, shifts * case.shifts, order if case.permutes else np.arange(K))

    def predictions(self, case, path):
        """From a fit to the changed data that was saved and loaded, in the original terms."""
        data = ((DATA + self.shifts) * self.units).iloc[:, self.order]
        case.make(data, 2).fit(3000, n_chains=2, sampler="gibbs", seed=0).save(path)
        fit = cv.load(path)
        if case.time_series:
            columns = [DATA.columns.get_loc(name) for name in fit.names]
            paths = fit.forecast_paths(2, seed=1) / self.units[columns] - self.shifts[columns]
            paths = paths[..., np.argsort(columns)] - DATA.mean().to_numpy()[: len(columns)]
        else:
            paths = fit.predictive_paths(seed=1)[:, :3] / self.units[0] - self.shifts[0]
        return np.arcsinh(paths.reshape(2, -1, *paths.shape[1:]))


@over_cases()
def test_units_shifts_column_order_and_saving_leave_the_predictions(case, tmp_path):
    rng, path = np.random.default_rng(zlib.crc32(case.name.encode())), tmp_path / "fit.nc"
    plain = Change(np.ones(K), np.zeros(K), np.arange(K)).predictions(case, path)
    for _ in range(2):
        assert_same_moments(Change.draw(case, rng).predictions(case, path), plain)
