"""The sweep of a VAR that is conjugate once its hyperparameters, weights and gaps are given."""

import math
from typing import NamedTuple

import numpy as np

from cultivars.kernels.compiler import inlined, kernel
from cultivars.kernels.conjugate import draw_from_factor
from cultivars.kernels.gaps import completed
from cultivars.kernels.hyper import (
    Hierarchy,
    log_posterior,
    set_break_weights,
    set_prior_factor,
)
from cultivars.kernels.proposal import Proposal, propose
from cultivars.kernels.rows import Rows, draw_t_weights, redraw_missing, shift_constant, shock_map
from cultivars.kernels.sweep import State, Stretch, repeat
from cultivars.protocols import Array

_HYPERPARAMETERS = ("tightness", "soc", "dio", "break_scale", "break_decay")
STATE = ("beta", "sigma", "missing", "nu", "memo", *_HYPERPARAMETERS)
"""`memo` holds the last factor and log density, which serve again if the rows cannot change."""

_FIRST_HYPER, _BREAK_SCALE, _BREAK_DECAY = 5, 8, 9


class ConjugateChain(NamedTuple):
    rows: Rows
    model: Hierarchy
    proposal: Proposal


@kernel
def to_theta(state: State, size: int) -> Array:
    """The state's hyperparameters, on the real line."""
    theta, i = np.empty(size), 0
    for slot in range(_FIRST_HYPER, len(state)):
        for value in state[slot]:
            odds = value / (1 - value) if slot == _BREAK_DECAY else value - (slot == _BREAK_SCALE)
            theta[i], i = math.log(odds), i + 1
    return theta


@kernel
def from_theta(theta: Array, state: State) -> None:
    """Undo `to_theta`."""
    i = 0
    for slot in range(_FIRST_HYPER, len(state)):
        for place in range(len(state[slot])):
            odds, i = math.exp(theta[i]), i + 1
            value = odds / (1 + odds) if slot == _BREAK_DECAY else odds + (slot == _BREAK_SCALE)
            state[slot][place] = value


@inlined
def conjugate_sweep(rng: np.random.Generator, state: State, arrays: ConjugateChain) -> None:
    """Draw ν and the weights; θ, then B and Σ given θ; and the missing values."""
    rows, model, k = arrays.rows, arrays.model, arrays.model.k
    beta, sigma = state[0].reshape((len(rows.origin), k)), state[1].reshape((k, k))
    missing, nu, memo = state[2], state[3], state[4]
    values, weights = completed(rows.values, rows.gaps, missing), np.ones(len(rows.values))
    theta, factor = (
        to_theta(state, arrays.proposal.centres.shape[1]),
        memo[1:].reshape(model.prior.shape),
    )
    if len(nu):
        shift_constant(beta, rows.origin, rows.level, 1.0)
        set_prior_factor(theta, model, factor)
        draw_t_weights(rng, values, factor, shock_map(beta, sigma), rows.tails, nu, weights)
    if len(nu) or len(missing) or memo[0] == 0:
        memo[0] = log_posterior(theta, model, values, weights, factor)
    if len(theta):
        (trial, hastings), other = propose(rng, theta, arrays.proposal), np.empty_like(memo)
        other[0] = log_posterior(trial, model, values, weights, other[1:].reshape(factor.shape))
        if math.log(1 - rng.random()) < other[0] - memo[0] + hastings:
            theta = trial
            from_theta(theta, state)
            for i in range(len(memo)):
                memo[i] = other[i]
    draw_from_factor(rng, factor, model.prior_df + model.nobs, beta, sigma)
    if len(missing):
        set_break_weights(theta, model, weights)
        redraw_missing(rng, rows.gaps, values, shock_map(beta, sigma), weights, missing)
    shift_constant(beta, rows.origin, rows.level, -1.0)


@kernel
def conjugate_loop(
    rng: np.random.Generator, state: State, arrays: ConjugateChain, out: State, span: Stretch
) -> None:
    repeat(conjugate_sweep, rng, state, arrays, out, span)
