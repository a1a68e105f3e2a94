"""Outcomes that the model can predict without error, so that coefficients have no finite estimate."""

from dataclasses import dataclass

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Predictor
from gamformula.design import Design, Term
from gamformula.families import Family
from gamformula.frame import Recipe
from gamformula.inference.training import Training

_STILL_MOVING = 0.02  # a change in the linear predictor; a converged row's is below 1e-4


@dataclass(frozen=True, eq=False)
class Separation:
    unbounded: Array  # marks the named coefficients
    terms: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()


def find_separation(
    design: Design, family: Family, recipe: Recipe, training: Training, eta: Array, step: Array, unit_gram: Array
) -> Separation:
    """`step` is the one that local scoring would take next: it stays large along a direction that never ends."""
    none = Separation(np.zeros(len(design.names), bool))
    if not family.can_separate:
        return none
    y, predictor = training.response.y, design.predictor
    if _squared_size(predictor, step, unit_gram) > _STILL_MOVING**2:
        expanded = predictor.expand(step)
        moves = predictor.rows(training.columns, training.n_rows).collect(lambda chunk: chunk.matrix().times(expanded))
        at_end = (y == family.mean_range[0]) | (y == family.mean_range[1])
        rows = (np.abs(moves) > _STILL_MOVING) & at_end & (np.abs(family.link.inverse(eta) - y) < 1e-3)
        if rows.any():
            sizes = {term: _squared_size(predictor.having(term.pieces), step, unit_gram) for term in design.terms}
            terms = [term for term, size in sizes.items() if size > 1e-4 * (moves @ moves)]
            leading = step[: design.naming.shape[1]]
            shares = np.abs(design.naming @ leading) / np.linalg.norm(design.naming, axis=1)
            unbounded = shares * np.sqrt(training.n_rows) > 1e-3 * np.linalg.norm(moves)
            return Separation(
                unbounded, frozenset(term.label for term in terms), (_note(terms, rows, recipe, training),)
            )
    smooths = [term.label for term in design.terms if term.kind == "smooth"]
    if (
        smooths
        and family.mean_range[1] == 1
        and (np.abs(family.link.inverse(eta) - y) < 0.5).all()
        and np.isin(y, (0, 1)).all()
    ):
        note = f"Separation: {', '.join(smooths)} can classify every row without error, so there are no valid tests."
        return Separation(~none.unbounded, frozenset(term.label for term in design.terms), (note,))
    return none


def _squared_size(predictor: Predictor, coefficients: Array, gram: Array) -> float:
    expanded = predictor.expand(coefficients)
    return float(expanded @ gram @ expanded)


def _note(terms: list[Term], rows: Array, recipe: Recipe, training: Training) -> str:
    causes = []
    for key in dict.fromkeys(key for term in terms for key in term.all_keys if recipe.kinds[key].is_factor):
        codes, levels = training.columns[key], recipe.kinds[key].levels
        whole = np.bincount(codes[~rows], minlength=len(levels)) == 0
        for code in np.flatnonzero(whole)[: 4 * (not whole.all())]:
            outcomes = training.response.y[codes == code]
            if np.ptp(outcomes) == 0:
                causes.append(f"{key} {levels[code]!r} has {'only' if outcomes[0] else 'no'} events")
    culprit = " and ".join(term.label for term in terms) or "the intercept"
    cause = ", ".join(causes) or f"{culprit} predicts {rows.sum():,} of the rows without error"
    return (
        f"Separation: {cause}, so some coefficients have no finite estimate and no test. "
        "Merge levels, or drop those rows or the term."
    )
