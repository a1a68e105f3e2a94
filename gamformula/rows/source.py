"""Passes over the rows, a chunk at a time, so that no rows-by-coefficients matrix exists."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import pairwise
from math import ceil
from typing import Any, Protocol

import numpy as np
lazy from numba import config
lazy from scipy.sparse import csr_array

from gamformula.arrays import Array
from gamformula.bases.basis import Basis, Columns, locate
from gamformula.bases.groups import Wide
from gamformula.linalg.band import Band
from gamformula.linalg.compiled import CompiledMatrix
from gamformula.linalg.matrix import LibraryMatrix, Matrix, WideMatrix, side_by_side, sparse_matrix
from gamformula.linalg.threads import WHOLE_ROWS, one_blas_thread, pool, thread_count
from gamformula.progress import advance
from gamformula.rows.quantiles import QuantileSummary
lazy from gamformula.linalg import kernels

COMPILE_FROM = 50_000  # rows; below this, loading Numba costs more than it saves
_CHUNK_ROWS = 8192  # which bounds the memory of a dense matrix
_COMPILED_CHUNK_ROWS = 32_768  # the kernels store only non-zeros
_GRAM_ENTRIES_PER_ROW = 16  # at most: each chunk returns a whole Gram matrix, so a wide model needs long chunks
_KEEP_UP_TO = 10_000_000  # numbers (80 MB) of evaluated bases, kept for the next pass


def compiles(n_rows: int) -> bool:
    """Whether to use the kernels. Under NUMBA_DISABLE_JIT they cannot run, and NumPy and SciPy do their work."""
    if n_rows < COMPILE_FROM:
        return False
    return not config.DISABLE_JIT  # type: ignore[attr-defined]


def in_threads[T](function: Callable[[Any], T], items: Iterable[Any], n_rows: int) -> Iterator[T]:
    """`map`, on several threads when the data are large enough to repay them."""
    if n_rows < COMPILE_FROM or WHOLE_ROWS.get():
        yield from map(function, items)
        return
    count = thread_count()
    with one_blas_thread():
        yield from pool(count).map(function, items) if count > 1 else map(function, items)


class Chunk:
    """Some consecutive rows: their columns, and their model matrix on demand."""

    def __init__(self, bases: Sequence[Basis], columns: Columns, n_rows: int, compiled: bool) -> None:
        self.columns = columns
        self.n_rows = n_rows
        self._bases = bases
        self._compiled = compiled
        self._sizes = [basis.size for basis in bases]
        self._kept: Matrix | None = None
        self.keep_up_to = 0

    def matrix(self) -> Matrix:
        if self._kept is not None:
            return self._kept
        bands = self._bands()
        sizes = self._sizes
        kind = CompiledMatrix if self._compiled else LibraryMatrix
        count = sum(not isinstance(basis, Wide) for basis in self._bases)
        dense = kind(bands[:count], sizes[:count])
        matrix: Matrix = dense if count == len(bands) else WideMatrix(dense, bands[count:], sizes[count:])
        if matrix.footprint <= self.keep_up_to:
            self._kept = matrix
        return matrix

    def preceded_by(self, earlier: Columns) -> Chunk:
        columns = {key: np.concatenate([column, self.columns[key]]) for key, column in earlier.items()}
        return Chunk(self._bases, columns, len(next(iter(columns.values()))), self._compiled)

    def dense(self) -> Array:
        """The matrix itself, for what no product gives."""
        return np.hstack([basis.evaluate(self.columns, self.n_rows).dense(basis.size) for basis in self._bases])

    def sparse(self) -> csr_array:
        return sparse_matrix(*side_by_side(self._bands(), self._sizes), sum(self._sizes))

    def band(self, basis: Basis) -> Band:
        return basis.evaluate(self.columns, self.n_rows, self._compiled)

    def _bands(self) -> list[Band]:
        return list(map(self.band, self._bases))

    def cells(self, edges: Mapping[str, Array]) -> Array:
        """The number of each row's cell in the grid that `edges` cut, with the last variable varying fastest."""
        first, *others = (locate(breaks, self.columns[key], self._compiled) for key, breaks in edges.items())
        for places, breaks in zip(others, list(edges.values())[1:], strict=True):
            first = first * np.int64(len(breaks) + 1) + places
        return first

    def cell_sums(self, cells: Array, quantities: Array, size: int) -> Array:
        """From (quantities, rows) to (quantities, cells), for cells numbered below `size`."""
        if self._compiled:
            return kernels.cell_sums(cells, quantities, size)
        return np.array([np.bincount(cells, quantity, size) for quantity in quantities])


class Source(Protocol):
    """Rows that can be passed over, wherever they are kept. A fit asks nothing else of its data."""

    @property
    def n_rows(self) -> int: ...

    def using(self, bases: Sequence[Basis], reused: bool = False) -> Source:
        """The same rows, with these bases side by side as each chunk's matrix. `reused` allows keeping small ones."""

    def total(self, function: Callable[[Chunk], Sequence[Any]]) -> list[Any]:
        """Add up, item by item, what `function` returns for each chunk. No chunk is empty."""

    def with_column(self, name: str, function: Callable[[Chunk], Array]) -> Source:
        """The same rows, without bases, and with one more column made from each chunk."""

    def where(self, key: str, code: int) -> Source:
        """The rows at one level of a factor."""

    def summaries(self, keys: Sequence[str]) -> list[QuantileSummary]: ...


class Rows:
    """A Source of columns in memory."""

    def __init__(self, bases: Sequence[Basis], columns: Columns, n_rows: int, reused: bool = False) -> None:
        self.columns = columns
        self.n_rows = n_rows
        compiled = compiles(max(n_rows, WHOLE_ROWS.get()))
        count = _chunk_count(bases, n_rows, compiled)
        ends = [n_rows * index // count for index in range(count + 1)]
        self._chunks = [
            Chunk(bases, {key: column[start:stop] for key, column in columns.items()}, stop - start, compiled)
            for start, stop in pairwise(ends)
        ]
        for chunk in self._chunks:
            chunk.keep_up_to = _KEEP_UP_TO // count if reused else 0

    def using(self, bases: Sequence[Basis], reused: bool = False) -> Rows:
        return Rows(bases, self.columns, self.n_rows, reused)

    def total(self, function: Callable[[Chunk], Sequence[Any]]) -> list[Any]:
        # The order of the sum is fixed, so it repeats whatever the number of threads.
        return reduce(add_items, in_threads(function, self._chunks, self.n_rows))  # type: ignore[arg-type]

    def collect(self, function: Callable[[Chunk], Array]) -> Array:
        """Join the per-row values (rows on the last axis) that `function` returns for each chunk."""
        return np.concatenate(list(in_threads(function, self._chunks, self.n_rows)), axis=-1)

    def with_column(self, name: str, function: Callable[[Chunk], Array]) -> Rows:
        return Rows([], {**self.columns, name: self.collect(function)}, self.n_rows)

    def where(self, key: str, code: int) -> Rows:
        rows = np.flatnonzero(self.columns[key] == code)
        return Rows([], {name: column[rows] for name, column in self.columns.items()}, len(rows))

    def summaries(self, keys: Sequence[str]) -> list[QuantileSummary]:
        of, columns = QuantileSummary.of, [self.columns[key] for key in keys]
        return list(in_threads(of, columns, self.n_rows) if len(columns) > 1 else map(of, columns))

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, ([], self.columns, self.n_rows)


def _chunk_count(bases: Sequence[Basis], n_rows: int, compiled: bool) -> int:
    """One, or an even number so that two threads finish together. It sets the order of sums, so cores have no say."""
    if n_rows <= _CHUNK_ROWS:
        return 1
    size = sum(basis.size for basis in bases)
    dense_size = sum(basis.size for basis in bases if not isinstance(basis, Wide))
    length = max(_COMPILED_CHUNK_ROWS, size * dense_size // _GRAM_ENTRIES_PER_ROW) if compiled else _CHUNK_ROWS
    return 2 * ceil(n_rows / (2 * length))


def add_items(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
    advance()
    return [one + other for one, other in zip(first, second, strict=True)]
