"""The inverse of a sparse matrix where it is too large to hold, as it is for crossed random effects."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from gamformula.arrays import Array
from gamformula.linalg.sparse import MOST_DENSE, SparseFactor, TooEntangled, factorise_sparse, pick


class Precision:
    """A sparse matrix, which is factorised when first needed. A pickle or a file holds only the matrix."""

    def __init__(self, matrix: csr_array) -> None:
        self.matrix = matrix

    @cached_property
    def factor(self) -> SparseFactor:
        return factorise_sparse(self.matrix)

    def __reduce__(self) -> tuple[Any, ...]:
        return Precision, (self.matrix,)


@dataclass(frozen=True, eq=False)
class Implicit:
    """Entry (i, j) is row_factors[i] * column_factors[j] times entry (places[i], places[j]) of the inverse."""

    precision: Precision
    places: Array
    row_factors: Array
    column_factors: Array

    @classmethod
    def inverse_of(cls, precision: Precision) -> Implicit:
        size = precision.matrix.shape[0]
        return cls(precision, np.arange(size), np.ones(size), np.ones(size))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.places), len(self.places)

    @property
    def T(self) -> Implicit:
        return replace(self, row_factors=self.column_factors, column_factors=self.row_factors)

    def diagonal(self) -> Array:
        return self.precision.factor.diagonal[self.places] * self.row_factors * self.column_factors

    def __matmul__(self, other: Array) -> Array:
        right = np.zeros((self.precision.matrix.shape[0], *other.shape[1:]))
        right[self.places] = (other.T * self.column_factors).T
        return (self.precision.factor.solve(right)[self.places].T * self.row_factors).T

    def unfolded(self) -> tuple[csr_array, Array, Array]:
        """A sparse P, and L and R, for which it is P + LR'."""
        factor = self.precision.factor
        if factor.size * factor.rank > MOST_DENSE**2:
            raise TooEntangled(
                f"GCV, and covariances other than the default, need a full matrix of all the {factor.size:,} random "
                f"coefficients by the {factor.rank:,} that are crossed with the largest effect, and the limit is "
                f'{MOST_DENSE**2:,} entries. Use method="REML" and the default cov_type.'
            )
        part, root = factor.unfolded()
        part, root = taken(part, self.places), root[self.places]
        factors = self.row_factors, self.column_factors
        return scaled(part, *factors), root * factors[0][:, None], root * factors[1][:, None]


type Tail = csr_array | Implicit


def tail_entries(tail: Tail, rows: Array, columns: Array) -> Array:
    """One for each pair."""
    if not isinstance(tail, Implicit):
        return pick(tail, rows, columns)
    entries, off = tail.diagonal()[rows], rows != columns
    rows, columns = rows[off], columns[off]
    inverse = tail.precision.factor.entries(tail.places[rows], tail.places[columns])
    entries[off] = inverse * tail.row_factors[rows] * tail.column_factors[columns]
    return entries


def tail_forms(tail: Tail, vectors: csr_array) -> Array:
    """The diagonal of WTW', for W = `vectors`, whose rows have few entries each."""
    counts = np.diff(vectors.indptr)
    rows = np.repeat(np.arange(len(counts)), counts)
    forms = np.zeros(len(counts))
    for offset in range(counts.max(initial=0)):  # each entry with the one this far along its row
        first = np.flatnonzero(rows[: len(rows) - offset] == rows[offset:])
        found = tail_entries(tail, vectors.indices[first], vectors.indices[first + offset])
        products = vectors.data[first] * vectors.data[first + offset] * found
        forms += np.bincount(rows[first], products, len(counts)) * (2 if offset else 1)
    return forms


def tail_block(tail: Tail, rows: Array, columns: Array) -> Array:
    """Dense."""
    if not isinstance(tail, Implicit):
        return tail[rows][:, columns].toarray()
    return tail_entries(tail, np.repeat(rows, len(columns)), np.tile(columns, len(rows))).reshape(len(rows), -1)


def taken[T: (csr_array, Implicit)](tail: T, kept: Array) -> T:
    """These rows and columns, by their increasing positions."""
    if len(kept) == tail.shape[0]:
        return tail
    if isinstance(tail, Implicit):
        return Implicit(tail.precision, tail.places[kept], tail.row_factors[kept], tail.column_factors[kept])
    return tail[kept][:, kept]


def scaled[T: (csr_array, Implicit)](tail: T, row_factors: Array | float, column_factors: Array) -> T:
    if isinstance(tail, Implicit):
        rows, columns = tail.row_factors * row_factors, tail.column_factors * column_factors
        return replace(tail, row_factors=rows, column_factors=columns)
    by_row = np.repeat(np.broadcast_to(row_factors, tail.shape[0]), np.diff(tail.indptr))
    return csr_array(
        (tail.data * by_row * column_factors[tail.indices], tail.indices, tail.indptr), tail.shape, copy=True
    )


def transposed(tail: Tail) -> Tail:
    return tail.T if isinstance(tail, Implicit) else tail.T.tocsr()


def diagonal_matrix(values: Array) -> csr_array:
    places = np.flatnonzero(values)
    starts = np.pad(np.cumsum(values != 0), (1, 0))
    return csr_array((values[places], places, starts), (len(values), len(values)))
