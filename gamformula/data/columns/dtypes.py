"""Normalise a column of any dtype to a Vector."""

import datetime
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.data.columns.arrow import from_arrow
from gamformula.data.columns.levels import label, merge_repeats
from gamformula.data.columns.times import read_date_objects, read_dates, read_durations
from gamformula.data.columns.vectors import Vector
from gamformula.errors import DataError


def read_vector(values: Any, name: str) -> Vector:
    """Read a pandas Series or anything else one-dimensional. Clean float64 is not copied."""
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "fiub":
        return _from_numpy(values)
    if isinstance(values, list) and all(type(each) is float for each in values):
        return _from_numpy(np.array(values))
    series = values if isinstance(values, pd.Series) else _as_series(values, name)
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        return _from_numpy(series.to_numpy())
    if isinstance(dtype, pd.CategoricalDtype):
        return _from_codes("factor", series.array.codes, dtype.categories, bool(dtype.ordered))
    if isinstance(dtype, pd.StringDtype):
        return _from_codes("text", *series.array.factorize())
    if isinstance(dtype, pd.ArrowDtype):
        return read_vector(from_arrow(series.array.__arrow_array__(), name), name)
    if isinstance(dtype, pd.SparseDtype):
        return read_vector(series.sparse.to_dense(), name)
    if isinstance(dtype, pd.IntervalDtype):  # as text, (10, 20] would come before (2, 10]
        return read_vector(series.astype("category"), name)
    if isinstance(dtype, pd.PeriodDtype):
        return read_dates(series.dt.to_timestamp(), name)
    if dtype.kind in "fiub":
        return _from_nullable(series)
    if dtype.kind in "Mm":
        return read_dates(series, name) if dtype.kind == "M" else read_durations(series)
    return _from_objects(series.astype(object), name)


def _as_series(values: Any, name: str) -> pd.Series:
    if isinstance(values, list | tuple):
        return pd.Series(values, dtype=object)
    if getattr(values, "ndim", 1) != 1:
        raise DataError(f"{name} must have one value for each row, but its shape is {values.shape}.")
    if isinstance(values, np.ndarray) and values.dtype.names:
        raise DataError(f"{name} holds records of {', '.join(values.dtype.names)}. Make each field a column.")
    if isinstance(values, set | frozenset | dict):
        raise DataError(f"{name} must be an array or a list, not a {type(values).__name__}.")
    return pd.Series(values)


def _from_numpy(array: Array) -> Vector:
    values = array.astype(np.float64, copy=False).view()
    values.flags.writeable = False
    if array.dtype.kind == "b":
        return Vector("logical", values)
    return Vector("number", values, exact=array if array.dtype in (np.int64, np.uint64, np.float32) else None)


def _from_nullable(series: pd.Series) -> Vector:
    values = series.to_numpy(dtype=np.float64, na_value=np.nan)
    if series.dtype.kind == "b":
        return Vector("logical", values)
    return Vector("number", values, exact=series.to_numpy(dtype=series.dtype.numpy_dtype, na_value=0))


def _from_codes(type: str, codes: Array, distinct: Any, ordered: bool = False) -> Vector:
    labels = tuple(each if isinstance(each, str) else label(each) for each in distinct.tolist())
    from_logical = pd.api.types.infer_dtype(distinct) == "boolean"
    return merge_repeats(Vector(type, codes.astype(np.int32), labels, ordered, from_logical=from_logical))


def _from_objects(series: pd.Series, name: str) -> Vector:
    if pd.api.types.infer_dtype(series, skipna=True) == "string":
        return _from_codes("text", *pd.factorize(series.to_numpy()))
    present = series.notna().to_numpy()
    types = set(map(type, series[present]))

    def all_are(*kinds: Any) -> bool:
        return all(issubclass(each, kinds) for each in types)

    try:
        if types and all_are(datetime.timedelta, np.timedelta64):
            return read_durations(series.where(present, None))
        if types and all_are(datetime.date, np.datetime64):
            return read_date_objects(series.where(present, None), name)
        if all_are(Real, Decimal, np.bool_):
            return _from_number_objects(series, present, types)
    except OverflowError, pd.errors.OutOfBoundsDatetime, pd.errors.OutOfBoundsTimedelta:
        raise DataError(f"{name} holds a value too large to compute with. Correct it or drop that row.") from None
    if all_are(str, Real, Decimal, np.bool_, Enum, pd.Interval, UUID):
        return _from_codes("text", *pd.factorize(series.map(label, na_action="ignore").to_numpy()))
    found = ", ".join(sorted(each.__name__ for each in types))
    raise DataError(f"{name} holds values of type {found}. Convert it to numbers, text, dates or categories.")


def _from_number_objects(series: pd.Series, present: Array, types: set[type]) -> Vector:
    filled = np.where(present, series.to_numpy(), 0)
    values = np.where(present, filled.astype(np.float64), np.nan)
    if types and types <= {bool, np.bool_}:
        return Vector("logical", values)
    return Vector("number", values, exact=filled if types == {int} else None)
