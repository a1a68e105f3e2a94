"""Several terms' variables stacked as if they were one term's, from which linked terms get the same basis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Basis
from gamformula.rows import Chunk, QuantileSummary, Source
from gamformula.smoothers.sample import Sample


def pooled_sample(sample: Sample, keys: Sequence[str], pooled_keys: Sequence[Sequence[str]]) -> Sample:
    """The rows once for each of `pooled_keys`, with those variables in the place of `keys`."""
    return Sample(StackedRows(tuple(_renamed(sample.rows, old, keys) for old in pooled_keys)), sample.levels)


@dataclass(frozen=True, eq=False)
class StackedRows:
    """A Source whose rows are those of its parts, one after another."""

    parts: tuple[Source, ...]

    @property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self.parts)

    def using(self, bases: Sequence[Basis], reused: bool = False) -> StackedRows:
        return StackedRows(tuple(part.using(bases, reused) for part in self.parts))

    def total(self, function: Callable[[Chunk], Sequence[Any]]) -> list[Any]:
        totals = [part.total(function) for part in self.parts]
        return [reduce(add, items) for items in zip(*totals, strict=True)]

    def with_column(self, name: str, function: Callable[[Chunk], Array]) -> StackedRows:
        return StackedRows(tuple(part.with_column(name, function) for part in self.parts))

    def where(self, key: str, code: int) -> StackedRows:
        return StackedRows(tuple(part.where(key, code) for part in self.parts))

    def summaries(self, keys: Sequence[str]) -> list[QuantileSummary]:
        by_part = [part.summaries(keys) for part in self.parts]
        return [_merged(summaries) for summaries in zip(*by_part, strict=True)]


def _renamed(rows: Source, old_keys: Sequence[str], new_keys: Sequence[str]) -> Source:
    """In two steps, since a new key may be another variable's old one, as in te(x, z) and te(z, x)."""
    changes = [(old, new) for old, new in zip(old_keys, new_keys, strict=True) if old != new]
    for old, new in changes:
        rows = rows.with_column(f"~pooled {new}", partial(_column, old))
    for _, new in changes:
        rows = rows.with_column(new, partial(_column, f"~pooled {new}"))
    return rows


def _column(key: str, chunk: Chunk) -> Array:
    return chunk.columns[key]


def _merged(summaries: Sequence[QuantileSummary]) -> QuantileSummary:
    """Exact if each lists all its values. Those that one skips are taken as evenly spread, and as no other's."""
    values = np.unique(np.concatenate([summary.values for summary in summaries]))
    different = {summary.values.tobytes(): summary for summary in summaries}.values()
    skipped = sum(np.interp(values, each.values, each.ranks - np.arange(len(each.ranks))) for each in different)
    ranks = np.arange(len(values)) + np.rint(skipped).astype(int)
    rows = np.sum([np.append(0, each.rows)[each.values.searchsorted(values, "right")] for each in summaries], axis=0)
    return QuantileSummary(values, ranks, rows)
