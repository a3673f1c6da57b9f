"""Bayes factors and posterior model probabilities (Kass and Raftery 1995)."""

import html
import itertools
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cultivars.arguments import numbers
from cultivars.bayes.evidence.record import MarginalLikelihoodSelection, strength
from cultivars.exceptions import SpecificationError, warn
from cultivars.protocols import Array

type Records = Sequence[MarginalLikelihoodSelection]

_UNCHECKED = "A record has no fingerprint, so nothing shows that it scores the same data."
_LEGEND = (
    "Differences of log ML are log Bayes factors; the strength column is Kass and Raftery's "
    "reading of 2 log BF against the best model."
)


@dataclass(frozen=True, eq=False, repr=False)
class EvidenceTable:
    """What `compare` returns. It prints as text, and `to_frame()` has the numbers."""

    records: tuple[MarginalLikelihoodSelection, ...]
    names: tuple[str, ...]
    probabilities: Array
    prior: str
    notes: tuple[str, ...]

    columns = ("model", "log ML", "mcse", "log BF vs best", "evidence", "post. prob.", "method")

    def to_frame(self) -> pd.DataFrame:
        """A row a model, in the order given."""
        values = np.array([record.log_value for record in self.records])
        gaps = values - values.max()
        columns = {
            "log_ml": values,
            "mcse": [record.mcse for record in self.records],
            "log_bf": gaps,
            "evidence": ["best" if gap == 0 else strength(gap) for gap in gaps],
            "probability": self.probabilities,
            "method": [record.method for record in self.records],
        }
        return pd.DataFrame(columns, index=pd.Index(self.names, name="model"))

    @property
    def rows(self) -> tuple[tuple[str, ...], ...]:
        """The cells, as text."""
        return tuple(
            tuple(cell if isinstance(cell, str) else f"{cell:.3f}" for cell in row)
            for row in self.to_frame().itertuples()
        )

    def __repr__(self) -> str:
        table = [self.columns, *self.rows]
        first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
        lines = [
            "   ".join([row[0].ljust(first + 2), *map(str.rjust, row[1:], widths)]) for row in table
        ]
        width = max(len(lines[0]), 78)
        return "\n".join(
            [
                "Marginal likelihood comparison".center(width).rstrip(),
                "=" * width,
                f"Models:{len(self.records):>31}  Prior:{self.prior:>32}",
                "-" * width,
                *lines,
                "=" * width,
                *(textwrap.fill(note, width) for note in self.notes),
            ]
        )

    def _repr_html_(self) -> str:
        table = pd.DataFrame(self.rows, columns=list(self.columns)).to_html(index=False)
        return table + "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)


def compare(
    *records: MarginalLikelihoodSelection,
    names: Sequence[str] | None = None,
    prior_probabilities: Sequence[float] | None = None,
) -> EvidenceTable:
    """Rank models by their marginal likelihoods. Records of different data draw a warning."""
    doubts = [*_mismatches(records), *_unchecked(records)]
    labels = [record.source for record in records] if names is None else list(map(str, names))
    if names is None and len(set(labels)) < len(labels):
        labels = [f"{i + 1}: {label}" for i, label in enumerate(labels)]
    if isinstance(names, str) or not len(set(labels)) == len(labels) == len(records):
        raise SpecificationError(f"names must hold {len(records)} different names, not {names!r}.")
    probabilities = model_probabilities(records, prior_probabilities)
    for doubt in doubts:
        warn(doubt)
    best = max(records, key=lambda record: record.log_value)
    close = [
        f"{label} is within two Monte Carlo standard errors of the best; more draws could "
        "reverse them."
        for label, record in zip(labels, records, strict=True)
        if record is not best
        and best.log_value - record.log_value < 2 * np.hypot(best.mcse, record.mcse)
    ]
    prior = "equal" if prior_probabilities is None else "given"
    return EvidenceTable(records, tuple(labels), probabilities, prior, (_LEGEND, *doubts, *close))


def require_comparable(records: Records) -> None:
    """Refuse records of different data, and warn if some cannot be checked."""
    for fault in _mismatches(records):
        raise SpecificationError(fault)
    for doubt in _unchecked(records):
        warn(doubt)


def model_probabilities(
    records: Records, prior_probabilities: Sequence[float] | None = None
) -> Array:
    """p(model | y) ∝ π m(y), with π equal by default."""
    prior = np.ones(len(records)) if prior_probabilities is None else prior_probabilities
    if np.shape(prior) != (len(records),):
        raise SpecificationError(
            f"prior_probabilities must hold {len(records)} numbers, one a model."
        )
    with np.errstate(divide="ignore"):
        logs = np.log(numbers("prior_probabilities", prior, len(records), sign="non-negative"))
    logs += [record.log_value for record in records]
    if logs.max() == -np.inf:
        raise SpecificationError("No model has both prior probability and evidence above zero.")
    weights = np.exp(logs - logs.max())
    return weights / weights.sum()


def _mismatches(records: Records) -> list[str]:
    if len(records) < 2 or not all(isinstance(r, MarginalLikelihoodSelection) for r in records):
        raise SpecificationError(
            "Pass two or more records from marginal_likelihood(result), each as an argument."
        )
    faults = [one.mismatch(other) for one, other in itertools.combinations(records, 2)]
    return [fault for fault in faults if fault][:1]


def _unchecked(records: Records) -> list[str]:
    return [_UNCHECKED] if len({record.fingerprint is None for record in records}) > 1 else []
