"""Passes over the rows, a chunk at a time, so that no rows-by-coefficients matrix exists."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from gamformula.arrays import Array
from gamformula.bases.basis import Band, Basis, Columns, locate
from gamformula.bases.matrix import CompiledMatrix, LibraryMatrix, Matrix, side_by_side, sparse_matrix

T = TypeVar("T")

COMPILE_FROM = 50_000  # rows; below this, loading Numba costs more than it saves
_CHUNK_ROWS = 16_384
_MOST_THREADS = 8
_KEEP_UP_TO = 10_000_000  # evaluated numbers worth keeping for the next pass


def in_threads(function: Callable[[Any], T], items: Iterable[Any], n_rows: int) -> Iterator[T]:
    """`map`, on several threads when the data are large enough to repay them."""
    if n_rows < COMPILE_FROM:
        yield from map(function, items)
        return
    # A pool of its own for each pass: a shared one would not survive a fork.
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        yield from pool.map(function, items)


class Chunk:
    """Some consecutive rows: their columns, and their model matrix on demand."""

    def __init__(self, bases: Sequence[Basis], columns: Columns, n_rows: int, compiled: bool) -> None:
        self.columns, self.n_rows = dict(columns), n_rows
        self._bases, self._compiled = bases, compiled
        self._sizes = [basis.size for basis in bases]
        self._kept: Matrix | None = None
        self.keep_up_to = 0

    def matrix(self) -> Matrix:
        if self._kept is not None:
            return self._kept
        bands, sizes = self._bands(), self._sizes
        matrix = CompiledMatrix(bands, sizes) if self._compiled else LibraryMatrix(bands, sizes)
        if (sum(band.values.size for band in bands) if self._compiled else self.n_rows * sum(sizes)) <= self.keep_up_to:
            self._kept = matrix
        return matrix

    def dense(self) -> Array:
        """The matrix itself, for what no product gives."""
        return np.hstack([basis.evaluate(self.columns, self.n_rows).dense(basis.size) for basis in self._bases])

    def sparse(self) -> Any:
        return sparse_matrix(*side_by_side(self._bands(), self._sizes), sum(self._sizes))

    def _bands(self) -> list[Band]:
        return [basis.evaluate(self.columns, self.n_rows, self._compiled) for basis in self._bases]

    def cells(self, edges: Mapping[str, Array]) -> Array:
        """The number of each row's cell in the grid that `edges` cut, with the last variable varying fastest."""
        cells = np.zeros(self.n_rows, np.intp)
        for key, breaks in edges.items():
            cells *= len(breaks) + 1
            cells += locate(breaks, self.columns[key], self._compiled)
        return cells


class Rows:
    """Columns, and the bases to evaluate on them side by side. `reused` keeps small matrices between passes."""

    def __init__(self, bases: Sequence[Basis], columns: Columns, n_rows: int, reused: bool = False) -> None:
        self.n_rows = n_rows
        compiled = n_rows >= COMPILE_FROM
        # Each chunk returns a whole Gram matrix, so a wide model needs long chunks to amortise it.
        length = max(_CHUNK_ROWS, sum(basis.size for basis in bases) ** 2 // 32) if compiled else _CHUNK_ROWS // 2
        count = max(1, -(-n_rows // length))
        ends = np.linspace(0, n_rows, count + (count % 2 if compiled else 0) + 1).astype(int)
        self._chunks = [
            Chunk(bases, {key: column[start:stop] for key, column in columns.items()}, stop - start, compiled)
            for start, stop in zip(ends[:-1].tolist(), ends[1:].tolist(), strict=True)
        ]
        for chunk in self._chunks:
            chunk.keep_up_to = _KEEP_UP_TO // len(self._chunks) if reused else 0

    def add_columns(self, columns: Columns) -> None:
        start = 0
        for chunk in self._chunks:
            chunk.columns |= {key: column[start : start + chunk.n_rows] for key, column in columns.items()}
            start += chunk.n_rows

    def total(self, function: Callable[[Chunk], Sequence[Any]]) -> list[Any]:
        """Add up, item by item, what `function` returns for each chunk. The order is fixed, so the sum repeats."""
        results = in_threads(function, self._chunks, self.n_rows)
        totals = list(next(results))
        for result in results:
            totals = [total + item for total, item in zip(totals, result, strict=True)]
        return totals

    def collect(self, function: Callable[[Chunk], Array]) -> Array:
        """Join the per-row values (rows on the last axis) that `function` returns for each chunk."""
        return np.concatenate(list(in_threads(function, self._chunks, self.n_rows)), axis=-1)

    def unit_gram(self) -> Array:
        """B'B."""
        return self.total(lambda chunk: [chunk.matrix().gram(np.ones(chunk.n_rows))])[0]
