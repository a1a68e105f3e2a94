"""Each term's worth, by refitting without it on the same rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gamformula.data import code_terms
from gamformula.formula import Formula, ParametricTerm, RandomTerm, SmoothTerm
from gamformula.inference.comparison.added_terms import dropped_term_test
from gamformula.inference.comparison.anova import LEAST_DF, analyse_deviance
from gamformula.inference.model import FittedModel
from gamformula.inference.significance.pvalues import Test, whole_rank
from gamformula.inference.training import fit_model, training_of
from gamformula.progress import showing_progress
from gamformula.spec import ROBUST


def drop_each(model: FittedModel) -> pd.DataFrame:
    training = training_of(model, "drop1()")
    formula = training.spec.formula
    spec = replace(training.spec, cov_type="nonrobust")  # the refits give only their deviance and AIC
    rows = {"<none>": [np.nan, model.deviance, model.aic, np.nan, np.nan]}
    with showing_progress("Dropping terms"):
        for term in formula:
            if not _is_marginal(term, formula):
                rest = replace(formula, terms=tuple(other for other in formula if other.label != term.label))
                data = replace(training.data, codings=code_terms(rest, model.recipe))
                smaller = fit_model(replace(spec, formula=rest), data)
                row = [smaller.deviance, smaller.aic]
                df, statistic, pvalue = _test(smaller, model, term.label) if smaller.converged else Test()
                rows[term.label] = [df, *row, statistic, pvalue]
    return pd.DataFrame(rows, ["df", "deviance", "aic", "statistic", "pvalue"]).T


def _test(smaller: FittedModel, model: FittedModel, label: str) -> Test:
    """A parametric term has the df of the rank lost, and a smooth at least its edf, however the others change."""
    if model.cov_type in ROBUST or model.needs_own_tests:  # a fall in deviance would take rows to be independent
        return dropped_term_test(smaller, model, label)
    analysis = analyse_deviance([smaller, model], None)
    last = analysis.frame.iloc[-1]
    if label in model.parametric_table.index:
        df = model.to_named.shape[1] - smaller.to_named.shape[1]
    else:
        labels = [term.label for term in model.terms if term.source == label]
        df = max(last["df"], model.smooth_table.loc[labels, "edf"].sum())
    if not df >= LEAST_DF:
        return Test(df)
    scale = 1.0 if analysis.by_likelihood else model.scale
    return whole_rank(max(last["deviance"], 0) / scale, df, last["resid_df"] if analysis.test == "F" else None)


def _is_marginal(term: ParametricTerm | SmoothTerm, formula: Formula) -> bool:
    """As in R, a term stays while an interaction that contains it does. So does a smooth under a surface."""
    return any(_variables(term) < _variables(other) for other in formula if not isinstance(other, RandomTerm))


def _variables(term: ParametricTerm | SmoothTerm) -> set[str]:
    by = [term.by] if isinstance(term, SmoothTerm) and term.by is not None else []
    return {variable.text for variable in (*term.variables, *by)}
