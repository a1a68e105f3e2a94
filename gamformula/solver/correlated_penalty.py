"""The penalty of random effects that are correlated within a group: S = I ⊗ U'DU on their coefficients.

D = diag(exp θ) and U is unit lower triangular, so effect j, given those before it, has precision exp θ_j and a
regression on them of −U_jk (Pourahmadi 1999). Any values are valid, and a correlation of 1 is only a θ at infinity.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
lazy from scipy import sparse
lazy from scipy.sparse import csr_array

from gamformula.arrays import Array
from gamformula.design import Design
from gamformula.linalg import Square
from gamformula.linalg.arrow import entries, masked, shaped_like
from gamformula.linalg.factors import Factor, factorise
from gamformula.linalg.tails import diagonal_matrix
from gamformula.linalg.traces import paired_traces
from gamformula.solver.newton import Taylor
from gamformula.solver.penalty import DiagonalPenalty, Penalty


@dataclass(frozen=True, eq=False)
class GroupPrecision:
    """U'DU for one term. `values` are its θ, and then U's entries row by row."""

    coefficients: slice
    parameters: Array  # the places of its values among the chosen parameters
    values: Array

    @property
    def size(self) -> int:
        return int(np.sqrt(2 * len(self.values)))

    @property
    def matrix(self) -> Array:
        return self.derivatives[: self.size].sum(axis=0)

    @cached_property
    def derivatives(self) -> Array:
        """With u_j the rows of U, they are d_j u_j u_j' in θ_j, and d_j (e_k u_j' + u_j e_k') in U_jk."""
        halves = self._precisions[:, None, None] * self._moves[:, :, None] * self._root[self._rows, None, :]
        halves[: self.size] /= 2
        return halves + halves.mT

    @cached_property
    def second_derivatives(self) -> Array:
        """Only parameters of the same row of U have any."""
        count, same = self.size, self._rows[:, None] == self._rows
        halves = np.einsum("a,ai,bj->abij", self._precisions, self._moves, self._moves)
        second = halves + halves.mT
        second[:count] = self.derivatives
        second[:, :count] = self.derivatives[:, None]
        return second * same[:, :, None, None]

    def by_group(self, values: Array) -> Array:
        """Its own coefficients' values, with a row for each group."""
        return values[self.coefficients].reshape(-1, self.size)

    def spread(self, block: Array, total: int) -> csr_array:
        """I ⊗ block on its own coefficients."""
        rows, columns = self.pairs
        values = np.broadcast_to(block, rows.shape)
        return csr_array((values.ravel(), (rows.ravel(), columns.ravel())), (total, total))

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        """The rows and columns of each group's block, both as (groups, effects, effects)."""
        places = np.arange(self.coefficients.start, self.coefficients.stop).reshape(-1, self.size)
        rows, columns = np.broadcast_arrays(places[:, :, None], places[:, None, :])
        return rows, columns

    @cached_property
    def _root(self) -> Array:
        root = np.eye(self.size)
        root[np.tril_indices(self.size, -1)] = self.values[self.size :]
        return root

    @cached_property
    def _rows(self) -> Array:
        """The row of U that each parameter belongs to."""
        return np.append(np.arange(self.size), np.tril_indices(self.size, -1)[0])

    @property
    def _precisions(self) -> Array:
        return np.exp(self.values[self._rows])

    @property
    def _moves(self) -> Array:
        return np.vstack([self._root, np.eye(self.size)[np.tril_indices(self.size, -1)[1]]])


@dataclass(frozen=True, eq=False)
class CorrelatedPenalty(Penalty):
    uncorrelated: DiagonalPenalty  # the whole penalty as it would be if each U were I
    groups: tuple[GroupPrecision, ...]

    @property
    def penalised(self) -> Array:
        return self.uncorrelated.penalised

    @property
    def key(self) -> bytes:
        return b"".join([self.uncorrelated.key, *(group.values.tobytes() for group in self.groups)])

    @cached_property
    def matrix(self) -> csr_array:
        size = len(self.penalised)
        return sum((group.spread(group.matrix, size) for group in self.groups), diagonal_matrix(self._rest.diagonal))

    @cached_property
    def derivative_matrices(self) -> list[csr_array]:
        matrices = self._rest.derivative_matrices
        for group in self.groups:
            for place, block in zip(group.parameters, group.derivatives, strict=True):
                matrices[place] = group.spread(block, len(self.penalised))
        return matrices

    def among(self, kept: Array) -> CorrelatedPenalty:
        def moved(at: slice) -> slice:
            return slice(int(kept[: at.start].sum()), int(kept[: at.stop].sum()))

        groups = [replace(each, coefficients=moved(each.coefficients)) for each in self.groups]
        return CorrelatedPenalty(
            self.uncorrelated.among(kept),
            tuple(each for each in groups if each.coefficients.stop > each.coefficients.start),
        )

    def moved(self, step: Array) -> CorrelatedPenalty:
        groups = tuple(replace(group, values=group.values + step[group.parameters]) for group in self.groups)
        return CorrelatedPenalty(self.uncorrelated.moved(step), groups)

    def times(self, vector: Array) -> Array:
        return self.matrix @ vector

    def derivatives_times(self, vector: Array) -> Array:
        products = self._rest.derivatives_times(vector)
        for group in self.groups:
            own = group.by_group(vector) @ group.derivatives
            products[group.coefficients, group.parameters] = own.reshape(len(own), -1).T
        return products

    def second_derivatives_between(self, left: Array, right: Array) -> Array:
        moments = [group.by_group(left).T @ group.by_group(right) for group in self.groups]
        return self._rest.second_derivatives_between(left, right) + self._traces(moments).hessian

    def trace_with(self, square: Square) -> float:
        return self._rest.trace_with(square) + self._traces(self._block_sums(square)).value

    def factorise(self, hessian: Square, penalised_only: bool = False) -> Factor:
        if not penalised_only:
            return factorise(hessian, self.matrix)
        kept = self.penalised
        return factorise(masked(hessian, kept), self.matrix + sparse.diags_array(1.0 - kept))

    def log_determinant(self) -> Taylor:
        return self.uncorrelated.log_determinant()  # since |U| = 1

    def log_determinant_of(self, factor: Factor) -> Taylor:
        _, gradient, hessian = self._trace(factor.inverse)
        return Taylor(factor.log_determinant, gradient, hessian - factor.paired_traces(self.derivative_matrices))

    def edf(self, factor: Factor) -> Taylor:
        inverse = factor.inverse
        sampling = inverse - self.between(inverse)
        _, gradient, hessian = self._trace(sampling).scaled(-1)
        hessian += 2 * paired_traces(inverse, sampling, self.derivative_matrices)
        return Taylor(len(self.penalised) - self.trace_with(inverse), gradient, hessian)

    def between(self, inverse: Square) -> Square:
        return inverse @ shaped_like(inverse, self.matrix) @ inverse.T

    @cached_property
    def _rest(self) -> DiagonalPenalty:
        """The other terms' part."""
        outside = np.ones(len(self.penalised))
        for group in self.groups:
            outside[group.coefficients] = 0
        return DiagonalPenalty(self.uncorrelated.diagonal * outside, self.uncorrelated.derivatives * outside[:, None])

    def _trace(self, square: Square) -> Taylor:
        """tr(SM), with M held."""
        diagonal = square.diagonal()
        gradient = diagonal @ self._rest.derivatives
        rest = Taylor(self._rest.trace_with(square), gradient, np.diag(gradient))
        return rest.plus(self._traces(self._block_sums(square)))

    def _block_sums(self, square: Square) -> list[Array]:
        """For each term, the sum of its groups' own blocks."""
        found = ((group, entries(square, *map(np.ravel, group.pairs))) for group in self.groups)
        return [values.reshape(-1, group.size, group.size).sum(axis=0) for group, values in found]

    def _traces(self, sums: list[Array]) -> Taylor:
        """The correlated terms' part of tr(SM), from M's `_block_sums`."""
        count = self.uncorrelated.derivatives.shape[1]
        value, gradient, hessian = 0.0, np.zeros(count), np.zeros((count, count))
        for group, total in zip(self.groups, sums, strict=True):
            value += np.vdot(group.matrix, total)
            gradient[group.parameters] = np.tensordot(group.derivatives, total)
            hessian[np.ix_(group.parameters, group.parameters)] = np.tensordot(group.second_derivatives, total)
        return Taylor(value, gradient, hessian)


def penalty_at(design: Design, diagonals: Array, log_sp: Array, chosen: Array) -> Penalty:
    """The design's penalty as a function of the `chosen` parameters. `diagonals` has each one's, with any tapers."""
    penalty = DiagonalPenalty.of(diagonals, np.where(design.is_logarithm, log_sp, 0), chosen)
    places = np.cumsum(chosen) - 1
    groups = tuple(
        GroupPrecision(block.coefficients, places[block.parameters], log_sp[block.parameters].copy())
        for block in design.penalised
        if block.spec.n_correlations
    )
    return CorrelatedPenalty(penalty, groups) if groups else penalty
