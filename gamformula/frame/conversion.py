"""Convert vectors to the type that a role, or the earlier fit, calls for."""

import numpy as np

from gamformula.errors import DataError
from gamformula.frame.levels import LOGICAL_LEVELS, require_levels
from gamformula.frame.text import as_numbers
from gamformula.frame.vectors import Vector

_DESCRIPTIONS = {
    "number": "numbers",
    "logical": "True and False",
    "text": "text",
    "factor": "categories",
    "date": "dates without a time zone",
    "zoned date": "dates with a time zone",
    "duration": "durations",
}


def column_type(vector: Vector) -> str:
    return "zoned date" if vector.zone else vector.type


def numeric_vector(vector: Vector, name: str) -> Vector:
    return vector if vector.type == "number" or vector.is_time else Vector("number", as_numbers(vector, name))


def as_fitted(vector: Vector, fitted: str, name: str) -> Vector:
    """Give a new column the type that it had at fitting, where that is safe."""
    found = column_type(vector)
    if found == fitted or (vector.has_levels and fitted in ("text", "factor")):
        return vector
    if vector.missing().all():  # a column of None or NaN has no type of its own
        if fitted in ("text", "factor"):
            return Vector(fitted, np.full(len(vector.values), -1, dtype=np.int32))
        zone = "UTC" if fitted == "zoned date" else None
        return Vector(fitted.removeprefix("zoned "), np.full(len(vector.values), np.nan), zone=zone)
    if fitted == "number" and not vector.is_time:
        return numeric_vector(vector, name)
    if fitted == "logical" and vector.has_levels:
        codes = require_levels(vector, LOGICAL_LEVELS, name).values
        return Vector("logical", np.where(codes < 0, np.nan, codes))
    if fitted == "logical" and found == "number" and np.isin(vector.values[~vector.missing()], (0, 1)).all():
        return Vector("logical", vector.values)
    if fitted == "factor" or (fitted == "text" and found == "number"):
        return vector  # categories may be numbers or dates, and are matched by label later
    raise DataError(
        f"{name} held {_DESCRIPTIONS[fitted]} at fitting, but now holds {_DESCRIPTIONS[found]}. Convert it to match."
    )
