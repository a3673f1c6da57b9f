"""Labelled draws, and their summaries as tidy frames."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from cultivars.data.dates import as_coordinate
from cultivars.forecast.quantiles import TABLE_QUANTILES, quantile_names
from cultivars.protocols import Array
from cultivars.sampling.quantiles import quantiles_of


def labelled(name: str, values: Array, **labels: Any) -> Any:
    """An xarray array, whose first dimension is `draw`."""
    import xarray as xr

    coords = {dim: as_coordinate(pd.Index(own)).to_numpy() for dim, own in labels.items()}
    return xr.DataArray(values, coords, ("draw", *labels), name)


def tidy(draws: Any, quantiles: Sequence[float] = TABLE_QUANTILES) -> pd.DataFrame:
    """A row for each cell of labelled draws, with its labels, mean and quantiles as columns."""
    draws = draws.transpose("draw", ...)
    cells = pd.MultiIndex.from_product(
        [draws[d].to_numpy() for d in draws.dims[1:]], names=draws.dims[1:]
    )
    values = draws.to_numpy().reshape(len(draws), -1)
    columns = dict(zip(quantile_names(quantiles), quantiles_of(values, quantiles).T, strict=True))
    return pd.DataFrame({"mean": values.mean(axis=0), **columns}, index=cells).reset_index()
