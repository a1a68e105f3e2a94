"""Join a formula to its data and its family."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gamformula import formula as language
from gamformula.dialects import Dialect
from gamformula.errors import DataError
from gamformula.families import Family, Response
from gamformula.fitting import Problem
from gamformula.formula import Formula, Signature, SmoothTerm
from gamformula.frame import Factor, Frame, code_terms, column_names, read_frame
from gamformula.inference.prediction import as_columns
from gamformula.inference.training import Training
from gamformula.smoothers import SMOOTHERS


@dataclass(frozen=True)
class Reading:
    """What became of the rows given."""

    response: str
    n_missing: int
    missing: dict[str, int]
    n_zero_weight: int
    weighted: bool
    notes: tuple[str, ...]
    event: str | None
    training: Training | None  # the rows themselves, if they are in memory


def parse(formula: str, columns: list[str] | None = None, context: Mapping[str, Any] | None = None) -> Formula:
    """Parse a formula into frozen term objects, without data.

    With `columns`, names are checked and `.` is expanded. `context` is as in `gam`.
    """
    return language.parse(formula, _signatures(), columns, context)


def read_model(
    text: str | Formula,
    data: Any,
    family: Family,
    weights: Any,
    offset: Any,
    missing: str,
    dialect: Dialect,
    context: Mapping[str, Any] | None,
) -> tuple[Problem, Reading]:
    reserved = [name for name in (weights, offset) if isinstance(name, str)]
    text = str(text) if isinstance(text, Formula) else text
    formula = language.parse(text, _signatures(), column_names(data), context, reserved)
    numeric, random = _roles(formula)

    def read(weights: Any) -> tuple[Frame, Response]:
        options = {"offset": offset, "missing": missing, "context": context, "numeric": numeric, "open_levels": random}
        frame = read_frame(formula, data, weights=weights, **options)
        values, name = frame.response, str(formula.response and formula.response.text)
        if isinstance(values, Factor):
            return frame, family.prepare(values.codes, _own(frame.weights), name, values.levels)
        return frame, family.prepare(values.values.copy(), _own(frame.weights), name)

    frame, response = read(weights)
    if response.trials is not None and not response.trials.all():  # such rows are absent, like those of zero weight
        if not response.trials.any():
            raise DataError(f"No rows are left: {formula.response} has no trials in any row.")
        counted, kept = frame, np.zeros(frame.n_rows)
        kept[slice(None) if frame.used is None else frame.used] = (response.trials > 0) * (
            1 if frame.weights is None else frame.weights
        )
        frame, response = read(kept)
        frame = replace(
            frame,
            missing=counted.missing,
            n_missing=counted.n_missing,
            n_zero_weight=frame.n_zero_weight - counted.n_missing,
        )
    variables = {key: _own(values) for key, values in as_columns(frame.variables).items()}
    training = Training(variables, response, _own(frame.offset), frame.index, frame.used)
    family = family.initialised(response.y, response.weights)
    problem = Problem(formula, code_terms(formula, frame.recipe), {}, dialect, family, frame.recipe, training.rows())
    name, notes = str(formula.response and formula.response.text), (*frame.notes, *response.notes)
    counts = frame.n_missing, frame.missing, frame.n_zero_weight
    return problem, Reading(name, *counts, weights is not None, notes, response.event, training)


def _own(values: Any) -> Any:
    """Results must not change when the caller's data do."""
    return None if values is None else values.copy()


def _signatures() -> dict[str, Signature]:
    return {name: smoother.signature for name, smoother in SMOOTHERS.items()}


def _roles(formula: Formula) -> tuple[set[str], set[str]]:
    """The variables that must be numbers, and those that may be the factors of random effects."""
    numeric: set[str] = set()
    random: set[str] = set()
    for term in formula:
        if isinstance(term, SmoothTerm):
            for variable, may_be_factor in zip(
                term.variables, SMOOTHERS[term.function].takes_factors(term), strict=True
            ):
                (random if may_be_factor else numeric).add(variable.text)
    return numeric, random
