"""Arrow arrays to pandas, whether they come alone, in a table or inside a pandas column."""

from typing import Any

import numpy as np
import pandas as pd
lazy import pyarrow as pa

from gamformula.errors import DataError


def from_arrow(array: Any, name: str) -> Any:
    """Convert an Array or a ChunkedArray. Long integers keep every digit, and a dictionary its order."""
    column = array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    try:
        if pa.types.is_dictionary(column.type):
            entries = pa.chunked_array([chunk.dictionary for chunk in column.chunks], column.type.value_type)
            return _categorical(column, pd.Series(from_arrow(entries, name)))
        if getattr(column.type, "extension_name", None) in ("arrow.bool8", "arrow.uuid"):
            return column.to_pylist()  # to_pandas gives the integers and bytes that store them
        return column.to_pandas(integer_object_nulls=True, date_as_object=False)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise DataError(
            f"{name} has the Arrow type {column.type}, which cannot be read ({error}). "
            "Convert it to numbers, text, dates or categories."
        ) from None


def _categorical(column: Any, entries: pd.Series) -> pd.Categorical:
    """`entries` are the chunks' dictionaries end to end. Unlike categories, they may be null or repeated."""
    entry_codes, categories = pd.factorize(entries)
    codes = [np.empty(0, np.intp)]
    start = 0
    for chunk in column.chunks:
        end = start + len(chunk.dictionary)
        indices = chunk.indices.cast("int64").fill_null(-1).to_numpy()
        codes.append(np.append(entry_codes[start:end], -1)[indices])
        start = end
    return pd.Categorical.from_codes(np.concatenate(codes), categories, ordered=column.type.ordered)
