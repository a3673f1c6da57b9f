"""Settling the order and signs of factors or shocks, which a posterior leaves free."""

import numpy as np
from numpy.typing import NDArray

from cultivars.protocols import Array

_ROUNDS = 3


def relabelled(values: Array, order: NDArray[np.int64], signs: Array | None = None) -> Array:
    """`values` (chain, draw, ..., r) with its last axis in each draw's `order`, times `signs`."""
    shape = (*order.shape[:2], *[1] * (values.ndim - 3), -1)
    out = np.take_along_axis(values, order.reshape(shape), axis=-1)
    if signs is not None:
        out *= signs.reshape(shape)
    return out


def matched_columns(draws: Array) -> tuple[NDArray[np.int64], Array]:
    """The order and signs (chain, draw, r) that make matrices (chain, draw, k, r) most alike.

    Columns are matched by their angles to a reference, which starts as one draw and becomes the
    mean of the matched ones. They end with the largest first, each with its largest entry positive.
    """
    from scipy.optimize import linear_sum_assignment

    directions = draws / np.linalg.norm(draws, axis=2, keepdims=True)
    reference = directions[0, -1]
    for _ in range(_ROUNDS):
        cosines = reference.T @ directions
        flat = np.abs(cosines).reshape(-1, *cosines.shape[2:])
        order = np.array([linear_sum_assignment(c, maximize=True)[1] for c in flat])
        order = order.reshape(cosines.shape[:3])
        signs = np.copysign(1.0, np.take_along_axis(cosines, order[..., None], axis=3)[..., 0])
        reference = relabelled(directions, order, signs).mean(axis=(0, 1))
    typical = np.median(relabelled(draws, order, signs), axis=(0, 1))
    rank = np.argsort(-np.linalg.norm(typical, axis=0))
    flips = np.copysign(1.0, typical[np.abs(typical).argmax(axis=0), range(len(rank))])
    return order[..., rank], (signs * flips)[..., rank]
