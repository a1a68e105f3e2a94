"""The four products that a pass needs from the model matrix of one chunk of rows."""

from collections.abc import Sequence
from itertools import accumulate, combinations
from typing import Any, NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.bases.basis import Band

_DENSE_UP_TO = 30  # columns per non-zero; beyond it SciPy's sparse product beats BLAS


def side_by_side(bands: Sequence[Band], sizes: Sequence[int]) -> tuple[Array, Array]:
    """The function numbers and the values of several bases as one, both as (non-zeros, rows)."""
    flat, offsets = [band.flat() for band in bands], accumulate(sizes, initial=0)
    functions = np.concatenate([part[0] + offset for part, offset in zip(flat, offsets, strict=False)])
    return functions, np.concatenate([part[1] for part in flat])


def sparse_matrix(functions: Array, values: Array, size: int) -> Any:
    from scipy.sparse import csr_array

    width, n_rows = values.shape
    return csr_array((values.T.ravel(), functions.T.ravel(), np.arange(n_rows + 1) * width), shape=(n_rows, size))


class LibraryMatrix:
    """The products as NumPy or SciPy calls, which cost nothing to load."""

    def __init__(self, bands: Sequence[Band], sizes: Sequence[int]) -> None:
        functions, values = side_by_side(bands, sizes)
        self._sparse = sum(sizes) > _DENSE_UP_TO * len(values)
        self._matrix: Any = (
            sparse_matrix(functions, values, sum(sizes))
            if self._sparse
            else Band(functions, values[:, None]).dense(sum(sizes))
        )

    def gram(self, weights: Array) -> Array:
        """B'WB."""
        gram = self._matrix.T @ (self._matrix * weights[:, None])
        return gram.toarray() if self._sparse else gram

    def sums(self, vector: Array) -> Array:
        """B'v."""
        return self._matrix.T @ vector

    def times(self, coefficients: Array) -> Array:
        return self._matrix @ coefficients

    def quadratic(self, symmetric: Array) -> Array:
        """The diagonal of BMB'."""
        return (self._matrix * (self._matrix @ symmetric)).sum(axis=1)


class _Run(NamedTuple):
    offset: int
    starts: Array
    values: Array


class CompiledMatrix:
    """The same products, by Numba kernels that visit the non-zeros only."""

    def __init__(self, bands: Sequence[Band], sizes: Sequence[int]) -> None:
        from gamformula.bases import kernels

        self._kernels, self._size, self._n_rows = kernels, sum(sizes), bands[0].values.shape[2]
        self._runs: list[_Run] = []
        self._full: list[_Run] = []  # bases without zeros, which BLAS multiplies faster
        for band, size, offset in zip(bands, sizes, accumulate(sizes, initial=0), strict=False):
            runs = [_Run(offset, *run) for run in zip(band.starts, band.values, strict=True)]
            (self._full if band.values.shape[1] == size else self._runs).extend(runs)
        self._full_at = np.array([run.offset + j for run in self._full for j in range(len(run.values))], int)
        self._full_values = np.concatenate([np.empty((0, self._n_rows)), *(run.values for run in self._full)])

    def gram(self, weights: Array) -> Array:
        gram, weights = np.zeros((self._size, self._size)), np.require(weights, float, ["C", "W"])
        for a, b in self._pairs():
            self._kernels.add_cross(gram, a.offset, b.offset, weights, *a[1:], *b[1:])
        gram += gram.T.copy()
        for a in self._runs:
            self._kernels.add_cross(gram, a.offset, a.offset, weights, *a[1:], *a[1:])
        gram[np.ix_(self._full_at, self._full_at)] = (self._full_values * weights) @ self._full_values.T
        return gram

    def sums(self, vector: Array) -> Array:
        sums, vector = np.zeros(self._size), np.require(vector, float, ["C", "W"])
        for run in self._runs:
            self._kernels.add_sums(sums[run.offset :], vector, *run[1:])
        sums[self._full_at] = np.einsum("ji,i->j", self._full_values, vector)
        return sums

    def times(self, coefficients: Array) -> Array:
        total = np.einsum("j,ji->i", coefficients[self._full_at], self._full_values)
        for run in self._runs:
            self._kernels.add_product(total, coefficients[run.offset :], *run[1:])
        return total

    def quadratic(self, symmetric: Array) -> Array:
        total, symmetric = np.zeros(self._n_rows), np.ascontiguousarray(symmetric)
        for a, b in self._pairs():
            self._kernels.add_form(total, symmetric, a.offset, b.offset, *a[1:], *b[1:])
        total *= 2
        for a in self._runs:
            self._kernels.add_form(total, symmetric, a.offset, a.offset, *a[1:], *a[1:])
        full = symmetric[np.ix_(self._full_at, self._full_at)] @ self._full_values
        return total + np.einsum("ji,ji->i", full, self._full_values)

    def _pairs(self) -> list[tuple[_Run, _Run]]:
        return [*combinations(self._runs, 2), *((full, run) for full in self._full for run in self._runs)]


Matrix = LibraryMatrix | CompiledMatrix
