"""The likelihood-ratio test between two models that differ only in their random effects or their correlation."""

from math import comb

import numpy as np
from scipy import special

from gamformula.inference.goodness import log_likelihood
from gamformula.inference.model import FittedModel
from gamformula.inference.significance.pvalues import Test
from gamformula.inference.training import training_of


def differ_in_dependence(first: FittedModel, second: FittedModel) -> bool:
    random = [{term.label for term in model.random_effects} for model in (first, second)]
    return random[0] != random[1] or first.correlation != second.correlation


def n_parameters(model: FittedModel) -> int:
    """Of the random effects and the correlation."""
    errors = training_of(model, "anova").solution.errors
    count = sum(len(term.variances) + comb(len(term.effects), 2) for term in model.random_effects)
    return count + (0 if errors is None else len(errors.scale_slopes))


def likelihood_ratio_test(inner: FittedModel, outer: FittedModel) -> Test | None:
    """None unless their other terms are the same, one likelihood chose both, and it has a value.

    A new variance is zero under the null, at the end of its range. So the reference is half way between chi-squared
    on the df and on one fewer (Stram and Lee 1994).
    """
    fixed = [{term.label for term in model.terms if term.kind != "random"} for model in (inner, outer)]
    df = n_parameters(outer) - n_parameters(inner)
    is_comparable = (
        outer.method in ("REML", "ML") and inner.method in (None, outer.method) and inner.gamma == outer.gamma == 1
    )
    if fixed[0] != fixed[1] or df < 1 or not is_comparable or not _has_correlation_of(outer, inner):
        return None
    is_restricted = outer.method == "REML"
    ratio = _marginal_deviance(inner, is_restricted) - _marginal_deviance(outer, is_restricted)
    if not np.isfinite(ratio):
        return None
    ratio, counts = max(ratio, 0), [sum(len(term.variances) for term in each.random_effects) for each in (inner, outer)]
    pvalue = special.chdtrc(df, ratio)
    if counts[1] > counts[0]:
        pvalue = (pvalue + (special.chdtrc(df - 1, ratio) if df > 1 else ratio == 0)) / 2
    return Test(df, ratio / df if outer.use_t else ratio, float(pvalue))


def _has_correlation_of(outer: FittedModel, inner: FittedModel) -> bool:
    own, other = (training_of(model, "anova").spec.correlation for model in (outer, inner))
    if other is None or own is None:
        return other is None
    is_alike = (own.continuous, own.time, own.groups) == (other.continuous, other.time, other.groups)
    return is_alike and own.order >= other.order and (own == other or not own.fixed)


def _marginal_deviance(model: FittedModel, is_restricted: bool) -> float:
    """2V: minus twice the log-likelihood with the penalised coefficients integrated out, or for REML all of them."""
    solution = training_of(model, "anova").solution
    family, errors, penalty = solution.family, solution.errors, solution.penalty
    if solution.local or not model.is_linear or (errors is not None and not family.is_normal):
        return np.nan
    shrinkage = solution.coefficients @ penalty.times(solution.coefficients)
    deviance = model.deviance if errors is None else errors.deviance
    n_fixed = np.count_nonzero(~penalty.penalised) * is_restricted
    scale = (deviance + shrinkage) / (model.nobs - n_fixed) if family.is_normal else solution.likelihood_scale
    misfit = -2 * log_likelihood(solution.rows, family, scale) + (deviance - model.deviance + shrinkage) / scale
    determinants = penalty.factorise(solution.information, not is_restricted).log_determinant
    determinants -= penalty.log_determinant().value + (0 if errors is None else 2 * errors.log_determinant)
    return float(misfit + determinants - n_fixed * np.log(scale))
