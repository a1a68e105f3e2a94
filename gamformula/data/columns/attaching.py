"""Put computed columns beside the data that they were computed from, in the data's own kind of frame."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
lazy import narwhals

from gamformula.arrays import Array
from gamformula.data.columns.tables import column_names
from gamformula.errors import DataError


def with_columns(data: Any, compute: Callable[[Any], Mapping[str, Array]]) -> Any:
    """`data` and, by position, the columns that `compute(data)` gives. `data` itself is left as it was."""
    names = column_names(data)
    frame = narwhals.from_native(data, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):  # a query may give its rows in another order each time
        return with_columns(frame.collect().to_native(), compute)
    columns = compute(data)
    if taken := [name for name in columns if name in names]:
        raise DataError(f"The data already have a column called {taken[0]!r}. Drop it, or choose another with name=.")
    if isinstance(data, Mapping):
        return {**data, **columns}
    if isinstance(data, pd.DataFrame | np.ndarray):
        table = pd.DataFrame(data) if isinstance(data, np.ndarray) else data.copy(deep=False)
        for name, values in columns.items():
            table[name] = values
        return table
    series = (narwhals.new_series(name, values, backend=frame.implementation) for name, values in columns.items())
    return frame.with_columns(*series).to_native()
