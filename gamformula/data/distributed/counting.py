"""The pass that checks every row, counts those left out, and brings back representative rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gamformula.data.distributed.partition import PartitionReader
from gamformula.data.distributed.representatives import joined, representative_rows
from gamformula.data.distributed.tree import tree_reduce
from gamformula.errors import DataError
from gamformula.notes import ErrorMessage, Note, merged


@dataclass(frozen=True, eq=False)
class RowCounts:
    representatives: pd.DataFrame
    n_given: int = 0
    n_outside: int = 0  # the subset
    n_weighted: int = 0  # of those inside it
    n_complete: int = 0  # of those with weight
    n_without_trials: int = 0  # of those that are complete
    missing: Counter[str] = field(default_factory=Counter)  # by column
    excluded: Counter[str] = field(default_factory=Counter)  # by expression
    notes: tuple[Note, ...] = ()  # the family's
    errors: tuple[ErrorMessage, ...] = ()
    is_unchecked: bool = False  # the response has labels, which the family cannot check until all are known


def check_and_count(reader: PartitionReader, parts: Sequence[Any]) -> RowCounts:
    counts = tree_reduce(parts, partial(_of_partition, reader), partial(_merge, reader))
    if counts.errors:
        raise DataError(counts.errors[0])
    return counts


def _of_partition(reader: PartitionReader, partition: pd.DataFrame) -> RowCounts:
    try:
        partition = reader.present(partition)
        return _count(reader, partition) if len(partition) else RowCounts(partition.copy())
    except DataError as error:  # returned, so that the error can count the faulty rows of all partitions
        return RowCounts(partition.iloc[:0].copy(), errors=(ErrorMessage.of(error),))


def _count(reader: PartitionReader, partition: pd.DataFrame) -> RowCounts:
    selected = reader.selected(partition)
    inputs = reader.inputs(selected)
    n_weighted = selected.n_inside
    screening = inputs.screening
    counts = RowCounts(
        representative_rows(reader, partition),
        n_given=len(partition),
        n_outside=selected.n_outside,
        n_weighted=n_weighted,
        n_complete=n_weighted if screening.used is None else int(screening.used.sum()),
        missing=Counter(screening.missing),
        excluded=Counter(screening.excluded),
        is_unchecked=inputs.outcome.has_levels and reader.kinds is None,
    )
    if counts.is_unchecked or not counts.n_complete:
        return counts
    response = reader.response(inputs, selected)
    n_without_trials = 0 if response.trials is None else int(np.count_nonzero(response.trials == 0))
    return replace(counts, notes=response.notes, n_without_trials=n_without_trials)


def _merge(reader: PartitionReader, first: RowCounts, second: RowCounts) -> RowCounts:
    return RowCounts(
        representative_rows(reader, joined(first.representatives, second.representatives)),
        first.n_given + second.n_given,
        first.n_outside + second.n_outside,
        first.n_weighted + second.n_weighted,
        first.n_complete + second.n_complete,
        first.n_without_trials + second.n_without_trials,
        first.missing + second.missing,
        first.excluded + second.excluded,
        merged(first.notes + second.notes),
        merged(first.errors + second.errors),
        first.is_unchecked or second.is_unchecked,
    )
