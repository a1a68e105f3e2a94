"""The one row mask: which rows are missing, and whether the rest hold anything that cannot be used."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gamformula.arrays import Array
from gamformula.data.columns.levels import label
from gamformula.data.columns.tables import Table
from gamformula.data.columns.vectors import Vector
from gamformula.errors import DataError
from gamformula.formula.terms import Column, Constant, Expression, Node, Transform, walk
from gamformula.notes import ErrorMessage


@dataclass(frozen=True)
class Screening:
    """`used` is None when every row is. `missing` counts by column; `excluded` by the expression that left rows out."""

    used: Array | None
    missing: dict[str, int]
    excluded: dict[str, int]


def screen(variables: Iterable[tuple[Expression, Vector]], table: Table, inside: Array | None = None) -> Screening:
    """Find the rows with a missing input, and refuse an infinity or a computed NaN in any other.

    Rows that are not `inside` the subset are neither used, counted nor checked.
    """
    flawed = [(each, vector, rows) for each, vector in variables if (rows := vector.unusable()) is not None]
    if not flawed:
        return Screening(inside, {}, {})
    missing: dict[str, Array] = {}
    excluded: dict[str, Array] = {}
    for expression, vector, _ in flawed:
        absent = unexplained = vector.missing() if inside is None else inside & vector.missing()
        for name, column in _inputs(expression, vector, table).items():
            missing[name] = missing.get(name, False) | (absent & column.missing())
            unexplained = unexplained & ~missing[name]
        if any(map(_leaves_rows_out, walk(expression.node))):
            excluded[expression.text] = unexplained
    dropped = np.logical_or.reduce([*missing.values(), *excluded.values(), *([] if inside is None else [~inside])])
    for expression, vector, rows in flawed:
        if (rows & ~dropped).any():
            raise DataError(_describe(expression, vector, rows & ~dropped, table))
    return Screening(~dropped, _counts(missing), _counts(excluded))


def _inputs(expression: Expression, vector: Vector, table: Table) -> dict[str, Vector]:
    if isinstance(expression.node, Column):
        return {expression.node.name: vector}
    return {name: table.columns[name] for name in sorted(expression.columns)}


def _leaves_rows_out(node: Node) -> bool:
    """Whether the user asked for some rows to be missing: by NA, or by breaks or levels that omit values."""
    if isinstance(node, Transform):
        return node.function == "cut" or "levels" in dict(node.options)
    return isinstance(node, Constant) and node.value is None


def _counts(masks: dict[str, Array]) -> dict[str, int]:
    return {name: int(mask.sum()) for name, mask in masks.items() if mask.any()}


def about_rows(code: str, rows: Array, table: Table, **fields: Any) -> ErrorMessage:
    """The message `code`, with the number of rows in the mask and the index of the first."""
    first = int(rows.argmax())
    return ErrorMessage(code, rows=int(rows.sum()), index=table.index[first : first + 1].tolist()[0], **fields)


def _describe(expression: Expression, vector: Vector, rows: Array, table: Table) -> ErrorMessage:
    if isinstance(expression.node, Column):
        return about_rows("infinite_column", rows, table, name=expression.text)
    first = int(rows.argmax())
    code = "nan_result" if vector.missing()[first] else "infinite_result"
    inputs = ", ".join(f"{name} = {_value(each, first)}" for name, each in _inputs(expression, vector, table).items())
    return about_rows(code, rows, table, name=expression.text, example=inputs)


def _value(vector: Vector, row: int) -> str:
    value = vector.values[row]
    if vector.has_levels:
        return repr(vector.levels[value]) if value >= 0 else "nan"
    return label(value)
