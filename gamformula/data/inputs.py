"""The inputs that fitting and prediction read alike: columns, offsets and weights."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gamformula.arrays import Array
from gamformula.data.columns.conversion import numeric_vector
from gamformula.data.columns.tables import Table, read_argument
from gamformula.data.columns.vectors import Vector
from gamformula.data.functions.evaluation import Evaluator
from gamformula.errors import DataError
from gamformula.formula.terms import Column, Expression, Formula, walk

Variable = tuple[Expression, Vector]


def columns_of(expressions: Iterable[Expression], *arguments: Any) -> list[str]:
    """Return the columns that the expressions read, and those named by the arguments."""
    names = [node.name for each in expressions for node in walk(each.node) if isinstance(node, Column)]
    return list(dict.fromkeys(names + [argument for argument in arguments if isinstance(argument, str)]))


def read_numbers(argument: Any, role: str, table: Table) -> list[Variable]:
    """Read the argument `weights` or `offset`, as a list that is empty if it was not given."""
    if argument is None:
        return []
    name = argument if isinstance(argument, str) else role
    return [(Expression(name, Column(name), name), as_numbers_for(role, read_argument(argument, role, table), name))]


def as_numbers_for(role: str, vector: Vector, name: str) -> Vector:
    if vector.type == "date":
        raise DataError(f"{name} holds dates, but {role}= needs numbers.")
    if vector.values.ndim > 1:
        raise DataError(f"{name} is a matrix, but {role}= needs one column.")
    return numeric_vector(vector, name)


def split_offset(formula: Formula, offset: Any) -> tuple[tuple[Expression, ...], Any]:
    """The offsets that are expressions, which a prediction evaluates again, and what is left of the argument."""
    return ((*formula.offsets, offset), None) if isinstance(offset, Expression) else (formula.offsets, offset)


def read_offsets(expressions: Iterable[Expression], evaluator: Evaluator) -> list[Variable]:
    offsets = [(each, numeric_vector(evaluator.evaluate(each.node), each.text)) for each in expressions]
    for expression, vector in offsets:
        if vector.values.ndim > 1:
            raise DataError(f"{expression.text} is a matrix, but an offset is one column.")
    return offsets


def total(parts: list[Variable], used: Array | None) -> Array | None:
    """Add up the parts over the rows used, without copying when there is one."""
    columns = [vector.take(used).values for _, vector in parts]
    return np.ascontiguousarray(sum(columns[1:], columns[0])) if columns else None
