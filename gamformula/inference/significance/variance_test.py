"""The test of a wholly penalised term, such as a random effect. Its variance is at the boundary under the null."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy import linalg

from gamformula.arrays import Array
from gamformula.design import Term
from gamformula.inference.model import FittedModel
from gamformula.inference.significance.chisquare import mixture_tail
from gamformula.inference.significance.pvalues import Test, as_test
from gamformula.linalg.arrow import dense_part
from gamformula.linalg.factors import factorise
from gamformula.linalg.probes import EXACT_UP_TO, random_signs
from gamformula.linalg.sparse import factorise_sparse
from gamformula.solver.solution import Solution

type Product = Callable[[Array], Array]  # of some matrix with columns

_SINGULAR = 3e-13  # of the largest eigenvalue: eps^0.8, as in mgcv
_BATCHES = 8  # of probes, which leave the null distribution's mean within about 0.02 of its standard deviation
# No mixture of chi-squared variables lies further above its mean, in standard deviations, with probability 1e-12
# (Laurent and Massart 2000). Two moments then serve for a p-value that prints as zero.
_OVERWHELMING = 47.0


def variance_test(term: Term, model: FittedModel, solution: Solution) -> Test:
    """Wood's (2013b) test: b'Ab for the term's coefficients b, against the distribution that it has under the null.

    That is a mixture of chi-squared variables, whose weights are the eigenvalues of AV, for b's covariance V.
    """
    null, df_resid = _Null(term, model, solution), model.denominator_df
    standardised = model.coefficients[term.coefficients] / np.sqrt(model.scale)
    chi_square, size = float(standardised @ null.precision(standardised)), len(standardised)
    if size > EXACT_UP_TO and term.coefficients[0] >= len(dense_part(solution.information)):
        weights, counts = _estimated_weights(null.precision, null.covariance, size, chi_square)
        return as_test(chi_square, size, mixture_tail(chi_square, weights, counts, df_resid), df_resid)
    root = linalg.cholesky(null.precision(np.eye(size)))
    weights = np.linalg.eigvalsh(root @ null.covariance(root.T))
    df = max(int((weights > _SINGULAR * weights[-1]).sum()), 1)
    return as_test(chi_square, df, mixture_tail(chi_square, weights, None, df_resid), df_resid)


class _Null:
    """Products with A and V, in units of the scale. The other random effects count as noise.

    With ψ their covariance and G = X'WX, the sums X'Wz then have the variance K = G + GψG.
    """

    def __init__(self, term: Term, model: FittedModel, solution: Solution) -> None:
        self._solution, self._at = solution, term.coefficients
        self._others = np.zeros(len(solution.joint), bool)
        for other in model.random_effects:
            if other.label != term.label:
                self._others[other.coefficients] = solution.penalty.penalised[other.coefficients]
        self._prior = factorise_sparse(solution.penalty.among(self._others).matrix) if self._others.any() else None
        fixed = solution.joint & ~self._others
        fixed[self._at] = False
        columns = self._with_noise(solution.information[:, np.flatnonzero(fixed)])
        self._cross = columns[self._at]
        self._fixed = factorise(columns[fixed], solution.penalty.among(fixed).matrix)

    def precision(self, vectors: Array) -> Array:
        """A is the term's block of K + S, once the fixed and the smooth terms are solved for."""
        padded = self._padded(vectors)
        own = self._with_noise(self._solution.information @ padded) + self._solution.penalty.matrix @ padded
        return own[self._at] - self._cross @ self._fixed.solve(self._cross.T @ vectors)

    def covariance(self, vectors: Array) -> Array:
        """V is its block of RKR'."""
        operator, information = self._solution.operator, self._solution.information
        return (operator @ self._with_noise(information @ (operator.T @ self._padded(vectors))))[self._at]

    def _with_noise(self, sums: Array) -> Array:
        """From Gv to Kv."""
        if self._prior is None:
            return sums
        effects = np.zeros_like(sums)
        effects[self._others] = self._prior.solve(sums[self._others])
        return sums + self._solution.information @ effects

    def _padded(self, vectors: Array) -> Array:
        padded = np.zeros((len(self._others), *vectors.shape[1:]))
        padded[self._at] = vectors
        return padded


def _estimated_weights(first: Product, second: Product, size: int, statistic: float) -> tuple[Array, Array]:
    """Weights and df of chi-squared variables that stand for the eigenvalues of a product P of symmetric matrices.

    The leading ones come from a subspace, and two moments stand in for the many others (Meyer and others 2021).
    """

    def moments(batches: Iterable[Array]) -> Array:
        """tr(Z'PZ), tr(Z'PPZ) and tr(Z'Z)."""
        total = np.zeros(3)
        for batch in batches:
            product = first(second(batch))
            total += np.vdot(batch, product), np.vdot(second(first(batch)), product), np.vdot(batch, batch)
        return total

    mean, half_variance, _ = moments([random_signs(size)])
    leading = np.empty(0)
    if not (half_variance > 0 and statistic > mean + _OVERWHELMING * np.sqrt(2 * half_variance)):
        basis = random_signs(size)
        for _ in range(2):
            basis = np.linalg.qr(first(second(basis)))[0]
        leading = np.linalg.eigvals(basis.T @ first(second(basis))).real
        batches = (random_signs(size, seed=seed) for seed in range(1, _BATCHES + 1))
        rest = moments(batch - basis @ (basis.T @ batch) for batch in batches)
        mean, half_variance, _ = moments([basis]) + rest * (size - len(leading)) / rest[2]
        mean, half_variance = mean - leading.sum(), half_variance - leading @ leading
    if not (mean > 0 and half_variance > 0):
        return leading, np.ones(len(leading))
    return np.append(leading, half_variance / mean), np.append(np.ones(len(leading)), mean**2 / half_variance)
