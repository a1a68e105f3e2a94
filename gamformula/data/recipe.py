"""What fitting learned about the data, and its replay on new data."""

import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.data.columns.conversion import numeric_vector
from gamformula.data.columns.levels import as_factor, listed, match_levels, require_levels
from gamformula.data.columns.new_columns import new_column
from gamformula.data.columns.tables import Table, read_table
from gamformula.data.columns.text import is_number
from gamformula.data.columns.times import restore_times
from gamformula.data.columns.vectors import Vector
from gamformula.data.functions.evaluation import Evaluator
from gamformula.data.functions.step import Memory
from gamformula.data.inputs import columns_of, read_numbers, read_offsets, total
from gamformula.data.screening import screen
from gamformula.data.variables import Factor, Kind, Numeric
from gamformula.errors import DataError, DataWarning
from gamformula.formula.terms import Expression
from gamformula.notes import count_rows


@dataclass(frozen=True, eq=False)
class Rows:
    """New data, ready for prediction. `variables` and `offset` cover the `used` rows; `index` covers them all."""

    variables: dict[str, Numeric | Factor]
    offset: Array | None
    index: pd.Index
    used: Array | None


@dataclass(frozen=True, eq=False)
class Recipe:
    """How to turn new data into the variables of a fit. It holds no rows, and only `functions` is not plain data.

    `expressions` and `kinds` are keyed by the text of a variable, `column_types` by the name of a column, and `states`
    by the text of a call. `offset_argument` is the column given as offset=, True if that was an array, or None.
    """

    expressions: dict[str, Expression]
    kinds: dict[str, Kind]
    column_types: dict[str, tuple[str, str | None]]  # with the time zone
    states: dict[str, Any]
    offsets: tuple[Expression, ...]
    offset_argument: str | bool | None
    functions: dict[str, Callable[..., Any]]

    def evaluate(
        self, data: Any, keys: Collection[str] | None = None, offset: Any = None, offsets: bool | None = None
    ) -> Rows:
        """Evaluate the variables `keys`, or all of them, reading only the columns that they need.

        Offsets are evaluated if `offsets` is true; by default, when `keys` is None or `offset` is given.
        `offset` takes the place of the argument of that name at fitting.
        """
        if offsets is None:
            offsets = keys is None or offset is not None
        expressions = [self.expressions[key] for key in (self.expressions if keys is None else keys)]
        in_formula = self.offsets if offsets else ()
        offset = self._offset_argument(offset) if offsets else None
        table = self._read(data, columns_of([*expressions, *in_formula], offset))
        evaluator = Evaluator(table, self.functions, Memory(False, self.states))
        values = [(each, self._conform(each.text, evaluator.evaluate(each.node))) for each in expressions]
        parts = read_offsets(in_formula, evaluator) + read_numbers(offset, "offset", table)
        screening = screen(values + parts, table)
        for text, count in screening.excluded.items():
            warnings.warn(f"{text} has no value for {count_rows(count)}, predicted as NaN.", DataWarning, stacklevel=2)
        variables = {each.text: self._finish(each.text, vector.take(screening.used)) for each, vector in values}
        return Rows(variables, total(parts, screening.used), table.index, screening.used)

    def restore(self, key: str, values: Any) -> Any:
        """Turn a variable's numbers back into dates or durations, and a factor's codes into its levels."""
        kind = self.kinds[key]
        if kind.is_factor:
            return pd.Categorical.from_codes(values, categories=kind.levels, ordered=kind.ordered)
        numbers = np.asarray(values, dtype=np.float64)
        return numbers if kind.type == "number" else restore_times(numbers, kind.type, kind.zone)

    def _offset_argument(self, offset: Any) -> Any:
        if offset is not None and self.offset_argument is None:
            raise DataError(
                "offset= is for a model fitted with offset= as a column or an array. "
                "One in the formula, or given as an expression, is read from the new rows."
            )
        if offset is None and self.offset_argument is True:
            raise DataError("The model was fitted with an array as its offset. Pass offset= for the new rows, or 0.")
        return self.offset_argument if offset is None else offset

    def _read(self, data: Any, names: list[str]) -> Table:
        table = read_table(data, names)
        for name in self.column_types.keys() & names:
            table.columns[name] = new_column(table.columns[name], *self.column_types[name], name)
        return table

    def _conform(self, key: str, vector: Vector) -> Vector:
        kind = self.kinds[key]
        if kind.is_factor:
            if vector.type == "number" and not any(map(is_number, kind.levels)) and not vector.missing().all():
                raise DataError(f"{key} is a factor with levels {listed(kind.levels)}, but was given numbers.")
            return vector if vector.has_levels else as_factor(vector, key)
        vector = numeric_vector(vector, key)
        if vector.values.shape[1:] != (() if kind.width is None else (kind.width,)):
            raise DataError(f"{key} has a different number of columns than it had at fitting.")
        return vector

    def _finish(self, key: str, vector: Vector) -> Numeric | Factor:
        kind = self.kinds[key]
        if not kind.is_factor:
            return Numeric(np.ascontiguousarray(vector.values))
        if not kind.open:
            return Factor(require_levels(vector, kind.levels, key).values, kind.levels, kind.ordered)
        matched, unseen = match_levels(vector, kind.levels, key)
        if unseen:
            count = count_rows(int(matched.missing().sum()))
            message = f"{key} has new levels in {count}: {listed(unseen)}. The population value is predicted for them."
            warnings.warn(message, DataWarning, stacklevel=2)
        return Factor(matched.values, kind.levels, kind.ordered)
