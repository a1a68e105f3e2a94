"""The tables of tests, one row per term. No test depends on the order of the terms."""

import numpy as np
import pandas as pd

from gamformula.arrays import Array, least_squares
from gamformula.bases import Arrow, Square
from gamformula.design import Term
from gamformula.inference.conclusion import Conclusion
from gamformula.inference.probing import probe
from gamformula.inference.wald import (
    Test,
    joint_test,
    smooth_test,
    variance_component_test,
    whole_rank,
    wide_effect_test,
)

_SWAMPED = 0.9  # share of a smooth's variance over the weighted rows that is only its level
SMOOTH_COLUMNS = ["edf", "ref_df", "statistic", "pvalue", "nonlinear_statistic", "nonlinear_pvalue"]


class TermTests:
    def __init__(self, conclusion: Conclusion, nominal_df: bool) -> None:
        self._estimates, self._evidence, self._nominal_df = conclusion.estimates, conclusion.evidence, nominal_df
        self._separated = conclusion.separation.terms
        self._df_resid = self._estimates.df_resid if self._estimates.use_t else None

    def smooth_table(self) -> pd.DataFrame:
        terms = [term for term in self._estimates.terms if term.kind != "parametric"]
        index = pd.Index([term.label for term in terms], dtype=str)
        return pd.DataFrame([self._smooth_row(term) for term in terms], index, SMOOTH_COLUMNS, dtype=float)

    def parametric_table(self) -> pd.DataFrame:
        terms = [term for term in self._estimates.terms if term.kind == "parametric"]
        index = pd.Index([term.label for term in terms], dtype=str)
        return pd.DataFrame([self._joint(term) for term in terms], index, Test._fields, dtype=float)

    def _testable(self, term: Term) -> bool:
        return not term.aliased and term.label not in self._separated and self._estimates.scale > 0

    def _joint(self, term: Term) -> Test:
        estimates = self._estimates
        rows = estimates.naming[term.coefficients]
        rows = rows[~np.isnan(rows).any(axis=1)]
        if not self._testable(term):
            return Test(len(rows))
        rows, size = np.linalg.qr(rows.T)[0].T, rows.shape[1]  # the same hypothesis, well conditioned
        return joint_test(
            rows @ estimates.coefficients[:size], rows @ estimates.covariance[:size, :size] @ rows.T, self._df_resid
        )

    def _smooth_row(self, term: Term) -> list[float]:
        smooth = self._evidence.smooths[term.label]
        edf = float(self._evidence.edf[term.coefficients].sum())
        edf = smooth.own_df if self._nominal_df and smooth.own_df is not None else edf
        if not self._testable(term) or not term.linear:
            return [edf if term.linear else np.nan, *[np.nan] * 5]
        effect, bend = self._any_effect(term), Test()
        if smooth.strain is not None:  # the data's departure from a line may be one that the shape rules out
            return [edf, *effect, *bend[1:]]
        if smooth.shape is not None and self._nominal_df:
            bend = self._hastie_nonlinearity(term, edf)
        elif smooth.shape is not None:
            bend = probe(term, self._estimates, self._evidence, True, self._df_resid)
        return [edf, *effect, *bend[1:]]

    def _any_effect(self, term: Term) -> Test:
        estimates, evidence, at = self._estimates, self._evidence, term.coefficients
        smooth = evidence.smooths[term.label]
        if smooth.local or smooth.overlapping:
            return probe(term, estimates, evidence, False, self._df_resid)
        if evidence.penalty[at].all():
            return self._variance_component(term)
        first = None if smooth.natural is None else np.linalg.solve(smooth.natural, np.eye(len(at))[0])
        block, rank = np.ix_(at, at), float(evidence.reference_df[at].sum())
        covariance = evidence.covariance[block]
        gram = self._without_level(term, evidence.gram[block], covariance)
        return smooth_test(estimates.coefficients[at], covariance, gram, round(rank, 9), self._df_resid, first)

    def _without_level(self, term: Term, gram: Array, covariance: Array) -> Array:
        """Centring on a far outlier of no weight shifts all other rows alike, and the test must not be of that."""
        ones = self._evidence.basis_gram[0]
        sums = self._estimates.predictor.contract(ones)[term.coefficients] / np.sqrt(ones[0])
        swamped = term.centred and sums @ covariance @ sums > _SWAMPED * np.vdot(gram, covariance)
        return gram - np.outer(sums, sums) if swamped else gram

    def _variance_component(self, term: Term) -> Test:
        estimates, evidence, size = self._estimates, self._evidence, len(self._evidence.penalty)
        own, random, at = np.zeros(size, bool), np.zeros(size, bool), term.coefficients
        if isinstance(evidence.gram, Arrow) and at[-1] == size - 1:
            return wide_effect_test(estimates.coefficients[at], evidence, self._df_resid)
        own[at] = True
        for other in estimates.terms:
            if other.smoother == "random effect" and other is not term:
                random[other.coefficients] = evidence.penalty[other.coefficients] > 0
        fixed, others = np.flatnonzero(~random), np.flatnonzero(random)
        carried, cross = evidence.influence[np.ix_(at, others)], evidence.gram[np.ix_(fixed, others)]
        spread = evidence.sampling[np.ix_(at, at)] / estimates.scale + (carried / evidence.penalty[others]) @ carried.T
        information = evidence.gram[np.ix_(fixed, fixed)] + np.diag(evidence.penalty[fixed])
        information += (cross / evidence.penalty[others]) @ cross.T
        standardised = estimates.coefficients[at] / np.sqrt(estimates.scale)
        return variance_component_test(standardised, own[fixed], information, spread, self._df_resid)

    def _hastie_nonlinearity(self, term: Term, edf: float) -> Test:
        """The approximate score test of R's gam (Hastie 1992, 7.4.5): refit the linear terms, holding the others."""
        estimates, evidence, gram = self._estimates, self._evidence, self._evidence.basis_gram
        lines = {
            label: estimates.predictor.dense([smooth.shape])
            for label, smooth in evidence.smooths.items()
            if smooth.shape
        }
        parametric = estimates.predictor.expand(np.eye(len(estimates.coefficients), estimates.naming.shape[1]))
        curve = estimates.predictor.having(term.pieces).expand(estimates.coefficients)
        bend = _residual(curve, lines[term.label], gram)
        alone = _residual(bend, np.hstack([parametric, *lines.values()]), gram)
        df = edf - lines[term.label].shape[1] + term.centred
        if df < 1e-6:
            return Test()
        chi_square = (alone @ gram @ alone + 2 * bend @ evidence.basis_score) / estimates.scale
        return whole_rank(max(float(chi_square), 0), df, self._df_resid)


def _residual(function: Array, others: Array, gram: Square) -> Array:
    sums = others.T @ gram
    return function - others @ least_squares(sums @ others, sums @ function)
