"""The analysis of deviance of a sequence of nested fits."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from gamformula.errors import GamError, near_miss
from gamformula.families import Family
from gamformula.inference.comparison.added_terms import added_terms_test
from gamformula.inference.comparison.comparability import require_same_family, require_same_rows
from gamformula.inference.comparison.dependence import differ_in_dependence, likelihood_ratio_test, n_parameters
from gamformula.inference.comparison.nesting import nesting_direction
from gamformula.inference.model import FittedModel, SurveyDesign
from gamformula.inference.significance.pvalues import Test, whole_rank
from gamformula.inference.training import training_of
from gamformula.spec import ROBUST

_TESTS = {"F": "F", "Chisq": "Chisq", "chi2": "Chisq", "LRT": "Chisq"}
LEAST_DF = 0.5  # as the df goes to 0, any fall in deviance at all becomes "significant"
_CONVERGENCE = 1e-8  # of the scale: a deviance may rise by as much only because two fits stopped differently
_NO_OWN_TEST = (
    "under a robust covariance or with dependent rows, the larger must add terms that have a test in its summary, or "
    "make a line a curve."
)
_NO_RATIO_TEST = (
    "models whose random effects or correlation differ must have the same other terms and no local smoother, and be "
    "fitted by the same likelihood, REML or ML."
)
_DEPENDENT_ROWS = (
    "Added terms have the larger model's own test. For added random effects or correlation, the change shown and "
    "tested is that in minus twice the marginal log-likelihood, and the test allows for a variance's bound at zero."
)


class DevianceAnalysis(NamedTuple):
    frame: pd.DataFrame
    test: str
    by_likelihood: bool  # the "deviances" are -2 log-likelihood
    notes: list[str]


def analyse_deviance(fits: Sequence[FittedModel], test: str | None) -> DevianceAnalysis:
    """Test each fit against the one before it, with the scale of the largest, as R does."""
    for place, (first, second) in enumerate(pairwise(fits), 1):
        require_same_rows(first, second, place)
        require_same_family(first.family, second.family, place)
    family = fits[0].family
    by_likelihood = len(family.parameters) > 0  # deviances at different theta are on different scales
    is_robust = _share_a_robust_covariance(fits)
    is_dependent = not is_robust and any(model.needs_own_tests for model in fits)
    test = (
        _robust_test(test, max(fits, key=lambda model: model.use_t))
        if is_robust or is_dependent
        else _choose_test(test, family, by_likelihood)
    )
    dfs = np.array([_residual_df(model) for model in fits])
    misfits = np.array([-2 * each.goodness.llf if by_likelihood else each.deviance for each in fits])
    scale = 1.0 if by_likelihood else fits[int(dfs.argmin())].scale
    rows = [[dfs[0], misfits[0], *[np.nan] * 4]]
    notes = [_DEPENDENT_ROWS] if is_dependent else _cautions(fits, by_likelihood, is_robust)
    for place, (df, fall) in enumerate(zip(-np.diff(dfs), -np.diff(misfits), strict=True), 1):
        first, second = fits[place - 1], fits[place]
        by_dependence = is_dependent and differ_in_dependence(first, second)
        sign = nesting_direction(
            first, second, n_parameters(second) - n_parameters(first) if by_dependence else df, place
        )
        if is_robust or is_dependent:
            inner, outer = (first, second) if sign > 0 else (second, first)
            result = (likelihood_ratio_test if by_dependence else added_terms_test)(inner, outer) or Test()
            obstacle = (_NO_RATIO_TEST if by_dependence else _NO_OWN_TEST) if np.isnan(result.pvalue) else None
            df = df if obstacle else sign * result.df
            if by_dependence:
                fall = sign * result.statistic * (result.df if outer.use_t else 1)
        else:
            obstacle = _test_obstacle(sign * df, sign * fall, scale)
            df_resid = dfs.min() if test == "F" else None
            result = Test() if obstacle else whole_rank(sign * fall / scale, sign * df, df_resid)
        if obstacle:
            notes.append(f"Models {place} and {place + 1} have no test: {obstacle}")
        rows.append([dfs[place], misfits[place], df, fall, result.statistic, result.pvalue])
    columns = ["resid_df", "resid_deviance", "df", "deviance", "statistic", "pvalue"]
    frame = pd.DataFrame(rows, pd.RangeIndex(1, len(fits) + 1, name="model"), columns)
    return DevianceAnalysis(frame, test, by_likelihood, notes)


def _share_a_robust_covariance(fits: Sequence[FittedModel]) -> bool:
    kinds = {(model.cov_type, model.n_clusters, model.lag_window, _design_of(model)) for model in fits}
    is_robust = any(cov_type in ROBUST for cov_type, *_ in kinds)
    if is_robust and len(kinds) > 1:
        raise GamError(
            "These models differ in cov_type or in their clusters, lags or survey design. Refit them with the same."
        )
    return is_robust


def _design_of(model: FittedModel) -> SurveyDesign | None:
    return None if model.survey is None else model.survey._replace(test_df=0)


def _robust_test(test: str | None, model: FittedModel) -> str:
    usual = "F" if model.use_t else "Chisq"
    if test not in (None, usual):
        raise GamError(f"For these models the test is {usual}. Leave out test=.")
    return usual


def _choose_test(test: str | None, family: Family, by_likelihood: bool) -> str:
    usual = "Chisq" if family.known_scale or by_likelihood else "F"
    if test is None:
        return usual
    if not isinstance(test, str) or test not in _TESTS:
        raise GamError(f"test must be 'F', 'Chisq' or None, not {test!r}.{near_miss(str(test), _TESTS)}")
    if test == "F" and usual != "F":
        raise GamError(
            f"An F test needs a scale estimated from the residuals, which the {family.name} family does not have. "
            'Use test="Chisq", or a quasi family.'
        )
    return _TESTS[test]


def _residual_df(model: FittedModel) -> float:
    """As mgcv counts it: the rows less the trace of 2F - FF, less what AIC adds for the choice of smoothness."""
    training = training_of(model, "anova")
    if model.survey is not None:
        return model.survey.test_df
    if training.spec.dialect.nominal_df or not model.smooths:
        return model.df_resid
    selection = model.goodness.df_model - model.family.n_extra - model.edf
    return model.nobs - float(training.covariance.reference_df.sum()) - selection


def _test_obstacle(df: float, fall: float, scale: float) -> str | None:
    advice = "Compare their AIC, or see the added term's test in the summary."
    if not (scale > 0 and np.isfinite(fall)):
        return "the largest model fits exactly, which leaves no noise to test against."
    if np.isnan(df):
        return "a smoother of your own has no known degrees of freedom."
    if df < LEAST_DF:
        return f"the larger one uses hardly any more degrees of freedom, or fewer. {advice}"
    if fall < -_CONVERGENCE * scale:
        return f"the larger one fits worse, as can happen when its smooths are smoother. {advice}"
    return None


def _cautions(fits: Sequence[FittedModel], by_likelihood: bool, is_robust: bool) -> list[str]:
    if is_robust:
        return ["Each test is the larger model's own test of what it adds, under its robust covariance."]
    random = {frozenset(term.label for term in model.random_effects) for model in fits}
    notes = {
        "Each model estimates the family's parameters, so likelihoods are compared, not deviances.": by_likelihood,
        "Tests between models with smooths are approximate.": any(model.smooths for model in fits),
        "This test is unreliable for a random effect. Use the term's test in the summary.": len(random) > 1,
    }
    return [note for note, applies in notes.items() if applies]
