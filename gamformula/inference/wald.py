"""Tests of whether a term's coefficients are all zero."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from gamformula.arrays import Array
from gamformula.bases.arrow import diagonal_of_product
from gamformula.design.aliasing import gram_root
from gamformula.engine.algebra import invert
from gamformula.inference.chisquare import mixture_tail
from gamformula.inference.evidence import Evidence


class Test(NamedTuple):
    """A statistic is chi-squared-like when the scale is known, and F-like (divided by `df`) when it is estimated."""

    df: float = np.nan
    statistic: float = np.nan
    pvalue: float = np.nan


def as_test(chi_square: float, df: float, pvalue: float, df_resid: float | None) -> Test:
    return Test(df, chi_square if df_resid is None else chi_square / df, pvalue)


def whole_rank(chi_square: float, df: float, df_resid: float | None) -> Test:
    tail = special.chdtrc(df, chi_square) if df_resid is None else special.fdtrc(df, df_resid, chi_square / df)
    return as_test(chi_square, df, float(tail), df_resid)


def joint_test(coefficients: Array, covariance: Array, df_resid: float | None) -> Test:
    """The ordinary Wald test."""
    scales = np.diag(covariance) ** -0.5
    values, vectors = np.linalg.eigh(covariance * scales * scales[:, None])
    kept = values > 1e-12 * values[-1]
    return whole_rank(
        float((((scales * coefficients) @ vectors[:, kept]) ** 2 / values[kept]).sum()), kept.sum(), df_resid
    )


def smooth_test(
    coefficients: Array, covariance: Array, gram: Array, rank: float, df_resid: float | None, first: Array | None
) -> Test:
    """Wood's (2013a) test: a Wald test on the function's values, with a pseudo-inverse of fractional rank.

    The statistic depends on the relative sign of the last two eigenvectors, and the p-value averages over both.
    mgcv prints the one whose eigenvectors lean towards its `first` basis function; without one we print the mean.
    """
    root = gram_root(gram)
    values, vectors = np.linalg.eigh(root @ covariance @ root.T)
    available = int((values > 1e-14 * values.max(initial=0)).sum())
    if not available:
        return Test()
    rank = min(rank, available)
    whole, fraction = int(rank), rank % 1
    count = whole + (fraction > 0)
    vectors, values = vectors[:, ::-1][:, :count], values[::-1][:count]
    scores = (root @ coefficients) @ vectors / np.sqrt(values)
    if whole == 0 or fraction == 0:
        return whole_rank(float(scores @ scores), max(count, 1), df_resid)._replace(df=max(rank, 1))
    signs = np.ones(count) if first is None else np.sign((root @ first) @ vectors)
    middle = scores[:-1] @ scores[:-1] + fraction * scores[-1] ** 2
    cross = np.sqrt(2 * fraction * (1 - fraction)) * (signs * scores)[-2:].prod()
    spread = np.sqrt(1 - fraction**2)
    weights, counts = (
        np.array([1, (1 + fraction + spread) / 2, (1 + fraction - spread) / 2]),
        np.array([whole - 1, 1, 1]),
    )
    pvalue = np.mean([mixture_tail(middle + side * cross, weights, counts, df_resid) for side in (1, -1)])
    return as_test(middle + (first is not None) * cross, rank, float(pvalue), df_resid)


def variance_component_test(
    coefficients: Array, own: Array, information: Array, spread: Array, df_resid: float | None
) -> Test:
    """Wood's (2013b) test of a wholly penalised term, valid though its variance is then at the boundary.

    `own` marks its place in `information`, and `spread` is the covariance of its `coefficients` under the null.
    """
    order = np.argsort(own, kind="stable")
    root = linalg.cholesky(information[np.ix_(order, order)])[-len(spread) :, -len(spread) :]
    weights = np.linalg.eigvalsh(root @ spread @ root.T)
    chi_square = float(((root @ coefficients) ** 2).sum())
    df = max(int((weights > 3e-13 * weights[-1]).sum()), 1)
    return as_test(chi_square, df, mixture_tail(chi_square, weights, None, df_resid), df_resid)


def wide_effect_test(coefficients: Array, evidence: Evidence, df_resid: float | None) -> Test:
    """The same test for hundreds of levels, where two moments of the null distribution stand in for its eigenvalues."""
    gram, size = evidence.gram, len(evidence.gram.head)
    pulled = gram.top @ coefficients
    information = coefficients**2 @ (gram.tail + evidence.penalty[size:])
    chi_square = (information - pulled @ invert(gram.head, evidence.penalty[:size]).matrix @ pulled) / evidence.scale
    own = evidence.influence[size:, size:]
    mean, half_variance = evidence.edf[size:].sum(), diagonal_of_product(own, own).sum()
    pvalue = whole_rank(chi_square * mean / half_variance, mean**2 / half_variance, df_resid).pvalue
    return as_test(float(chi_square), len(coefficients), pvalue, df_resid)
