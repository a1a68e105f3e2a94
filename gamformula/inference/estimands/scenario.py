"""The points at which a question is asked, in the user's own columns, and the model's variables there."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.data import Kind, column_names
from gamformula.data.columns.levels import find_level
from gamformula.data.columns.new_columns import new_column
from gamformula.data.columns.tables import read_table
from gamformula.data.columns.times import restore_times
from gamformula.data.variables import as_columns
from gamformula.design import Term
from gamformula.errors import DataError, GamError, near_miss
from gamformula.formula import Expression
from gamformula.inference.estimands.estimand import Estimand
from gamformula.inference.estimands.origins import column_values, level_at, origins
from gamformula.inference.model import FittedModel
from gamformula.inference.points import typical


@dataclass(frozen=True, eq=False)
class Scenario:
    """`table` has a row per point, in the user's types. Its names are columns of the data, or variables like log(x)."""

    model: FittedModel
    table: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(index=range(1)))

    @classmethod
    def given(cls, model: FittedModel, at: Any, bare: str, known: Sequence[str]) -> Scenario:
        """The points in `at=`: bare values of `bare`, or a dict or frame of the `known` variables or their columns."""
        if at is None:
            return cls(model)
        if not (isinstance(at, Mapping) or hasattr(at, "columns")):
            at = {bare: at}
        allowed = dict.fromkeys([*known, *sorted(model.columns_of(known))])
        names = [name for name in column_names(at) if name in allowed]
        unknown = [name for name in column_names(at) if name not in allowed]
        if unknown and (isinstance(at, Mapping) or not names):
            hint = near_miss(unknown[0], allowed)
            raise GamError(f"at= names {unknown[0]!r}, which is not among {', '.join(allowed)}.{hint}")
        names = [name for name in names if not _is_computed(model, name, set(names) - {name})]
        values = {name: _as_series(at[name], name) for name in names}
        lengths = set(map(len, values.values())) - {1}
        if len(lengths) > 1:
            raise DataError("The values in at= must have one length, or be single values.")
        rows = np.arange(lengths.pop() if lengths else 1)
        table = {name: each.array.take(rows % max(len(each), 1)) for name, each in values.items()}
        return cls(model, pd.DataFrame(table, rows))

    def __len__(self) -> int:
        return len(self.table)

    def __contains__(self, name: str) -> bool:
        """Whether this column or variable is set, or follows from the columns that are."""
        return name in self.table or _is_computed(self.model, name, self.table.columns)

    # Making points

    def setting(self, values: Mapping[str, Any]) -> Scenario:
        table = self.table.copy()
        for name, value in values.items():
            table[name] = value
        return replace(self, table=table)

    def crossed(self, name: str, numbers: Array) -> Scenario:
        """Every point at each of these numbers, or level codes, of a variable."""
        table = self.table.iloc[np.arange(len(self)).repeat(len(numbers))].reset_index(drop=True)
        return replace(self, table=table).at_numbers(name, np.tile(numbers, len(self)))

    def at_numbers(self, name: str, numbers: Array) -> Scenario:
        return self.setting({name: self._restored(name, numbers)})

    def only(self, keys: Collection[str], without: Collection[str] = ()) -> Scenario:
        """With no more than these variables and the offsets need."""
        needed = {*keys, *self.model.columns_of(keys), *self.model.offset_columns} - set(without)
        return replace(self, table=self.table[[name for name in self.table.columns if name in needed]])

    def at_level(self, factor: str, code: int, keys: Collection[str]) -> Scenario:
        """With a factor at one of its levels, and those of `keys` that read its columns following suit."""
        recipe = self.model.recipe
        columns = self.model.columns_of([factor])
        level = recipe.kinds[factor].levels[code]
        followers = [key for key in keys if key != factor and recipe.expressions[key].columns & columns]
        settled = self.at_numbers(factor, np.full(len(self), code))
        for origin in origins(recipe, recipe.expressions[factor].node, level):
            twins = {key: twin for key in followers if (twin := level_at(recipe, key, origin)) is not None}
            values = column_values(origin) | twins
            if all(key in twins or columns & recipe.expressions[key].columns <= values.keys() for key in followers):
                with suppress(DataError):  # a wrong way to split an interaction's level
                    candidate = settled.setting(values)
                    candidate.holding(followers).variables(followers)
                    return candidate
        raise GamError(
            f"The level {level!r} of {factor} does not settle {' and '.join(followers)}. Use contrast() on "
            f"{' or '.join(sorted(columns))}, or name a single term."
        )

    def levels_of(self, factors: Sequence[str]) -> list[Scenario]:
        """The points at each combination of the levels of those `factors` that they have no bearing on."""
        taken = self.model.columns_of(self.table.columns)
        free = [key for key in factors if not self.model.columns_of([key]) & taken]
        if not free:
            return [self]
        cells = (self.at_level(free[0], code, factors) for code in range(len(self._kind(free[0]).levels)))
        return [finer for cell in cells for finer in cell.levels_of(free[1:])]

    def holding(self, keys: Collection[str], moving: Collection[str] = ()) -> Scenario:
        """With what else these variables need at its mean or commonest level, but for the `moving` columns."""
        taken = self.model.columns_of(self.table.columns) | set(moving)
        values = {name: _typical_value(self.model, name) for name in sorted(self.model.columns_of(keys) - taken)}
        held = self.setting({name: value for name, value in values.items() if value is not None})
        taken |= set(held.table.columns)
        for key in keys:  # a variable whose columns have no typical values is held at its own
            if not self.model.columns_of([key]) & taken and self._kind(key).width is None:
                held = held.at_numbers(key, typical(self.model, key, len(self)))
        return held

    # Reading them

    def predicted(self, terms: Sequence[Term]) -> Estimand:
        """What these terms add to the linear predictor."""
        pieces = [piece for term in terms for piece in term.pieces]
        return Estimand.predicted(self.model, pieces, self.variables(keys_of(terms)), len(self))

    def variables(self, keys: Collection[str]) -> dict[str, Array]:
        """Numbers or level codes. A variable that the points have no bearing on takes its typical value."""
        recipe = self.model.recipe
        names = set(self.table.columns)
        computed = [key for key in keys if recipe.expressions[key].columns <= names]
        computed = [key for key in computed if key not in names or key in recipe.column_types]
        values = {key: self.numbers(key) for key in keys if key in names and key not in computed}
        if computed:
            rows = recipe.evaluate(self.table, computed, offsets=False)
            if rows.used is not None:
                raise DataError(f"{' or '.join(computed)} is missing at some of the values asked for.")
            values |= as_columns(rows.variables)
        for key in keys:
            if key not in values and recipe.expressions[key].columns & self.model.columns_of(names):
                self._require(recipe.expressions[key])
        return {key: values[key] if key in values else typical(self.model, key, len(self)) for key in keys}

    def numbers(self, name: str) -> Array:
        """The values set for a column or variable, as numbers or level codes."""
        kind = self._kind(name)
        values = self.table[name]
        if kind.is_factor:
            codes = {level: code for code, level in enumerate(kind.levels)}
            labels = (value if value in codes else find_level(value, kind.levels, "at=") for value in values)
            return np.array([codes[level] for level in labels], np.int32)
        numbers = new_column(read_table(self.table, [name]).columns[name], kind.type, kind.zone, name).values
        if not np.isfinite(numbers).all():
            raise DataError(f"at= needs finite numbers for {name}.")
        return numbers

    def offset(self, moving: Collection[str]) -> Array | float:
        """The sum of the offsets that read any of these columns. The others cancel in a comparison."""
        recipe = self.model.recipe
        offsets = tuple(each for each in recipe.offsets if each.columns & set(moving))
        argument = recipe.offset_argument if recipe.offset_argument in moving else None
        if not offsets and argument is None:
            return 0.0
        for each in offsets:
            self._require(each)
        rows = replace(recipe, offsets=offsets, offset_argument=argument).evaluate(self.table, [], offsets=True)
        if rows.offset is None or rows.used is not None:
            raise DataError("The offset is missing at some of the values asked for.")
        return rows.offset

    def shown(self, names: Iterable[str]) -> pd.DataFrame:
        """These columns or variables, with dates as dates and levels by name."""
        names = list(dict.fromkeys(names))
        values = self.variables([name for name in names if name in self.model.recipe.kinds])
        shown = {name: self._restored(name, values[name]) if name in values else self.table[name] for name in names}
        return pd.DataFrame(shown, self.table.index)

    def _require(self, expression: Expression) -> None:
        if lacking := sorted(expression.columns - set(self.table.columns)):
            raise GamError(f"{expression.text} also needs {', '.join(lacking)}. Give it by name in at=.")

    def _kind(self, name: str) -> Kind:
        recipe = self.model.recipe
        if name in recipe.kinds:
            return recipe.kinds[name]
        type, zone = recipe.column_types[name]
        return Kind(type, zone=zone) if type in ("date", "duration") else Kind("number")

    def _restored(self, name: str, numbers: Array) -> Any:
        if name in self.model.recipe.kinds:
            return self.model.recipe.restore(name, numbers)
        kind = self._kind(name)
        return numbers if kind.type == "number" else restore_times(numbers, kind.type, kind.zone)


def keys_of(terms: Iterable[Term]) -> list[str]:
    return list(dict.fromkeys(key for term in terms for key in term.all_keys))


def terms_through(model: FittedModel, moving: Collection[str], named: Collection[str]) -> list[Term]:
    """The terms that change with the `moving` columns.

    A random effect counts once its groups are settled: moving, `named`, or held for another term. Otherwise the
    question is about the population, where it is zero, unless no other term would be left to answer it.
    """
    terms = [term for term in model.terms if model.columns_of(term.all_keys) & set(moving)]
    settled = model.columns_of([*moving, *named, *keys_of(term for term in terms if term.kind != "random")])

    def groups(term: Term) -> set[str]:
        return model.columns_of(key for key in term.keys if model.recipe.kinds[key].is_factor)

    return [term for term in terms if term.kind != "random" or groups(term) <= settled] or terms


def _is_computed(model: FittedModel, name: str, columns: Collection[str]) -> bool:
    return model.columns_of([name]) <= set(columns)


def _as_series(values: Any, name: str) -> pd.Series:
    if np.ndim(values) > 1:
        raise DataError(f"at= must give {name} a single value or a list of them.")
    is_foreign = hasattr(values, "to_list") and not isinstance(values, pd.Series | pd.Index)
    return pd.Series(values.to_list() if is_foreign else values)  # as an array, a polars column loses its time zone


def _typical_value(model: FittedModel, name: str) -> Any:
    """A column's commonest level if the model makes a factor of it, else its mean; None if the fit did not keep it."""
    recipe = model.recipe
    factors = [key for key, kind in recipe.kinds.items() if kind.is_factor and model.columns_of([key]) == {name}]
    for key in factors:
        level = recipe.kinds[key].levels[model.extents[key].typical]
        if values := column_values(next(origins(recipe, recipe.expressions[key].node, level))):
            return values[name]
    return recipe.restore(name, typical(model, name, 1))[0] if name in model.extents else None
