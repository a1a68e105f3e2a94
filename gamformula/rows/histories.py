"""Passes over rows that are in order, in which a row may need the few before it, though they lie in another chunk."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gamformula.bases import Columns
from gamformula.rows.source import Chunk, Source

type _Name = tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Histories:
    """`keys` are columns whose values tell any row from all the others, so that its first row names a chunk."""

    rows: Source
    keys: tuple[str, ...]
    earlier: Mapping[_Name, Columns]  # the rows before each chunk but the first

    @classmethod
    def of(cls, rows: Source, keys: tuple[str, ...], count: int) -> Histories:
        def ends(chunk: Chunk) -> list[list[tuple[_Name, Columns]]]:
            return [[(_name(chunk, keys), {key: column[-count:].copy() for key, column in chunk.columns.items()})]]

        (_, last), *others = rows.total(ends)[0]
        earlier = {}
        for name, own in others:
            earlier[name] = last
            last = {key: np.concatenate([last[key], own[key]])[-count:] for key in own}
        return cls(rows, keys, earlier)

    def total(self, function: Callable[[Chunk, int], Sequence[Any]]) -> list[Any]:
        """`function` gets each chunk with the earlier rows in front, and the number of those."""
        return self.rows.total(partial(_with_history, function, self.keys, self.earlier))


def _name(chunk: Chunk, keys: tuple[str, ...]) -> _Name:
    return tuple(float(chunk.columns[key][0]) for key in keys)


def _with_history(
    function: Callable[[Chunk, int], Sequence[Any]],
    keys: tuple[str, ...],
    earlier: Mapping[_Name, Columns],
    chunk: Chunk,
) -> Sequence[Any]:
    before = earlier.get(_name(chunk, keys))
    if before is None:
        return function(chunk, 0)
    longer = chunk.preceded_by(before)
    return function(longer, longer.n_rows - chunk.n_rows)
