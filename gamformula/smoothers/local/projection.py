"""From values at points to the coefficients of the spline that follows them best."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded

from gamformula.arrays import Array
from gamformula.linalg import Band
from gamformula.linalg.matrix import sparse_matrix

_SIZE_PENALTY = 1e-4  # against the bending, which alone would leave a plane open where the points lie on a line
_ROUNDING = 1e-13  # of the diagonal, which keeps the matrix positive however many rows share a point


@dataclass(frozen=True, eq=False)
class Projection:
    """Weighted least squares. Each point meets a few neighbouring functions, so its equations are banded."""

    shares: Any  # sparse (functions, points): each function's share of each point's weight
    root: Array  # the Cholesky factor's diagonals, from the main one down

    @classmethod
    def of(cls, band: Band, weights: Array, shape: Sequence[int], stiffness: float) -> Projection:
        """For a tensor product of cubic splines with `shape` functions along its axes, evaluated at the points."""
        functions, values = band.flat()
        size = prod(shape)
        weighted = values * weights
        later, earlier = np.tril_indices(len(values))
        # B'WB + stiffness * bending, with its entry (i, j) stored at (i - j, j)
        diagonals = stiffness * _bending(shape)
        places = (functions[later] - functions[earlier]) * size + functions[earlier]
        products = weighted[later] * values[earlier]
        diagonals += np.bincount(places.ravel(), products.ravel(), diagonals.size).reshape(diagonals.shape)
        diagonals[0] *= 1 + _ROUNDING
        return cls(sparse_matrix(functions, weighted, size).T, cholesky_banded(diagonals, lower=True))

    def solve(self, sums: Array) -> Array:
        """The coefficients, from `shares` times the values."""
        return cho_solve_banded((self.root, True), sums, check_finite=False)


def _bending(shape: Sequence[int]) -> Array:
    """Squared second differences of the coefficients along each axis, and a little of their size, by diagonals."""
    strides = [prod(shape[axis + 1 :]) for axis in range(len(shape))]
    diagonals = np.zeros((1 + 3 * sum(strides), *shape))
    diagonals[0] = _SIZE_PENALTY
    for axis, stride in enumerate(strides):
        for lag, products in enumerate(([1, 4, 1], [-2, -2, 0], [1, 0, 0])):
            diagonals[lag * stride].swapaxes(axis, -1)[...] += np.convolve(np.ones(shape[axis] - 2), products)
    return diagonals.reshape(len(diagonals), -1)
