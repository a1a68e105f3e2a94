"""Square matrices whose last, long block is diagonal plus low rank, as a wide random effect makes them.

They answer to the few array operations that the solver uses, so that it is written once for both kinds.
"""

from dataclasses import dataclass, replace
from typing import overload

import numpy as np
from numpy.typing import DTypeLike

from gamformula.arrays import Array
from gamformula.errors import GamError

_LARGEST_DENSE = 12_000**2  # entries, which take just over 1 GB

_Index = int | slice | Array


@dataclass(frozen=True, eq=False)
class Arrow:
    """The matrix [[head, top], [side, diag(tail) + left @ right.T]]."""

    head: Array
    top: Array
    side: Array
    tail: Array
    left: Array
    right: Array

    __array_ufunc__ = None  # makes `array @ arrow` come here

    @classmethod
    def symmetric(cls, head: Array, side: Array, tail: Array, root: Array | None = None) -> Arrow:
        root = side[:, :0] if root is None else root
        return cls(head, side.T, side, tail, root, root)

    def __len__(self) -> int:
        return len(self.head) + len(self.tail)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self)

    @property
    def T(self) -> Arrow:
        return Arrow(self.head.T, self.side.T, self.top.T, self.tail, self.right, self.left)

    def diagonal(self) -> Array:
        return np.concatenate([self.head.diagonal(), self.tail + _row_products(self.left, self.right)])

    def __add__(self, other: Arrow | float) -> Arrow:
        if not isinstance(other, Arrow):
            return self if other == 0 else NotImplemented
        return Arrow(
            head=self.head + other.head,
            top=self.top + other.top,
            side=self.side + other.side,
            tail=self.tail + other.tail,
            left=np.hstack([self.left, other.left]),
            right=np.hstack([self.right, other.right]),
        )

    __radd__ = __add__

    def __sub__(self, other: Arrow) -> Arrow:
        return self + other * -1.0

    def __mul__(self, factors: Array | float) -> Arrow:
        """Scale each column."""
        first, last = np.split(np.broadcast_to(factors, len(self)), [len(self.head)])
        right = self.right * last[:, None]
        return Arrow(self.head * first, self.top * last, self.side * first, self.tail * last, self.left, right)

    __rmul__ = __mul__

    @overload
    def __matmul__(self, other: Arrow) -> Arrow: ...
    @overload
    def __matmul__(self, other: Array) -> Array: ...
    def __matmul__(self, other: Square) -> Square:
        if not isinstance(other, Arrow):
            first, last = other[: len(self.head)], other[len(self.head) :]
            return np.concatenate([self.head @ first + self.top @ last, self.side @ first + self._tail_times(last)])
        return Arrow(
            head=self.head @ other.head + self.top @ other.side,
            top=self.head @ other.top + other.T._tail_times(self.top.T).T,
            side=self.side @ other.head + self._tail_times(other.side),
            tail=self.tail * other.tail,
            left=np.hstack([self.side, self.left, self._tail_times(other.left)]),
            right=np.hstack([other.top.T, other.tail[:, None] * self.right, other.right]),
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
        """A block, by slices or `np.ix_`. It is dense, unless both are one slice that takes in the whole tail."""
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        size = len(self.head)
        if isinstance(rows, slice) and isinstance(columns, slice) and rows == columns:
            start, stop, _ = rows.indices(len(self))
            if start <= size and stop == len(self):
                return replace(self, head=self.head[start:, start:], top=self.top[start:], side=self.side[:, start:])
        i, j = np.arange(len(self))[rows], np.arange(len(self))[columns]
        block = self._block(i.ravel(), j.ravel())
        return block[0 if i.ndim == 0 else slice(None), 0 if j.ndim == 0 else slice(None)]  # an integer drops its axis

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return self._block(np.arange(len(self)), np.arange(len(self)))

    def _block(self, i: Array, j: Array) -> Array:
        if len(i) * len(j) > _LARGEST_DENSE:
            raise GamError(
                f"That needs a full matrix over all {len(self.tail):,} levels of the random effect: too many."
            )
        size = len(self.head)
        upper, before = i < size, j < size
        rows, columns = i[~upper] - size, j[~before] - size  # within the tail
        block = np.empty((len(i), len(j)))
        block[np.ix_(upper, before)] = self.head[np.ix_(i[upper], j[before])]
        block[np.ix_(upper, ~before)] = self.top[np.ix_(i[upper], columns)]
        block[np.ix_(~upper, before)] = self.side[np.ix_(rows, j[before])]
        if len(rows):
            diagonal = np.where(rows[:, None] == columns, self.tail[rows, None], 0.0)
            block[np.ix_(~upper, ~before)] = diagonal + self.left[rows] @ self.right[columns].T
        return block

    def _tail_times(self, other: Array) -> Array:
        """(diag(tail) + left @ right.T) @ other."""
        return (other.T * self.tail).T + self.left @ (self.right.T @ other)


Square = Array | Arrow


@overload
def restricted(square: Array, kept: Array) -> Array: ...
@overload
def restricted(square: Arrow, kept: Array) -> Arrow: ...
def restricted(square: Square, kept: Array) -> Square:
    """The marked rows and columns, which must include all of any tail."""
    if not isinstance(square, Arrow):
        return square[kept].compress(kept, axis=1)
    kept = kept[: len(square.head)]
    return replace(square, head=restricted(square.head, kept), top=square.top[kept], side=square.side[:, kept])


def with_ridge(square: Square, share: float) -> Square:
    """With its diagonal, outside any tail, larger by this share."""
    if isinstance(square, Arrow):
        return replace(square, head=np.asarray(with_ridge(square.head, share)))
    ridged = square.copy()
    ridged.flat[:: len(square) + 1] *= 1 + share
    return ridged


def diagonal_of_product(first: Square, second: Square) -> Array:
    """diag(AB), without forming AB."""
    if not (isinstance(first, Arrow) and isinstance(second, Arrow)):
        return _row_products(np.asarray(first), np.asarray(second).T)
    head = _row_products(first.head, second.head.T) + _row_products(first.top, second.side.T)
    tail = _row_products(first.side, second.top.T) + second.tail * first.diagonal()[len(head) :]
    return np.concatenate([head, tail + _row_products(first._tail_times(second.left), second.right)])


def paired_traces(first: Square, second: Square, diagonals: Array) -> Array:
    """tr(P_j A P_k B) for symmetric A and B, and every pair of diagonal matrices P given as columns p.

    This is p_j'(A * B)p_k, with * entry by entry.
    """
    if not (isinstance(first, Arrow) and isinstance(second, Arrow)):
        return diagonals.T @ ((np.asarray(first) * np.asarray(second)) @ diagonals)
    upper, lower = np.split(diagonals, [len(first.head)])
    across = lower.T @ ((first.side * second.side) @ upper)
    # In the tail, A * B = (D1 + L1 R1') * (D2 + L2 R2'). Three of its four terms are diagonal.
    first_low_rank = _row_products(first.left, first.right)
    second_low_rank = _row_products(second.left, second.right)
    along = first.tail * (second.tail + second_low_rank) + second.tail * first_low_rank
    traces = paired_traces(first.head, second.head, upper) + across + across.T + lower.T @ (along[:, None] * lower)
    # The fourth gives the inner product of L1'P_j L2 with R1'P_k R2.
    active = np.flatnonzero(lower.any(axis=0))
    lefts = [first.left.T @ (lower[:, j, None] * second.left) for j in active]
    if np.array_equal(first.left, first.right) and np.array_equal(second.left, second.right):
        rights = lefts
    else:
        rights = [first.right.T @ (lower[:, j, None] * second.right) for j in active]
    traces[np.ix_(active, active)] += [[np.vdot(left, right) for right in rights] for left in lefts]
    return traces


def _row_products(first: Array, second: Array) -> Array:
    return np.einsum("ij,ij->i", first, second)
