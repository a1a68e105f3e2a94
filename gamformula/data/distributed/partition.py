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
from gamformula.data.inputs import columns_of, read_numbers, total
from gamformula.data.model_data import as_rows, checked_response
from gamformula.data.reader import Inputs, evaluate_inputs, response_of, weighted_rows
from gamformula.data.roles import Roles
from gamformula.families import Response
from gamformula.formula import Expression
from gamformula.rows import Rows
from gamformula.spec import ModelSpec


@dataclass(frozen=True, eq=False)
class PartitionReader:
    """What is known so far about the whole frame. Reading it fills in the fields, in their order."""

    spec: ModelSpec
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
        return [response_of(formula), *self.roles.expressions.values(), *formula.offsets]

    @property
    def names(self) -> list[str]:
        return columns_of(self.expressions, self.spec.weights, self.spec.offset)

    def present(self, partition: pd.DataFrame) -> pd.DataFrame:
        """The rows that exist for this reader."""
        if self.earlier is None or not len(partition):
            return partition
        evaluator = self.earlier.evaluator(partition.reset_index(drop=True))
        inputs = self.earlier.inputs(evaluator)
        used = inputs.screening.used
        positions = evaluator.table.index if used is None else evaluator.table.index[used]
        return partition.iloc[positions[inputs.outcome.take(used).values.sum(axis=1) > 0]]

    def evaluator(self, partition: pd.DataFrame, is_fitting: bool = False) -> Evaluator:
        """Over the rows whose weight is not zero."""
        table = read_table(partition, self.names)
        for name, (type, zone) in self.column_types.items():
            table.columns[name] = as_fitted(table.columns[name], type, zone, name)
        weighted = weighted_rows(read_numbers(self.spec.weights, "weights", table), table)
        memory = Memory(is_fitting, dict(self.states), is_rereading=True)
        return Evaluator(table if weighted is None else table.take(weighted), self.spec.context or {}, memory)

    def inputs(self, evaluator: Evaluator) -> Inputs:
        spec = self.spec
        table = evaluator.table
        weights = read_numbers(spec.weights, "weights", table)
        offset = read_numbers(spec.offset, "offset", table)
        return evaluate_inputs(spec.formula, self.roles, evaluator, weights, offset)

    def response(self, inputs: Inputs, table: Table) -> Response:
        used = inputs.screening.used
        name = response_of(self.spec.formula).text
        outcome = inputs.outcome.take(used)
        levels = self.response_levels
        weights = total(read_numbers(self.spec.weights, "weights", table), used)
        if levels is None:
            return checked_response(self.spec, Numeric(numeric_vector(outcome, name).values), weights)
        return checked_response(self.spec, Factor(require_levels(outcome, levels, name).values, levels), weights)

    def rows(self, partition: pd.DataFrame) -> Rows | None:
        """The columns of the fit, or None if no row is left."""
        if not len(partition := self.present(partition)):
            return None
        evaluator = self.evaluator(partition)
        inputs = self.inputs(evaluator)
        table = evaluator.table
        used = inputs.screening.used
        if not len(table.index if used is None else table.index[used]):
            return None
        vectors = table.columns | {expression.text: vector for expression, vector in inputs.values}
        columns = {key: _coded(key, vectors[key].take(used), kind) for key, kind in (self.kinds or {}).items()}
        return as_rows(columns, self.response(inputs, table), total(inputs.offsets, used))


def _coded(key: str, vector: Vector, kind: Kind) -> Array:
    # A copy, because Numba would compile its kernels again for read-only views.
    return np.array(require_levels(vector, kind.levels, key).values if kind.is_factor else vector.values, order="C")
