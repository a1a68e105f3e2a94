"""Tests of a wholly penalised term, such as a random effect. Its variance is at the boundary under the null."""

from dataclasses import replace
from typing import cast

import numpy as np
from scipy import linalg, special
lazy from scipy.sparse.linalg import LinearOperator, eigs

from gamformula.arrays import Array
from gamformula.design import Term
from gamformula.inference.covariance.sandwich import Sandwich
from gamformula.inference.covariance.smoothing import Covariance
from gamformula.inference.model import FittedModel
from gamformula.inference.significance.chisquare import mixture_tail
from gamformula.inference.significance.pvalues import Test, as_test
from gamformula.linalg import Arrow, Square
from gamformula.linalg.arrow import diagonal_of_product
from gamformula.linalg.factors import factorise

_LEADING = 30  # eigenvalues of a wide effect that are found one by one; two moments stand in for the many others
_EIGENVALUE_TOLERANCE = 1e-2  # the two moments take up what error that leaves
_SINGULAR = 3e-13  # of the largest eigenvalue: eps^0.8, as in mgcv
# The robust test's penalty halves the coefficient at this quantile of their information per unit of penalty. A smooth's
# signal lies in its best determined few.
_HALVED_LEVEL, _HALVED_SMOOTH = 0.5, 0.75
_REMOVING = 1e12  # times the information: a penalty that takes a term out of the model
_NO_VARIANCE = 1e-9  # the share left of a difference of two variances that is only their rounding error
_LEAST_EDF = 1e-12  # of a random effect that has vanished, so as not to divide by zero


def variance_test(term: Term, model: FittedModel, covariance: Covariance) -> Test:
    """Wood's (2013b) test: b'Ab for the term's coefficients b, against the distribution that it has under the null.

    A is b's precision once the fixed and the smooth terms are solved for. The other random effects count as noise.
    """
    solution, df_resid = covariance.solution, model.denominator_df
    size = len(solution.penalty)
    at = term.coefficients
    random = np.zeros(size, bool)
    for other in model.terms:
        if other.is_iid and other.label != term.label:
            random[other.coefficients] = solution.penalty[other.coefficients] > 0
    standardised = model.coefficients[at] / np.sqrt(model.scale)
    others = np.flatnonzero(random)
    deviations = solution.penalty[others] ** -0.5
    carried = covariance.influence[np.ix_(at, others)] * deviations  # what the other random effects leave in b
    fixed = np.setdiff1d(np.flatnonzero(~random), at)
    before, own = (solution.information[np.ix_(rows, others)] * deviations for rows in (fixed, at))
    information = solution.information[np.ix_(fixed, fixed)] + before @ before.T
    cross = solution.information[np.ix_(at, fixed)] + own @ before.T
    explained = cross @ factorise(information, solution.penalty[fixed]).inverse
    if isinstance(solution.information, Arrow) and at[-1] == size - 1:
        start = len(solution.information.head)
        form = _low_rank(solution.information.tail + solution.penalty[at], [own, -explained], [own, cross])
        variance = covariance.sampling[start:, start:] * (1 / model.scale) + _low_rank(
            np.zeros(len(at)), [carried], [carried]
        )
        weights, counts = _wide_weights(cast(Arrow, form @ variance))
        df = len(at)
    else:
        block = np.ix_(at, at)
        form = solution.information[block] + np.diag(solution.penalty[at]) + own @ own.T - explained @ cross.T
        root = linalg.cholesky(form)
        weights = np.linalg.eigvalsh(root @ (covariance.sampling[block] / model.scale + carried @ carried.T) @ root.T)
        counts = None
        df = max(int((weights > _SINGULAR * weights[-1]).sum()), 1)
    chi_square = float(standardised @ (form @ standardised))
    return as_test(chi_square, df, mixture_tail(chi_square, weights, counts, df_resid), df_resid)


def robust_variance_test(term: Term, model: FittedModel, sandwich: Sandwich) -> Test:
    """A score test, against what it would be if each independent unit's residuals had a random sign.

    The statistic is z'(R - R0)z: the fall in the penalised deviance when the term joins the model, at a penalty that
    halves a typical coefficient. The residuals are those without the term, since with it they are too small.
    """
    solution = sandwich.solution
    at = term.coefficients
    size = len(solution.penalty)
    clusters = sandwich.clusters
    functions = model.predictor.functions(term.pieces[0])
    if term.kind == "random" and clusters is not None and clusters.contains_levels(functions):
        return Test()  # it cannot be told from the correlation within a cluster
    gram = solution.information[:size, :size]
    information = solution.information.diagonal()[at]
    ratios = (information / solution.penalty[at])[information > 0]
    with_term = solution.penalty.copy()
    with_term[at] *= np.quantile(ratios, _HALVED_LEVEL if term.kind == "random" else _HALVED_SMOOTH)
    without = solution.penalty.copy()
    without[at] *= _REMOVING * ratios.max()
    null_operator = factorise(gram, without).inverse
    form = factorise(gram, with_term).inverse - null_operator
    sums = gram @ solution.coefficients[:size] + solution.penalty * solution.coefficients[:size]
    null_coefficients = null_operator @ sums
    total = len(solution.coefficients)
    step = np.pad(null_coefficients - solution.coefficients[:size], (0, total - size))
    meat, own_squares = sandwich.score_variance(step, _padded(null_operator, total), _padded(form, total))
    prior = _prior_variance(term, model, solution.penalty, null_coefficients, 1 - without * null_operator.diagonal())
    # With V the variance of the sums, z'Fz has mean tr(FV) and variance 2 tr(FVFV), less each unit's own square.
    product = form @ meat[:size, :size] + form * prior
    mean = product.diagonal().sum()
    half_variance = diagonal_of_product(product, product).sum() - own_squares
    if not half_variance > _NO_VARIANCE * own_squares:
        return Test()
    chi_square = float(sums @ (form @ sums) * mean / half_variance)
    df = float(mean**2 / half_variance)
    return as_test(chi_square, df, float(special.chdtrc(df, chi_square)), model.denominator_df)


def _prior_variance(term: Term, model: FittedModel, penalty: Array, coefficients: Array, edf: Array) -> Array:
    """What the other penalised terms add to the variance of X'Wz: the scale times their penalty S.

    The tested term may have taken some of another random effect's variance. So that effect's scale is estimated
    afresh, as b'Sb / edf at the `coefficients` and `edf` of the model without the term.
    """
    prior = model.scale * penalty
    for other in model.random_effects:
        at = other.coefficients
        prior[at] = penalty[at] * (penalty[at] @ coefficients[at] ** 2) / max(edf[at].sum(), _LEAST_EDF)
    prior[term.coefficients] = 0
    return prior


def _padded(matrix: Square, size: int) -> Square:
    """With zeros for the local smoothers' coefficients."""
    return matrix if len(matrix) == size else np.pad(matrix, (0, size - len(matrix)))


def _low_rank(diagonal: Array, lefts: list[Array], rights: list[Array]) -> Arrow:
    """diag(diagonal) plus the sum of each left @ right.T."""
    headless = Arrow.symmetric(np.empty((0, 0)), np.empty((len(diagonal), 0)), diagonal)
    return replace(headless, left=np.hstack(lefts), right=np.hstack(rights))


def _wide_weights(product: Arrow) -> tuple[Array, Array]:
    """Weights and df of chi-squared variables that stand for this matrix's eigenvalues."""
    operator = LinearOperator(product.shape, product.__matmul__, dtype=float)
    start = np.random.default_rng(0).normal(size=len(product))
    leading = eigs(operator, _LEADING, v0=start, tol=_EIGENVALUE_TOLERANCE, return_eigenvectors=False).real
    mean = product.diagonal().sum() - leading.sum()
    half_variance = diagonal_of_product(product, product).sum() - leading @ leading
    if not (mean > 0 and half_variance > 0):
        return leading, np.ones(_LEADING)
    return np.append(leading, half_variance / mean), np.append(np.ones(_LEADING), mean**2 / half_variance)
