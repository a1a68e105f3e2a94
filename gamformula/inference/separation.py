"""Outcomes that the model can predict without error, so that coefficients have no finite estimate."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Chunk, Predictor, Source, Square
from gamformula.design import Design, Term
from gamformula.engine.passes import ETA, Y
from gamformula.families import Family
from gamformula.frame import Recipe
from gamformula.inference.misfit import Misfit

_STILL_MOVING = 0.02  # a change in the linear predictor; a converged row's is below 1e-4


@dataclass(frozen=True, eq=False)
class Separation:
    unbounded: Array  # marks the named coefficients
    terms: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()


def find_separation(
    design: Design, family: Family, recipe: Recipe, rows: Source, misfit: Misfit, step: Array, unit_gram: Square
) -> Separation:
    """`step` is the one that local scoring would take next: it stays large along a direction that never ends."""
    none, predictor = Separation(np.zeros(len(design.names), bool)), design.predictor
    everything = Separation(~none.unbounded, frozenset(term.label for term in design.terms))
    if misfit.response.low == misfit.response.high:  # a constant response leaves nothing to test
        return everything
    if not family.can_separate:
        return none
    if (size := _squared_size(predictor, step, unit_gram)) > _STILL_MOVING**2:
        terms = [
            term for term in design.terms if _squared_size(predictor.having(term.pieces), step, unit_gram) > 1e-4 * size
        ]
        if note := _note(terms, family, recipe, rows.using(list(predictor.bases.values())), predictor.expand(step)):
            shares = np.abs(design.naming @ step[: design.naming.shape[1]]) / np.linalg.norm(design.naming, axis=1)
            return Separation(
                shares > 1e-3 * np.sqrt(size / rows.n_rows), frozenset(term.label for term in terms), (note,)
            )
    smooths = [term.label for term in design.terms if term.kind == "smooth"]
    if smooths and family.mean_range == (0, 1) and misfit.n_proportions == misfit.n_misclassified == 0:
        note = f"Separation: {', '.join(smooths)} can classify every row without error, so there are no valid tests."
        return replace(everything, notes=(note,))
    return none


def _squared_size(predictor: Predictor, coefficients: Array, gram: Square) -> float:
    expanded = predictor.expand(coefficients)
    return float(expanded @ (gram @ expanded))


def _note(terms: list[Term], family: Family, recipe: Recipe, rows: Source, step: Array) -> str | None:
    """Name the levels whose rows are all bound for an end of the range, or else the terms."""
    factors = {key: recipe.kinds[key].levels for term in terms for key in term.all_keys if recipe.kinds[key].is_factor}

    def add_up(chunk: Chunk) -> list[Any]:
        y = chunk.columns[Y]
        lost = (np.abs(chunk.matrix().times(step)) > _STILL_MOVING) & np.isin(y, family.mean_range)
        lost &= np.abs(family.link.inverse(chunk.columns[ETA]) - y) < 1e-3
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
        for code in np.flatnonzero(sound + failures * events == 0)[:4]
    ]
    culprit = " and ".join(term.label for term in terms) or "the intercept"
    cause = ", ".join(causes) or f"{culprit} predicts {n_lost:,} of the rows without error"
    advice = "Merge levels, or drop those rows or the term."
    return (
        f"Separation: {cause}, so some coefficients have no finite estimate and no test. {advice}" if n_lost else None
    )
