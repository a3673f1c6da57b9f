"""Noticing that a few dates dominate a Gaussian fit."""

import numpy as np

from cultivars.arguments import quoted
from cultivars.data.dates import date_labels, is_dated
from cultivars.exceptions import ExtremeDatesWarning, warn
from cultivars.multivariate.design import Design
from cultivars.multivariate.design.scales import robust_sd
from cultivars.protocols import Array

_FEW, _LEAST_ROWS, _EXTREME = 4, 30, 8.0


def warn_of_extreme_dates(design: Design, beta: Array, scales: Array) -> None:
    """Warn if four or fewer errors, each past 8 robust sds, hold half of a series' squares."""
    complete = np.flatnonzero(~design.gaps.touched(len(design.y)))
    if len(complete) < _LEAST_ROWS:
        return
    errors = np.abs((design.y - design.x @ beta).T / scales).T[complete]
    largest = np.argpartition(errors, -_FEW, axis=0)[-_FEW:]
    sizes = np.take_along_axis(errors, largest, axis=0)
    extreme = sizes > _EXTREME * robust_sd(errors)
    shares = np.sum((sizes * extreme) ** 2, axis=0) / np.sum(errors**2, axis=0)
    if shares[worst := int(shares.argmax())] <= 0.5:
        return
    rows = design.order + complete[np.sort(largest[extreme[:, worst], worst])]
    index = design.data.index
    labels = date_labels(index[rows])
    warn(
        f"{shares[worst]:.0%} of the squared errors of {design.data.names[worst]!r} fall at "
        f"{'' if is_dated(index) else 'rows '}{quoted(labels)}, which therefore dominate this "
        "Gaussian fit. Use StudentBVAR, which discounts such dates, or pass "
        f"volatility_break={labels[0] if is_dated(index) else int(rows[0])!r} to BVAR or "
        "HierarchicalBVAR.",
        ExtremeDatesWarning,
    )
