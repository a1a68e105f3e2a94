"""The joint block under shape conditions A @ coefficients >= 0."""

from collections.abc import Sequence

import numpy as np
lazy from scipy.optimize import nnls

from gamformula.arrays import Array
from gamformula.design import PenalisedBlock
from gamformula.linalg import Square
from gamformula.linalg.factors import Factor


class Constraints:
    """Without conditions any factor passes through. With them the design has no wide effect, so it is dense."""

    def __init__(self, blocks: Sequence[PenalisedBlock], size: int) -> None:
        self._own = [
            (block.coefficients, block.spec.conditions) for block in blocks if block.spec.conditions is not None
        ]
        padded = [np.pad(conditions, [(0, 0), (at.start, size - at.stop)]) for at, conditions in self._own]
        self._matrix = np.vstack([np.zeros((0, size)), *padded])
        self._binding = np.zeros(len(self._matrix), bool)

    @property
    def any_binds(self) -> bool:
        return bool(self._binding.any())

    def solve(self, factor: Factor, sums: Array) -> Array:
        """The best coefficients that meet the conditions. The dual problem is non-negative least squares."""
        free = factor.solve(sums)
        if not self._own:
            return free
        root = np.linalg.cholesky(factor.inverse)
        normals = root.T @ self._matrix.T
        normals /= np.linalg.norm(normals, axis=0)
        multipliers = nnls(normals, -(root.T @ sums), maxiter=50 * len(self._matrix))[0]
        self._binding = multipliers > 0
        return free + root @ (normals @ multipliers)

    def holding(self, inverse: Square) -> Square:
        """The inverse for coefficients that keep the binding conditions at equality."""
        if not self.any_binds:
            return inverse
        root = np.linalg.cholesky(inverse)
        allowed = root @ np.linalg.qr(root.T @ self._matrix[self._binding].T, "complete")[0][:, self._binding.sum() :]
        return allowed @ allowed.T

    def exactly(self, coefficients: Array) -> Array:
        """With what rounding has left of any violation removed."""
        for at, conditions in self._own:
            coefficients[at] += np.linalg.lstsq(conditions, np.maximum(-conditions @ coefficients[at], 0))[0]
        return coefficients
