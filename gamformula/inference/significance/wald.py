"""Wald tests of whether a term's coefficients are all zero."""

import numpy as np

from gamformula.arrays import Array
from gamformula.inference.model import FittedModel, SurveyDesign
from gamformula.inference.satterthwaite import joint_df
from gamformula.inference.significance.chisquare import mixture_tail
from gamformula.inference.significance.pvalues import Test, as_test, whole_rank
from gamformula.linalg.arrow import dense_part
from gamformula.linalg.decompositions import gram_root, scaled_eigh

# The share of the largest eigenvalue below which another is rounding error.
_SINGULAR_CORRELATION = 1e-12
_SINGULAR_SMOOTH = 1e-14  # smaller, since a penalty makes true variances tiny


def parametric_test(model: FittedModel, restrictions: Array) -> Test:
    """The test that these combinations of the leading coefficients, as rows, are all zero."""
    count, size = restrictions.shape
    if (model.is_undetermined(restrictions) | model.is_unbounded(restrictions)).any():
        return Test(count)
    rows = np.linalg.qr(restrictions.T)[0].T  # the same hypothesis, well conditioned
    values, vectors, roots = scaled_eigh(rows @ model.covariance[:size, :size] @ rows.T)
    kept = values > _SINGULAR_CORRELATION * values[-1]
    scores = (rows @ model.coefficients[:size] / roots) @ vectors[:, kept]
    chi_square = float((scores**2 / values[kept]).sum())
    if model.survey is not None:
        return _design_test(chi_square, count, model.survey, adjusted=bool(model.smooths))
    if model.has_own_df and (errors := model.statistics.covariance_errors) is not None:
        covariance = dense_part(model.covariance)[:size, :size]
        return whole_rank(chi_square, kept.sum(), joint_df(restrictions, covariance, errors, model.df_resid))
    if model.n_clusters is None:
        return whole_rank(chi_square, kept.sum(), model.denominator_df)
    return _hotelling(chi_square, count, model.n_clusters - 1)


def _hotelling(chi_square: float, count: int, variance_df: int, most_df: float = np.inf) -> Test:
    """With a variance on d df and q restrictions, (d - q + 1) W / (q d) is F on q and d - q + 1 df."""
    df_resid = variance_df - count + 1
    if df_resid < 1:
        return Test(count)
    return whole_rank(chi_square * df_resid / variance_df, count, min(df_resid, most_df))


def _design_test(chi_square: float, count: int, design: SurveyDesign, adjusted: bool) -> Test:
    """That of R's regTermTest, which rejects too often with few PSUs, or else Korn and Graubard's (1990)."""
    if count > max(design.df, 1):  # more than the rank of the design's variance
        return Test(count)
    if adjusted and count > 1:
        return _hotelling(chi_square, count, design.df, design.test_df)
    return whole_rank(chi_square, count, design.test_df)


def smooth_test(
    coefficients: Array, covariance: Array, gram: Array, rank: float, df_resid: float | None, first: Array | None
) -> Test:
    """Wood's (2013a) test: a Wald test on the function's values, with a pseudo-inverse of fractional rank.

    The statistic depends on the relative sign of the last two eigenvectors, and the p-value averages over both.
    mgcv prints the one whose eigenvectors lean towards its `first` basis function; without one we print the mean.
    """
    root = gram_root(gram)
    values, vectors = np.linalg.eigh(root @ covariance @ root.T)
    available = int((values > _SINGULAR_SMOOTH * values.max(initial=0)).sum())
    if not (available and rank > 0):  # a fit that is singular to rounding can have any rank
        return Test()
    rank = min(rank, available)
    whole = int(rank)
    fraction = rank % 1
    count = int(np.ceil(rank))
    vectors = vectors[:, ::-1][:, :count]
    values = values[::-1][:count]
    scores = (root @ coefficients) @ vectors / np.sqrt(values)
    if whole == 0 or fraction == 0:
        return whole_rank(float(scores @ scores), max(count, 1), df_resid)._replace(df=max(rank, 1))
    signs = np.ones(count) if first is None else np.sign((root @ first) @ vectors)
    # The statistic is s'Bs, where B is the identity but for its last block, [[1, r], [r, f]] with r^2 = f (1 - f) / 2.
    squares = scores[:-1] @ scores[:-1] + fraction * scores[-1] ** 2
    cross = np.sqrt(2 * fraction * (1 - fraction)) * (signs * scores)[-2:].prod()
    gap = np.sqrt(1 - fraction**2)
    eigenvalues = np.array([1, (1 + fraction + gap) / 2, (1 + fraction - gap) / 2])
    counts = np.array([whole - 1, 1, 1])
    pvalue = np.mean([mixture_tail(squares + side * cross, eigenvalues, counts, df_resid) for side in (1, -1)])
    return as_test(squares if first is None else squares + cross, rank, float(pvalue), df_resid)
