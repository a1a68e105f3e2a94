"""The penalty S at one value of the smoothing parameters θ. S_j and S_jk are its derivatives in those that may vary."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
lazy from scipy.sparse import csr_array

from gamformula.arrays import Array
from gamformula.linalg import Square
from gamformula.linalg.arrow import masked
from gamformula.linalg.factors import Factor, factorise
from gamformula.linalg.tails import diagonal_matrix
from gamformula.linalg.traces import paired_traces
from gamformula.solver.newton import Taylor


class Penalty(Protocol):
    @property
    def penalised(self) -> Array:
        """Marks the coefficients that S shrinks. It is positive definite on them, and zero elsewhere."""

    @property
    def key(self) -> bytes:
        """Equal for equal matrices."""

    @property
    def matrix(self) -> csr_array:
        """S."""

    @property
    def derivative_matrices(self) -> list[csr_array]:
        """Each S_j."""

    def among(self, kept: Array) -> Penalty:
        """On the marked coefficients, which hold all or none of any correlated term."""

    def moved(self, step: Array) -> Penalty:
        """At θ + step."""

    def times(self, vector: Array) -> Array:
        """Sv."""

    def trace_with(self, square: Square) -> float:
        """tr(SM)."""

    def derivatives_times(self, vector: Array) -> Array:
        """S_j v, as columns."""

    def second_derivatives_between(self, left: Array, right: Array) -> Array:
        """The matrix of u'S_jk v."""

    def factorise(self, hessian: Square, penalised_only: bool = False) -> Factor:
        """Of H + S. With `penalised_only`, the other coefficients' rows and columns are the identity's."""

    def log_determinant(self) -> Taylor:
        """log|S|₊, in θ."""

    def log_determinant_of(self, factor: Factor) -> Taylor:
        """log|H + S|, in θ with H held."""

    def edf(self, factor: Factor) -> Taylor:
        """tr((H + S)^-1 H), in θ with H held. Only GCV needs this and the next."""

    def between(self, inverse: Square) -> Square:
        """ASA'."""


@dataclass(frozen=True, eq=False)
class DiagonalPenalty:
    """S = sum of exp(θ_j) times a diagonal matrix, so S_j is that term, and S_jk is S_j if j = k and otherwise zero.

    It keeps log|S| and its derivatives exact, however unequal the parameters get.
    """

    diagonal: Array
    derivatives: Array  # (coefficients, parameters): the diagonal of each S_j

    @classmethod
    def of(cls, penalties: Array, log_sp: Array, chosen: Array) -> DiagonalPenalty:
        """From each parameter's diagonal, as columns. Only the `chosen` parameters may vary."""
        terms = penalties * np.exp(log_sp)
        return cls(terms.sum(axis=1), terms[:, chosen])

    @property
    def penalised(self) -> Array:
        return self.diagonal > 0

    @property
    def key(self) -> bytes:
        return self.diagonal.tobytes()

    @property
    def matrix(self) -> csr_array:
        return diagonal_matrix(self.diagonal)

    @property
    def derivative_matrices(self) -> list[csr_array]:
        return [diagonal_matrix(column) for column in self.derivatives.T]

    def among(self, kept: Array) -> DiagonalPenalty:
        return self if kept.all() else DiagonalPenalty(self.diagonal[kept], self.derivatives[kept])

    def times(self, vector: Array) -> Array:
        return self.diagonal * vector

    def trace_with(self, square: Square) -> float:
        return float(self.diagonal @ square.diagonal())

    def derivatives_times(self, vector: Array) -> Array:
        return self.derivatives * vector[:, None]

    def second_derivatives_between(self, left: Array, right: Array) -> Array:
        return np.diag((left * right) @ self.derivatives)

    def factorise(self, hessian: Square, penalised_only: bool = False) -> Factor:
        if not penalised_only:
            return factorise(hessian, self.diagonal)
        kept = self.penalised
        return factorise(masked(hessian, kept), np.where(kept, self.diagonal, 1.0))

    def log_determinant(self) -> Taylor:
        kept = self.penalised
        shares = self.derivatives[kept] / self.diagonal[kept, None]
        gradient = shares.sum(axis=0)
        return Taylor(np.log(self.diagonal[kept]).sum(), gradient, np.diag(gradient) - shares.T @ shares)

    def log_determinant_of(self, factor: Factor) -> Taylor:
        gradient = self.derivatives.T @ factor.inverse.diagonal()
        return Taylor(factor.log_determinant, gradient, np.diag(gradient) - factor.paired_traces(self.derivatives))

    def edf(self, factor: Factor) -> Taylor:
        inverse = factor.inverse
        shrinkage = self.between(inverse)
        gradient = self.derivatives.T @ (shrinkage.diagonal() - inverse.diagonal())
        hessian = np.diag(gradient) + 2 * paired_traces(inverse, inverse - shrinkage, self.derivatives)
        return Taylor(len(self.diagonal) - self.trace_with(inverse), gradient, hessian)

    def between(self, inverse: Square) -> Square:
        return (inverse * self.diagonal) @ inverse.T

    def moved(self, step: Array) -> DiagonalPenalty:
        return DiagonalPenalty(self.diagonal + self.derivatives @ np.expm1(step), self.derivatives * np.exp(step))
