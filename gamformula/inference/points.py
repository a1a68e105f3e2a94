"""The rows to predict at: new ones, or those of the fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.bases import Columns
from gamformula.data.columns.tables import read_table
from gamformula.data.inputs import columns_of, read_numbers
from gamformula.data.variables import as_columns
from gamformula.design import Term
from gamformula.errors import DataError, ExtrapolationWarning, GamError, warn
from gamformula.inference.model import FittedModel
from gamformula.inference.training import training_of

_ROUNDING = 1e-9  # of a range: an end that was transformed and restored may move so far
_MICROSECOND = 1 / 86_400e6  # in days: times are restored to this precision


@dataclass(frozen=True, eq=False)
class Points:
    """Rows to predict at. `columns` and `offset` cover the `used` ones, and `index` all of them."""

    columns: Columns
    offset: Array | None
    index: pd.Index
    used: Array | None = None

    @property
    def n_rows(self) -> int:
        return len(self.index) if self.used is None else int(self.used.sum())

    def filled(self, values: Array) -> Array:
        """`values` on all rows, with NaN where an input was missing."""
        if self.used is None:
            return values
        result = np.full((len(self.index), *values.shape[1:]), np.nan)
        result[self.used] = values
        return result


def read_points(model: FittedModel, data: Any, terms: Sequence[Term], offset: Any, offsets: bool) -> Points:
    """Evaluate the variables of `terms` on new data; those of other terms are set to typical values."""
    keys = dict.fromkeys(key for term in terms for key in term.all_keys)
    rows = model.recipe.evaluate(data, keys, offset, offsets)
    columns = as_columns(rows.variables)
    points = Points(columns, rows.offset, rows.index, rows.used)
    columns |= {key: typical(model, key, points.n_rows) for key in model.keys if key not in keys}
    warn_if_extrapolating(model, terms, columns)
    return points


def typical(model: FittedModel, key: str, n_rows: int) -> Array:
    return np.repeat(model.extents[key].typical[None], n_rows, axis=0)


def warn_if_extrapolating(model: FittedModel, terms: Sequence[Term], columns: Columns) -> None:
    smoothed = (key for term in terms if term.is_curve for key in term.keys if key not in term.cyclic)
    for key in dict.fromkeys(key for key in smoothed if key in columns):
        extent = model.extents[key]
        values = columns[key]
        slack = _ROUNDING * (extent.high - extent.low)
        if model.recipe.kinds[key].type != "number":
            slack += _MICROSECOND
        count = np.count_nonzero((values < extent.low - slack) | (values > extent.high + slack))
        if count and not model.recipe.kinds[key].is_factor:
            ends = model.recipe.restore(key, [extent.low, extent.high])
            low, high = (f"{end:.6g}" if isinstance(end, float) else str(end) for end in ends)
            rows = "1 row lies" if count == 1 else f"{count:,} rows lie"
            message = f"{rows} outside the fitted range of {key} ({low} to {high}), where its smooth is extrapolated."
            warn(message, ExtrapolationWarning, stacklevel=5)


def points_for(model: FittedModel, data: Any, terms: Sequence[Term], offset: Any, offsets: bool = True) -> Points:
    """New rows for these terms, or without `data` the rows of the fit."""
    if data is not None:
        return read_points(model, data, terms, offset, offsets)
    if offset is not None:
        raise GamError("offset= is for new rows. Give data= as well.")
    training = training_of(model, "Prediction without data=")
    return Points(training.data.columns, training.offset, training.data.index)


def weights_for(model: FittedModel, data: Any, points: Points, weights: Any) -> Array:
    """The weights of new observations at `points`."""
    if weights is None:
        return np.ones(points.n_rows) if data is not None else training_of(model, "Prediction").precisions
    table = read_table(pd.DataFrame(index=points.index) if data is None else data, columns_of([], weights))
    ((_, vector),) = read_numbers(weights, "weights", table)
    values = vector.take(points.used).values
    if not (np.isfinite(values) & (values > 0)).all():
        raise DataError("weights= for new observations must all be positive numbers.")
    return values
