"""The degrees of freedom in AIC, corrected for the choice of smoothness (Wood, Pya and Safken 2016)."""

from contextlib import suppress

import numpy as np
from scipy import linalg

from gamformula.arrays import Array
from gamformula.bases import Arrow
from gamformula.inference.estimates import Estimates
from gamformula.inference.evidence import Evidence

_FLAT = 1e-8
_PRIOR_PRECISION = 0.1  # of a log smoothing parameter, which bounds its variance where the likelihood is flat


def model_df(estimates: Estimates, evidence: Evidence, n_rows: int) -> float:
    df = n_rows - estimates.df_resid if estimates.is_linear else np.nan
    room = evidence.reference_df - evidence.edf
    if evidence.hessian is not None and estimates.scale > 0:
        df += min(_selection_df(estimates, evidence, evidence.hessian), room[: len(evidence.penalty)].sum())
    for term in estimates.terms:
        if term.kind == "smooth" and evidence.smooths[term.label].chosen_width:
            df += np.clip(room[term.coefficients].sum(), 0, 1)  # the width is one more parameter
    return float(df)


def _selection_df(estimates: Estimates, evidence: Evidence, hessian: Array) -> float:
    size = len(evidence.penalty)
    gram, inverse = evidence.gram[:size, :size], evidence.operator[:size, :size]
    slopes = inverse @ (evidence.parts * estimates.coefficients[:size, None])
    if evidence.curvature is not None:
        with suppress(np.linalg.LinAlgError):  # Newton's weights leave no minimum, and the search's Hessian must do
            hessian, slopes = evidence.curvature.around(evidence.penalty, evidence.parts)
    values, vectors = np.linalg.eigh(hessian)
    curved = values > _FLAT
    slopes = slopes @ vectors[:, curved]
    through_coefficients = (np.einsum("ij,ij->j", slopes, gram @ slopes) / values[curved]).sum() / estimates.scale
    spreads = vectors[: evidence.parts.shape[1]] / np.sqrt(np.maximum(values, 0) + _PRIOR_PRECISION)
    directions, penalty = evidence.parts @ spreads, evidence.penalty
    if isinstance(gram, Arrow):  # its levels are nearly independent, and the rest is seen with them integrated out
        size, pivots = len(gram.head), gram.tail + penalty[len(gram.head) :]
        through_coefficients += ((directions[size:] / pivots[:, None]) ** 2).sum(axis=1) @ evidence.edf[size:] / 4
        gram, penalty, directions = gram.head - (gram.top / pivots) @ gram.side, penalty[:size], directions[:size]
    change = _natural(estimates, evidence, size)
    return float(through_coefficients + _through_covariance(gram, penalty, directions, change))


def _natural(estimates: Estimates, evidence: Evidence, size: int) -> Array:
    """Maps mgcv's coefficients, in its order, to ours. The correction's second term depends on them."""
    change, order = np.eye(size), [np.arange(estimates.naming.shape[1])]
    for term in estimates.terms:
        if term.kind != "parametric":
            order.append(at := term.coefficients[term.coefficients < size])
            if (natural := evidence.smooths[term.label].natural) is not None:
                change[np.ix_(at, at)] = np.linalg.inv(natural)
    return change[:, np.concatenate(order)]


def _through_covariance(gram: Array, penalty: Array, directions: Array, change: Array) -> float:
    """The sum over directions of tr(dR G dR'), where R'R is the inverse Hessian and dR its change along one."""
    # mgcv's coefficients mix large and small penalties, so factorise a square root rather than the Hessian itself.
    root = linalg.cholesky(gram + np.diag(penalty))
    rotation = linalg.qr(root @ change)[0]
    whitened = linalg.solve_triangular(root, rotation)
    information, total = whitened.T @ gram @ whitened, 0.0
    for direction in directions.T:
        change_in_root = np.triu((whitened.T * direction) @ whitened)
        change_in_root.flat[:: len(gram) + 1] /= 2
        total += np.vdot(change_in_root, information @ change_in_root)
    return float(total)
