"""What the user asked to fit, and its reading from data in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gamformula.bases import Source
from gamformula.bases.rows import in_threads
from gamformula.errors import DataError
from gamformula.families import Family, Response
from gamformula.formula import Formula
from gamformula.frame import Factor, Frame, Numeric, Recipe, read_frame
from gamformula.frame.reader import response_of
from gamformula.inference.prediction import as_columns
from gamformula.inference.training import Training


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


@dataclass(frozen=True, eq=False)
class Dataset:
    """Data that have been read and checked. `family` has starting values for any parameters."""

    rows: Source
    recipe: Recipe
    family: Family
    reading: Reading


@dataclass(frozen=True, eq=False)
class Specification:
    """The arguments of `gam()` that bear on reading the data."""

    formula: Formula
    numeric: set[str]  # the variables that must be numbers
    random: set[str]  # and those that may be the factors of random effects
    family: Family
    weights: Any
    offset: Any
    missing: str
    context: Mapping[str, Any] | None

    def read(self, data: Any) -> Dataset:
        frame, response = self.checked(data)
        columns = as_columns(frame.variables)
        variables = dict(zip(columns, in_threads(own, columns.values(), frame.n_rows), strict=True))
        training = Training(variables, response, own(frame.offset), frame.index, frame.used)
        family = self.family.initialised(response.y, response.weights)
        return Dataset(training.rows(), frame.recipe, family, self.reading(frame, response, training))

    def reading(self, frame: Frame, response: Response, training: Training | None) -> Reading:
        name, notes = response_of(self.formula).text, (*frame.notes, *response.notes)
        counts = frame.n_missing, frame.missing, frame.n_zero_weight
        return Reading(name, *counts, self.weights is not None, notes, response.event, training)

    def checked(self, data: Any, states: Mapping[str, Any] | None = None) -> tuple[Frame, Response]:
        """The rows to fit. Those without trials are absent, like those of zero weight."""
        counted = self._frame(data, self.weights, states)
        response = self.response(counted.response, counted.weights)
        if response.trials is None or response.trials.all():
            return counted, response
        if not response.trials.any():
            raise DataError(f"No rows are left: {self.formula.response} has no trials in any row.")
        kept = np.zeros(counted.n_rows)
        kept[slice(None) if counted.used is None else counted.used] = (response.trials > 0) * (
            1 if counted.weights is None else counted.weights
        )
        frame = self._frame(data, kept, states)
        n_zero_weight = frame.n_zero_weight - counted.n_missing
        frame = replace(frame, missing=counted.missing, n_missing=counted.n_missing, n_zero_weight=n_zero_weight)
        return frame, self.response(frame.response, frame.weights)

    def response(self, values: Numeric | Factor, weights: Any) -> Response:
        name = response_of(self.formula).text
        if isinstance(values, Factor):
            return self.family.prepare(values.codes, own(weights), name, values.levels)
        return self.family.prepare(values.values.copy(), own(weights), name)

    def _frame(self, data: Any, weights: Any, states: Mapping[str, Any] | None) -> Frame:
        options: dict[str, Any] = {"offset": self.offset, "missing": self.missing, "context": self.context}
        return read_frame(
            self.formula, data, weights=weights, numeric=self.numeric, open_levels=self.random, states=states, **options
        )


def own(values: Any) -> Any:
    """Results must not change when the caller's data do."""
    return None if values is None else values.copy()
