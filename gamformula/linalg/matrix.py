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
from gamformula.linalg.tails import diagonal_matrix, tail_forms

_DENSE_UP_TO = 30  # columns per non-zero; beyond it SciPy's sparse product beats BLAS
_FEW_ROWS = 32  # below this, multiplying by all of M costs less than copying one triangle of it


class Matrix(Protocol):
    """The bases B, evaluated on one chunk of rows. Its square matrices are Arrows if B ends in wide random effects."""

    @property
    def footprint(self) -> int:
        """How many numbers it holds."""

    def gram(self, weights: Array) -> Square:
        """B'WB, with W = diag(weights)."""

    def lagged(self, weights: Array, lag: int) -> Square:
        """B'WB, for the symmetric W that has these weights `lag` places either side of its diagonal."""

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

    def lagged(self, weights: Array, lag: int) -> Array:
        half = self._matrix[lag:].T @ (self._matrix[:-lag] * weights[:, None])
        return (half + half.T).toarray() if self._sparse else half + half.T

    def cross(self, weights: Array, band: Band, size: int) -> Array:
        """Z'WB for another basis Z."""
        functions, values = band.flat()
        product = sparse_matrix(functions, values * weights, size).T @ self._matrix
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
        """The diagonal of ZMB' for another basis Z."""
        return self._along_rows(sparse_matrix(*band.flat(), len(matrix)) @ matrix)

    def _along_rows(self, other: Array) -> Array:
        return (self._matrix * other).sum(axis=1) if self._sparse else np.einsum("ij,ij->i", self._matrix, other)


class WideMatrix:
    """Another matrix followed by wide random effects Z, whose own block of any Gram matrix is sparse."""

    def __init__(self, rest: LibraryMatrix | CompiledMatrix, bands: Sequence[Band], sizes: Sequence[int]) -> None:
        self._rest = rest
        self._effects = list(zip(bands, sizes, strict=True))
        self._size = sum(sizes)
        self._functions, self._values = side_by_side(bands, sizes)
        self._matrix = sparse_matrix(self._functions, self._values, self._size)
        self.footprint = rest.footprint + 3 * self._values.size

    def gram(self, weights: Array) -> Arrow:
        if len(self._values) == 1:
            tail = diagonal_matrix(np.bincount(self._functions[0], weights * self._values[0] ** 2, self._size))
        else:
            tail = self._matrix.T.tocsr() @ sparse_matrix(self._functions, self._values * weights, self._size)
        side = np.concatenate([self._rest.cross(weights, band, size) for band, size in self._effects])
        return Arrow.symmetric(self._rest.gram(weights), side, tail)

    def lagged(self, weights: Array, lag: int) -> Arrow:
        half = self._matrix[lag:].T.tocsr() @ (self._matrix[:-lag] * weights[:, None]).tocsr()
        # Rolled rows that wrap round get no weight.
        shifts = {lag: np.pad(weights, (lag, 0)), -lag: np.pad(weights, (0, lag))}
        sides = [
            sum(self._rest.cross(own, band.rolled(shift), size) for shift, own in shifts.items())
            for band, size in self._effects
        ]
        return Arrow.symmetric(self._rest.lagged(weights, lag), np.concatenate(sides), half + half.T)

    def sums(self, vector: Array) -> Array:
        return np.append(self._rest.sums(vector), self._matrix.T @ vector)

    def times(self, coefficients: Array) -> Array:
        return self._rest.times(coefficients[: -self._size]) + self._matrix @ coefficients[-self._size :]

    def quadratic(self, symmetric: Square) -> Array:
        assert isinstance(symmetric, Arrow)
        sides = np.split(symmetric.side, np.cumsum([size for _, size in self._effects[:-1]], dtype=int))
        across = sum(self._rest.bilinear(band, side) for (band, _), side in zip(self._effects, sides, strict=True))
        return self._rest.quadratic(symmetric.head) + 2 * across + self._within_tail(symmetric)

    def _within_tail(self, symmetric: Arrow) -> Array:
        if len(self._values) == 1:
            return symmetric.tail_diagonal[self._functions[0]] * self._values[0] ** 2
        low_rank = np.vecdot(self._matrix @ symmetric.left, self._matrix @ symmetric.right)
        return low_rank + tail_forms(symmetric.tail, self._matrix)
