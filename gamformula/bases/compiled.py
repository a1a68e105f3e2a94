"""The products of `LibraryMatrix` for many rows. Numba is loaded when the first such matrix is made."""

from collections.abc import Sequence
from itertools import accumulate, combinations
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.bases.basis import Band


class _Run(NamedTuple):
    offset: int
    starts: Array
    values: Array


class CompiledMatrix:
    """The products by Numba kernels that visit the non-zeros only."""

    def __init__(self, bands: Sequence[Band], sizes: Sequence[int]) -> None:
        from gamformula.bases import kernels

        self._kernels, self._size, self._n_rows = kernels, sum(sizes), bands[0].values.shape[2]
        self.footprint = sum(band.values.size for band in bands)
        self._runs: list[_Run] = []
        self._full: list[_Run] = []  # bases without zeros, which BLAS multiplies faster
        for band, size, offset in zip(bands, sizes, accumulate(sizes, initial=0), strict=False):
            runs = [_Run(offset, *run) for run in zip(band.starts, band.values, strict=True)]
            (self._full if band.values.shape[1] == size else self._runs).extend(runs)
        self._full_at = np.array([run.offset + j for run in self._full for j in range(len(run.values))], int)
        self._full_values = np.concatenate([np.empty((0, self._n_rows)), *(run.values for run in self._full)])

    def gram(self, weights: Array) -> Array:
        gram, weights = np.zeros((self._size, self._size)), _plain(weights)
        for a, b in self._pairs():
            self._kernels.add_cross(gram, a.offset, b.offset, weights, *a[1:], *b[1:])
        gram += gram.T.copy()
        for a in self._runs:
            self._kernels.add_cross(gram, a.offset, a.offset, weights, *a[1:], *a[1:])
        gram[np.ix_(self._full_at, self._full_at)] = np.dot(self._full_values * weights, self._full_values.T)
        return gram

    def cross(self, weights: Array, band: Band, size: int) -> Array:
        product, weights = np.zeros((size, self._size)), _plain(weights)
        for b in self._runs + self._full:
            self._kernels.add_cross(product, 0, b.offset, weights, band.starts[0], band.values[0], *b[1:])
        return product

    def sums(self, vector: Array) -> Array:
        sums, vector = np.zeros(self._size), _plain(vector)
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
        total, symmetric = np.zeros(self._n_rows), _plain(symmetric)
        for a, b in self._pairs():
            self._kernels.add_form(total, symmetric, a.offset, b.offset, *a[1:], *b[1:])
        total *= 2
        for a in self._runs:
            self._kernels.add_form(total, symmetric, a.offset, a.offset, *a[1:], *a[1:])
        full = np.dot(symmetric[np.ix_(self._full_at, self._full_at)], self._full_values)
        return total + np.einsum("ji,ji->i", full, self._full_values)

    def bilinear(self, band: Band, matrix: Array) -> Array:
        total, matrix = np.zeros(self._n_rows), _plain(matrix)
        for b in self._runs + self._full:
            self._kernels.add_form(total, matrix, 0, b.offset, band.starts[0], band.values[0], *b[1:])
        return total

    def _pairs(self) -> list[tuple[_Run, _Run]]:
        return [*combinations(self._runs, 2), *((full, run) for full in self._full for run in self._runs)]


def _plain(values: Array) -> Array:
    """Contiguous and writable: Numba would compile a kernel afresh for any other kind of array."""
    return values if values.flags.c_contiguous and values.flags.writeable else np.array(values, order="C")
