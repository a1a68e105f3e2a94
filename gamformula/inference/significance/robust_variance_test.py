"""The test of a wholly penalised term, such as a random effect, under a robust covariance."""

import numpy as np
from scipy import special
lazy from scipy.sparse import csr_array

from gamformula.arrays import Array
from gamformula.design import Term
from gamformula.inference.covariance.sandwich import Sandwich
from gamformula.inference.model import FittedModel
from gamformula.inference.significance.pvalues import Test, as_test
from gamformula.linalg import Square
from gamformula.linalg.arrow import diagonal_of_product, masked, shaped_like
from gamformula.linalg.factors import factorise
from gamformula.linalg.tails import diagonal_matrix

# The robust test's penalty halves the coefficient at this quantile of their information per unit of penalty. A smooth's
# signal lies in its best determined few.
_HALVED_LEVEL, _HALVED_SMOOTH = 0.5, 0.75
_REMOVING = 1e12  # times the information: a penalty that takes a term out of the model
_NO_VARIANCE = 1e-9  # the share left of a difference of two variances that is only their rounding error
_LEAST_EDF = 1e-12  # of a random effect that has vanished, so as not to divide by zero


def robust_variance_test(term: Term, model: FittedModel, sandwich: Sandwich) -> Test:
    """A score test, against what it would be if each independent unit's residuals had a random sign.

    The statistic is z'(R - R0)z: the fall in the penalised deviance when the term joins the model, at a penalty that
    halves a typical coefficient. The residuals are those without the term, since with it they are too small.
    """
    solution = sandwich.solution
    at = term.coefficients
    clusters = sandwich.clusters
    functions = model.predictor.functions(term.pieces[0])
    if term.kind == "random" and clusters is not None and clusters.contains_levels(functions):
        return Test()  # it cannot be told from the correlation within a cluster
    joint, penalty = solution.joint, solution.penalty.matrix
    gram = masked(solution.information, joint)  # the local smoothers are held
    information = gram.diagonal()[at]
    ratios = (information / penalty.diagonal()[at])[information > 0]

    def with_term_times(factor: float) -> csr_array:
        factors = np.ones(len(joint))
        factors[at] = factor
        return diagonal_matrix(factors) @ penalty

    def inverse(penalty: csr_array) -> Square:
        return masked(factorise(gram, penalty + diagonal_matrix(1.0 - joint)).inverse, joint)

    halving = np.quantile(ratios, _HALVED_LEVEL if term.kind == "random" else _HALVED_SMOOTH)
    null_operator = inverse(with_term_times(_REMOVING * ratios.max()))
    form = inverse(with_term_times(halving)) - null_operator
    sums = gram @ solution.coefficients + penalty @ solution.coefficients
    null_coefficients = null_operator @ sums
    meat, own_squares = sandwich.score_variance(null_coefficients - solution.coefficients * joint, null_operator, form)
    scales = _prior_scales(term, model, penalty, null_coefficients, diagonal_of_product(null_operator, gram))
    # With V the variance of the sums, z'Fz has mean tr(FV) and variance 2 tr(FVFV), less each unit's own square.
    product = form @ (masked(meat, joint) + shaped_like(gram, diagonal_matrix(scales) @ penalty))
    mean = product.diagonal().sum()
    half_variance = diagonal_of_product(product, product).sum() - own_squares
    if not half_variance > _NO_VARIANCE * own_squares:
        return Test()
    chi_square = float(sums @ (form @ sums) * mean / half_variance)
    df = float(mean**2 / half_variance)
    return as_test(chi_square, df, float(special.chdtrc(df, chi_square)), model.denominator_df)


def _prior_scales(term: Term, model: FittedModel, penalty: csr_array, coefficients: Array, edf: Array) -> Array:
    """The other penalised terms add to the variance of X'Wz their penalty S times a scale. This is each coefficient's.

    The tested term may have taken some of another random effect's variance. So that effect's scale is estimated
    afresh, as b'Sb / edf at the `coefficients` and `edf` of the model without the term.
    """
    scales, shrinkage = np.full(len(edf), model.scale), coefficients * (penalty @ coefficients)
    for other in model.random_effects:
        at = other.coefficients
        scales[at] = shrinkage[at].sum() / max(edf[at].sum(), _LEAST_EDF)
    scales[term.coefficients] = 0
    return scales
