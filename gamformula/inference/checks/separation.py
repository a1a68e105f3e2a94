"""Outcomes that the model can predict without error, so that coefficients have no finite estimate."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gamformula.arrays import Array
from gamformula.data import Recipe
from gamformula.data.model_data import ETA, Y
from gamformula.design import Predictor, Term
from gamformula.families import Family
from gamformula.inference.checks.outliers import Marker, Outliers, find_outliers
from gamformula.linalg import Square
from gamformula.linalg.decompositions import scaled_eigh
from gamformula.notes import Note
from gamformula.rows import Chunk, Source
from gamformula.solver.independent_rows import RUNNING, STILL_MOVING
from gamformula.solver.solution import Solution

_AT_END = 1e-3  # a fitted mean this near to its response, at an end of the range, may be on its way there
# A separated row's linear predictor grows by about 1 each cycle. A row that is only far out moves by much less than
# this share of its own.
_LEAST_GROWTH = 1e-4
_TERM_SHARE = 1e-4  # of the step's sum of squares; a term with less is only settling. Likewise for a coefficient:
_COEFFICIENT_SHARE = 1e-3  # of the step's root mean square
_NAMED_LEVELS = 4  # of each factor, in the warning
_UNSEEN = 1e-10  # the sound rows' share of a direction's sum of squares, below which it is rounding error


@dataclass(frozen=True, eq=False)
class Separation:
    unbounded: Array  # marks the named coefficients
    terms: frozenset[str] = frozenset()
    notes: tuple[Note, ...] = ()
    sound_gram: Square | None = None  # B'B over the rows that are not separated, divided by the number of all rows
    directions: Array | None = None  # of the first coefficients, as columns, along which the likelihood rises for ever


def find_separation(solution: Solution, recipe: Recipe) -> Separation:
    """Without a finite maximum, the step that the solver would take next stays large, along the unbounded direction."""
    family, rows = solution.family, solution.rows
    residuals, step, unit_gram = solution.residuals, solution.next_step, solution.unit_gram
    found = Separation(np.zeros(len(solution.names), bool))
    everything = Separation(~found.unbounded, frozenset(term.label for term in solution.terms))
    parametric = np.eye(solution.to_named.shape[1])
    if residuals.response.low == residuals.response.high:  # a constant response leaves nothing to test
        is_at_end = family.can_separate and residuals.response.low in family.mean_range
        return replace(everything, directions=parametric) if is_at_end else everything
    if not family.can_separate:
        return found
    if solution.predictor.squared_size(step, unit_gram) > STILL_MOVING**2:
        found = _along(step, solution, family, recipe, rows.using(list(solution.predictor.bases.values())), unit_gram)
    smooths = [term.label for term in solution.terms if term.kind == "smooth"]
    classifies_all = family.mean_range == (0, 1) and residuals.n_proportions == residuals.n_misclassified == 0
    if smooths and classifies_all and not found.terms:
        note = Note("separated_wholly", terms=", ".join(smooths))
        return replace(everything, notes=(note,), directions=parametric)
    return found


def _along(step: Array, solution: Solution, family: Family, recipe: Recipe, rows: Source, gram: Square) -> Separation:
    """What the step shows, leaving aside outliers: a smooth's last small change is magnified where they lie."""
    predictor = solution.predictor
    expanded = solution.predictor.expand(step)
    lost = _lost(family, expanded)
    outliers = _outliers(step, solution, recipe, rows, lost)
    if outliers.n_rows:
        gram = _gram_without(rows, outliers.marks)
    size = predictor.squared_size(step, gram)
    terms = [term for term in solution.terms if _spread(predictor.having(term.pieces), step, gram) > _TERM_SHARE * size]

    def separated(chunk: Chunk) -> Array:
        running = np.abs(chunk.matrix().times(expanded)) > _LEAST_GROWTH * np.abs(chunk.columns[ETA])
        return lost(chunk) & running & ~outliers.marks(chunk)

    if (note := _note(terms, recipe, rows, separated)) is None:
        return Separation(np.zeros(len(solution.names), bool), notes=outliers.notes)
    # A missing-value code such as 9999999999 can outweigh every other row of a straight line.
    causes = outliers.notes or find_outliers(rows, _numeric_keys(terms, recipe), separated, lambda c: ~lost(c)).notes
    shares = np.abs(solution.to_named @ step[: solution.to_named.shape[1]]) / np.linalg.norm(solution.to_named, axis=1)
    sound_gram = _gram_without(rows, separated) * (1 / rows.n_rows)
    return Separation(
        unbounded=shares > _COEFFICIENT_SHARE * np.sqrt(size / rows.n_rows),
        terms=frozenset(term.label for term in terms),
        notes=(note, *causes),
        sound_gram=sound_gram,
        directions=_unseen(solution, sound_gram),
    )


def _unseen(solution: Solution, sound_gram: Square) -> Array | None:
    """The directions that no penalty holds and that move no sound row. They are orthonormal over all the rows."""
    free = np.flatnonzero(solution.joint & ~solution.penalty.penalised)
    if not len(free):
        return None
    block = np.ix_(free, free)
    values, vectors, roots = scaled_eigh(solution.predictor.contract_both(solution.unit_gram)[block])
    kept = values > _UNSEEN * values[-1]
    orthonormal = vectors[:, kept] / roots[:, None] * np.sqrt(solution.rows.n_rows / values[kept])
    shares, mixes = np.linalg.eigh(orthonormal.T @ solution.predictor.contract_both(sound_gram)[block] @ orthonormal)
    directions = np.zeros((free[-1] + 1, np.count_nonzero(shares < _UNSEEN)))
    directions[free] = orthonormal @ mixes[:, shares < _UNSEEN]
    return directions if directions.size else None


def _gram_without(rows: Source, marks: Marker) -> Square:
    return rows.total(lambda chunk: [chunk.matrix().gram(np.where(marks(chunk), 0.0, 1.0))])[0]


def _lost(family: Family, step: Array) -> Marker:
    """The rows that are fitted at an end of the range, and still moving."""

    def marks(chunk: Chunk) -> Array:
        y = chunk.columns[Y]
        moving = (np.abs(chunk.matrix().times(step)) > STILL_MOVING) & np.isin(y, family.mean_range)
        return moving & (np.abs(family.link.inverse(chunk.columns[ETA]) - y) < _AT_END)

    return marks


def _outliers(step: Array, solution: Solution, recipe: Recipe, rows: Source, lost: Marker) -> Outliers:
    """The lost rows that lie far out along a smooth, unless a parametric term is what moves them."""
    keys = _numeric_keys([term for term in solution.terms if term.kind == "smooth"], recipe)
    pieces = (piece for term in solution.terms if term.kind == "parametric" for piece in term.pieces)
    parametric = solution.predictor.having(pieces).expand(step)
    return find_outliers(
        rows,
        keys,
        suspects=lambda chunk: lost(chunk) & (np.abs(chunk.matrix().times(parametric)) < RUNNING),
        ordinary=lambda chunk: ~lost(chunk),
    )


def _numeric_keys(terms: list[Term], recipe: Recipe) -> list[str]:
    kinds = {key: recipe.kinds[key] for term in terms for key in term.keys}
    return [key for key, kind in kinds.items() if not kind.is_factor and kind.width is None]


def _spread(predictor: Predictor, coefficients: Array, gram: Square) -> float:
    """The squared size about the mean of the rows in `gram`, whose first function is the constant."""
    total = (gram @ predictor.expand(coefficients))[0]
    return predictor.squared_size(coefficients, gram) - float(total**2 / gram.diagonal()[0])


def _note(terms: list[Term], recipe: Recipe, rows: Source, separated: Marker) -> Note | None:
    """Name the levels whose rows are all bound for an end of the range, or else the terms."""
    factors = {key: recipe.kinds[key].levels for term in terms for key in term.all_keys if recipe.kinds[key].is_factor}

    def add_up(chunk: Chunk) -> list[Any]:
        y = chunk.columns[Y]
        lost = separated(chunk)
        flags = ~lost, y == 0, y > 0
        return [
            lost.sum(),
            *(
                np.array([np.bincount(chunk.columns[key], flag, len(levels)) for flag in flags])
                for key, levels in factors.items()
            ),
        ]

    n_lost, *counts = rows.total(add_up)
    causes = [
        f"{key} {levels[code]!r} has {'only' if events[code] else 'no'} events"
        for (key, levels), (sound, failures, events) in zip(factors.items(), counts, strict=True)
        for code in np.flatnonzero((sound == 0) & ((failures == 0) | (events == 0)))[:_NAMED_LEVELS]
    ]
    if not n_lost:
        return None
    if causes:
        return Note("separated_levels", levels=", ".join(causes))
    labels = " and ".join(term.label for term in terms)
    return Note("separated_rows", terms=labels or "the intercept", count=int(n_lost))
