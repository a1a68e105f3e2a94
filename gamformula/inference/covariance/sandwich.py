"""Robust covariances: bread @ meat @ bread', where the meat is the variance of the rows' scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gamformula.arrays import Array
from gamformula.data.model_data import ETA, WEIGHTS, Y
from gamformula.design import Predictor
from gamformula.families import Family
from gamformula.inference.covariance.clusters import Clusters
from gamformula.linalg import Arrow, Square
from gamformula.linalg.arrow import dense_part
from gamformula.linalg.factors import EliminatedTail
from gamformula.linalg.tails import Precision
from gamformula.rows import Chunk, Rows, Source
from gamformula.solver.independent_rows import at_last_fit
from gamformula.solver.solution import Solution

# Floors that only prevent a division by zero: for a saturated model, a row of leverage 1 and a separated row.
_LEAST_DF = 1e-6
_LEAST_RESIDUAL_SHARE = 1e-8
_LEAST_WEIGHT = 1e-12  # of the mean weight


@dataclass(frozen=True, eq=False)
class Sandwich:
    cov_type: str
    solution: Solution

    @property
    def predictor(self) -> Predictor:
        return self.solution.predictor

    @property
    def rows(self) -> Source:
        return self.solution.rows

    @cached_property
    def clusters(self) -> Clusters | None:
        return Clusters(self.predictor, self._held_rows) if self.cov_type == "cluster" else None

    @cached_property
    def bread(self) -> Square:
        """How the coefficients move with the scores. That takes the observed information, not the expected."""
        return self._observed_bread()

    @property
    def prior_scale(self) -> Array | float:
        """The scale against which the penalties were chosen."""
        return self.solution.scale

    def _observed_bread(self) -> Square:
        if self.solution.family.canonical:
            return self.solution.operator
        family = self.solution.family
        (excess,) = self._passes.total(
            lambda chunk: [chunk.matrix().gram(_observed(chunk, family) - at_last_fit(chunk, family)[2])]
        )
        excess = self.predictor.contract_both(excess)
        operator, information = dense_part(self.solution.operator), self.solution.information
        if not (isinstance(excess, Arrow) and isinstance(information, Arrow)):
            return np.linalg.solve(np.eye(len(excess)) + operator @ excess, operator)
        penalty = self.solution.penalty.matrix[len(operator) :, len(operator) :]
        before, after = (
            EliminatedTail.of(each, Precision(each.tail + penalty)) for each in (information, information + excess)
        )
        change = after.reduced - before.reduced
        return after.operator(np.linalg.solve(np.eye(len(operator)) + operator @ change, operator))

    @cached_property
    def basis_meat(self) -> Square:
        """The variance of B'Wz. For clusters it gives the jackknife (CV3 of MacKinnon, Nielsen and Webb 2022)."""
        family = self.solution.family
        if self.clusters is None:
            (meat,) = self._passes.total(lambda chunk: [chunk.matrix().gram(at_last_fit(chunk, family)[1] ** 2)])
            return meat * (self._inflation if self.cov_type == "HC1" else 1)
        sums = self.clusters.sums(self.jackknife_scores)
        return self.clusters.variance(sums) * (1 - 1 / self.clusters.count)

    def meat_without(self, function: Array) -> Square:
        """The meat for testing whether a fitted function, on the local bases, is only noise."""
        return self.basis_meat

    def variance_of(self, scores: Array, rows: slice) -> Array:
        """The covariance of the totals of some scores over these rows. They are given as (scores, rows)."""
        if self.clusters is not None:
            scores = np.array([np.bincount(self.clusters.codes[rows], each) for each in scores])
        return scores @ scores.T

    @cached_property
    def jackknife_scores(self) -> Array:
        """Each row's score at the fit without its cluster, which is one Newton step from the whole fit."""
        assert self.clusters is not None and isinstance(self.rows, Rows)
        scores, weights = self.rows.collect(lambda chunk: np.array(at_last_fit(chunk, self.solution.family)[1:]))
        observed = self.rows.collect(lambda chunk: _observed(chunk, self.solution.family))
        scales = np.sqrt(np.maximum(weights, _LEAST_WEIGHT * weights.mean()))
        return self.clusters.left_out(scores, observed, scales, self._on_functions(self.bread))

    @cached_property
    def covariance(self) -> Square:
        return self.bread @ self._on_coefficients(self.basis_meat) @ self.bread.T

    def score_variance(self, step: Array, operator: Square, form: Square) -> tuple[Square, float]:
        """For the model that lies a `step` away and has this `operator`: the meat, and the sum of (s'Fs)^2.

        Here s is the score of one independent unit, a row or a cluster, and F is `form`.
        """
        family = self.solution.family
        step = self.predictor.expand(step)

        if self.clusters is not None:
            sums = self.clusters.sums(self._scores_at(step))
            own = self.clusters.quadratic(sums, self._on_functions(form))
            return self._on_coefficients(self.clusters.variance(sums)), float(own @ own)
        hat, form = self.predictor.expand_both(operator), self.predictor.expand_both(form)

        def add_up(chunk: Chunk) -> list[Square]:
            matrix = chunk.matrix()
            # A residual's variance is 1 - leverage times its error's.
            leverages = at_last_fit(chunk, family)[2] * matrix.quadratic(hat)
            squares = _moved_scores(chunk, family, step) ** 2 / np.maximum(1 - leverages, _LEAST_RESIDUAL_SHARE)
            return [matrix.gram(squares), ((squares * matrix.quadratic(form)) ** 2).sum()]

        meat, total = self._passes.total(add_up)
        return self._on_coefficients(meat), float(total)

    @cached_property
    def _passes(self) -> Source:
        return self.rows.using(list(self.predictor.bases.values()))

    @property
    def _held_rows(self) -> Rows:
        assert isinstance(self.rows, Rows)
        return self.rows

    @property
    def _inflation(self) -> float:
        return self.rows.n_rows / max(self.solution.df_resid, _LEAST_DF)

    def _per_row(self, function: Callable[[Chunk], Array]) -> Array:
        assert isinstance(self._passes, Rows)
        return self._passes.collect(function)

    def _scores_at(self, step: Array) -> Array:
        """Each row's score, once the fit has moved by a `step` on the local bases."""
        return self._per_row(lambda chunk: _moved_scores(chunk, self.solution.family, step))

    def _on_functions(self, matrix: Square) -> Square:
        return self.predictor.expand_both(matrix.explicit() if isinstance(matrix, Arrow) else matrix)

    def _on_coefficients(self, matrix: Square) -> Square:
        return self.predictor.contract_both(matrix)


def _moved_scores(chunk: Chunk, family: Family, step: Array) -> Array:
    _, score, weights = at_last_fit(chunk, family)
    return score - weights * chunk.matrix().times(step)


def _observed(chunk: Chunk, family: Family) -> Array:
    return family.observed(chunk.columns[Y], chunk.columns[ETA], chunk.columns[WEIGHTS])[0]
