"""The covariance of a smoothed fit: its sampling variance, and allowances for smoothing bias and for smoothness."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gamformula.arrays import Array
from gamformula.inference.covariance.blocks import dense_part
from gamformula.inference.covariance.sandwich import Sandwich
from gamformula.linalg import Square
from gamformula.linalg.arrow import diagonal_of_product
from gamformula.linalg.threads import blas_threads_for
from gamformula.solver.solution import Solution


@dataclass(frozen=True, eq=False)
class Covariance:
    """The fit is linear in the working response: coefficients = R X'Wz, where R is the solution's `operator`."""

    solution: Solution
    sandwich: Sandwich | None  # where the variance of X'Wz is not taken to be the scale times X'WX

    @cached_property
    def influence(self) -> Square:
        """F = R X'WX, whose diagonal is the edf."""
        return self.solution.operator @ self.solution.information

    @cached_property
    def reference_df(self) -> Array:
        """Per coefficient, the diagonal of 2F - FF, which allows for smoothing bias."""
        return 2 * self.influence.diagonal() - diagonal_of_product(self.influence, self.influence)

    @cached_property
    def sampling(self) -> Square:
        """The covariance of the coefficients over repeated samples."""
        if self.sandwich is None:
            return self.influence @ self.solution.operator.T * self.solution.scale
        return self.sandwich.covariance

    @cached_property
    def bias(self) -> Square:
        """The allowance for what smoothing removes from the true functions.

        For penalised terms it is the Bayesian one, R S R' (Nychka 1988). A local smoother has no prior, so it is given
        the square of its estimated bias, what smoothing the fit once more would remove, and that estimate's variance.
        """
        solution = self.solution
        penalised = solution.operator[:, : len(solution.penalty)] if solution.local else solution.operator
        scale = solution.scale if self.sandwich is None else self.sandwich.prior_scale
        bias = (penalised * (scale * solution.penalty)) @ penalised.T
        for block in solution.local:
            removed = -np.asarray(self.influence[:, block])  # these columns of I - F
            removed[block] += np.eye(block.stop - block.start)
            estimate = removed @ solution.coefficients[block]
            bias += np.outer(estimate, estimate) + removed @ self.sampling[block, block] @ removed.T
        return bias

    @cached_property
    def total(self) -> Square:
        """`sampling` plus `bias`: by default the Bayesian φ(X'WX + S)^-1. Standard errors come from `reported`."""
        if self.sandwich is None and not self.solution.local:
            return self.solution.operator * self.solution.scale
        return self.sampling + self.bias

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
