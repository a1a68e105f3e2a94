"""Check that the parts of a decoded model agree, so that a fault shows at loading and not in use."""

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Wide
from gamformula.design import Piece, Term
from gamformula.inference.components import COLUMNS
from gamformula.inference.model import FittedModel
from gamformula.inference.points import typical
from gamformula.inference.prediction import evaluate
from gamformula.inference.significance.pvalues import Test
from gamformula.inference.significance.tables import SMOOTH_COLUMNS
from gamformula.inference.support import SUPPORT_CELLS, Support
from gamformula.linalg import Arrow
from gamformula.linalg.arrow import dense_part
from gamformula.storage.basis_checks import check_bases, is_finite
from gamformula.storage.faults import expect
from gamformula.storage.recipe_checks import check_recipe, check_variable
lazy from gamformula.report.summary import summarise


def check_model(model: FittedModel) -> None:
    check_recipe(model.recipe)
    for key in {*model.keys, *model.recipe.kinds}:
        check_variable(model.recipe, key, model.extents[key])
    check_bases(model.bases, {key: model.recipe.kinds[key] for key in model.keys})
    _check_coefficients(model)
    _check_covariance(model)
    for piece in model.pieces:
        _check_piece(piece, model)
    for term in model.terms:
        _check_term(term, model)
    _check_statistics(model)
    _rehearse(model)


def _check_coefficients(model: FittedModel) -> None:
    size = len(model.coefficients)
    to_named = model.to_named
    n_names = len(model.names)
    expect(is_finite(model.coefficients, size), "the coefficients")
    expect(to_named.ndim == 2 and len(to_named) == n_names and to_named.shape[1] <= size, "the coefficients' names")
    estimable = to_named[~np.isnan(to_named).any(axis=1)]
    is_invertible = is_finite(estimable, to_named.shape[1], to_named.shape[1]) and estimable.diagonal().all()
    expect(is_invertible or not to_named.size, "the coefficients' names")
    expect(model.unbounded.shape == (n_names,) and model.unbounded.dtype == bool, "the marks of separation")
    expect(not model.scale < 0, "the scale")


def _check_covariance(model: FittedModel) -> None:
    covariance = model.covariance
    size = len(model.coefficients)
    blocks: list[tuple[Array, tuple[int, ...]]]
    if not isinstance(covariance, Arrow):
        blocks = [(covariance, (size, size))]
    else:
        long = covariance.tail.shape[0]
        rank = covariance.left.shape[1]
        short = size - long
        blocks = [(covariance.head, (short, short)), (covariance.top, (short, long)), (covariance.side, (long, short))]
        blocks += [(covariance.left, (long, rank)), (covariance.right, (long, rank))]
    expect(all(block.shape == shape and block.dtype == float for block, shape in blocks), "the covariance")
    for directions in model.undetermined, model.unbounded_directions:
        if directions is not None:
            is_matrix = directions.ndim == 2 and is_finite(directions, *directions.shape)
            expect(is_matrix and len(directions) <= size, "the covariance")
    expect(model.n_clusters is None or model.n_clusters > 1, "the number of clusters")
    n_wide = sum(basis.size for basis in model.bases.values() if isinstance(basis, Wide))
    expect(n_wide == (len(covariance.side) if isinstance(covariance, Arrow) else 0), "the covariance")


def _check_piece(piece: Piece, model: FittedModel) -> None:
    matrix = piece.matrix
    subject = f"the coefficients of {piece.basis}"
    expect(matrix.ndim in (1, 2) and is_finite(matrix, *matrix.shape), subject)
    expect(0 <= piece.row <= model.bases[piece.basis].size - len(matrix), subject)
    expect(piece.column >= 0 and piece.columns.stop <= len(model.coefficients), subject)
    if isinstance(basis := model.bases[piece.basis], Wide):
        expect(matrix.shape == (basis.size,) and piece.column >= len(dense_part(model.covariance)), subject)


def _check_term(term: Term, model: FittedModel) -> None:
    subject = f"the term {term.label}"
    positions = term.coefficients
    count = len(model.names if term.kind == "parametric" else model.coefficients)
    expect(term.keys and len(set(term.keys)) == len(term.keys) and term.label.startswith(term.source), subject)
    expect(term.kind in ("parametric", "smooth", "random"), subject)
    expect(
        positions.ndim == 1 and positions.dtype.kind == "i" and ((positions >= 0) & (positions < count)).all(), subject
    )
    levels = () if term.by is None else model.recipe.kinds[term.by].levels
    expect(term.level in (range(len(levels)) if levels else [None]), subject)
    if term.is_iid:
        n_effects = len(term.effects) or 1
        expect(set(term.groups) <= set(term.keys) and len(positions) % n_effects == 0, subject)
        expect(len(term.variances) == n_effects, subject)
    for piece in term.pieces:
        _check_piece(piece, model)


def _check_statistics(model: FittedModel) -> None:
    terms, smooths = model.terms, model.smooths
    expect([*model.smooth_table.index] == [term.label for term in smooths], "the table of smooths")
    expect([*model.parametric_table.index] == [term.label for term in terms if term not in smooths], "the terms")
    expect([*model.smooth_table] == SMOOTH_COLUMNS and (*model.parametric_table,) == Test._fields, "the tests")
    expect([*model.statistics.components] == COLUMNS and model.statistics.components.index.is_unique, "the variances")
    errors, size = model.statistics.covariance_errors, model.to_named.shape[1]
    expect(errors is None or (errors.shape[1:] == (size, size) and errors.dtype == float), "the variances")
    expect(model.nobs > 0 and model.history.shape[1:] == (3,), "the fit")
    expect(np.isfinite(model.history[:, 2]).all(), "the history")
    for term in smooths:
        _check_support(model.supports[term.label], term)


def _check_support(support: Support, term: Term) -> None:
    subject = f"the range of {term.label}"
    near = support.near
    count = len(term.keys)
    expect(support.low.shape == support.high.shape == (count,), subject)
    expect(np.isfinite([support.low, support.high]).all() and (support.low <= support.high).all(), subject)
    expect(near is None or (near.shape == (SUPPORT_CELLS,) * count and near.dtype == bool), subject)


def _rehearse(model: FittedModel) -> None:
    """Predict the whole and each term for one typical row, and lay out the summary."""
    columns = {key: typical(model, key, 1) for key in model.keys}
    expect(np.isfinite(evaluate(model.whole, columns, 1, errors=True)[0]).all(), "its predictions")
    for term in model.terms:
        evaluate(model.contribution(term.pieces), {key: columns[key] for key in term.all_keys}, 1, errors=True)
    summarise(model)
