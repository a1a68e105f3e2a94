"""The products that a pass needs from the model matrix of one chunk of rows."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Protocol

import numpy as np
from scipy.linalg import blas
lazy from scipy.sparse import csr_array

from gamformula.arrays import Array
from gamformula.linalg.arrow import Arrow, Square
from gamformula.linalg.band import Band
from gamformula.linalg.compiled import CompiledMatrix

_DENSE_UP_TO = 30  # columns per non-zero; beyond it SciPy's sparse product beats BLAS
_FEW_ROWS = 32  # below this, multiplying by all of M costs less than copying one triangle of it


class Matrix(Protocol):
    """The bases B, evaluated on one chunk of rows. Its square matrices are Arrows if B ends in a wide random effect."""

    @property
    def footprint(self) -> int:
        """How many numbers it holds."""

    def gram(self, weights: Array) -> Square:
        """B'WB, with W = diag(weights)."""

    def sums(self, vector: Array) -> Array:
        """B'v."""

    def times(self, coefficients: Array) -> Array:
        """Bb."""

    def quadratic(self, symmetric: Square) -> Array:
        """diag(BMB')."""


def side_by_side(bands: Sequence[Band], sizes: Sequence[int]) -> tuple[Array, Array]:
    """The function numbers and the values of several bases as one, both as (non-zeros, rows)."""
    flat = [band.flat() for band in bands]
    offsets = accumulate(sizes, initial=0)
    functions = np.concatenate([part[0] + offset for part, offset in zip(flat, offsets, strict=False)])
    return functions, np.concatenate([part[1] for part in flat])


def sparse_matrix(functions: Array, values: Array, size: int) -> csr_array:
    width, n_rows = values.shape
    return csr_array((values.T.ravel(), functions.T.ravel(), np.arange(n_rows + 1) * width), shape=(n_rows, size))


class LibraryMatrix:
    """A Matrix whose products are NumPy or SciPy calls, which cost nothing to load."""

    def __init__(self, bands: Sequence[Band], sizes: Sequence[int]) -> None:
        size = sum(sizes)
        n_rows = bands[0].values.shape[2]
        count = sum(band.values.size for band in bands)  # of non-zeros
        self._sparse = size * n_rows > _DENSE_UP_TO * count
        self.footprint = count if self._sparse else size * n_rows
        if self._sparse:
            self._matrix = sparse_matrix(*side_by_side(bands, sizes), size)
            return
        self._matrix = np.zeros((size, n_rows)).T
        for band, (start, stop) in zip(bands, pairwise(accumulate(sizes, initial=0)), strict=True):
            band.write(self._matrix.T[start:stop])

    def gram(self, weights: Array) -> Array:
        if self._sparse:
            return (self._matrix.T @ (self._matrix * weights[:, None])).toarray()
        if (least := weights.min()) < 0:
            return self._matrix.T @ (self._matrix * weights[:, None])
        root = self._matrix if least == 1 == weights.max() else self._matrix * np.sqrt(weights)[:, None]
        return root.T @ root  # which BLAS knows to be symmetric

    def cross(self, weights: Array, band: Band, size: int) -> Array:
        """Z'WB for another basis Z with one non-zero per row."""
        product = sparse_matrix(band.starts, band.values[0] * weights, size).T @ self._matrix
        return product.toarray() if self._sparse else product

    def sums(self, vector: Array) -> Array:
        return self._matrix.T @ vector

    def times(self, coefficients: Array) -> Array:
        return self._matrix @ coefficients

    def quadratic(self, symmetric: Square) -> Array:
        symmetric = np.asarray(symmetric)
        if self._sparse or len(self._matrix) < _FEW_ROWS:
            return self._along_rows(self._matrix @ symmetric)
        # b'Mb = 2 b'Ub, where U is M's upper triangle with its diagonal halved. That takes half the work.
        halved = np.array(symmetric, order="F")
        halved.flat[:: len(halved) + 1] /= 2
        return 2 * self._along_rows(blas.dtrmm(1.0, halved, self._matrix, side=1))

    def bilinear(self, band: Band, matrix: Array) -> Array:
        """The diagonal of ZMB' for another basis Z with one non-zero per row."""
        return band.values[0, 0] * self._along_rows(matrix[band.starts[0]])

    def _along_rows(self, other: Array) -> Array:
        return (self._matrix * other).sum(axis=1) if self._sparse else np.einsum("ij,ij->i", self._matrix, other)


class WideMatrix:
    """Another matrix followed by a wide random effect, whose own block of any Gram matrix is diagonal."""

    def __init__(self, rest: LibraryMatrix | CompiledMatrix, band: Band, size: int) -> None:
        self._rest = rest
        self._band = band
        self._size = size
        self._levels = band.starts[0]
        self._values = band.values[0, 0]
        self.footprint = rest.footprint

    def gram(self, weights: Array) -> Arrow:
        tail = np.bincount(self._levels, weights * self._values**2, self._size)
        return Arrow.symmetric(self._rest.gram(weights), self._rest.cross(weights, self._band, self._size), tail)

    def sums(self, vector: Array) -> Array:
        return np.append(self._rest.sums(vector), np.bincount(self._levels, vector * self._values, self._size))

    def times(self, coefficients: Array) -> Array:
        return self._rest.times(coefficients[: -self._size]) + coefficients[-self._size :][self._levels] * self._values

    def quadratic(self, symmetric: Square) -> Array:
        """`symmetric` must have no low-rank part; `Predictor.expand_both` folds that into the tail."""
        assert isinstance(symmetric, Arrow)
        across = 2 * self._rest.bilinear(self._band, symmetric.side)
        return self._rest.quadratic(symmetric.head) + across + symmetric.tail[self._levels] * self._values**2
