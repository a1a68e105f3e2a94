"""The column of the data that names the groups within which some variables never change."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from gamformula.data.columns.tables import column_names, read_table
from gamformula.data.model_data import ModelData
from gamformula.data.series import crossed_codes
from gamformula.errors import GamError

_MOST_COLUMNS = 200  # that are looked at, since this only words a warning


def grouping_column(keys: Sequence[str], rows: ModelData, data: Any) -> str | None:
    """Of the columns of labels or whole numbers that the model does not read, that with the fewest such groups."""
    n_rows, found = rows.rows.n_rows, {}
    values = crossed_codes([pd.factorize(rows.columns[key])[0] for key in keys], n_rows)
    read = {name for expression in rows.recipe.expressions.values() for name in expression.columns}
    for name in [name for name in column_names(data) or () if name not in read][:_MOST_COLUMNS]:
        with suppress(GamError):  # a column that no model could read
            vector = read_table(data, [name]).columns[name].take(rows.used)
            if vector.values.ndim == 1 and (vector.has_levels or (vector.values % 1 == 0).all()):
                codes, labels = pd.factorize(vector.values)
                of_group = np.zeros(len(labels), int)
                of_group[codes] = values
                if 2 * len(labels) <= n_rows and np.array_equal(of_group[codes], values):
                    found[name] = len(labels)
    return min(found, key=found.__getitem__, default=None)
