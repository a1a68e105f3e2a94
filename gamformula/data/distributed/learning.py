"""Let calls such as scale() and cut() learn from all partitions, innermost first, with one pass for each depth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.data.columns.text import as_numbers
from gamformula.data.distributed.partition import PartitionReader
from gamformula.data.distributed.representatives import joined, representative_rows
from gamformula.data.distributed.tree import tree_reduce
from gamformula.data.functions.context import call_context
from gamformula.data.functions.evaluation import Evaluator
from gamformula.data.functions.step import Memory
from gamformula.data.model_data import checked_rows
from gamformula.errors import DataError, FormulaError
from gamformula.formula.terms import Column, Constant, ContextCall, Node, Operation, Transform, walk
from gamformula.notes import ErrorMessage, merged

Call = Operation | Transform | ContextCall

_FROM_MOMENTS = {"mean", "var", "sd", "scale", "center"}
_FROM_RANGE = {"min", "max", "cut", "ns", "bs"}
_FROM_TYPES = {"as.numeric", "as.integer", "ifelse"}
_ORDERINGS = {"<", "<=", ">", ">="}


@dataclass(frozen=True)
class SampleMoments:
    """Finite values' count, mean and sum of squares about it, merged as Chan, Golub and LeVeque do."""

    count: int = 0
    mean: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, values: Array) -> SampleMoments:
        if not len(finite := values[np.isfinite(values)]):
            return cls()
        mean = finite[0] + (finite - finite[0]).mean()  # exact for a constant
        return cls(len(finite), float(mean), float(np.square(finite - mean).sum()))

    def __add__(self, other: SampleMoments) -> SampleMoments:
        if not (self.count and other.count):
            return self if self.count else other
        count = self.count + other.count
        gap = other.mean - self.mean
        between = gap**2 * self.count * other.count / count
        return SampleMoments(count, self.mean + gap * other.count / count, self.squares + other.squares + between)

    def mean_square(self, centre: float) -> float:
        return (self.squares + self.count * (self.mean - centre) ** 2) / max(self.count - 1, 1)


@dataclass(frozen=True, eq=False)
class OperandSummary:
    """What some partitions show about the operands of some calls."""

    representatives: pd.DataFrame
    moments: dict[str, SampleMoments]  # by the call's text
    errors: tuple[ErrorMessage, ...] = ()


def learn(reader: PartitionReader, parts: Sequence[Any], meta: pd.DataFrame) -> PartitionReader:
    """The reader with the state of every call."""
    nodes = list(dict.fromkeys(node for each in reader.expressions for node in walk(each.node)))
    for node in nodes:
        _refuse_unlearnable(node)
    # Where all of a partition's objects are None, only the other partitions know their type.
    objects = {str(name) for name, dtype in meta.dtypes.items() if pd.api.types.is_object_dtype(dtype)}
    computed = {name for each in reader.expressions if not isinstance(each.node, Column) for name in each.columns}
    if untyped := sorted(objects & computed):
        summary = _summarise(reader, parts, [], list(map(Column, untyped)))
        columns = reader.evaluator(summary.representatives).table.columns
        types = {name: (columns[name].type, columns[name].zone) for name in untyped}
        reader = replace(reader, column_types={**reader.column_types, **types})
    calls = [node for node in nodes if isinstance(node, Call) and _learns(node)]
    for depth in sorted(set(map(_depth, calls))):
        ready = [call for call in calls if _depth(call) == depth]
        summary = _summarise(reader, parts, ready, [operand for call in ready for operand in _operands_as_seen(call)])
        reader = replace(reader, states=_states(reader, ready, summary))
    return reader


def _refuse_unlearnable(node: Node) -> None:
    if not isinstance(node, Transform):
        return
    options = dict(node.options)
    operand = node.operands[0]
    name = operand.name if isinstance(operand, Column) else getattr(operand, "text", "x")
    if node.function == "poly" and not options.get("raw"):
        remedy = f"Write poly({name}, {options.get('degree', 1)}, raw=TRUE), which fits the same curve."
    elif node.function in ("ns", "bs") and "df" in options:
        remedy = f"Give the knots, as in {node.function}({name}, knots=c(...)), or use s({name}, df={options['df']})."
    elif node.function == "median":
        remedy = "Write the number itself, in the formula or through context=."
    else:
        return
    raise FormulaError(f"{node.text} needs all the rows at once, which a Dask frame does not give. {remedy}")


def _learns(node: Node) -> bool:
    if isinstance(node, Operation):
        return not _ORDERINGS.isdisjoint(node.symbols)  # an operand may be an ordered factor
    if isinstance(node, Transform):
        return node.function in _FROM_MOMENTS | _FROM_RANGE | _FROM_TYPES or "labels" in dict(node.options)
    return isinstance(node, ContextCall)


def _depth(node: Node) -> int:
    """The longest chain of calls that learn, from this node down."""
    if not isinstance(node, Call):
        return 0
    below = max(map(_depth, node.operands), default=0)
    return below + 1 if _learns(node) else below


def _summarise(
    reader: PartitionReader, parts: Sequence[Any], calls: list[Call], operands: list[Node]
) -> OperandSummary:
    summary = tree_reduce(parts, partial(_of_partition, reader, calls, operands), partial(_merge, reader, operands))
    if summary.errors:
        raise DataError(summary.errors[0])
    return summary


def _operands_as_seen(call: Call) -> tuple[Node, ...]:
    """A call's operands as it sees them: factor() takes numbers for levels, and cut() takes text for numbers."""
    if isinstance(call, Transform) and call.function in ("factor", "ordered"):
        return (Transform(call.text, "factor", call.operands),)
    if isinstance(call, Transform) and call.function in _FROM_RANGE:
        return (Operation(call.text, ("+",), call.operands),)
    return call.operands


def _of_partition(
    reader: PartitionReader, calls: list[Call], operands: list[Node], partition: pd.DataFrame
) -> OperandSummary:
    try:
        if not len(partition := reader.present(partition)):
            return OperandSummary(partition.copy(), {})
        evaluator = reader.evaluator(partition)
        _require_rowwise(evaluator, calls)
        moments = {
            call.text: SampleMoments.of(as_numbers(evaluator.evaluate(call.operands[0]), call.text))
            for call in calls
            if isinstance(call, Transform) and call.function in _FROM_MOMENTS
        }
        return OperandSummary(representative_rows(reader, partition, operands), moments)
    except DataError as error:
        return OperandSummary(partition.iloc[:0].copy(), {}, (ErrorMessage.of(error),))


def _merge(
    reader: PartitionReader, operands: list[Node], first: OperandSummary, second: OperandSummary
) -> OperandSummary:
    texts = first.moments | second.moments
    moments = {
        text: first.moments.get(text, SampleMoments()) + second.moments.get(text, SampleMoments()) for text in texts
    }
    rows = representative_rows(reader, joined(first.representatives, second.representatives), operands)
    return OperandSummary(rows, moments, merged(first.errors + second.errors))


def _require_rowwise(evaluator: Evaluator, calls: list[Call]) -> None:
    for call in (call for call in calls if isinstance(call, ContextCall)):
        operands = [each if isinstance(each, Constant) else evaluator.evaluate(each) for each in call.operands]
        absent = np.logical_or.reduce([each.missing() for each in operands if not isinstance(each, Constant)])
        memory = Memory(is_fitting=True)
        if not absent.all():
            call_context(call, evaluator.functions[call.function], operands, len(evaluator.table.index), memory)
        if memory.notes:
            raise DataError(
                f"{call.text} depends on the other rows, so it would differ from one partition to the next. "
                "Compute it as a column, or use scale(), mean() or sd()."
            )


def _states(reader: PartitionReader, calls: list[Call], summary: OperandSummary) -> dict[str, Any]:
    """The representative rows have every level and both extremes, so only states made of moments need correcting."""
    evaluator = reader.evaluator(summary.representatives, is_fitting=True)
    if not len(evaluator.table.index):
        checked_rows(reader.spec, summary.representatives, reader.selection)  # to say why there are no rows
    _require_rowwise(reader.evaluator(summary.representatives), calls)
    for call in calls:
        evaluator.evaluate(call)
        if isinstance(call, Transform) and call.text in summary.moments:
            evaluator.memory.states[call.text] = _from_moments(call, summary.moments[call.text])
    return evaluator.memory.states


def _from_moments(call: Transform, moments: SampleMoments) -> float | tuple[float, float]:
    variance = moments.mean_square(moments.mean)
    options = dict(call.options)
    if call.function not in ("scale", "center"):
        return {"mean": moments.mean, "var": variance, "sd": variance**0.5}[call.function]
    centre = options.get("center", True)
    scale = options.get("scale", call.function == "scale")
    centre = moments.mean if centre is True else float(centre)
    if isinstance(scale, bool):
        deviation = moments.mean_square(centre) ** 0.5 if scale else 1
        scale = deviation or 1  # a constant is left unscaled
    return centre, float(scale)
