"""What a basis is: a set of functions of which only a few are non-zero on any row."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from gamformula.arrays import Array

Columns = Mapping[str, Array]

_SORT_FROM = 300  # values, from where sorting them costs less than the mispredicted branches of searching at random


class Band(NamedTuple):
    """A basis evaluated on some rows, as runs of adjacent non-zeros.

    On row i, function `starts[r, i] + j` has the value `values[r, j, i]`.
    """

    starts: Array  # int32 (runs, rows)
    values: Array  # float64 (runs, width, rows)

    @classmethod
    def full(cls, values: Array) -> "Band":
        """The band of a basis without zeros, from its values as (functions, rows)."""
        return cls(np.zeros((1, values.shape[1]), np.int32), np.ascontiguousarray(values, float)[None])

    @classmethod
    def from_rows(cls, starts: Array, values: Array) -> "Band":
        """The inverse of `by_rows`."""
        return cls(starts, values.swapaxes(1, 2))

    def by_rows(self) -> tuple[Array, Array]:
        """The starts, and the values as (runs, rows, width), which is how the kernels take and make them."""
        return plain(self.starts, np.int32), plain(self.values.swapaxes(1, 2))

    def flat(self) -> tuple[Array, Array]:
        """The function numbers and their values, both as (non-zeros, rows)."""
        runs, width, rows = self.values.shape
        functions = self.starts[:, None, :] + np.arange(width, dtype=np.int32)[:, None]
        return functions.reshape(runs * width, rows), self.values.reshape(runs * width, rows)

    def dense(self, size: int) -> Array:
        """The matrix of (rows, functions), for the few rows of a grid."""
        matrix = np.zeros((size, self.values.shape[2]))
        self.write(matrix)
        return matrix.T

    def write(self, zeros: Array) -> None:
        """Put the values into a contiguous matrix of (functions, rows)."""
        _, width, n_rows = self.values.shape
        if width == len(zeros):
            zeros[:] = self.values[0]
        else:
            firsts = self.starts * np.intp(n_rows) + np.arange(n_rows)
            zeros.ravel()[firsts[:, None] + n_rows * np.arange(width)[:, None]] = self.values


class Basis(Protocol):
    """Frozen, and free of training rows, so that prediction replays it."""

    @property
    def size(self) -> int:
        """The number of functions."""

    def evaluate(self, columns: Columns, n_rows: int, compiled: bool = False) -> Band:
        """Evaluate on `columns`. `compiled` allows a Numba kernel, and never changes the result."""


def plain(values: Array, dtype: type = np.float64) -> Array:
    """Contiguous and writable: Numba would compile a kernel afresh for any other kind of array."""
    return np.require(values, dtype, ["C", "W"])


def locate(breaks: Array, x: Array, compiled: bool) -> Array:
    """The number of `breaks` at or below each x."""
    if compiled:
        from gamformula.bases import kernels

        return kernels.locate(breaks, x)
    if len(x) < _SORT_FROM:
        return breaks.searchsorted(x, "right")
    order, found = x.argsort(), np.empty(len(x), np.intp)
    found[order] = breaks.searchsorted(x[order], "right")
    return found
