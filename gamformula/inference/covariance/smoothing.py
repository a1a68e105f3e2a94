"""The covariance of a smoothed fit: its sampling variance, and allowances for smoothing bias and for smoothness."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy.sparse import csr_array

from gamformula.arrays import Array
from gamformula.inference.covariance.parameters import Sensitivity
from gamformula.inference.covariance.sandwich import Sandwich
from gamformula.linalg import Arrow, Square
from gamformula.linalg.arrow import dense_part, diagonal_of_product, diagonal_of_square, shaped_like, with_outer
from gamformula.linalg.decompositions import gram_root
from gamformula.linalg.tails import diagonal_matrix
from gamformula.linalg.threads import blas_threads_for
from gamformula.solver.solution import Solution


@dataclass(frozen=True, eq=False)
class Covariance:
    """The fit is linear in the working response: coefficients = R X'Wz, where R is the solution's `operator`."""

    solution: Solution
    sandwich: Sandwich | None  # where the variance of X'Wz is not taken to be the scale times X'WX

    @cached_property
    def reference_df(self) -> Array:
        """Per coefficient, the diagonal of 2F - FF with F = R X'WX: the edf, allowing for smoothing bias."""
        operator, information = self.solution.operator, self.solution.information
        return 2 * diagonal_of_product(operator, information) - diagonal_of_square(operator, information)

    @cached_property
    def sensitivity(self) -> Sensitivity | None:
        return Sensitivity.of(self.solution)

    @cached_property
    def sampling(self) -> Square:
        """The covariance of the coefficients over repeated samples."""
        if self.sandwich is None:
            return self.solution.operator @ self.solution.information @ self.solution.operator.T * self.solution.scale
        return self.sandwich.covariance

    def bias_of(self, jacobian: Array) -> Array:
        """The allowance for what smoothing removes from the true functions, for these combinations of coefficients.

        For penalised terms it is the Bayesian one, R S R' (Nychka 1988).
        """
        moved = jacobian @ self.solution.operator
        local = jacobian @ self._local_bias
        return moved @ (self._prior @ moved.T) + local @ local.T

    @cached_property
    def _prior(self) -> csr_array:
        scales = self.solution.scale if self.sandwich is None else self.sandwich.prior_scale
        return diagonal_matrix(scales * self.solution.inflation) @ self.solution.penalty.matrix

    @cached_property
    def _local_bias(self) -> Array:
        """A root of the local smoothers' allowance.

        They have no prior. So each is given the square of its estimated bias, which is what smoothing the fit once
        more would remove, and that estimate's variance.
        """
        solution = self.solution
        roots = [np.empty((len(solution.coefficients), 0))]
        for block in solution.local:
            removed = -(solution.operator @ np.asarray(solution.information[:, block]))  # these columns of I - F
            removed[block] += np.eye(block.stop - block.start)
            root = gram_root(self._sampling_of(block)).T
            roots.append(removed @ np.column_stack([solution.coefficients[block], root]))
        return np.hstack(roots)

    def _sampling_of(self, block: slice) -> Array:
        if self.sandwich is not None:
            return np.asarray(self.sampling[block, block])
        rows = np.asarray(self.solution.operator[block, :])
        return rows @ self.solution.information @ rows.T * self.solution.scale

    @cached_property
    def total(self) -> Square:
        """`sampling` plus the bias: by default the Bayesian φ(X'WX + S)^-1. Standard errors come from `reported`."""
        operator, scale = self.solution.operator, self.solution.scale
        if self.sandwich is not None:
            return self.sampling + with_outer(
                operator @ shaped_like(operator, self._prior) @ operator.T, self._local_bias
            )
        if not self.solution.local:
            return operator * scale
        size = len(dense_part(operator))
        rows, local = np.asarray(operator[:size, :]), self._local_bias[:size]
        head = rows @ (self.solution.information @ rows.T * scale + self._prior @ rows.T) + local @ local.T
        if not isinstance(operator, Arrow):
            return head
        # Given the other coefficients b, the wide effects are -Mb plus an error whose covariance is their own inverse.
        side = -operator.right @ head
        return Arrow(head, side.T, side, (operator * scale).tail, -side, operator.right)

    def reported(self, sampling_only: bool) -> Square:
        """A copy of `total`, with what the choice of smoothness adds."""
        if sampling_only:
            return self.sampling * 1.0
        with blas_threads_for(sum(at.stop - at.start for at in self.solution.local)):
            covariance = self.total * 1.0
        dense = dense_part(covariance)
        for at, addition in self.solution.smoothness_covariance:
            dense[at, at] += addition
        return covariance
