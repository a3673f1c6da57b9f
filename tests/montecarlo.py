"""Comparisons whose tolerance comes from Monte Carlo error and the number of comparisons."""

import numpy as np
from arviz_stats.base import array_stats
from scipy import stats

FALSE_ALARM = 1e-4


def critical_z(comparisons):
    """The bound that all of so many standard normal scores stay under, but for a false alarm."""
    return stats.norm.isf(FALSE_ALARM / 2 / comparisons)


def mean_and_error(draws):
    """The mean of draws shaped (chain, draw, ...), and its Monte Carlo standard error."""
    draws = np.asarray(draws, dtype=float)
    scale = draws.std(axis=(0, 1)) + (np.ptp(draws, axis=(0, 1)) == 0)
    error = array_stats.mcse(draws / scale, chain_axis=0, draw_axis=1) * scale
    return draws.mean(axis=(0, 1)), error


def assert_mean(draws, expected, error=0.0):
    """The mean of `draws` (chain, draw, ...) is `expected`, itself known to within `error`."""
    mean, own = mean_and_error(draws)
    z = np.abs(mean - expected) / (np.hypot(own, error) + 1e-13 * np.abs(expected))
    assert np.max(z) < critical_z(z.size), f"mean {mean}, expected {expected}, z {z}"


def assert_moments(draws, mean, sd, error=0.0):
    assert_mean(draws, mean, error)
    assert_mean((np.asarray(draws) - mean) ** 2, np.square(sd), 2 * np.asarray(sd) * error)


def assert_same_moments(first, second):
    """Two sets of draws agree in their means and their spreads."""
    centre, error = mean_and_error(second)
    assert_mean(first, centre, error)
    assert_mean(np.abs(first - centre), *mean_and_error(np.abs(second - centre)))


def assert_constant(differences):
    assert np.ptp(differences, axis=0).max() < 1e-7


def chains(result, name):
    return result.idata["posterior"][name].to_numpy()
