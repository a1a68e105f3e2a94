"""The design-based covariance of a survey's fit, by linearisation (Binder 1983).

With s the total score of a PSU, the meat is the sum over strata of (1 − f) n / (n − 1) Σ (s − mean s)(s − mean s)',
where n PSUs were drawn from the stratum and f is the sampling fraction.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gamformula.arrays import Array
from gamformula.data.model_data import CLUSTER
from gamformula.data.survey import Strata
from gamformula.inference.covariance.clusters import Clusters
from gamformula.inference.covariance.ladder import smooth_functions
from gamformula.inference.covariance.sandwich import Sandwich
from gamformula.linalg import Square
from gamformula.rows import Rows
from gamformula.solver.smooths import FittedSmooth

_SMOOTHEST = 4  # functions for each of a smooth's variables, over which its design effect is averaged


@dataclass(frozen=True, eq=False)
class SurveySandwich(Sandwich):
    strata: Strata

    @cached_property
    def clusters(self) -> Clusters:
        return Clusters(self.predictor, self._held_rows)

    @cached_property
    def bread(self) -> Square:
        """The expected information, as in R's svyglm. If the score is linear in y, only the mean need be right."""
        return self.solution.operator if self.solution.family.has_mean_as_best_constant else self._observed_bread()

    @cached_property
    def basis_meat(self) -> Square:
        return self._meat(self._corrected_scores)

    def variance_of(self, scores: Array, rows: slice = slice(None), finite: bool = True) -> Array:
        """With `finite`, the variance shrinks as the sample nears the whole population."""
        factors = self._factors if finite else self.strata.replication
        by_psu = np.array([np.bincount(self.clusters.codes[rows], each, self.clusters.count) for each in scores])
        by_psu *= np.sqrt(factors[self.strata.of_psu])
        by_stratum = np.array([np.bincount(self.strata.of_psu, each) for each in by_psu])
        return by_psu @ by_psu.T - (by_stratum / self.strata.n_drawn) @ by_stratum.T

    def score_variance(self, step: Array, operator: Square, form: Square) -> tuple[Square, float]:
        """PSUs are compared within strata, so none has a square of its own. That errs towards large p-values."""
        return self._on_coefficients(self._meat(self._scores_at(self.predictor.expand(step)))), 0.0

    @cached_property
    def design_effects(self) -> dict[str, float]:
        """For each smooth, how many times the variance of its smoothest functions exceeds that under the model.

        It is taken to be at least 1, and ignores fpc: even a census has noise that a curve should not follow.
        """
        solution, effects = self.solution, {}
        for label, smooth in solution.smooths.items():
            functions = self._smoothest(smooth)
            if functions.shape[1] and solution.scale > 0:
                scores = self._values(functions) * self._corrected_scores
                effects[label] = max(self.variance_of(scores, finite=False).diagonal().mean() / solution.scale, 1.0)
        return effects

    @property
    def prior_scale(self) -> Array:
        """Each smooth was penalised as if the noise were its design effect times as large."""
        effects = np.ones(len(self.solution.coefficients))
        for label, smooth in self.solution.smooths.items():
            effects[smooth.term.coefficients] = self.design_effects.get(label, 1.0)
        return self.solution.scale * effects

    @cached_property
    def _corrected_scores(self) -> Array:
        """A smooth draws the fit towards each PSU's rows, which shrinks their scores' variance by I − H.

        Half-way to the jackknife's (I − H)^-1 s is, to first order, Bell and McCaffrey's (2002) (I − H)^(-1/2) s.
        A model without smooths keeps the plain scores, as in R.
        """
        scores = self._scores_at(np.zeros(self.predictor.n_functions))
        return (scores + self.jackknife_scores) / 2 if self.solution.smooths else scores

    @cached_property
    def _factors(self) -> Array:
        return (1 - self.strata.fractions) * self.strata.replication

    @cached_property
    def _whole_strata(self) -> Clusters:
        # Numbered from 1, since Clusters wants two: an empty one adds nothing.
        columns = {**self._held_rows.columns, CLUSTER: self.strata.of_psu[self.clusters.codes] + 1}
        return Clusters(self.predictor, Rows([], columns, self.rows.n_rows))

    def _smoothest(self, smooth: FittedSmooth) -> Array:
        """A random effect's functions have no order, and the constant stands in for them."""
        if smooth.test_basis:
            return smooth_functions(smooth, self.solution, beyond_lines=False)[:, : _SMOOTHEST * len(smooth.term.keys)]
        return np.eye(self.predictor.n_functions, 1) / np.sqrt(self.solution.basis_information[0, 0])

    def _values(self, functions: Array) -> Array:
        return self._per_row(lambda chunk: np.array([chunk.matrix().times(each) for each in functions.T.copy()]))

    def _meat(self, scores: Array) -> Square:
        psus, whole = self.clusters, self._whole_strata
        strata = self.strata.of_psu[psus.codes]
        scores = scores * np.sqrt(self._factors)[strata]
        return psus.variance(psus.sums(scores)) - whole.variance(
            whole.sums(scores / np.sqrt(self.strata.n_drawn)[strata])
        )
