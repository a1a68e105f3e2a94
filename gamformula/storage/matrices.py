"""The entries of a covariance matrix: dense, or with a long tail for wide random effects."""

from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array

from gamformula.arrays import Array
from gamformula.linalg import Arrow, Square
from gamformula.linalg.tails import Implicit, Precision, diagonal_matrix
from gamformula.storage.codecs import ARRAY, Converted, OneOf, Record
from gamformula.storage.faults import expect


class _Dense(NamedTuple):
    values: Array


class _Sparse(NamedTuple):
    """Square, row by row."""

    starts: Array
    columns: Array
    values: Array

    @classmethod
    def of(cls, matrix: csr_array) -> _Sparse:
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)

    def matrix(self) -> csr_array:
        starts, columns, values = self
        expect(starts.ndim == columns.ndim == 1 and len(starts) > 1 and values.shape == columns.shape, "the covariance")
        expect(starts.dtype.kind == columns.dtype.kind == "i" and values.dtype == float, "the covariance")
        size = len(starts) - 1
        is_ordered = starts[0] == 0 and starts[-1] == len(columns) and (np.diff(starts) >= 0).all()
        expect(is_ordered and ((columns >= 0) & (columns < size)).all(), "the covariance")
        matrix = csr_array((values, columns, starts), (size, size), copy=True)
        matrix.sum_duplicates()
        return matrix


class _Inverse(NamedTuple):
    """The inverse of a sparse matrix, with a factor for each row and column."""

    precision: _Sparse
    row_factors: Array
    column_factors: Array


class _DiagonalArrow(NamedTuple):
    head: Array
    top: Array
    side: Array
    tail: Array
    left: Array
    right: Array


class _SparseArrow(NamedTuple):
    head: Array
    top: Array
    side: Array
    tail: _Sparse | _Inverse
    left: Array
    right: Array


def _stored(matrix: Square) -> _Dense | _DiagonalArrow | _SparseArrow:
    if not isinstance(matrix, Arrow):
        return _Dense(matrix)
    tail = matrix.tail
    blocks = matrix.head, matrix.top, matrix.side
    if isinstance(tail, Implicit):
        inverse = _Inverse(_Sparse.of(tail.precision.matrix), tail.row_factors, tail.column_factors)
        return _SparseArrow(*blocks, inverse, matrix.left, matrix.right)
    if tail.count_nonzero() == np.count_nonzero(tail.diagonal()):
        return _DiagonalArrow(*blocks, tail.diagonal(), matrix.left, matrix.right)
    return _SparseArrow(*blocks, _Sparse.of(tail), matrix.left, matrix.right)


def _read(stored: _Dense | _DiagonalArrow | _SparseArrow) -> Square:
    if isinstance(stored, _Dense):
        return stored.values
    match stored.tail:
        case _Inverse(precision, rows, columns):
            matrix = precision.matrix()
            expect(rows.shape == columns.shape == matrix.shape[:1], "the covariance")
            tail = Implicit(Precision(matrix), np.arange(len(rows)), rows, columns)
        case _Sparse() as entries:
            tail = entries.matrix()
        case diagonal:
            expect(diagonal.ndim == 1 and diagonal.dtype == float, "the covariance")
            tail = diagonal_matrix(diagonal)
    return Arrow(stored.head, stored.top, stored.side, tail, stored.left, stored.right)


_SPARSE = Record(_Sparse, starts=ARRAY, columns=ARRAY, values=ARRAY)
TAIL = OneOf(sparse=_SPARSE, inverse=Record(_Inverse, precision=_SPARSE, row_factors=ARRAY, column_factors=ARRAY))
COVARIANCE = OneOf(
    dense=Record(_Dense, values=ARRAY),
    arrow=Record(_DiagonalArrow, head=ARRAY, top=ARRAY, side=ARRAY, tail=ARRAY, left=ARRAY, right=ARRAY),
    sparse_arrow=Record(_SparseArrow, head=ARRAY, top=ARRAY, side=ARRAY, tail=TAIL, left=ARRAY, right=ARRAY),
)
MATRIX = Converted(COVARIANCE, _stored, _read)
