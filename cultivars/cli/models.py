"""The models that `cultivars forecast --model` names, and what each can say of its choices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

import cultivars as cv
from cultivars.arguments import counted, quoted
from cultivars.cli.source import span
from cultivars.data.screening import LONGEST_REST, require_informative, resting_series
from cultivars.data.table import Table
from cultivars.exceptions import DataError
from cultivars.report.document import Cell, Grid, Strong

_ERRORS = {
    "conjugate": "normal, with a constant variance",
    "student": "Student-t, so that extreme dates count for less",
    "sv": "normal, with variances that drift over time",
    "sv-t": "Student-t, with variances that drift over time",
}
_PERSISTENCE = {
    1.0: "a random walk",
    0.0: "its mean",
    "auto": "a random walk if it is persistent, and otherwise its mean",
}
_SHORT_RUN: dict[str, Any] = {"n_draws": 800, "n_burn": 200}


@dataclass(frozen=True)
class Fitted:
    """A result that forecasts. `single` is it, or of a combination the member that counts most."""

    result: Any
    single: Any
    reasons: Sequence[str]
    date_weights: pd.Series | None = None
    candidates: Grid | None = None


def require_suitable(name: str, data: Table) -> None:
    """Refuse at once a model whose chains would never settle on these data."""
    if name in ("sv", "sv-t") and (resting := resting_series(data)):
        require_informative(data)  # a column that never moves suits no model
        raise DataError(
            f"There are {LONGEST_REST} or more equal values in a row in {quoted(resting)}, which "
            f"--model {name} would take for a variance of zero. Use --model auto or student, or "
            "leave those values out with --columns, --start or --end."
        )


def fitted(name: str, data: Table, lags: int | None, seed: int) -> Fitted:
    if name == "auto":
        auto = cv.AutoBVAR(data).fit(seed=seed)
        reasons = ["A mixture of Bayesian VARs, specified from the data alone.", *auto.reasons]
        return Fitted(auto, auto.best, reasons, auto.date_weights, _grid(auto.candidates))
    evidence = _evidence(data, lags)
    result = _model(name, evidence.iloc[0], data).fit(sampler="gibbs", seed=seed)
    weights = result.weights if name in ("student", "sv-t") else None
    return Fitted(result, result, _reasons(name, data, evidence, lags), weights)


def trial(data: Table) -> Any:
    """A rough fit that takes no time."""
    return cv.StudentBVAR(data, order=1, df=5).fit(20, seed=0)


def refitter(name: str, data: Table, lags: int | None) -> Callable[..., Any]:
    """Choose on `data`. The function (rows, seed) then fits that choice, with a short run."""
    if name == "auto":
        return partial(cv.AutoBVAR(data).choose().fit, **_SHORT_RUN)
    best = _evidence(data, lags).iloc[0]
    return lambda rows, seed: _model(name, best, rows).fit(**_SHORT_RUN, sampler="gibbs", seed=seed)


def _grid(candidates: pd.DataFrame) -> Grid:
    def row(name: str, candidate: pd.Series) -> list[Cell]:
        settings = map(str, candidate.drop(["score", "weight"]))
        score, weight = candidate["score"], f"{candidate['weight']:.0%}"
        scored = "" if pd.isna(score) else f"{score:.2f}"
        return [name, Strong(weight) if candidate["weight"] else weight, scored, *settings]

    header = ["candidate", "weight", "score", *candidates.columns.drop(["score", "weight"])]
    rows = [row(str(name), candidate) for name, candidate in candidates.iterrows()]
    return Grid(
        header, rows, "Candidates, with their mean log scores (higher is better)", printed=False
    )


def _evidence(data: Table, lags: int | None) -> pd.DataFrame:
    table = cv.evidence_table(data, max_order=lags)
    return table if lags is None else table[table["order"] == lags]


def _model(name: str, choice: pd.Series, y: Any) -> Any:
    """Each takes the lags and the prior of the best conjugate VAR."""
    kinds: dict[str, tuple[Any, Any]] = {
        "conjugate": (cv.BVAR, cv.NormalInverseWishartPrior),
        "student": (cv.StudentBVAR, cv.NormalInverseWishartPrior),
        "sv": (cv.BVARSV, cv.IndependentNormalWishartPrior),
        "sv-t": (partial(cv.BVARSV, errors="t"), cv.IndependentNormalWishartPrior),
    }
    model, prior = kinds[name]
    shrinkage = prior(float(choice["tightness"]), persistence=choice["persistence"])
    return model(y, order=int(choice["order"]), prior=shrinkage)


def _reasons(name: str, data: Table, evidence: pd.DataFrame, lags: int | None) -> list[str]:
    order, tightness, persistence, _ = evidence.iloc[0]
    most = evidence["order"].max()
    centre = _PERSISTENCE.get(persistence, f"an AR(1) with coefficient {persistence}")
    shown = persistence if isinstance(persistence, str) else f"{persistence:g}"
    complete = data.rows(data.longest_complete()).index
    scored = f"the last {len(data) - most:,} rows"
    if len(complete) < len(data):
        scored = f"the {len(complete) - most:,} complete rows {span(complete[most:])}"
    chosen = "Chose" if lags else f"Chose {counted(order, 'lag')},"
    return [
        f"A Bayesian VAR whose errors are {_ERRORS[name]}.",
        f"{chosen} tightness {tightness:g} and persistence {shown}: the prior pulls each series "
        f"towards {centre}.",
        f"This had the highest evidence of {len(evidence)} conjugate VARs with "
        f"{'' if lags else 'up to '}{counted(most, 'lag')}, all scored on {scored}.",
    ]
