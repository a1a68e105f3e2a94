"""A few rows that show every type, level and kind of gap, so that reading them decides what reading all would."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from dask.dataframe.dispatch import concat

from gamformula.arrays import Array
from gamformula.data.columns.levels import label
from gamformula.data.columns.text import mostly_numbers
from gamformula.data.columns.vectors import Vector
from gamformula.data.distributed.partition import PartitionReader
from gamformula.data.functions.evaluation import Evaluator
from gamformula.data.inputs import columns_of
from gamformula.data.selection import Selected
from gamformula.errors import DataError
from gamformula.formula.terms import Column, Constant, Node, walk

MOST_LEVELS = 200_000  # a row of each is brought to the client
_SHOWN_TEXTS = 64  # of text that does not become a factor, and so may differ in every row


def joined(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """As Dask's own `compute` would, so that categories come in the same order."""
    return concat([first, second], ignore_index=True)


def representative_rows(
    reader: PartitionReader, partition: pd.DataFrame, operands: Sequence[Node] | None = None
) -> pd.DataFrame:
    """The rows that represent the whole model, or only for the `operands` that some calls learn from."""
    partition = partition.reset_index(drop=True)
    selected = reader.selected(partition)
    evaluator = reader.evaluator_of(selected)
    marked = _of_model(reader, selected) if operands is None else _of_operands(reader, evaluator, operands)
    positions = evaluator.table.index[np.concatenate(list(marked))] if len(evaluator.table.index) else []
    # The first row stays even at zero weight, so that "no rows" and "no weight" can be told apart.
    return partition.take(np.union1d(positions, np.arange(min(len(partition), 1))).astype(int))


def _of_model(reader: PartitionReader, selected: Selected) -> Iterator[Array]:
    inputs = reader.inputs(selected)
    roles = reader.roles
    used = inputs.screening.used
    response = reader.expressions[0]
    factors = {each.node for key, each in roles.expressions.items() if key not in roles.numeric}
    if not mostly_numbers(inputs.outcome.levels[:_SHOWN_TEXTS]):
        factors.add(response.node)
    nodes = [*(each.node for each in reader.expressions), *map(Column, columns_of(reader.selection.expressions))]
    for node, vector in _evaluated(reader.evaluator_of(selected), nodes):
        groups = _groups(reader, node, vector, node in factors)
        yield _firsts(groups if used is None else 2 * groups + np.where(used, 1, 0))  # rows used, and rows dropped


def _of_operands(reader: PartitionReader, evaluator: Evaluator, operands: Sequence[Node]) -> Iterator[Array]:
    yield np.zeros(1, int)
    for node, vector in _evaluated(evaluator, operands):
        yield _firsts(_groups(reader, node, vector, is_factor=False))
        values = vector.values
        if not vector.has_levels and values.ndim == 1 and len(finite := np.flatnonzero(np.isfinite(values))):
            yield finite[[values[finite].argmin(), values[finite].argmax()]]


def _evaluated(evaluator: Evaluator, roots: Iterable[Node]) -> Iterator[tuple[Node, Vector]]:
    nodes = dict.fromkeys(node for root in roots for node in walk(root) if not isinstance(node, Constant))
    yield from ((node, evaluator.evaluate(node)) for node in nodes)


def _groups(reader: PartitionReader, node: Node, vector: Vector, is_factor: bool) -> Array:
    """Number the rows from 0, alike where one can stand for another."""
    if vector.type == "logical":
        return np.nan_to_num(vector.values, nan=2).astype(int)
    if not vector.has_levels:
        unusable = vector.unusable()
        if unusable is None:
            return np.zeros(len(vector.values), int)
        return np.select([vector.missing(), unusable], [2, 1], 0)  # missing, infinite or finite
    if vector.type == "text" and not is_factor:
        named = _named_levels(reader)
        shown = (code + 1 if code < _SHOWN_TEXTS or level in named else 1 for code, level in enumerate(vector.levels))
        return vector.per_level(shown, 0, int)
    if len(vector.levels) > MOST_LEVELS:
        name = getattr(node, "text", None) or getattr(node, "name", "")
        raise DataError(f"{name} has more than {MOST_LEVELS:,} levels. Merge levels, or convert it to numbers.")
    return vector.values + 1


def _named_levels(reader: PartitionReader) -> set[str]:
    """The labels that the formula mentions, since it remarks on any that no row has."""
    expressions = *reader.expressions, *reader.selection.expressions
    constants = [node.value for each in expressions for node in walk(each.node) if isinstance(node, Constant)]
    return {label(item) for value in constants for item in (value if isinstance(value, tuple) else (value,))}


def _firsts(groups: Array) -> Array:
    """The position of each group's first row."""
    return np.flatnonzero(~pd.Series(groups).duplicated().to_numpy()) if groups.any() else np.zeros(1, int)
