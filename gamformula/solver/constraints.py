"""The joint block under shape conditions A @ coefficients >= 0."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular
lazy from scipy.optimize import nnls

from gamformula.arrays import Array
from gamformula.design import PenalisedBlock
from gamformula.linalg.arrow import dense_part
from gamformula.linalg.factors import Factor


class Constraints:
    """The conditions bear only on the dense coefficients, and any wide random effects follow those."""

    def __init__(self, blocks: Sequence[PenalisedBlock]) -> None:
        self._own = [
            (block.coefficients, block.spec.conditions) for block in blocks if block.spec.conditions is not None
        ]
        self._size = max((at.stop for at, _ in self._own), default=0)
        padded = [np.pad(conditions, [(0, 0), (at.start, self._size - at.stop)]) for at, conditions in self._own]
        self._matrix = np.vstack([np.zeros((0, self._size)), *padded])
        self._binding = np.zeros(len(self._matrix), bool)

    @property
    def any_binds(self) -> bool:
        return bool(self._binding.any())

    def solve(self, factor: Factor, sums: Array) -> Array:
        """The best coefficients that meet the conditions. The dual problem is non-negative least squares."""
        free = factor.solve(sums)
        if not self._own:
            return free
        root = np.linalg.cholesky(dense_part(factor.inverse)[: self._size, : self._size])
        normals = root.T @ self._matrix.T
        lengths = np.linalg.norm(normals, axis=0)
        whitened = solve_triangular(root, free[: self._size], lower=True)
        multipliers = nnls(normals / lengths, -whitened, maxiter=50 * len(self._matrix))[0]
        self._binding = multipliers > 0
        return free + factor.solve(np.pad(self._matrix.T @ (multipliers / lengths), (0, len(sums) - self._size)))

    def holding(self, inverse: Array) -> Array:
        """The dense part of the inverse, for coefficients that keep the binding conditions at equality."""
        if not self.any_binds:
            return inverse
        root = np.linalg.cholesky(inverse)
        normals = root[: self._size].T @ self._matrix[self._binding].T
        allowed = root @ np.linalg.qr(normals, "complete")[0][:, self._binding.sum() :]
        return allowed @ allowed.T

    def exactly(self, coefficients: Array) -> Array:
        """With what rounding has left of any violation removed."""
        for at, conditions in self._own:
            coefficients[at] += np.linalg.lstsq(conditions, np.maximum(-conditions @ coefficients[at], 0))[0]
        return coefficients
