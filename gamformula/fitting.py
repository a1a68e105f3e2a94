"""Fit a model, enlarging any automatic basis that proves too small."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gamformula.arrays import Array
from gamformula.design import Blueprint, Design, Parametric, PenalisedBlock, Smooth, plan_smooths
from gamformula.dialects import Dialect
from gamformula.engine import Data, Passes, Settings, Solution, local_scoring
from gamformula.engine.adequacy import finest_pattern
from gamformula.errors import GamError
from gamformula.families import Family
from gamformula.formula import Formula, SmoothTerm
from gamformula.frame import Recipe, TermCoding
from gamformula.inference.conclusion import Fit
from gamformula.inference.training import Training
from gamformula.smoothers import Sample, Smoother
from gamformula.smoothers.sample import between

_FULL = 0.6  # of a basis: beyond this edf, its size starts to shape the fit
_MOST_CELLS = 1024


@dataclass(frozen=True, eq=False)
class Problem:
    """A model with its data read."""

    formula: Formula
    codings: Sequence[TermCoding]
    smoothers: Mapping[str, Smoother]
    dialect: Dialect
    family: Family
    recipe: Recipe
    training: Training

    @property
    def names(self) -> list[str]:
        """Of the parametric coefficients."""
        return ["Intercept"] * self.formula.intercept + [name for coding in self.codings for name in coding.names]


def fit_problem(problem: Problem, settings: Settings) -> Fit:
    formula, training, kinds = problem.formula, problem.training, problem.recipe.kinds
    y, weights = training.response.y, training.response.weights
    sample = Sample(training.columns, len(y), {key: kind.levels for key, kind in kinds.items() if kind.is_factor})
    parametric = Parametric(problem.codings, formula.intercept, sample)
    terms = [term for term in formula if isinstance(term, SmoothTerm)]
    sample.sort([each.text for term in terms for each in term.variables if not kinds[each.text].is_factor])
    family, eta = problem.family.initialised(y, weights), None
    has_constant = formula.intercept or any(not coding.numerics for coding in parametric.codings)
    level = _typical_eta(family, training) if has_constant else 0.0
    growth = dict.fromkeys(terms, 0)
    while True:
        smooths = [
            smooth
            for term in terms
            for smooth in plan_smooths(
                term, problem.smoothers[term.function], sample, kinds, problem.dialect, len(terms), growth[term]
            )
        ]
        blueprint = Blueprint(formula, parametric, smooths)
        data = Data.of(training.columns, y, weights, training.offset, level)
        design, solution, operator, unit_gram, eta = _fit_once(blueprint, data, family, eta, settings)
        family = solution.family
        short = _short_bases(smooths, design, solution, operator, sample, training, eta, growth)
        growing = {smooth.term: steps for smooth, steps in short if not smooth.plan.at_limit}
        if not growing:
            notes = (f"{smooth.label} has reached its largest basis, and may be too smooth." for smooth, _ in short)
            return Fit(design, solution, operator, unit_gram, data, eta, tuple(notes))
        growth |= {term: growth[term] + steps for term, steps in growing.items()}


def _fit_once(
    blueprint: Blueprint, data: Data, family: Family, start: Array | None, settings: Settings
) -> tuple[Design, Solution, Array, Array, Array]:
    passes = Passes(data, blueprint.layout, start)
    opening = passes.open(family)
    design, sites = blueprint.assemble(opening.unit_gram, settings.select)
    passes.rows.add_columns(sites)
    try:
        solution = local_scoring(passes, design, passes.first_moments(opening, design, family), family, settings)
        operator = solution.backfitter.operator(solution.moments)
    except np.linalg.LinAlgError:
        labels = ", ".join(term.label for term in design.terms)
        raise GamError(
            f"The data cannot tell these terms apart: {labels}. Remove a term, or make the terms smoother."
        ) from None
    return design, solution, operator, opening.unit_gram, passes.linear_predictor(design, solution.coefficients)


def _typical_eta(family: Family, training: Training) -> float:
    y, weights = training.response.y, training.response.weights
    mean = np.array([np.einsum("i,i->", y, weights) / weights.sum()])
    eta = float(family.link(family.start(mean, np.array([weights.sum()])))[0])
    return eta if training.offset is None else eta - float(training.offset.mean())


def _short_bases(
    smooths: Sequence[Smooth],
    design: Design,
    solution: Solution,
    operator: Array,
    sample: Sample,
    training: Training,
    eta: Array,
    growth: Mapping[SmoothTerm, int],
) -> list[tuple[Smooth, int]]:
    """The smooths whose basis limits their fit, each with the number of doublings that it needs."""
    smooths = [smooth for smooth in smooths if not smooth.plan.complete and design.blocks[smooth.label]]
    smooths = [smooth for smooth in smooths if smooth.plan.automatic]
    moments = solution.moments
    if not smooths or moments.deviance(solution.coefficients) < 1e-9 * moments.total:  # nothing is left to fit
        return []
    scores = training.scores(solution.family, eta)
    narrowest = {smoother.block: smoother.at_narrowest for smoother in solution.backfitter.local}
    short = []
    for smooth in smooths:
        block = design.blocks[smooth.label][-1]
        at = block.coefficients
        if isinstance(block, PenalisedBlock):
            capacity = float(at.stop - at.start)
            full = np.vdot(operator[at], moments.expected[at]) > _FULL * capacity and capacity > 8
        else:
            capacity, full = smooth.plan.basis.size / 3, narrowest[block]
        needed = _functions_needed(smooth, sample, scores) if block.spec.df is None else 0
        steps = min(int(np.ceil(np.log2(max(needed / capacity, 1)))), 4 // len(smooth.keys))
        if smooth.plan.at_limit:  # a window at its narrowest costs little unless it leaves a pattern
            full = full and (isinstance(block, PenalisedBlock) or block.spec.df is not None or needed > 0)
        elif len(smooth.keys) > 1 and growth[smooth.term] >= 2:  # large surfaces are too dear to try on suspicion
            steps = 0
        if steps or full:
            short.append((smooth, max(steps, 1)))
    return short


def _functions_needed(smooth: Smooth, sample: Sample, scores: Array) -> float:
    """How many functions it would take to follow the finest pattern left along the smooth's variables."""
    keys = [key for key in smooth.keys if len(sample.distinct(key)) > 1]
    if (by := smooth.term.by) is not None:
        values = sample.columns[by.text]
        scores = scores * (values if smooth.level is None else values == smooth.level)
    per_axis = int(min(sample.n_rows / 2, _MOST_CELLS * len(keys) ** 2) ** (1 / len(keys)))
    edges = {key: between(sample.breaks(key, max(per_axis, 2) + 1)) for key in keys}
    return finest_pattern(sample.columns, edges, scores) / 2 ** len(keys)
