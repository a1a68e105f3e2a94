"""Evaluate a model's variables on one partition, as `read_frame` does on data in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.data import Factor, Kind, Numeric
from gamformula.data.columns.conversion import as_fitted, numeric_vector
from gamformula.data.columns.levels import require_levels
from gamformula.data.columns.tables import Table, read_table
from gamformula.data.columns.vectors import Vector
from gamformula.data.functions.evaluation import Evaluator
from gamformula.data.functions.step import Memory
from gamformula.data.inputs import columns_of, read_numbers, read_offsets, split_offset, total
from gamformula.data.model_data import SERIES, TIME, as_rows, checked_response, selection_of
from gamformula.data.reader import Inputs, evaluate_inputs, response_of
from gamformula.data.roles import Roles
from gamformula.data.selection import Selected, Selection
from gamformula.families import Response
from gamformula.formula import Expression
from gamformula.rows import Rows
from gamformula.spec import ModelSpec


@dataclass(frozen=True, eq=False)
class PartitionReader:
    """What is known so far about the whole frame. Reading it fills in the fields, in their order."""

    spec: ModelSpec
    selection: Selection
    earlier: PartitionReader | None = None  # if given, only the rows that it finds to have trials exist
    column_types: Mapping[str, tuple[str, str | None]] = field(default_factory=dict)
    states: dict[str, Any] = field(default_factory=dict)
    kinds: Mapping[str, Kind] | None = None
    response_levels: tuple[str, ...] | None = None

    @property
    def roles(self) -> Roles:
        return Roles(self.spec.formula, self.spec.numeric, self.spec.random, [])

    @property
    def expressions(self) -> list[Expression]:
        formula = self.spec.formula
        return [response_of(formula), *self.roles.expressions.values(), *split_offset(formula, self.spec.offset)[0]]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*columns_of(self.expressions, self.spec.offset), *self.selection.names]))

    @property
    def functions(self) -> Mapping[str, Any]:
        return self.spec.context or {}

    def present(self, partition: pd.DataFrame) -> pd.DataFrame:
        """The rows that exist for this reader."""
        if self.earlier is None or not len(partition):
            return partition
        selected = self.earlier.selected(partition.reset_index(drop=True))
        inputs = self.earlier.inputs(selected)
        used = inputs.screening.used
        positions = selected.table.index if used is None else selected.table.index[used]
        return partition.iloc[positions[inputs.outcome.take(used).values.sum(axis=1) > 0]]

    def table(self, partition: pd.DataFrame) -> Table:
        table = read_table(partition, self.names)
        for name, (type, zone) in self.column_types.items():
            table.columns[name] = as_fitted(table.columns[name], type, zone, name)
        return table

    def selected(self, partition: pd.DataFrame) -> Selected:
        return self.selection.apply(self.table(partition), self.functions)

    def evaluator(self, partition: pd.DataFrame, is_fitting: bool = False) -> Evaluator:
        """Over the rows whose weight is not zero."""
        return self.evaluator_of(self.selected(partition), is_fitting)

    def evaluator_of(self, selected: Selected, is_fitting: bool = False) -> Evaluator:
        return Evaluator(selected.table, self.functions, Memory(is_fitting, dict(self.states), is_rereading=True))

    def inputs(self, selected: Selected) -> Inputs:
        evaluator = self.evaluator_of(selected)
        expressions, argument = split_offset(self.spec.formula, self.spec.offset)
        offsets = read_offsets(expressions, evaluator) + read_numbers(argument, "offset", selected.table)
        return evaluate_inputs(self.spec.formula, self.roles, evaluator, selected, offsets)

    def response(self, inputs: Inputs, selected: Selected) -> Response:
        used = inputs.screening.used
        name = response_of(self.spec.formula).text
        outcome = inputs.outcome.take(used)
        levels = self.response_levels
        weights = total(selected.weights, used)
        if levels is None:
            return checked_response(self.spec, Numeric(numeric_vector(outcome, name).values), weights)
        return checked_response(self.spec, Factor(require_levels(outcome, levels, name).values, levels), weights)

    def rows(self, partition: pd.DataFrame) -> Rows | None:
        """The columns of the fit, or None if no row is left."""
        if not len(partition := self.present(partition)):
            return None
        selected = self.selected(partition)
        inputs = self.inputs(selected)
        table = selected.table
        used = inputs.screening.used
        if not len(table.index if used is None else table.index[used]):
            return None
        vectors = table.columns | {expression.text: vector for expression, vector in inputs.values}
        columns = {key: _coded(key, vectors[key].take(used), kind) for key, kind in (self.kinds or {}).items()}
        for key in () if self.spec.correlation is None else (SERIES, TIME):
            columns[key] = (
                Vector("number", partition[key].to_numpy(copy=True)).take(selected.weighted).take(used).values
            )
        return as_rows(columns, self.response(inputs, selected), total(inputs.offsets, used))


class SelectionReader(PartitionReader):
    """For learning the calls in `weights=`, `subset=` and `correlation=`, which see all the rows given."""

    @property
    def expressions(self) -> list[Expression]:
        return selection_of(self.spec).expressions


def _coded(key: str, vector: Vector, kind: Kind) -> Array:
    # A copy, because Numba would compile its kernels again for read-only views.
    return np.array(require_levels(vector, kind.levels, key).values if kind.is_factor else vector.values, order="C")
