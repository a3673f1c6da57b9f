"""Weights from held-out log scores, whatever form the scores come in."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cultivars.arguments import quoted
from cultivars.bayes.combination.loo import loo_scores
from cultivars.bayes.combination.members import model_names, require_compatible
from cultivars.bayes.combination.refits import backtest_scores, refit_scores
from cultivars.bayes.combination.selection import ModelCombinationSelection
from cultivars.bayes.combination.weights import stacking_weights
from cultivars.exceptions import DataError, SpecificationError
from cultivars.forecast.backtest import BacktestResult
from cultivars.forecast.outcomes import history_of
from cultivars.protocols import Array, Seed

_GIVEN = "mean log density"
_BACKTESTS = "mean joint one-step log density in backtests"
_REFITS = "mean joint one-step log density from refits"
_LOO = "mean log density by PSIS-LOO"
_OPTIONS = {_LOO: {"var_name"}, _REFITS: {"start", "step", "n_draws"}}


def stacking(
    log_density: Any,
    results: Sequence[Any] | Mapping[str, Any] | None = None,
    *,
    names: Sequence[str] | None = None,
    var_name: str | Mapping[str, str] | None = None,
    start: Any = None,
    step: int | None = None,
    n_draws: int | None = None,
    seed: Seed = None,
    n_jobs: int | None = None,
) -> ModelCombinationSelection:
    """The mixture that maximises the held-out score, mean_t log Σ_m w_m p_m(y_t) (Yao et al. 2018).

    Args:
        log_density: Held-out log densities (origins, M); or a mapping or sequence of backtests;
            or one of results and ArviZ trees. Time-series results are refitted and scored one
            step ahead, and other results and trees are scored by PSIS-LOO.
        results: The fits to predict from, by default those in `log_density`. A mapping is matched
            to the scores by name, if they have names.
        names: By default the keys or column names given.
        var_name: For PSIS-LOO, the variable to score in trees that have several; or one by name.
        start: For refits, the first row or date to predict, among the rows that all models hold.
            By default the later half of them is predicted, up to 200 rows.
        step: For refits, the rows between origins; 1 by default.
        n_draws: For refits, the iterations of each; 500 by default.
        seed, n_jobs: For refits, as in `Backtest.run`.
    """
    keys, entries = _entries(log_density)
    if isinstance(results, Mapping):
        keys, results = _matched(keys, results)
    labels = model_names(keys if names is None else names, len(entries))
    if results is not None and (not isinstance(results, Sequence) or len(results) != len(labels)):
        raise SpecificationError(
            f"results must be a sequence or mapping with a fit for each of the {len(labels)} "
            "models. A matrix of scores has a row an origin and a column a model."
        )
    named, basis, pareto_k = dict(zip(labels, entries, strict=True)), _basis(entries), None
    _refuse_unused(basis, var_name=var_name, start=start, step=step, n_draws=n_draws)
    if basis == _REFITS:
        require_compatible(named)
        entries = refit_scores(named, start, step, n_draws, seed, n_jobs)
    elif basis == _BACKTESTS:
        _require_same_series(entries[0].names, results or ())
        entries = backtest_scores(named)
    elif basis == _LOO:
        entries, pareto_k = loo_scores(named, var_name)
    if results is None:
        results = [*named.values()] if basis in (_REFITS, _LOO) else []
    matrix = _checked(entries, labels)
    weights, scores = stacking_weights(matrix), matrix.mean(axis=0)
    return ModelCombinationSelection(
        "stacking", labels, weights, scores, basis, results, matrix, pareto_k
    )


def _entries(source: Any) -> tuple[list[Any] | None, list[Any]]:
    """The names that `source` gives, if any, and what it holds for each model."""
    if isinstance(source, Mapping) and not hasattr(source, "children"):
        return list(source), list(source.values())
    if isinstance(source, list | tuple) and not all(map(_is_numeric, source)):
        return None, list(source)
    matrix = _numbers(source) if _is_numeric(source) else np.empty(0)
    by_model = isinstance(source, list | tuple) and all(hasattr(row, "shape") for row in source)
    if matrix.ndim != 2 or (by_model and matrix.shape[1] > matrix.shape[0]):
        raise SpecificationError(
            "log_density must be a matrix with a row an origin and a column a model, or a mapping "
            "from names to backtests, results or ArviZ trees."
        )
    columns = list(getattr(source, "columns", ()))
    return (columns if columns and columns != [*range(len(columns))] else None), list(matrix.T)


def _require_same_series(scored: Sequence[str], results: Sequence[Any]) -> None:
    """Series that came as arrays have no names of their own to go by."""
    for fitted in (table.names for table in map(history_of, results) if table):
        named = "y1" not in (scored[0], fitted[0])
        if len(scored) != len(fitted) or (named and set(scored) != set(fitted)):
            raise SpecificationError(
                f"The backtests score {quoted(scored)}, but a result forecasts {quoted(fitted)}. "
                "Pass fits to the series that were scored."
            )


def _numbers(values: Any) -> Array:
    try:
        return np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise DataError(f"log_density must be a matrix of numbers ({error}).") from None


def _is_numeric(entry: Any) -> bool:
    return isinstance(entry, list | tuple | float | int) or hasattr(entry, "shape")


def _matched(keys: list[Any] | None, results: Mapping[str, Any]) -> tuple[list[Any], list[Any]]:
    keys = list(results) if keys is None else keys
    if set(keys) != set(results):
        raise SpecificationError(
            f"The scores are for {quoted(keys)}, but results names {quoted(results)}. Use the "
            "same names."
        )
    return keys, [results[key] for key in keys]


def _basis(entries: list[Any]) -> str:
    def basis(entry: Any) -> str:
        if isinstance(entry, BacktestResult):
            return _BACKTESTS
        if hasattr(entry, "forecast_paths"):
            return _REFITS
        return _GIVEN if _is_numeric(entry) and not hasattr(entry, "children") else _LOO

    if len(found := set(map(basis, entries))) > 1:
        raise SpecificationError(
            f"These models would be scored in different ways: {quoted(sorted(found))}. Pass only "
            "scores, only backtests, only time-series results, or only other results and trees."
        )
    return found.pop()


def _refuse_unused(basis: str, **options: Any) -> None:
    given = {name for name, value in options.items() if value is not None}
    if unused := given - _OPTIONS.get(basis, set()):
        raise SpecificationError(
            f"{quoted(sorted(unused))} cannot apply when the score is the {basis}. Leave that out."
        )


def _checked(columns: Sequence[Any], names: Sequence[str]) -> Array:
    """(origins, M). A model may give an outcome no density, -inf, if another gives it some."""
    shapes = {np.shape(column) for column in columns}
    if len(shapes) > 1 or np.ndim(columns[0]) != 1 or not len(columns[0]):
        raise DataError(
            f"Each model needs one score at each of the same origins, but the shapes are {shapes}."
        )
    matrix = _numbers(np.column_stack(columns))
    for row, m in np.argwhere(~(matrix < np.inf))[:1]:
        raise DataError(
            f"The log density of {names[m]!r} is {matrix[row, m]} in row {row}. Correct it, or "
            "drop that row for every model."
        )
    for row in np.flatnonzero(matrix.max(axis=1) == -np.inf)[:1]:
        raise DataError(
            f"Every model has log density -inf in row {row}, so every mixture scores -inf. Add a "
            "model that allows that outcome, or drop the row."
        )
    return matrix
