"""Square matrices whose last, long block is sparse plus low rank, as wide random effects make them.

They answer to the few array operations that the solver uses, so that it is written once for both kinds.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import overload

import numpy as np
from numpy.typing import DTypeLike
lazy from scipy.sparse import csr_array

from gamformula.arrays import Array
from gamformula.errors import GamError
from gamformula.linalg.probes import probes
from gamformula.linalg.sparse import MOST_DENSE
from gamformula.linalg.tails import Implicit, Tail, scaled, tail_block, tail_entries, taken, transposed

_Index = int | slice | Array


@dataclass(frozen=True, eq=False)
class Arrow:
    """The matrix [[head, top], [side, tail + left @ right.T]]."""

    head: Array
    top: Array
    side: Array
    tail: Tail
    left: Array
    right: Array

    __array_ufunc__ = None  # makes `array @ arrow` come here

    @classmethod
    def symmetric(cls, head: Array, side: Array, tail: Tail, root: Array | None = None) -> Arrow:
        root = side[:, :0] if root is None else root
        return cls(head, side.T, side, tail, root, root)

    def __len__(self) -> int:
        return len(self.head) + len(self.side)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self)

    @property
    def T(self) -> Arrow:
        return Arrow(self.head.T, self.side.T, self.top.T, transposed(self.tail), self.right, self.left)

    def diagonal(self) -> Array:
        return np.concatenate([self.head.diagonal(), self.tail_diagonal])

    @cached_property
    def tail_diagonal(self) -> Array:
        """With the low-rank part."""
        return self.tail.diagonal() + _row_products(self.left, self.right)

    def explicit(self) -> Arrow:
        """With a tail that is held in full, as sums and products of Arrows need."""
        if not isinstance(self.tail, Implicit):
            return self
        tail, left, right = self.tail.unfolded()
        return replace(self, tail=tail, left=np.hstack([self.left, left]), right=np.hstack([self.right, right]))

    def __add__(self, other: Arrow | float) -> Arrow:
        if not isinstance(other, Arrow):
            return self if other == 0 else NotImplemented
        first, second = self.explicit(), other.explicit()
        return Arrow(
            head=first.head + second.head,
            top=first.top + second.top,
            side=first.side + second.side,
            tail=_held(first) + _held(second),
            left=np.hstack([first.left, second.left]),
            right=np.hstack([first.right, second.right]),
        )

    __radd__ = __add__

    def __sub__(self, other: Arrow) -> Arrow:
        return self + other * -1.0

    def __mul__(self, factors: Array | float) -> Arrow:
        """Scale each column."""
        first, last = np.split(np.broadcast_to(factors, len(self)), [len(self.head)])
        tail, right = scaled(self.tail, 1.0, last), self.right * last[:, None]
        return Arrow(self.head * first, self.top * last, self.side * first, tail, self.left, right)

    __rmul__ = __mul__

    @overload
    def __matmul__(self, other: Arrow) -> Arrow: ...
    @overload
    def __matmul__(self, other: Array) -> Array: ...
    def __matmul__(self, other: Square) -> Square:
        if not isinstance(other, Arrow):
            first, last = other[: len(self.head)], other[len(self.head) :]
            return np.concatenate([self.head @ first + self.top @ last, self.side @ first + self._tail_times(last)])
        one, other = self.explicit(), other.explicit()
        return Arrow(
            head=one.head @ other.head + one.top @ other.side,
            top=one.head @ other.top + other.T._tail_times(one.top.T).T,
            side=one.side @ other.head + one._tail_times(other.side),
            tail=_held(one) @ _held(other),
            left=np.hstack([one.side, one.left, one._tail_times(other.left)]),
            right=np.hstack([other.top.T, other.tail.T @ one.right, other.right]),
        )

    def __rmatmul__(self, other: Array) -> Array:
        return (self.T @ other.T).T

    @overload
    def __getitem__(self, key: slice | tuple[slice, slice]) -> Square: ...
    @overload
    def __getitem__(self, key: int | Array | tuple[int | Array, ...]) -> Array: ...
    @overload
    def __getitem__(self, key: tuple[int | Array, slice] | tuple[slice, int | Array]) -> Array: ...
    def __getitem__(self, key: _Index | tuple[_Index, ...]) -> Square:
        """A block, by slices or `np.ix_`. It is dense, unless both are one slice that reaches into the tail."""
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        if isinstance(rows, slice) and isinstance(columns, slice) and rows == columns:
            if rows.indices(len(self))[1] <= len(self.head):
                return self.head[rows, rows]
            kept = np.zeros(len(self), bool)
            kept[rows] = True
            return restricted(self, kept)
        i, j = np.arange(len(self))[rows], np.arange(len(self))[columns]
        block = self._block(i.ravel(), j.ravel())
        return block[0 if i.ndim == 0 else slice(None), 0 if j.ndim == 0 else slice(None)]  # an integer drops its axis

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return self._block(np.arange(len(self)), np.arange(len(self)))

    def _block(self, i: Array, j: Array) -> Array:
        if len(i) * len(j) > MOST_DENSE**2:
            raise GamError(
                f"That needs a full matrix of {len(i):,} by {len(j):,}, since the random effects have "
                f"{len(self.side):,} coefficients, and the limit is {MOST_DENSE:,} by {MOST_DENSE:,}."
            )
        size = len(self.head)
        upper, before = i < size, j < size
        rows, columns = i[~upper] - size, j[~before] - size  # within the tail
        block = np.empty((len(i), len(j)))
        block[np.ix_(upper, before)] = self.head[np.ix_(i[upper], j[before])]
        block[np.ix_(upper, ~before)] = self.top[np.ix_(i[upper], columns)]
        block[np.ix_(~upper, before)] = self.side[np.ix_(rows, j[before])]
        if len(rows) and len(columns):
            low_rank = self.left[rows] @ self.right[columns].T
            block[np.ix_(~upper, ~before)] = tail_block(self.tail, rows, columns) + low_rank
        return block

    def _tail_times(self, other: Array) -> Array:
        """(tail + left @ right.T) @ other."""
        product = self.tail @ other
        return product + self.left @ (self.right.T @ other) if self.left.size else product


Square = Array | Arrow


def _held(arrow: Arrow) -> csr_array:
    assert not isinstance(arrow.tail, Implicit)
    return arrow.tail


def dense_part(square: Square) -> Array:
    """All of it but the wide effects' rows and columns. It is a view, and so may be written to."""
    return square.head if isinstance(square, Arrow) else square


@overload
def restricted(square: Array, kept: Array) -> Array: ...
@overload
def restricted(square: Square, kept: Array) -> Square: ...
def restricted(square: Square, kept: Array) -> Square:
    """The marked rows and columns."""
    if kept.all():
        return square
    if not isinstance(square, Arrow):
        return square[kept].compress(kept, axis=1)
    first, last = np.split(kept, [len(square.head)])
    if not last.any():
        return restricted(square.head, first)
    levels = slice(None) if last.all() else last
    return Arrow(
        head=restricted(square.head, first),
        top=square.top[:, levels][first],
        side=square.side[levels][:, first],
        tail=taken(square.tail, np.flatnonzero(last)),
        left=square.left[levels],
        right=square.right[levels],
    )


def masked(square: Square, kept: Array) -> Square:
    """With zeros in the other rows and columns."""
    return square if kept.all() else ((square * kept).T * kept).T


def shaped_like(square: Square, matrix: csr_array) -> Square:
    """A sparse matrix that has nothing between the head and the tail, as the same kind of Square."""
    if not isinstance(square, Arrow):
        return matrix.toarray()
    size = len(square.head)
    return Arrow.symmetric(matrix[:size, :size].toarray(), np.zeros_like(square.side), matrix[size:, size:])


def symmetric_part(square: Square) -> Square:
    """(A + A') / 2, as far as quadratic forms need it: any tail must be symmetric, and its low-rank part stays."""
    if not isinstance(square, Arrow):
        return (square + square.T) / 2
    side = (square.side + square.top.T) / 2
    return replace(square, head=(square.head + square.head.T) / 2, top=side.T, side=side)


def with_outer(square: Square, root: Array) -> Square:
    """Plus root @ root.T."""
    if not isinstance(square, Arrow):
        return square + root @ root.T
    first, last = np.split(root, [len(square.head)])
    return square + Arrow.symmetric(first @ first.T, last @ first.T, csr_array(square.tail.shape), last)


def with_ridge(square: Square, share: float) -> Square:
    """With its diagonal, outside any tail, larger by this share."""
    if isinstance(square, Arrow):
        return replace(square, head=np.asarray(with_ridge(square.head, share)))
    ridged = square.copy()
    ridged.flat[:: len(square) + 1] *= 1 + share
    return ridged


def entries(square: Square, rows: Array, columns: Array) -> Array:
    """One for each pair, of which both must lie in the head or both in the tail."""
    if not isinstance(square, Arrow):
        return square[rows, columns]
    found, in_head = np.empty(len(rows)), rows < len(square.head)
    found[in_head] = square.head[rows[in_head], columns[in_head]]
    i, j = rows[~in_head] - len(square.head), columns[~in_head] - len(square.head)
    found[~in_head] = tail_entries(square.tail, i, j) + _row_products(square.left[i], square.right[j])
    return found


def diagonal_of_product(first: Square, second: Square) -> Array:
    """diag(AB), without forming AB. Only the first may have an implicit tail."""
    if not (isinstance(first, Arrow) and isinstance(second, Arrow)):
        return _row_products(np.asarray(first), np.asarray(second).T)
    head = _row_products(first.head, second.head.T) + _row_products(first.top, second.side.T)
    links = _held(second).tocoo()
    tail = _row_products(first.side, second.top.T) + _row_products(first.left, links.T @ first.right)
    tail += np.bincount(links.col, links.data * tail_entries(first.tail, links.col, links.row), len(tail))
    if second.left.size:
        tail += _row_products(first._tail_times(second.left), second.right)
    return np.concatenate([head, tail])


def diagonal_of_square(first: Square, second: Square) -> Array:
    """diag(ABAB), for a B without a low-rank part. If A's tail is implicit, that tail's own share is an estimate."""
    if not (isinstance(first, Arrow) and isinstance(second, Arrow)):
        product = np.asarray(first) @ np.asarray(second)
        return _row_products(product, product.T)
    size, gram = len(first.head), _held(second)
    rows, columns = np.hstack([first.head, first.top]) @ second, first @ np.vstack([second.head, second.side])
    # AB's last block is TG + UV', for the tails T and G.
    left, right = np.hstack([first.side, first.left]), np.hstack([second.top.T, gram.T @ first.right])
    if isinstance(first.tail, Implicit):
        noise = probes(len(first.side))
        own = _row_products(noise, first.tail @ (gram @ (first.tail @ (gram @ noise))))
    else:
        own = (product := first.tail @ gram).multiply(product.T).sum(axis=1)
    own += _row_products(first.tail @ (gram @ left) + left @ (right.T @ left), right)
    own += _row_products(left, gram.T @ (transposed(first.tail) @ right))
    return np.concatenate([_row_products(rows, columns.T), own + _row_products(columns[size:], rows[:, size:].T)])


def _row_products(first: Array, second: Array) -> Array:
    return np.einsum("ij,ij->i", first, second)
