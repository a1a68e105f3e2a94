"""The tables of tests, one row per term. No test depends on the order of the terms."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.design import Term
from gamformula.inference.covariance.ladder import residual_function
from gamformula.inference.covariance.parameters import covariance_errors
from gamformula.inference.covariance.smoothing import Covariance
from gamformula.inference.model import FittedModel
from gamformula.inference.satterthwaite import joint_df
from gamformula.inference.significance.pvalues import Test, whole_rank
from gamformula.inference.significance.robust_variance_test import robust_variance_test
from gamformula.inference.significance.score_tests import marginal_score_test, score_test
from gamformula.inference.significance.variance_test import variance_test
from gamformula.inference.significance.wald import parametric_test, smooth_test
from gamformula.linalg.decompositions import gram_root
from gamformula.solver.smooths import FittedSmooth

_SWAMPED = 0.9  # the share of a smooth's variance that is only its level, from which that level is left out
_RANK_DIGITS = 9  # so that a rank which is whole but for rounding is taken as whole
_LEAST_DF = 1e-6  # of a departure from a line; any less is rounding error
SMOOTH_COLUMNS = ["edf", "ref_df", "statistic", "pvalue", "nonlinear_df", "nonlinear_statistic", "nonlinear_pvalue"]


class TermTests:
    def __init__(
        self,
        model: FittedModel,
        covariance: Covariance,
        untestable: Collection[str],
        nominal_df: bool,
    ) -> None:
        self._model = model
        self._covariance = covariance
        self._solution = covariance.solution
        self._smooths = covariance.solution.smooths
        self._untestable = untestable
        self._nominal_df = nominal_df

    def smooth_table(self) -> pd.DataFrame:
        index = pd.Index(self._smooths, dtype=str)
        return pd.DataFrame(map(self._smooth_row, self._smooths.values()), index, SMOOTH_COLUMNS, dtype=float)

    def parametric_table(self) -> pd.DataFrame:
        terms = [term for term in self._model.terms if term.kind == "parametric"]
        index = pd.Index([term.label for term in terms], dtype=str)
        return pd.DataFrame([self._joint(term) for term in terms], index, Test._fields, dtype=float)

    def _testable(self, term: Term) -> bool:
        return not term.aliased and term.label not in self._untestable and self._model.scale > 0

    def _joint(self, term: Term) -> Test:
        model = self._model
        rows = model.to_named[term.coefficients]
        rows = rows[~np.isnan(rows).any(axis=1)]
        return parametric_test(model, rows) if self._testable(term) else Test(len(rows))

    def _smooth_row(self, smooth: FittedSmooth) -> list[float]:
        edf = smooth.own_df if self._nominal_df and smooth.own_df is not None else smooth.edf
        if not smooth.term.is_linear:
            return [np.nan, *Test(), *Test()]
        if not self._testable(smooth.term):
            return [edf, *Test(), *Test()]
        df = self._denominator_df(smooth)
        return [edf, *self._any_effect(smooth, df), *self._nonlinearity(smooth, edf, df)]

    def _denominator_df(self, smooth: FittedSmooth) -> float | None:
        """Where the model has Satterthwaite's, those of as many of the smooth's least certain functions as its edf."""
        model, term = self._model, smooth.term
        if not model.has_own_df or term.kind == "random":
            return model.denominator_df
        block = np.ix_(term.coefficients, term.coefficients)
        root, own = gram_root(self._solution.information[block]), self._covariance.total[block]
        functions = np.linalg.eigh(root @ own @ root.T)[1][:, -max(round(smooth.edf), 1) :].T @ root
        errors = covariance_errors(self._solution, self._covariance.sensitivity, term.coefficients)
        return joint_df(functions, own, errors, model.df_resid)

    def _any_effect(self, smooth: FittedSmooth, df: float | None) -> Test:
        model, covariance, term = self._model, self._covariance, smooth.term
        if term.is_local or term.is_interaction:
            return score_test(smooth, covariance, df, beyond_lines=False)
        if model.cov_type in ("survey", "HAC") and smooth.test_basis:  # for the reason given below for clusters
            return score_test(smooth, covariance, df, beyond_lines=False)
        at = term.coefficients
        if self._solution.penalty.penalised[at].all() and covariance.sandwich is not None:
            return robust_variance_test(term, model, covariance.sandwich)
        if self._solution.penalty.penalised[at].all():
            return variance_test(term, model, self._solution)
        if model.has_dependent_rows and smooth.test_basis and smooth.to_mgcv is None:
            if covariance.sandwich is None and not self._solution.local:
                return marginal_score_test(smooth, self._solution, df)
            return score_test(smooth, covariance, df, beyond_lines=False)
        if (model.n_clusters is not None or self._solution.noise.dependence) and smooth.test_basis:
            # Wood's test inverts the covariance on as many directions as the smooth has edf. Correlated rows inflate
            # those, and the clusters are then too few to estimate it.
            return score_test(smooth, covariance, df, beyond_lines=False)
        first = None if smooth.to_mgcv is None else np.linalg.solve(smooth.to_mgcv, np.eye(len(at))[0])
        own = covariance.total[np.ix_(at, at)]
        gram = self._without_level(term, self._solution.information[np.ix_(at, at)], own)
        rank = round(float(covariance.reference_df[at].sum()), _RANK_DIGITS)
        return smooth_test(model.coefficients[at], own, gram, rank, df, first)

    def _nonlinearity(self, smooth: FittedSmooth, edf: float, df: float | None) -> Test:
        if smooth.linear_part is None:
            return Test()
        if smooth.has_shape:  # a departure from a line may be one that the shape rules out
            return Test()
        if self._nominal_df and self._covariance.sandwich is None:
            return self._hastie_nonlinearity(smooth.term, edf)
        return score_test(smooth, self._covariance, df, beyond_lines=True)

    def _without_level(self, term: Term, gram: Array, covariance: Array) -> Array:
        """X'WX - X'w w'X / sum(w), which measures the smooth about its weighted mean, where that matters.

        A smooth is centred over all the rows, so a far outlier of no weight can shift it by a vague constant.
        """
        ones = self._solution.basis_information[0]
        sums = self._model.predictor.contract(ones)[term.coefficients] / np.sqrt(ones[0])
        swamped = term.centred and sums @ covariance @ sums > _SWAMPED * np.vdot(gram, covariance)
        return gram - np.outer(sums, sums) if swamped else gram

    def _hastie_nonlinearity(self, term: Term, edf: float) -> Test:
        """The approximate score test of R's gam (Hastie 1992, 7.4.5): refit the linear terms, holding the others."""
        model, gram = self._model, self._solution.basis_information
        lines = {
            label: model.predictor.dense([smooth.linear_part])
            for label, smooth in self._smooths.items()
            if smooth.linear_part
        }
        parametric = model.predictor.expand(np.eye(len(model.coefficients), model.to_named.shape[1]))
        curve = model.predictor.having(term.pieces).expand(model.coefficients)
        nonlinear = residual_function(curve, lines[term.label], gram)
        alone = residual_function(nonlinear, np.hstack([parametric, *lines.values()]), gram)
        n_lines = lines[term.label].shape[1]  # with the constant, which a centred smooth lacks
        df = edf - (n_lines - 1 if term.centred else n_lines)
        if df < _LEAST_DF:
            return Test()
        chi_square = (alone @ gram @ alone + 2 * nonlinear @ self._solution.basis_score) / model.scale
        return whole_rank(max(float(chi_square), 0), df, model.denominator_df)
