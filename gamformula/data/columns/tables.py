"""One way to get named columns out of pandas, polars and pyarrow frames and dicts of arrays."""

from collections.abc import Collection, Mapping, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy import narwhals

from gamformula.arrays import Array
from gamformula.data.columns.arrow import from_arrow
from gamformula.data.columns.collation import alphabetical
from gamformula.data.columns.dtypes import read_vector
from gamformula.data.columns.vectors import Vector
from gamformula.errors import DataError
from gamformula.formula.faults import missing_column


@dataclass(frozen=True)
class Table:
    """The columns that were asked for. `is_labelled` says whether the index is the caller's own."""

    columns: dict[str, Vector]
    index: pd.Index
    is_labelled: bool

    def take(self, rows: Array) -> Table:
        return Table({name: each.take(rows) for name, each in self.columns.items()}, self.index[rows], self.is_labelled)


def column_names(data: Any) -> list[str]:
    """Return the names of the columns, as text, without reading any."""
    return [str(key) for key in _keys(data)]


def is_dask(data: Any) -> bool:
    """Whether this is a Dask DataFrame, without importing Dask."""
    return type(data).__module__.startswith("dask") and type(data).__name__ == "DataFrame"


def read_table(data: Any, names: Collection[str]) -> Table:
    """Read the columns `names`, and no others."""
    if is_dask(data):
        raise DataError("Only gam(), predict() and get_prediction() take a Dask frame. Call .compute() on it first.")
    keys = _find_keys(data, names)
    if isinstance(data, pd.DataFrame):
        return Table({name: read_vector(data[key], name) for name, key in keys.items()}, data.index, True)
    if isinstance(data, Mapping | np.ndarray):
        return _read_mapping({name: data[key] for name, key in keys.items()}, data)
    return _read_other(data, list(keys))


def read_argument(values: Any, name: str, table: Table) -> Vector:
    """Read weights or an offset: a column's name, one number, or a value for each row."""
    if isinstance(values, str):
        return table.columns[values]
    if isinstance(values, pd.Series) and table.is_labelled and not values.index.equals(table.index):
        raise DataError(
            f"The index of {name} differs from the data's, so its rows cannot be matched. "
            "Use .reindex(data.index) to match by label, or .to_numpy() to match by position."
        )
    vector = _read_broadcast(values, name, len(table.index))
    if len(vector.values) != len(table.index):
        raise DataError(f"{name} has {len(vector.values):,} values, but the data have {len(table.index):,} rows.")
    return vector


def _keys(data: Any) -> list[Any]:
    if isinstance(data, pd.DataFrame) or is_dask(data):
        return data.columns.tolist()
    if isinstance(data, Mapping):
        return list(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return list(data.dtype.names)
    return _wrap(data).collect_schema().names()


def _find_keys(data: Any, names: Collection[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    wanted = set(names)
    for key in _keys(data):
        if str(key) in found:
            raise DataError(f"The data have more than one column called {str(key)!r}. Rename or drop the others.")
        if str(key) in wanted:
            found[str(key)] = key
    for name in names:
        if name not in found:
            in_index = isinstance(data, pd.DataFrame) and name in data.index.names
            hint = " It is in the index: use data.reset_index()." if in_index else ""
            raise DataError(missing_column(name, column_names(data)) + hint)
    return {name: found[name] for name in names}


def _is_scalar(values: Any) -> bool:
    return isinstance(values, str) or not isinstance(values, Sized) or getattr(values, "ndim", 1) == 0


def _read_broadcast(values: Any, name: str, n_rows: int) -> Vector:
    if _is_scalar(values):
        value = values[()] if isinstance(values, np.ndarray) else values
        return read_vector([value], name).take(np.zeros(n_rows, dtype=np.intp))
    if type(values).__module__.partition(".")[0] in ("polars", "pyarrow"):
        values = _foreign_series(values, name)
    return read_vector(values, name)


def _read_mapping(columns: dict[str, Any], data: Any) -> Table:
    lengths = {name: len(values) for name, values in columns.items() if not _is_scalar(values)}
    if len(set(lengths.values())) > 1:
        raise DataError(f"The columns differ in length: {', '.join(f'{name} {n:,}' for name, n in lengths.items())}.")
    indexes = [values.index for values in columns.values() if isinstance(values, pd.Series)]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise DataError("The Series in the data have different indexes. Put them in one DataFrame to match their rows.")
    # When no column that is needed has a length, the others still say how many rows there are.
    sized = (len(data[key]) for key in _keys(data) if not _is_scalar(data[key]))
    n_rows = next(iter(lengths.values())) if lengths else next(sized, 1)
    vectors = {name: _read_broadcast(values, name, n_rows) for name, values in columns.items()}
    return Table(vectors, indexes[0] if indexes else pd.RangeIndex(n_rows), bool(indexes))


def _wrap(data: Any) -> Any:
    try:
        return narwhals.from_native(data)
    except TypeError:
        raise DataError(
            "The data must be a pandas, polars or pyarrow frame, or a dict of arrays, "
            f"not a {type(data).__name__}. Try pd.DataFrame(data), with named columns."
        ) from None
    except narwhals.exceptions.DuplicateError as error:
        raise DataError(f"The data have duplicate column names. Rename or drop the repeats. {error}") from None


def _read_other(data: Any, names: list[str]) -> Table:
    frame = _wrap(data)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.select(names or frame.collect_schema().names()[:1]).collect()
    columns = {name: read_vector(_as_pandas(frame.get_column(name), name), name) for name in names}
    return Table(columns, pd.RangeIndex(len(frame)), False)


def _foreign_series(values: Any, name: str) -> Any:
    if type(values).__module__.startswith("pyarrow") and hasattr(values, "null_count"):
        return from_arrow(values, name)
    series = narwhals.from_native(values, series_only=True, pass_through=True)
    return _as_pandas(series, name) if isinstance(series, narwhals.Series) else np.asarray(values)


def _as_pandas(series: Any, name: str) -> Any:
    """Convert a narwhals Series. polars needs pyarrow for its own conversion, and may be installed without it."""
    dtype = series.dtype
    if series.implementation.is_pyarrow():
        return from_arrow(series.to_native(), name)
    if not series.implementation.is_polars():
        return series.to_pandas()
    if dtype == narwhals.Enum:  # ordered in polars' comparisons, and in its own conversions to pandas and Arrow
        return pd.Categorical(series.to_numpy(), categories=dtype.categories, ordered=True)
    if dtype == narwhals.Categorical:
        values = series.to_numpy()
        return pd.Categorical(values, categories=alphabetical(pd.Series(values).dropna().unique()))
    if dtype == narwhals.Datetime and dtype.time_zone:
        return pd.DatetimeIndex(series.to_native().to_numpy(), tz="UTC").tz_convert(dtype.time_zone)
    if dtype in (narwhals.Int128, narwhals.UInt128) or (dtype.is_integer() and series.null_count()):
        return series.to_list()
    return series.to_native().to_numpy()
