"""The points at which a term's effect is shown."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.design import Term
from gamformula.errors import DataError, GamError, near_miss
from gamformula.frame import column_names
from gamformula.frame.levels import find_level
from gamformula.frame.new_columns import new_column
from gamformula.frame.tables import read_table
from gamformula.inference.estimates import Estimates
from gamformula.inference.prediction import as_columns
from gamformula.inference.record import Support

_POINTS = {1: 200, 2: 40, 3: 12}  # along each numeric axis, by their number


def axes_of(estimates: Estimates, term: Term) -> list[str]:
    """The variables to move along: the term's own, or the column under a matrix or under several that it reads."""
    recipe, axes = estimates.recipe, []
    uses = Counter(name for key in {*term.keys, *term.lower_keys} for name in recipe.expressions[key].columns)
    for key in term.keys:
        columns, is_matrix = recipe.expressions[key].columns, recipe.kinds[key].width is not None
        if columns <= recipe.kinds.keys() and (is_matrix or any(uses[name] > 1 for name in columns)):
            axes += sorted(columns)
        elif is_matrix:
            raise GamError(f"{key} has several columns and no single variable to show them along.")
        else:
            axes.append(key)
    return list(dict.fromkeys(axes))


def grid(estimates: Estimates, term: Term, support: Support | None, at: Any) -> dict[str, Array]:
    """Values of the term's axes: those in `at`, crossed with an even spread of the others."""
    axes = axes_of(estimates, term)
    values = {} if at is None else given_values(estimates, axes, at, [term.by] if term.by else [])
    free = [axis for axis in axes if axis not in values]
    count = _POINTS.get(sum(not estimates.recipe.kinds[axis].is_factor for axis in free), 6)
    for axis in free:
        extent = estimates.extents[axis]
        low, high = (
            (extent.low, extent.high)
            if support is None or axis not in term.keys
            else (end[term.keys.index(axis)] for end in (support.low, support.high))
        )
        levels = estimates.recipe.kinds[axis].levels
        points = (
            np.arange(len(levels), dtype=np.int32) if levels else np.linspace(low, high, count if high > low else 1)
        )
        n_rows = max(map(len, values.values()), default=1)
        values = {key: np.repeat(column, len(points)) for key, column in values.items()} | {
            axis: np.tile(points, n_rows)
        }
    return {axis: values[axis] for axis in axes}


def given_values(estimates: Estimates, axes: Sequence[str], at: Any, also: Sequence[str] = ()) -> dict[str, Array]:
    """The axes that `at` sets, whether it names them or the columns that they are computed from."""
    recipe = estimates.recipe
    if not (isinstance(at, Mapping) or hasattr(at, "columns")):
        at = {axes[0]: np.atleast_1d(at) if np.ndim(at) == 0 else at}
    names = set(column_names(at))
    computable = [axis for axis in axes if recipe.expressions[axis].columns <= names]
    direct = [axis for axis in axes if axis in names and axis not in computable]
    known = {*axes, *also, *(name for axis in axes for name in recipe.expressions[axis].columns)}
    unknown = sorted(names - known) if isinstance(at, Mapping) or not computable + direct else []
    if unknown:
        raise GamError(f"at= names {unknown[0]!r}, which is not among {', '.join(axes)}.{near_miss(unknown[0], known)}")
    values = {axis: _direct(estimates, axis, at[axis]) for axis in direct}
    if computable:
        rows = recipe.evaluate(at, computable, offsets=False)
        if rows.used is not None:
            raise DataError(f"at= has missing values of {' or '.join(computable)}.")
        values |= as_columns(rows.variables)
    if len({len(column) for column in values.values()} - {1}) > 1:
        raise DataError("The values in at= must have one length, or be single values.")
    return dict(zip(values, map(np.array, np.broadcast_arrays(*values.values())), strict=True))


def _direct(estimates: Estimates, axis: str, values: Any) -> Array:
    """Values given for an expression itself, such as `log(x)`."""
    levels, listed = estimates.recipe.kinds[axis].levels, np.atleast_1d(values).tolist()
    if levels:
        return np.array([levels.index(find_level(value, levels, "at=")) for value in listed], np.int32)
    kind = estimates.recipe.kinds[axis]
    numbers = new_column(read_table({axis: values}, [axis]).columns[axis], kind.type, kind.zone, axis).values
    if not np.isfinite(numbers).all():
        raise DataError(f"at= needs finite numbers for {axis}.")
    return numbers


def columns_at(estimates: Estimates, keys: Sequence[str], values: Mapping[str, Array]) -> dict[str, Array]:
    """These values of the axes, and those of the variables `keys` that follow from them."""
    recipe = estimates.recipe
    derived = [key for key in keys if key not in values and recipe.expressions[key].columns <= values.keys()]
    if not derived:
        return dict(values)
    return dict(values) | as_columns(recipe.evaluate(restored(estimates, values), derived, offsets=False).variables)


def restored(estimates: Estimates, values: Mapping[str, Array]) -> pd.DataFrame:
    """The values in the types that the user gave: dates as dates, and levels by name."""
    return pd.DataFrame({key: estimates.recipe.restore(key, column) for key, column in values.items()})
