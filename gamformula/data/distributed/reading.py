"""Read a Dask frame for a fit: the in-memory reader decides on a few rows, and one pass supplies the counts."""

from dataclasses import replace
from typing import Any

import numpy as np

from gamformula.data import Factor
from gamformula.data.columns.tables import read_table
from gamformula.data.distributed.checks import only_columns, require_names
from gamformula.data.distributed.counting import RowCounts, check_and_count
from gamformula.data.distributed.learning import learn
from gamformula.data.distributed.partition import PartitionReader, SelectionReader
from gamformula.data.distributed.series import DistributedSeries
from gamformula.data.distributed.source import Partitions, View
from gamformula.data.model_data import ModelData, Y, checked_rows, selection_of
from gamformula.data.reader import called_functions, check_policy, count_missing
from gamformula.data.screening import Screening
from gamformula.data.selection import Selection
from gamformula.families import Family, Response
from gamformula.notes import Note
from gamformula.rows import Source
from gamformula.spec import ModelSpec

_QUANTILES = 4096  # of the response, which stand in for it when a family guesses its parameters


def read_partitions(spec: ModelSpec, data: Any) -> ModelData:
    reader = _first_reader(spec, data)
    data = only_columns(data, reader.names)
    parts = data.to_delayed()
    learned = learn(SelectionReader(reader.spec, Selection()), parts, data._meta)
    selection = replace(reader.selection, states=learned.states)
    blank = reader = replace(reader, selection=selection, column_types=learned.column_types)
    series = None if spec.correlation is None else DistributedSeries(spec.correlation, reader, parts)
    reader = learn(reader, parts, data._meta)
    given = counts = check_and_count(reader, parts)
    missing, missing_notes = _account_for_missing(given, reader)
    if 0 < given.n_without_trials < given.n_complete:  # they are absent, so nothing may be learned from them
        reader = learn(replace(blank, earlier=reader), parts, data._meta)
        counts = check_and_count(reader, parts)
    frame, response = checked_rows(reader.spec, counts.representatives, selection, reader.states)
    levels = frame.response.levels if isinstance(frame.response, Factor) else None
    reader = replace(reader, kinds=frame.recipe.kinds, response_levels=levels)
    if counts.is_unchecked:
        counts = check_and_count(reader, parts)
    rows: Source = Partitions(
        series.parts if series else parts, View(reader.rows, counts.n_complete), counts.n_complete
    )
    rows = series.checked(rows) if series else rows
    counted = {note.subject: note for note in missing_notes}
    frame = replace(
        frame,
        missing=missing,
        n_missing=given.n_weighted - given.n_complete,
        n_zero_weight=given.n_given - given.n_outside - given.n_weighted + given.n_without_trials,
        n_outside_subset=given.n_outside,
        index=frame.index[:0],
        used=None,
        notes=tuple(({note.subject: note for note in frame.notes} | counted).values()),
    )
    family = _initialised(spec.family, response, rows)
    model_data = ModelData.of(spec, frame, replace(response, notes=counts.notes), rows, family)
    return replace(model_data, time_unit=series.unit if series else None)


def _first_reader(spec: ModelSpec, data: Any) -> PartitionReader:
    """Check what needs no rows, and keep of the context only what workers need."""
    check_policy(spec.missing)
    require_names(weights=spec.weights, offset=spec.offset, subset=spec.subset)
    reader = PartitionReader(spec, selection_of(spec))
    read_table(data._meta, reader.names)
    functions = called_functions([*reader.expressions, *reader.selection.expressions], spec.context)
    return replace(reader, spec=replace(spec, context=functions))


def _account_for_missing(counts: RowCounts, reader: PartitionReader) -> tuple[dict[str, int], list[Note]]:
    by_column = {name: counts.missing[name] for name in reader.names if name in counts.missing}
    any_used = np.array([counts.n_complete > 0]) if counts.n_weighted else None
    notes: list[Note] = []
    return count_missing(Screening(any_used, by_column, dict(counts.excluded)), reader.spec.missing, notes), notes


def _initialised(family: Family, few: Response, rows: Source) -> Family:
    if family.initialised(few.y, few.weights) == family:  # it has nothing to guess
        return family
    y = rows.summaries([Y])[0].quantiles((np.arange(_QUANTILES) + 0.5) / _QUANTILES)
    return family.initialised(y, np.ones(_QUANTILES))
