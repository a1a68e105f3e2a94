"""Score tests of a smooth along a fixed ladder of functions, which do not depend on the smoothness chosen for it.

A smoother tuned on the data is wiggliest just when the noise looks like signal, which inflates any test that takes
its smoothness as given. Here the term's partial residual is projected on functions ordered from smooth to rough. A
weighted sum of their squares is an exact test against one degree of smoothness (Zhang and Lin 2003), and several
degrees are combined by Cauchy's rule (Liu and Xie 2020).
"""

import numpy as np

from gamformula.arrays import Array
from gamformula.inference.covariance.ladder import held_functions, residual_function, smooth_functions
from gamformula.inference.covariance.sandwich import Sandwich
from gamformula.inference.covariance.smoothing import Covariance
from gamformula.inference.significance.chisquare import mixture_tail
from gamformula.inference.significance.pvalues import Test, as_test, cauchy_combination, strongest, with_pvalue
from gamformula.linalg import Square
from gamformula.linalg.arrow import restricted
from gamformula.solver.smooths import FittedSmooth
from gamformula.solver.solution import Solution

# The tests weigh the j-th function by 1 / (1 + (j / reach)^4), as a cubic spline of that many df would shrink it.
_REACH_STEP = 2.5  # from one test to the next; closer ones would be nearly the same test
_LAST_REACH = 1.5  # times the number of functions, beyond which all weigh much alike


def score_test(smooth: FittedSmooth, covariance: Covariance, df_resid: float | None, beyond_lines: bool) -> Test:
    term, solution = smooth.term, covariance.solution
    predictor, gram = solution.predictor, solution.basis_information
    functions = smooth_functions(smooth, solution, beyond_lines)
    if not functions.shape[1]:
        return Test()
    # With U the functions on the rows, the scores are U'W(z - X_o b_o), for the other terms' columns X_o. They are
    # linear in B'Wz, both directly and through the fit b_o.
    cross = predictor.contract(gram @ functions).T  # U'WX
    scores = functions.T @ solution.basis_score + cross[:, term.coefficients] @ solution.coefficients[term.coefficients]
    cross[:, term.coefficients] = 0
    jacobian = functions - predictor.expand((cross @ solution.operator).T)
    meat = (
        gram * solution.scale if covariance.sandwich is None else _null_meat(smooth, covariance.sandwich, beyond_lines)
    )
    variance = jacobian.T @ meat @ jacobian + covariance.bias_of(cross)
    is_survey = covariance.sandwich is not None and covariance.sandwich.cov_type == "survey"
    return _combined(scores, variance, len(term.keys), df_resid, is_survey)


def marginal_score_test(smooth: FittedSmooth, solution: Solution, df_resid: float | None) -> Test:
    """Of any effect, from the penalised fit without the smooth.

    Random effects take up whatever a smooth of a group's variable leaves. So beside them, its partial residual would
    depend on the smoothness chosen after all.
    """
    functions = smooth_functions(smooth, solution, beyond_lines=False)
    others = np.ones(len(solution.coefficients), bool)
    others[smooth.term.coefficients] = False
    cross = solution.predictor.contract(solution.basis_information @ functions)
    factor = solution.penalty.among(others).factorise(restricted(solution.information, others))
    fits = factor.solve(cross[others])
    scores = (
        functions.T @ solution.basis_score + cross.T @ solution.coefficients - fits.T @ solution.working_sums[others]
    )
    variance = (np.eye(len(scores)) - cross[others].T @ fits) * solution.scale
    return _combined(scores, variance, len(smooth.term.keys), df_resid, False) if len(scores) else Test()


def _null_meat(smooth: FittedSmooth, sandwich: Sandwich, beyond_lines: bool) -> Square:
    solution = sandwich.solution
    curve = solution.predictor.having(smooth.term.pieces).expand(solution.coefficients)
    held = held_functions(smooth, solution, beyond_lines)
    return sandwich.meat_without(residual_function(curve, held, solution.basis_information) if held.size else curve)


def _combined(scores: Array, covariance: Array, dimension: int, df_resid: float | None, is_survey: bool) -> Test:
    places = np.arange(1, len(scores) + 1)
    reach = 1.0 * dimension
    tests: list[Test] = []
    while not tests or reach < _LAST_REACH * len(scores):
        roots = (1 + (places / reach) ** 4) ** -0.5
        weights = np.linalg.eigvalsh(covariance * roots * roots[:, None])
        if weights[-1] <= 0:
            return Test()
        statistic = ((roots * scores) ** 2).sum()
        df = float(weights.sum() ** 2 / (weights @ weights))
        # A design estimates each direction's variance afresh, so their sum has df times its df (Thomas and Rao 1987).
        pvalue = mixture_tail(statistic, weights, None, df * df_resid if is_survey and df_resid else df_resid)
        tests.append(as_test(float(statistic / weights.sum() * df), df, pvalue, df_resid))
        reach *= _REACH_STEP
    # Smooth departures are the commoner, so they get the larger shares.
    shares = 1 / np.arange(1, len(tests) + 1)
    pvalues = np.array([test.pvalue for test in tests])
    return with_pvalue(tests[strongest(pvalues, shares)], cauchy_combination(pvalues, shares), df_resid)
