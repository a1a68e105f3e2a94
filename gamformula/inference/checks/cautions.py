"""What a fit should warn about, beyond its design."""

from collections.abc import Mapping
from itertools import compress

import numpy as np

from gamformula.design import Term
from gamformula.inference.checks.separation import Separation
from gamformula.inference.model import FittedModel
from gamformula.notes import Note, some_of
from gamformula.solver.residuals import ResidualSums
from gamformula.solver.solution import Solution
from gamformula.spec import ROBUST

_STRONG_DISPERSION = 2.0  # standard errors are then too small by a factor of 1.4
_CONTRADICTED = 30  # a chi-squared that a true shape, which removes a few df, all but never reaches
_BEYOND_CHANCE = 6  # standard deviations of the ratio, which is then high not just because the rows are few


def cautions(model: FittedModel, solution: Solution, separation: Separation, twins: Mapping[str, str]) -> list[Note]:
    if solution.residuals.response.low == solution.residuals.response.high:
        return [Note("constant_response", name=model.response)]
    notes = list(separation.notes)
    if model.df_resid < 1 and not model.family.known_scale:
        notes.append(Note("saturated"))
    for label, smooth in solution.smooths.items():
        if smooth.has_shape and _deviance_of_shape(smooth.term, solution) > _CONTRADICTED * model.scale:
            notes.append(Note("shape_contradicted", term=label))
    if model.undetermined is not None:
        notes.append(Note("lone_cluster", names=some_of([*compress(model.names, model.rests_on_one_cluster)], 3)))
    for label, twin in twins.items():
        if twins.get(twin) != label:
            notes.append(Note("copied_smooth", term=label, other=twin))
        elif label < twin:
            notes.append(Note("copied_smooths", term=label, other=twin))
    return notes if solution.noise.dispersion else notes + _overdispersion(model, solution.residuals)


def _overdispersion(model: FittedModel, residuals: ResidualSums) -> list[Note]:
    family = model.family
    is_binary = family.is_binomial and residuals.n_proportions == 0
    if family.overdispersed is None or is_binary or model.df_resid < 1 or model.cov_type in ROBUST:
        return []
    ratio = residuals.pearson / model.df_resid
    is_strong = ratio > max(_STRONG_DISPERSION, 1 + _BEYOND_CHANCE * np.sqrt(2 / model.df_resid))
    # The deviance must agree, since one rare event can inflate Pearson's statistic by itself.
    if is_strong and residuals.deviance > model.df_resid:
        remedy = family.overdispersed
        return [Note("overdispersion", name=model.response, ratio=ratio, family=family.name, remedy=remedy)]
    return []


def _deviance_of_shape(term: Term, solution: Solution) -> float:
    """How far the deviance would fall if the term's shape were not imposed: d'X'WXd, for the step d to the free fit."""
    at = term.coefficients
    step = (solution.operator @ solution.working_sums - solution.coefficients)[at]
    return float(step @ solution.information[np.ix_(at, at)] @ step)
