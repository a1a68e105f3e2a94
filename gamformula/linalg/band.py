"""A basis evaluated on some rows: a matrix whose rows have a few runs of adjacent non-zeros."""

from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array


class Band(NamedTuple):
    """A basis evaluated on some rows, as runs of adjacent non-zeros.

    On row i, function `starts[r, i] + j` has the value `values[r, j, i]`.
    """

    starts: Array  # int32 (runs, rows)
    values: Array  # float64 (runs, width, rows)

    @classmethod
    def full(cls, values: Array) -> Band:
        """The band of a basis without zeros, from its values as (functions, rows)."""
        return cls(np.zeros((1, values.shape[1]), np.int32), np.ascontiguousarray(values, float)[None])

    @classmethod
    def from_rows(cls, starts: Array, values: Array) -> Band:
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

    def rolled(self, shift: int) -> Band:
        """With each row this many places later."""
        return Band(np.roll(self.starts, shift, axis=-1), np.roll(self.values, shift, axis=-1))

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


def plain(values: Array, dtype: type = np.float64) -> Array:
    """Contiguous and writable: Numba would compile a kernel afresh for any other kind of array."""
    return np.require(values, dtype, ["C", "W"])
