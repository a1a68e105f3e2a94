"""A fit's objects to JSON values and arrays."""

import math
from typing import Any

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.errors import GamError
from gamformula.families import Family, family_from_dict
from gamformula.storage.schema import NAMES, field_types


def encode(value: Any, arrays: list[Array]) -> Any:
    """Tuples become lists, and whatever else JSON lacks becomes {type name: content}. Arrays go into `arrays`."""
    match value:
        case np.generic():
            return encode(value.item(), arrays)
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case tuple():
            return [encode(each, arrays) for each in value]
        case dict():
            return {"dict": {key: _entry(key, each, arrays) for key, each in value.items()}}
        case np.ndarray():
            arrays.append(value)
            return {"array": len(arrays) - 1}
        case pd.DataFrame():
            return {"table": encode((tuple(value.index), tuple(value.columns), value.to_numpy(float)), arrays)}
        case Family() if family_from_dict(value.to_dict()) == value:
            return {"family": encode(value.to_dict(), arrays)}
    record: type = type(value)
    if record not in NAMES:
        raise GamError(f"This model cannot be saved: the format has no place for its {record.__name__}. Pickle it.")
    return {NAMES[record]: {name: encode(getattr(value, name), arrays) for name in field_types(record)}}


def _entry(key: str, value: Any, arrays: list[Array]) -> Any:
    """Code is never stored: a function leaves only the name that `context` gave it."""
    return {"function": key} if callable(value) else encode(value, arrays)
