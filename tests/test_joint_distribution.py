"""Geweke's (2004) test: parameters and data drawn from the prior stay so after sweeps.

Replications are independent, so each statistic is compared with fresh draws from the fully stated
prior by a two-sample Kolmogorov-Smirnov test, which sees a wrong location, scale or shape.
"""

from copy import deepcopy
from dataclasses import replace
from functools import cache

import numpy as np
from cases import example, joint_draw, over_cases
from drift_worlds import DriftWorld
from montecarlo import FALSE_ALARM
from scipy import stats
from stale import stale_indicators

REPLICATIONS, REFERENCE, SWEEPS = 2500, 10_000, 10


def statistics(world, theta, y):
    """The parameters, and functions that tie them to the data."""
    errors = world.standardised_errors(theta, y)
    tied = [*errors.mean(axis=0), np.sum(errors**2), np.abs(errors).max(), errors.prod(1).sum()]
    names = sorted(theta.keys() - {"unrounded"})  # whose number varies; the errors include them
    return np.concatenate([*(np.ravel(theta[name]) for name in names), tied])


@cache
def prior_statistics(world):
    """Draws of them from the prior, and the generator that is left."""
    rng = np.random.default_rng(0)
    return np.array([statistics(world, *joint_draw(world, rng)) for _ in range(REFERENCE)]), rng


def run(world, plant=None):
    """The smallest p-value, corrected for the number of statistics; the share that moved."""
    reference, rng = deepcopy(prior_statistics(world))
    swept, moved = [], []
    for _ in range(REPLICATIONS):
        theta, y = first, _ = joint_draw(world, rng)
        sweep = world.model(y)._sweep()
        sweep = plant(sweep) if plant else sweep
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
    def plant(sweep):
        return replace(sweep, arrays=case.planted_bug(sweep.arrays))

    assert run(case.world, plant)[0] < FALSE_ALARM


@over_cases(
    lambda case: case.name in ("SV", "UCSV", "BVARSV", "FactorSV", "TVPVARSV"),
    slow=lambda case: case.family in ("factor", "drifting"),
)
def test_stale_indicators_are_caught(case):
    example(case).fit(2, seed=0)  # compiles the sweep before any of it is replaced
    with stale_indicators() as plant:
        assert run(case.world, plant)[0] < FALSE_ALARM


def test_learned_amounts_of_drift_keep_it_too():
    assert run(DriftWorld(2, volatile=True, learned=True))[0] > FALSE_ALARM
