"""How well other terms can imitate each term: the share of its sum of squares that lies in their span."""

from collections.abc import Sequence
from itertools import compress, permutations
from typing import NamedTuple

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.bases import Wide
from gamformula.design import Piece, Term
from gamformula.design.parametric import ONE
from gamformula.errors import GamError
from gamformula.inference.covariance.ladder import orthonormal_beyond
from gamformula.inference.diagnostics.wide_concurvity import projection_on_effects, sampled_functions
from gamformula.inference.model import FittedModel
from gamformula.inference.training import TrainingFit, training_of
from gamformula.linalg import Arrow
from gamformula.linalg.decompositions import gram_root, independent

INDICES = ["worst", "observed", "estimate"]
_DEFAULT_SIZES = {1: 9, 2: 29, 3: 49}  # by the number of variables; the first two are mgcv's centred bases
_ROWS_PER_FUNCTION = 10  # unrelated functions imitate a share of about functions / rows by chance
_RESOLUTION = 1e-5  # of a column's length; a Gram matrix holds its square


class _Space(NamedTuple):
    """A term's functions and its fit."""

    functions: Array
    fit: Array  # one column


def concurvity(model: FittedModel, full: bool = True) -> pd.DataFrame:
    """mgcv's indices, from 0 (no overlap) to 1 (the term cannot be told from the others).

    `worst` is for the term's most imitable function, `observed` for its fitted one, and `estimate` for its basis as
    a whole. With `full`, each term is set against the rest of the model; otherwise against each `other` term.
    """
    if not isinstance(full, bool | np.bool_):
        raise GamError(f"full must be True or False, not {full!r}.")
    spaces = _Spaces(model)
    labels = [term.label for term in model.terms]
    if full:
        rows = [spaces.indices(label, [each for each in labels if each != label], model.intercept) for label in labels]
        return pd.DataFrame(rows, pd.Index(labels, dtype=str, name="term"), INDICES, dtype=float)
    pairs = list(permutations(labels, 2))
    index = pd.MultiIndex.from_tuples(pairs, names=["term", "other"])
    return pd.DataFrame([spaces.indices(own, [other], False) for own, other in pairs], index, INDICES, dtype=float)


class _Spaces:
    """Each term's functions and its fit, as columns: on the local bases, or as a root of their Gram matrix."""

    def __init__(self, model: FittedModel) -> None:
        training = training_of(model, "concurvity()")
        model, self._gram = training.model, training.solution.unit_gram  # its terms are all centred over every row
        predictor = self._predictor = model.predictor
        is_wide = [term.pieces and isinstance(model.bases[term.pieces[0].basis], Wide) for term in model.terms]
        self._wide = {term.label: term for term in compress(model.terms, is_wide)}
        blocks = [predictor.dense([Piece(ONE, np.ones((1, 1)))])]
        for term in model.terms:
            fit = predictor.having(term.pieces).expand(model.coefficients)[:, None]
            blocks += [fit[:, :0] if term.label in self._wide else _functions(term, training), fit]
        if isinstance(self._gram, Arrow):
            self._project = projection_on_effects(predictor, self._gram)
        else:
            blocks = self._rooted(blocks)
        self._constant, *parts = blocks
        self._terms = {term.label: _Space(*parts[2 * at : 2 * at + 2]) for at, term in enumerate(model.terms)}

    def indices(self, label: str, others: Sequence[str], with_constant: bool) -> list[float]:
        own = self._terms[label]
        rest = np.hstack([self._constant[:, : int(with_constant)], *(self._terms[each].functions for each in others)])
        if not self._wide:
            return _indices(own, _span(rest), own.functions)
        candidates = own.functions  # for the most imitable function
        if label in self._wide:
            known = np.hstack([self._constant, rest, *(self._terms[each].fit for each in others)])
            own = own._replace(functions=sampled_functions(self._wide[label], self._predictor))
            candidates = self._project([self._wide[label]], known)
        effects = [self._wide[each] for each in others if each in self._wide]
        rest = np.hstack([rest, self._project(effects, np.hstack([*own, candidates, rest]))])
        functions, fit, candidates, rest = self._rooted([*own, candidates, rest])
        return _indices(_Space(functions, fit), _span(rest), np.hstack([candidates, functions]))

    def _rooted(self, blocks: Sequence[Array]) -> list[Array]:
        stacked = np.hstack(blocks)
        root = gram_root(stacked.T @ (self._gram @ stacked))
        return np.split(root, np.cumsum([block.shape[1] for block in blocks])[:-1], axis=1)


def _functions(term: Term, training: TrainingFit) -> Array:
    """The functions that stand for a term, on the local bases."""
    predictor, gram = training.model.predictor, training.solution.unit_gram
    nothing = np.empty((predictor.n_functions, 0))
    if term.kind == "parametric":
        return nothing if term.aliased else orthonormal_beyond(nothing, predictor.dense(term.pieces), gram)
    if not len(term.coefficients):
        return nothing
    smooth = training.solution.smooths[term.label]
    if smooth.to_mgcv is not None or not smooth.test_basis:
        own = predictor.dense([piece.moved(-int(term.coefficients[0])) for piece in term.pieces])
        return own if smooth.to_mgcv is None else np.linalg.solve(smooth.to_mgcv.T, own.T).T
    # A basis that grows with the data could imitate anything, so only its smoothest functions count.
    usual = min(_DEFAULT_SIZES[min(len(term.keys), 3)], training.n_rows // _ROWS_PER_FUNCTION)
    count = max(usual, int(smooth.edf) + 1)
    held = nothing
    if smooth.linear_part and term.is_local and term.centred:
        held = predictor.dense([smooth.linear_part])[:, :1]
    return orthonormal_beyond(held, predictor.dense(smooth.test_basis), gram)[:, :count]


def _span(columns: Array) -> Array:
    """An orthonormal basis of the columns' span."""
    return np.linalg.qr(columns[:, resolved(columns)])[0]


def resolved(root: Array) -> Array:
    """Mark the columns of a Gram matrix's root that differ from those before them by more than its rounding error."""
    return independent(root, _RESOLUTION * np.linalg.norm(root, axis=0))


def _indices(own: _Space, others: Array, candidates: Array) -> list[float]:
    if not own.functions.any():
        return [np.nan] * len(INDICES)
    worst = np.linalg.svd(others.T @ _span(candidates), compute_uv=False).max(initial=0) ** 2
    shares = [((others.T @ part) ** 2).sum() / ((part**2).sum() or np.nan) for part in (own.fit, own.functions)]
    # The fit may hold a little of the rougher functions that were left out.
    return np.minimum([np.fmax(worst, shares[0]), *shares], 1).tolist()
