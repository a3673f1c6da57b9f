"""Geweke's (2004) test: parameters and data drawn from the prior stay so after sweeps.

Replications are independent, so each statistic is compared with fresh draws from the fully stated
prior by a two-sample Kolmogorov-Smirnov test, which sees a wrong location, scale or shape.
It is also compared with its own value before the sweeps, which sees smaller shifts.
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

REPLICATIONS, REFERENCE, SWEEPS = 2500, 4000, 10


def statistics(world, theta, y):
    """The parameters, and functions that tie them to the data."""
    errors = world.standardised_errors(theta, y)
    sizes = np.sum(errors**2, axis=1)
    tied = [*errors.mean(0), sizes.sum(), sizes.max(), np.log(sizes).sum(), errors.prod(1).sum()]
    names = sorted(theta.keys() - {"unrounded"})  # whose number varies; the errors include them
    return np.concatenate([*(np.ravel(theta[name]) for name in names), tied])


@cache
def prior_statistics(world):
    """Draws of them from the prior, and the generator that is left."""
    rng = np.random.default_rng(0)
    return np.array([statistics(world, *joint_draw(world, rng)) for _ in range(REFERENCE)]), rng


def run(world, plant=None, replications=REPLICATIONS):
    """The smallest p-value, corrected for the number of statistics; the share that moved."""
    reference, rng = deepcopy(prior_statistics(world))
    pairs = []
    for _ in range(replications):
        theta, y = joint_draw(world, rng)
        sweep = world.model(y)._sweep()
        sweep = plant(sweep) if plant else sweep
        pairs.append([statistics(world, at, y) for at in (theta, sweep.step(rng, theta, SWEEPS))])
    varying = np.ptp(reference, axis=0) > 0
    pairs = np.array(pairs)[..., varying]
    shapes = stats.ks_2samp(pairs[:, 1], reference[:, varying], method="asymp").pvalue
    pvalues = np.concatenate([shapes, *paired_pvalues(pairs)])
    return pvalues.min() * len(pvalues), np.mean(pairs[:, 0] != pairs[:, 1], axis=0).min()


def paired_pvalues(pairs):
    """That the sweeps moved no statistic up or down in rank, nor towards or from the middle."""
    ranks = stats.rankdata(pairs.reshape(-1, pairs.shape[2]), axis=0).reshape(pairs.shape)
    for score in (ranks, np.abs(ranks - ranks.mean())):
        yield stats.ttest_rel(score[:, 0], score[:, 1]).pvalue


def is_caught(world, plant):
    """A first look settles it for most bugs."""
    return any(run(world, plant, n)[0] < FALSE_ALARM for n in (400, REPLICATIONS))


@over_cases(lambda case: case.world)
def test_the_sweep_keeps_the_joint_distribution(case):
    pvalue, moved = run(case.world)
    assert pvalue > FALSE_ALARM
    assert moved > 0.4  # a sweep that did nothing would keep it too


@over_cases(lambda case: case.planted_bug)
def test_a_planted_bug_is_caught(case):
    def plant(sweep):
        return replace(sweep, arrays=case.planted_bug(sweep.arrays))

    assert is_caught(case.world, plant)


@over_cases(lambda case: case.name in ("SV", "UCSV", "BVARSV", "FactorSV", "TVPVARSV"))
def test_stale_indicators_are_caught(case):
    example(case).fit(2, seed=0)  # compiles the sweep before any of it is replaced
    with stale_indicators() as plant:
        assert is_caught(case.world, plant)


def test_learned_amounts_of_drift_keep_it_too():
    assert run(DriftWorld(2, volatile=True, learned=True))[0] > FALSE_ALARM
