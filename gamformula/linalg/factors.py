"""Factors of H + S: a Hessian plus a penalty, which is a diagonal or a sparse matrix."""

from dataclasses import dataclass
from functools import cached_property, singledispatch
from typing import Protocol

import numpy as np
from scipy.linalg import lapack
lazy from scipy.sparse import csr_array

from gamformula.arrays import Array
from gamformula.linalg.arrow import Arrow, Square
from gamformula.linalg.tails import Implicit, Precision, Tail, diagonal_matrix
from gamformula.linalg.traces import Penalties, paired_traces

_TRIANGULAR_FROM = 200  # coefficients, from where skipping the zeros repays filling in the other triangle


class Factor(Protocol):
    """Of a positive definite matrix A. Making one of any other matrix raises LinAlgError."""

    @property
    def log_determinant(self) -> float: ...

    @property
    def inverse(self) -> Square:
        """The inverse. A long tail of it may be implicit."""

    def solve(self, right: Array) -> Array:
        """A^-1 times a vector or a matrix."""

    def paired_traces(self, penalties: Penalties) -> Array:
        """tr(A^-1 P_j A^-1 P_k) for each pair of penalties.

        It enters only Hessians, so an approximation slows the search for smoothness without moving its end.
        """
        return paired_traces(self.inverse, self.inverse, penalties)


@singledispatch
def factorise(hessian: Square, penalty: Array | csr_array) -> Factor:
    """Of hessian + penalty, where a vector stands for a diagonal. The kind of matrix decides the kind of factor."""
    return DenseFactor(np.array(hessian), penalty)


class DenseFactor(Factor):
    """Cholesky's. It overwrites the matrix that it is given."""

    def __init__(self, hessian: Array, penalty: Array | csr_array) -> None:
        if isinstance(penalty, np.ndarray):
            hessian.flat[:: len(hessian) + 1] += penalty
        else:
            hessian += penalty.toarray()
        self._root, failed = lapack.dpotrf(hessian.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("not positive definite")

    @property
    def log_determinant(self) -> float:
        return 2 * float(np.log(self._root.diagonal()).sum())

    @cached_property
    def inverse(self) -> Array:
        half = self.inverse_root()
        if len(half) < _TRIANGULAR_FROM:
            return half.T @ half
        lower = lapack.dlauum(half, lower=True, overwrite_c=True)[0]
        inverse = lower.T + lower
        inverse.flat[:: len(half) + 1] /= 2
        return inverse

    def inverse_root(self) -> Array:
        """L^-1, where LL' is the matrix."""
        return lapack.dtrtri(self._root, lower=True)[0] if self._root.size else self._root

    def solve(self, right: Array) -> Array:
        return lapack.dpotrs(self._root, right, lower=True)[0] if right.size else right


@dataclass(frozen=True, eq=False)
class EliminatedTail:
    """The tail of [[head, C'], [C, A]] solved for, given the head's coefficients b: it is A^-1 (its sums) - Mb."""

    precision: Precision  # A
    response: Array  # M
    reduced: Array  # what that leaves of the head: its Schur complement

    @classmethod
    def of(cls, hessian: Arrow, precision: Precision) -> EliminatedTail:
        response = precision.factor.solve(hessian.side)
        return cls(precision, response, hessian.head - hessian.top @ response)

    def beside(self, hessian: Square) -> EliminatedTail:
        """The same tail in a matrix whose head may have more coefficients."""
        assert isinstance(hessian, Arrow)
        return self if hessian.head.shape == self.reduced.shape else self.of(hessian, self.precision)

    @property
    def inverse(self) -> Tail:
        whole = self.precision.factor.sparse_inverse
        return Implicit.inverse_of(self.precision) if whole is None else whole

    def reduced_sums(self, sums: Array) -> Array:
        size = self.response.shape[1]
        return sums[:size] - self.response.T @ sums[size:]

    def completed(self, head: Array, sums: Array) -> Array:
        """All the coefficients, from the head's."""
        return np.concatenate([head, self.precision.factor.solve(sums[len(head) :]) - self.response @ head])

    def operator(self, head: Array) -> Arrow:
        """The map from all the sums to all the coefficients, from that of the reduced sums to the head's."""
        left = self.response @ head
        return Arrow(head, -head @ self.response.T, -left, self.inverse, left, self.response)


@factorise.register(Arrow)
class ArrowFactor(Factor):
    """The sparse tail is eliminated, and what that leaves of the head is dense."""

    def __init__(self, hessian: Arrow, penalty: Array | csr_array) -> None:
        size = len(hessian.head)
        if isinstance(penalty, np.ndarray):
            head_penalty, self._tail_penalty = penalty[:size], diagonal_matrix(penalty[size:])
        else:
            head_penalty, self._tail_penalty = penalty[:size, :size], penalty[size:, size:]
        self.tail = EliminatedTail.of(hessian, Precision(hessian.tail + self._tail_penalty))
        self.head = DenseFactor(self.tail.reduced.copy(), head_penalty)

    @property
    def log_determinant(self) -> float:
        return self.head.log_determinant + self.tail.precision.factor.log_determinant

    @cached_property
    def inverse(self) -> Arrow:
        half = self.head.inverse_root()
        root = self.tail.response @ half.T
        return Arrow.symmetric(half.T @ half, root @ -half, self.tail.inverse, root)

    def solve(self, right: Array) -> Array:
        return self.tail.completed(self.head.solve(self.tail.reduced_sums(right)), right)

    def paired_traces(self, penalties: Penalties) -> Array:
        return paired_traces(self.inverse, self.inverse, penalties, self._tail_penalty)
