"""Geweke's (2004) test: parameters and data drawn from the prior stay so after sweeps.

Replications are independent, so each statistic is compared with fresh draws from the fully stated
prior by a two-sample Kolmogorov-Smirnov test, which sees a wrong location, scale or shape.
"""

from dataclasses import replace

import numpy as np
from cases import over_cases
from montecarlo import FALSE_ALARM
from scipy import stats

REPLICATIONS, REFERENCE, SWEEPS = 2500, 10_000, 10


def statistics(world, theta, y):
    """The parameters, and functions that tie them to the data."""
    errors = world.standardised_errors(theta, y)
    tied = [*errors.mean(axis=0), np.sum(errors**2), np.abs(errors).max(), errors.prod(1).sum()]
    return np.concatenate([*(np.ravel(theta[name]) for name in sorted(theta)), tied])


def joint_draw(world, rng):
    """Wild data are drawn again. A rule on the data alone leaves each posterior as it is."""
    while True:
        theta = world.draw_prior(rng)
        if np.nanmax(np.abs(y := world.simulate(rng, theta))) < 1e4:
            return theta, y


def run(world, bug=None):
    """The smallest p-value, corrected for the number of statistics; the share that moved."""
    rng = np.random.default_rng(0)
    reference = np.array([statistics(world, *joint_draw(world, rng)) for _ in range(REFERENCE)])
    swept, moved = [], []
    for _ in range(REPLICATIONS):
        theta, y = first, _ = joint_draw(world, rng)
        sweep = world.model(y)._sweep()
        sweep = replace(sweep, arrays=bug(sweep.arrays)) if bug else sweep
        theta = sweep.step(rng, theta, SWEEPS)
        swept.append(statistics(world, theta, y))
        moved.append(swept[-1] != statistics(world, first, y))
    varying = np.ptp(reference, axis=0) > 0
    pvalues = stats.ks_2samp(np.array(swept), reference, method="asymp").pvalue
    return pvalues.min() * len(pvalues), np.mean(moved, axis=0)[varying].min()


@over_cases(lambda case: case.world)
def test_the_sweep_keeps_the_joint_distribution(case):
    pvalue, moved = run(case.world)
    assert pvalue > FALSE_ALARM
    assert moved > 0.4  # a sweep that did nothing would keep it too


@over_cases(lambda case: case.planted_bug)
def test_a_planted_bug_is_caught(case):
    assert run(case.world, case.planted_bug)[0] < FALSE_ALARM
