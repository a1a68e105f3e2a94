"""A Source of rows that stay in the partitions of a Dask frame."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from gamformula.arrays import Array
from gamformula.bases import Basis, Columns
from gamformula.data.distributed.sketch import Sketch
from gamformula.data.distributed.tree import tree_reduce
from gamformula.errors import DataError, GamError
from gamformula.linalg.threads import WHOLE_ROWS
from gamformula.progress import advance
from gamformula.rows import Chunk, QuantileSummary, Rows
from gamformula.rows.source import add_items, compiles

Counted = tuple[int, Sequence[Any]]  # some rows' number, and their totals


@contextmanager
def as_part_of(n_rows: int) -> Iterator[None]:
    """Work on this thread alone, with the kernels that suit a frame of `n_rows`."""
    token = WHOLE_ROWS.set(max(n_rows, 1))
    try:
        yield
    finally:
        WHOLE_ROWS.reset(token)


@dataclass(frozen=True, eq=False)
class Derivation:
    bases: tuple[Basis, ...]
    name: str
    function: Callable[[Chunk], Array]


class DerivedColumns(Mapping[str, Array]):
    """A chunk's columns and one more, which is computed only if the pass reads it."""

    def __init__(self, given: Columns, n_rows: int, derivation: Derivation) -> None:
        self._given = given
        self._n_rows = n_rows
        self._derivation = derivation
        self._names = dict.fromkeys([*given, derivation.name])
        self._values: Array | None = None

    def __getitem__(self, name: str) -> Array:
        if name != self._derivation.name:
            return self._given[name]
        if self._values is None:
            chunk = Chunk(self._derivation.bases, self._given, self._n_rows, compiles(WHOLE_ROWS.get()))
            self._values = self._derivation.function(chunk)
        return self._values

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@dataclass(frozen=True, eq=False)
class View:
    """How a partition becomes chunks. It travels with each pass, so it holds no partitions."""

    read: Callable[[pd.DataFrame], Rows | None]
    whole_rows: int
    bases: tuple[Basis, ...] = ()
    levels: tuple[tuple[str, int], ...] = ()  # that the rows must be at
    derivations: tuple[Derivation, ...] = ()

    def total(self, partition: pd.DataFrame, function: Callable[[Chunk], Sequence[Any]]) -> Counted:
        with as_part_of(self.whole_rows):
            if (rows := self._rows(partition)) is None:
                return 0, ()
            return rows.n_rows, rows.using(self.bases).total(lambda chunk: function(self._extended(chunk)))

    def sketches(self, partition: pd.DataFrame, keys: Sequence[str]) -> Counted:
        with as_part_of(self.whole_rows):
            if (rows := self._rows(partition)) is None:
                return 0, ()
            columns = (rows.collect(partial(self._column, key)) for key in keys)
            return rows.n_rows, list(map(Sketch.of, columns))

    def _rows(self, partition: pd.DataFrame) -> Rows | None:
        rows = self.read(partition)
        for key, code in self.levels:
            rows = None if rows is None else rows.where(key, code)
        return rows if rows is not None and rows.n_rows else None

    def _extended(self, chunk: Chunk) -> Chunk:
        for derivation in self.derivations:
            chunk.columns = DerivedColumns(chunk.columns, chunk.n_rows, derivation)
        return chunk

    def _column(self, key: str, chunk: Chunk) -> Array:
        return self._extended(chunk).columns[key]


@dataclass(frozen=True, eq=False)
class Partitions:
    """Each pass reads the partitions afresh and keeps nothing, so a lost worker costs only its running tasks."""

    parts: Sequence[Any]  # delayed pandas frames
    view: View
    n_rows: int

    def using(self, bases: Sequence[Basis], reused: bool = False) -> Partitions:
        return self._viewed(bases=tuple(bases))

    def total(self, function: Callable[[Chunk], Sequence[Any]]) -> list[Any]:
        return self._pass(partial(self.view.total, function=function))

    def with_column(self, name: str, function: Callable[[Chunk], Array]) -> Partitions:
        return self._viewed(bases=(), derivations=(*self.view.derivations, Derivation(self.view.bases, name, function)))

    def where(self, key: str, code: int) -> Partitions:
        (count,) = self.total(lambda chunk: [int((chunk.columns[key] == code).sum())])
        return replace(self._viewed(bases=(), levels=(*self.view.levels, (key, code))), n_rows=count)

    def summaries(self, keys: Sequence[str]) -> list[QuantileSummary]:
        return self._pass(partial(self.view.sketches, keys=keys), _as_summaries)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle leaves out the partitions, whose graph may hold the data themselves."""
        return Partitions, ((), self.view, self.n_rows)

    def _viewed(self, **changes: Any) -> Partitions:
        return replace(self, view=replace(self.view, **changes))

    def _pass(
        self, summarise: Callable[[pd.DataFrame], Counted], finish: Callable[[Counted], Counted] | None = None
    ) -> list[Any]:
        if not self.parts:
            raise GamError("A pickled model does not keep its Dask frame. Build it again with gam().")
        count, totals = tree_reduce(self.parts, summarise, _add, finish)
        advance()
        if count != self.n_rows:
            raise DataError(
                f"The Dask frame gave {self.n_rows:,} rows at first and {count:,} now. A fit reads it many times, "
                "so it must not change: seed any sampling, or call .persist()."
            )
        return list(totals)


def _add(first: Counted, second: Counted) -> Counted:
    if not (first[0] and second[0]):
        return first if first[0] else second
    return first[0] + second[0], add_items(first[1], second[1])


def _as_summaries(counted: Counted) -> Counted:
    return counted[0], [sketch.summary() for sketch in counted[1]]
