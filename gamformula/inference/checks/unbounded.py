"""Under separation, keep the directions that have no finite estimate out of everything else."""

from dataclasses import replace

import numpy as np

from gamformula.arrays import Array
from gamformula.design import Term
from gamformula.design.parametric import ONE
from gamformula.inference.checks.separation import Separation
from gamformula.inference.model import FittedModel
from gamformula.linalg import Square
from gamformula.linalg.arrow import dense_part

# A sandwich, or large counts, leave the variance small along an unbounded direction. With this much added, on the
# link scale, the interval of a prediction for a separated row covers the whole range of the mean.
_OPEN_VARIANCE = 1e4


def confined(model: FittedModel, separation: Separation) -> FittedModel:
    """The same fit, in which only what involves the separated rows is unbounded."""
    directions, gram = separation.directions, separation.sound_gram
    if directions is not None:
        model = replace(model, unbounded_directions=np.linalg.qr(directions)[0], covariance=_opened(model, directions))
    if gram is None:
        return model
    model = _reconciled(model)
    terms = (_centred(model, term, gram) if _is_separated(model, term) else term for term in model.terms)
    return replace(model, terms=tuple(terms))


def _reconciled(model: FittedModel) -> FittedModel:
    """Make the unbounded coefficients and the unbounded directions agree.

    A separated level's slope is as unknown as its height, though the fit never moved it. And a coefficient may be
    running off while a few rows at the boundary still look sound, so that they show no direction for it.
    """
    along = model.is_unbounded(model.to_named)
    directions = model.unbounded_directions
    estimable = ~np.isnan(model.to_named).any(axis=1)
    if (missed := (model.unbounded & ~along)[estimable]).any():
        known = np.empty((len(missed), 0)) if directions is None else directions
        axes = np.zeros((len(known), np.count_nonzero(missed)))
        axes[: len(missed)] = np.linalg.inv(model.to_named[estimable])[:, missed]
        directions = np.linalg.qr(np.hstack([known, axes]))[0]
    return replace(model, unbounded=model.unbounded | along, unbounded_directions=directions)


def _is_separated(model: FittedModel, term: Term) -> bool:
    return term.kind == "parametric" and bool(model.unbounded[term.coefficients].any())


def _centred(model: FittedModel, term: Term, gram: Square) -> Term:
    """Centre it over the sound rows, since its mean over all of them is infinite."""
    sound_share = gram.diagonal()[0]
    if sound_share == 0:
        return term
    means = gram[:1, :][0] / sound_share
    own = [piece for piece in term.pieces if piece.basis != ONE]
    mean = sum(means[model.predictor.functions(piece)] @ piece.matrix for piece in own)
    (centre,) = (piece for piece in term.pieces if piece.basis == ONE)
    return replace(term, pieces=(*own, replace(centre, matrix=-np.atleast_2d(mean))))


def _opened(model: FittedModel, directions: Array) -> Square:
    """The covariance, made vast along these directions."""
    covariance = model.covariance * 1.0
    dense, size = dense_part(covariance), len(directions)
    dense[:] = (dense + dense.T) / 2  # rounding along those directions leaves a sandwich asymmetric
    dense[:size, :size] += _OPEN_VARIANCE * directions @ directions.T
    return covariance
