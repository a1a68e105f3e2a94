"""The rows of a model, read and checked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.data.coding import TermCoding, code_terms
from gamformula.data.columns.levels import as_factor
from gamformula.data.columns.tables import read_argument, read_table
from gamformula.data.functions.evaluation import Evaluator
from gamformula.data.inputs import columns_of
from gamformula.data.reader import Frame, read_frame, response_of
from gamformula.data.recipe import Recipe
from gamformula.data.selection import Selection
from gamformula.data.series import read_series
from gamformula.data.survey import Strata, read_design, relative_weights
from gamformula.data.variables import Factor, Numeric, as_columns
from gamformula.errors import DataError, GamError
from gamformula.families import Family, Response
from gamformula.formula import Expression
from gamformula.notes import Note
from gamformula.rows import Rows, Source
from gamformula.rows.source import in_threads
from gamformula.spec import ModelSpec

# The columns of a fit besides its variables. A row's linear predictor is there once a fit has been made.
Y = "~y"
WEIGHTS = "~weights"
TRIALS = "~trials"
OFFSET = "~offset"
SAMPLING_WEIGHTS = "~sampling"  # a survey's, with a mean of 1. WEIGHTS is their product with any others
CLUSTER = "~cluster"  # or a survey's PSU
SERIES = "~series"  # with correlated errors: the code of the row's group, from 0 but not always without gaps
TIME = "~time"  # and its time, which differs within a series. Unless the correlation is continuous, it counts steps
ETA = "~eta"


@dataclass(frozen=True, eq=False)
class ModelData:
    rows: Source  # each variable's numbers or level codes, and the columns above
    recipe: Recipe  # for making the same variables from new data
    codings: Sequence[TermCoding]  # of the parametric terms
    family: Family  # with starting values for any parameters
    response: str
    event: str | None  # the level of a two-level response that is modelled
    weighted: bool
    n_missing: int
    missing: dict[str, int]  # by column
    n_zero_weight: int
    n_outside_subset: int
    notes: tuple[Note, ...]
    index: pd.Index
    used: Array | None  # marks these rows among those given; None for all
    time_unit: str | None = None  # of TIME where that comes from dates or durations, such as "1 month"
    strata: Strata | None = None  # of a survey

    @classmethod
    def of(cls, spec: ModelSpec, frame: Frame, response: Response, rows: Source, family: Family) -> ModelData:
        return cls(
            rows=rows,
            recipe=frame.recipe,
            codings=code_terms(spec.formula, frame.recipe),
            family=family,
            response=response_of(spec.formula).text,
            event=response.event,
            weighted=spec.weights is not None or spec.survey is not None,
            n_missing=frame.n_missing,
            missing=frame.missing,
            n_zero_weight=frame.n_zero_weight,
            n_outside_subset=frame.n_outside_subset,
            notes=(*frame.notes, *response.notes),
            index=frame.index,
            used=frame.used,
        )

    @property
    def in_memory(self) -> bool:
        """False for rows that stay on other machines, for which `index` and `used` mean nothing."""
        return isinstance(self.rows, Rows)

    @property
    def columns(self) -> Mapping[str, Array]:
        assert isinstance(self.rows, Rows)
        return self.rows.columns

    def with_column(self, name: str, values: Array) -> ModelData:
        return replace(self, rows=Rows([], {**self.columns, name: values}, self.rows.n_rows))

    def with_clusters(self, groups: Any, data: Any) -> ModelData:
        """With the cluster of each row, numbered from 0. `groups` is a column of `data`, or has a value per row."""
        if not self.in_memory or data is None:
            raise GamError('cov_type="cluster" needs the data in memory.')
        table = read_table(data, columns_of([], groups))
        codes = as_factor(read_argument(groups, "groups", table).take(self.used), "groups").values
        if n_missing := np.count_nonzero(codes < 0):
            raise DataError(f"groups is missing in {n_missing:,} of the rows used. Fill them in, or drop those rows.")
        return self.with_column(CLUSTER, np.unique(codes, return_inverse=True)[1])


def read_in_memory(spec: ModelSpec, data: Any) -> ModelData:
    frame, response = checked_rows(spec, data, selection_of(spec))
    columns = as_columns(frame.variables)
    variables = dict(zip(columns, in_threads(_own, columns.values(), frame.n_rows), strict=True))
    time_unit = strata = None
    if (correlation := spec.correlation) is not None:
        evaluator = _on_all_rows([response_of(spec.formula), *correlation.variables], spec, data)
        variables[SERIES], variables[TIME], time_unit = read_series(correlation, evaluator, frame.used)
    if (survey := spec.survey) is not None:
        evaluator = _on_all_rows(survey.variables.values(), spec, data)
        variables[CLUSTER], strata = read_design(survey, evaluator, frame.used)
        variables[SAMPLING_WEIGHTS] = relative_weights(survey, evaluator, frame.used)
        response = replace(response, weights=response.weights * variables[SAMPLING_WEIGHTS])
    rows = as_rows(variables, response, frame.offset)
    family = spec.family.initialised(response.y, response.weights)
    return replace(ModelData.of(spec, frame, response, rows, family), time_unit=time_unit, strata=strata)


def _on_all_rows(expressions: Iterable[Expression], spec: ModelSpec, data: Any) -> Evaluator:
    return Selection().evaluator(read_table(data, columns_of(expressions)), spec.context or {})


def selection_of(spec: ModelSpec) -> Selection:
    required = () if spec.correlation is None else spec.correlation.variables
    sampling = None if spec.survey is None else spec.survey.variables["weights"]
    return Selection(spec.weights, spec.subset, required, sampling=sampling)


def as_rows(variables: Mapping[str, Array], response: Response, offset: Array | None) -> Rows:
    others = {Y: response.y, WEIGHTS: response.weights, TRIALS: response.trials, OFFSET: _own(offset)}
    columns = {**variables, **{key: column for key, column in others.items() if column is not None}}
    return Rows([], columns, len(response.y))


def checked_rows(
    spec: ModelSpec, data: Any, selection: Selection, states: Mapping[str, Any] | None = None
) -> tuple[Frame, Response]:
    """The rows to fit. Those without trials are absent, like those of zero weight."""
    counted = _read_frame(spec, data, selection, states)
    response = checked_response(spec, counted.response, counted.weights)
    if response.trials is None or response.trials.all():
        return counted, response
    if not response.trials.any():
        raise DataError(f"No rows are left: {spec.formula.response} has no trials in any row.")
    weights = np.zeros(counted.n_rows)
    complete = slice(None) if counted.used is None else counted.used
    weights[complete] = np.where(response.trials > 0, 1 if counted.weights is None else counted.weights, 0)
    frame = _read_frame(spec, data, replace(selection, weights=weights), states)
    n_zero_weight = frame.n_zero_weight - counted.n_missing
    frame = replace(frame, missing=counted.missing, n_missing=counted.n_missing, n_zero_weight=n_zero_weight)
    return frame, checked_response(spec, frame.response, frame.weights)


def checked_response(spec: ModelSpec, values: Numeric | Factor, weights: Array | None) -> Response:
    name = response_of(spec.formula).text
    if isinstance(values, Factor):
        return spec.family.prepare(values.codes, _own(weights), name, values.levels)
    return spec.family.prepare(values.values.copy(), _own(weights), name)


def _read_frame(spec: ModelSpec, data: Any, selection: Selection, states: Mapping[str, Any] | None) -> Frame:
    return read_frame(
        spec.formula,
        data,
        selection=selection,
        offset=spec.offset,
        missing=spec.missing,
        context=spec.context,
        numeric=spec.numeric,
        open_levels=spec.random,
        states=states,
    )


def _own(values: Any) -> Any:
    """Results must not change when the caller's data do."""
    return None if values is None else values.copy()
