"""Under separation, keep the directions that have no finite estimate out of everything else."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Arrow, Square
from gamformula.design import Term
from gamformula.design.parametric import ONE
from gamformula.inference.estimates import Estimates
from gamformula.inference.separation import Separation

_UNBOUNDED = 50  # a standard error on the link scale
_OPEN_VARIANCE = 1e4  # stands for infinity, which would not cancel in a difference of sound levels
_UNSEEN = 1e-10  # the sound rows' share of a direction's sum of squares


def is_unbounded(estimates: Estimates, se: Array) -> Array:
    """Mark the estimates that run along a direction which separation leaves open."""
    return (se > _UNBOUNDED) & estimates.unbounded.any()


def blanked(estimates: Estimates, terms: Sequence[Term], values: Array, se: Array) -> tuple[Array, Array]:
    """The values of these terms and their standard errors, with NaN where there is no finite estimate."""
    unknown = is_unbounded(estimates, se) & any(is_separated(estimates, term) for term in terms)
    return np.where(unknown, np.nan, values), np.where(unknown, np.nan, se)


def is_separated(estimates: Estimates, term: Term) -> bool:
    return term.kind == "parametric" and bool(estimates.unbounded[term.coefficients].any())


def confined(estimates: Estimates, separation: Separation) -> Estimates:
    """The same fit, in which only what involves the separated rows is unbounded."""
    gram = separation.sound_gram
    if gram is None:
        return estimates
    naming, unseen = estimates.naming, _unseen(estimates, gram)
    # A separated level's slope is as unknown as its height, though the fit may never have moved it.
    touched = np.linalg.norm(naming @ unseen, axis=1) > np.sqrt(_UNSEEN) * np.linalg.norm(naming, axis=1)
    estimates = replace(estimates, unbounded=estimates.unbounded | touched, covariance=_opened(estimates, unseen))
    terms = (_centred(estimates, term, gram) if is_separated(estimates, term) else term for term in estimates.terms)
    return replace(estimates, terms=tuple(terms))


def _centred(estimates: Estimates, term: Term, gram: Square) -> Term:
    """Centre it over the sound rows, since its mean over all of them is infinite."""
    if not (share := gram.diagonal()[0]):
        return term
    means = gram[:1, :][0] / share
    own = [piece for piece in term.pieces if piece.basis != ONE]
    mean = sum(means[estimates.predictor.functions(piece)] @ piece.matrix for piece in own)
    (centre,) = (piece for piece in term.pieces if piece.basis == ONE)
    return replace(term, pieces=(*own, replace(centre, matrix=-np.atleast_2d(mean))))


def _unseen(estimates: Estimates, gram: Square) -> Array:
    """The directions of the parametric coefficients that move no sound row, as columns."""
    size = estimates.naming.shape[1]
    # These coefficients are orthonormal over all the rows.
    shares, directions = np.linalg.eigh(estimates.predictor.contract_both(gram)[:size, :size])
    return directions[:, shares < _UNSEEN]


def _opened(estimates: Estimates, unseen: Array) -> Square:
    """The covariance, made vast along these directions. A sandwich, or large counts, leave it small there."""
    covariance, size = estimates.covariance * 1.0, len(unseen)
    dense = covariance.head if isinstance(covariance, Arrow) else covariance
    dense[:] = (dense + dense.T) / 2  # rounding along those directions leaves a sandwich lopsided
    dense[:size, :size] += _OPEN_VARIANCE * unseen @ unseen.T
    return covariance
