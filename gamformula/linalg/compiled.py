"""The Matrix for many rows. Numba is loaded when the first one is made."""

from collections.abc import Sequence
from itertools import accumulate, combinations_with_replacement, product
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.linalg.arrow import Square
from gamformula.linalg.band import Band, plain
lazy from gamformula.linalg import kernels

_Run = tuple[Array, Array]  # starts, and values as (rows, width)

_CUBIC_WIDTH = 4  # non-zeros in a run, for which the kernels have vector instructions


class _Block(NamedTuple):
    """A band as the kernels take it, and the place of its functions."""

    at: slice
    size: int
    starts: Array
    values: Array  # (runs, rows, width)

    @classmethod
    def of(cls, band: Band, size: int, offset: int = 0) -> _Block:
        return cls(slice(offset, offset + size), size, *band.by_rows())

    def rows(self, at: slice) -> _Block:
        return self._replace(starts=plain(self.starts[:, at], np.int32), values=plain(self.values[:, at]))

    def run(self, index: int) -> _Run:
        return self.starts[index], self.values[index]

    @property
    def runs(self) -> list[_Run]:
        return [*zip(self.starts, self.values, strict=True)]


class CompiledMatrix:
    """A Matrix whose products are Numba kernels that visit the non-zeros only."""

    def __init__(self, bands: Sequence[Band], sizes: Sequence[int]) -> None:
        self._kernels = kernels
        self._size = sum(sizes)
        self._n_rows = bands[0].values.shape[2]
        self.footprint = sum(band.values.size for band in bands)
        blocks = []
        full = []  # the bases without zeros, which BLAS multiplies faster
        full_at: list[int] = []
        for band, size, offset in zip(bands, sizes, accumulate(sizes, initial=0), strict=False):
            if band.values.shape[:2] == (1, size):
                full_at += range(offset, offset + size)
                full.append(band.values[0])
            else:
                blocks.append(_Block.of(band, size, offset))
        # Cubic splines go last, because the kernels vectorise over the second block of a pair.
        self._blocks = sorted(blocks, key=lambda block: block.values.shape[2] == _CUBIC_WIDTH)
        self._full_at = np.array(full_at, np.intp)
        self._full = full[0] if len(full) == 1 else np.concatenate([np.empty((0, self._n_rows)), *full])
        self._one = _Block.of(Band.full(np.ones((1, self._n_rows))), 1)
        self._columns = [
            _Block(slice(at, at + 1), 1, self._one.starts, plain(values[None, :, None]))
            for at, values in zip(full_at, self._full, strict=True)
        ]

    def gram(self, weights: Array) -> Array:
        weights = plain(weights)
        gram = np.empty((self._size, self._size))
        for a, b in self._pairs():
            on_diagonal = a.at == b.at
            block = self._cross(weights, a, b, on_diagonal)
            gram[a.at, b.at] = block
            if not on_diagonal:
                gram[b.at, a.at] = block.T
        gram[np.ix_(self._full_at, self._full_at)] = np.dot(self._full * weights, self._full.T)
        return gram

    def lagged(self, weights: Array, lag: int) -> Array:
        weights = plain(weights)
        half = np.empty((self._size, self._size))
        later, earlier = (
            {block.at: block.rows(rows) for block in self._blocks + self._columns}
            for rows in (slice(lag, None), slice(-lag))
        )
        for a, b in self._pairs():
            half[a.at, b.at] = self._cross(weights, later[a.at], earlier[b.at])
            if a.at != b.at:
                half[b.at, a.at] = self._cross(weights, earlier[a.at], later[b.at]).T
        half[np.ix_(self._full_at, self._full_at)] = np.dot(self._full[:, lag:] * weights, self._full[:, :-lag].T)
        return half + half.T

    def cross(self, weights: Array, band: Band, size: int) -> Array:
        """Z'WB for another basis Z."""
        weights = plain(weights)
        a = _Block.of(band, size)
        result = np.empty((size, self._size))
        for b in self._blocks + self._columns:
            result[:, b.at] = self._cross(weights, a, b)
        return result

    def sums(self, vector: Array) -> Array:
        vector = plain(vector)
        sums = np.empty(self._size)
        for block in self._blocks:
            sums[block.at] = self._cross(vector, self._one, block)[0]
        sums[self._full_at] = np.dot(self._full, vector)
        return sums

    def times(self, coefficients: Array) -> Array:
        total = np.einsum("j,ji->i", coefficients[self._full_at], self._full)
        for block in self._blocks:
            for run in block.runs:
                self._kernels.add_product(total, plain(coefficients[block.at]), *run)
        return total

    def quadratic(self, symmetric: Square) -> Array:
        symmetric = np.asarray(symmetric)
        total = np.einsum("ji,ji->i", np.dot(symmetric[np.ix_(self._full_at, self._full_at)], self._full), self._full)
        for a, b in self._pairs():
            once = plain(symmetric[a.at, b.at])
            twice = 2 * once  # for a pair of runs and its mirror image
            if a.at == b.at:
                for i, j in combinations_with_replacement(range(len(a.starts)), 2):
                    self._kernels.add_form(total, once if i == j else twice, *a.run(i), *a.run(j))
            else:
                for first, second in product(a.runs, b.runs):
                    self._kernels.add_form(total, twice, *first, *second)
        return total

    def bilinear(self, band: Band, matrix: Array) -> Array:
        """diag(ZMB') for another basis Z with one run."""
        (first,) = _Block.of(band, len(matrix)).runs
        total = np.zeros(self._n_rows)
        for b in self._blocks + self._columns:
            part = plain(matrix[:, b.at])
            for second in b.runs:
                self._kernels.add_form(total, part, *first, *second)
        return total

    def _cross(self, weights: Array, a: _Block, b: _Block, same: bool = False) -> Array:
        return self._kernels.cross(weights, a.size, a.starts, a.values, b.size, b.starts, b.values, same)

    def _pairs(self) -> list[tuple[_Block, _Block]]:
        """Each block with itself, with those after it, and with each column of the bases without zeros."""
        return [*combinations_with_replacement(self._blocks, 2), *product(self._columns, self._blocks)]
