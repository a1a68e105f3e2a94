"""The choice of smoothness under a survey's design.

Weighted and clustered rows hold less information than the likelihood says, by a factor called the design effect (Rao
and Scott 1984). Dividing the log-likelihood by it is what `gamma` does. But the design effect is measured on the
residuals, and a curve that follows the PSUs' noise hides it. So the search starts from the largest that the design
could have, and comes down.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gamformula.arrays import Array
from gamformula.bases import Basis
from gamformula.data.model_data import CLUSTER, SAMPLING_WEIGHTS, ModelData
from gamformula.design import Term
from gamformula.formula import SmoothTerm
from gamformula.inference.covariance.survey import SurveySandwich
from gamformula.linalg.decompositions import least_squares
from gamformula.rows import Source
from gamformula.solver.fitting import solve
from gamformula.solver.smooths import FittedSmooth
from gamformula.solver.solution import Solution
from gamformula.spec import ModelSpec

_SETTLED = 1.2  # a ratio within the sampling error of a design effect, which moves a spline's edf by under 5%
_ALIKE = 2.0  # design effects within this ratio share one gamma
_MOST_FITS = 8


def solve_under_design(spec: ModelSpec, data: ModelData) -> tuple[ModelSpec, Solution]:
    """The solution, and the model of independent rows that has it.

    A variable that is constant within PSUs has a far larger design effect than one that varies, and a fit has only
    one gamma. So the smooths with the largest are settled first, and then held while the others are.
    """
    assert data.strata is not None
    totals = np.bincount(data.columns[CLUSTER], data.columns[SAMPLING_WEIGHTS])
    effect = float(totals @ totals / totals.sum()) if spec.smooth_terms else 1.0  # if each PSU's rows were copies
    held = replace(spec, survey=None)
    chosen_in: dict[str, Solution] = {}  # by the label of a term that is held
    for _ in range(_MOST_FITS):
        fitted = replace(held, gamma=spec.gamma * effect)
        solution = _with_wider_allowance(solve(fitted, data), effect)
        effects = _effects_of_chosen(fitted, SurveySandwich("survey", solution, data.strata))
        largest = [term for term, each in effects.items() if _ALIKE * each >= max(effects.values())]
        if not largest:
            break
        target = float(np.mean([effects[term] for term in largest]))
        if 1 / _SETTLED < target / effect < _SETTLED:
            fixed = {term: _held_as_fitted(term, fitted, solution) for term in largest}
            if len(fixed) == len(effects) or None in fixed.values():
                break
            terms = tuple(fixed.get(term) or term if isinstance(term, SmoothTerm) else term for term in held.formula)
            held = replace(held, formula=replace(held.formula, terms=terms))
            chosen_in |= {term.label: solution for term in fixed}
            target = max(each for term, each in effects.items() if term not in fixed)
        effect = target
    allowances = [each for label, earlier in chosen_in.items() for each in _carried_over(label, earlier, solution)]
    return fitted, replace(solution, smoothness_covariance=[*solution.smoothness_covariance, *allowances])


def _with_wider_allowance(solution: Solution, effect: float) -> Solution:
    """The allowance for the choice of smoothness adds a squared score to its variance under the model.

    For noise, the first is `effect` times the second, where it should be equal. So 1 + effect becomes 2 effect.
    """
    widened = [(at, allowance * 2 * effect / (1 + effect)) for at, allowance in solution.smoothness_covariance]
    return replace(solution, smoothness_covariance=widened)


def _smooths_of(term: SmoothTerm, solution: Solution) -> list[FittedSmooth]:
    """One for each level of a factor `by`."""
    return [smooth for smooth in solution.smooths.values() if smooth.term.source == term.label]


def _effects_of_chosen(spec: ModelSpec, sandwich: SurveySandwich) -> dict[SmoothTerm, float]:
    effects = {}
    for term in spec.smooth_terms:
        chosen = [smooth.term.label for smooth in _smooths_of(term, sandwich.solution) if _is_chosen(term, smooth)]
        if found := [sandwich.design_effects[label] for label in chosen if label in sandwich.design_effects]:
            effects[term] = float(np.mean(found))
    return effects


def _is_chosen(term: SmoothTerm, smooth: FittedSmooth) -> bool:
    is_given = np.min(term.option("sp", -1)) >= 0  # as in mgcv, a negative one asks for a choice
    return smooth.has_chosen_width or (smooth.own_df is None and len(smooth.term.sp) > 0 and not is_given)


def _carried_over(source: str, earlier: Solution, solution: Solution) -> Iterator[tuple[slice, Array]]:
    """A held term's smoothness is still uncertain. Project the earlier allowance for that onto its present basis."""
    for at, allowance in earlier.smoothness_covariance:
        old = next(term for term in earlier.terms if at.start in term.coefficients)
        if old.source != source:
            continue
        new = solution.smooths[old.label].term
        own = next((block for block in solution.local if block.start in new.coefficients), None)
        own = own or slice(int(new.coefficients[0]), int(new.coefficients[-1]) + 1)
        projection = _projection(solution.rows, _Block.of(earlier, old, at), _Block.of(solution, new, own))
        yield own, projection @ allowance @ projection.T


class _Block(NamedTuple):
    bases: list[Basis]
    functions: Array  # a column on those bases for each coefficient

    @classmethod
    def of(cls, solution: Solution, term: Term, at: slice) -> _Block:
        predictor = solution.predictor.only(term.pieces)
        unit_vectors = np.eye(len(solution.coefficients), at.stop - at.start, -at.start)
        return cls(list(predictor.bases.values()), predictor.expand(unit_vectors))


def _projection(rows: Source, old: _Block, new: _Block) -> Array:
    """The least-squares map from the old coefficients to the new."""
    (gram,) = rows.using(old.bases + new.bases).total(lambda chunk: [chunk.matrix().gram(np.ones(chunk.n_rows))])
    sums = new.functions.T @ gram[len(old.functions) :]
    return least_squares(sums[:, len(old.functions) :] @ new.functions, sums[:, : len(old.functions)] @ old.functions)


def _held_as_fitted(term: SmoothTerm, spec: ModelSpec, solution: Solution) -> SmoothTerm | None:
    """The term with an option that fixes its present smoothness, if it has one."""
    smooths = _smooths_of(term, solution)
    options = spec.smoother(term).signature.options
    if spec.select or term.option("id") is not None:
        return None
    value: object
    if "sp" in options and all(np.isfinite(smooth.term.sp).all() for smooth in smooths):
        name, value = "sp", tuple(np.exp(np.mean([np.log(smooth.term.sp) for smooth in smooths], axis=0)).tolist())
    elif "df" in options and not smooths[0].term.is_interaction:
        name, value = "df", max(float(np.mean([smooth.edf for smooth in smooths])), len(term.variables))
    else:
        return None
    return replace(term, options=tuple((dict(term.options) | {name: value}).items()))
