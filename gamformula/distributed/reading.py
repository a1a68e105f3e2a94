"""Read a Dask frame for a fit: the in-memory reader decides on witnesses, and a census supplies the counts."""

from dataclasses import replace
from typing import Any

import numpy as np

from gamformula.bases import Source
from gamformula.distributed.census import Census, take_census
from gamformula.distributed.columns import only_columns, require_names
from gamformula.distributed.learning import learn
from gamformula.distributed.reader import Reader
from gamformula.distributed.remarks import subject
from gamformula.distributed.source import Partitions, View
from gamformula.engine.passes import Y
from gamformula.families import Family, Response
from gamformula.frame import Factor
from gamformula.frame.reader import called_functions, check_policy, count_missing
from gamformula.frame.screening import Screening
from gamformula.frame.tables import read_table
from gamformula.pipeline.specification import Dataset, Specification

_QUANTILES = 4096  # of the response, which stand in for it when a family guesses its parameters


def read_partitions(specification: Specification, data: Any) -> Dataset:
    reader = _first_reader(specification, data)
    data = only_columns(data, reader.names)
    parts = data.to_delayed()
    blank, reader = reader, learn(reader, parts, data._meta)
    given = census = take_census(reader, parts)
    missing, missing_notes = _account_for_missing(given, reader)
    if 0 < given.n_without_trials < given.n_complete:  # they are absent, so nothing may be learned from them
        reader = learn(replace(blank, earlier=reader), parts, data._meta)
        census = take_census(reader, parts)
    frame, response = reader.specification.checked(census.witnesses, reader.states)
    levels = frame.response.levels if isinstance(frame.response, Factor) else None
    reader = replace(reader, kinds=frame.recipe.kinds, response_levels=levels)
    if census.is_unchecked:
        census = take_census(reader, parts)
    rows = Partitions(parts, View(reader.rows, census.n_complete), census.n_complete)
    counted = {subject(note): note for note in missing_notes}
    frame = replace(
        frame,
        missing=missing,
        n_missing=given.n_weighted - given.n_complete,
        n_zero_weight=given.n_given - given.n_weighted + given.n_without_trials,
        notes=tuple(({subject(note): note for note in frame.notes} | counted).values()),
    )
    reading = specification.reading(frame, replace(response, notes=census.notes), None)
    return Dataset(rows, frame.recipe, _initialised(specification.family, response, rows), reading)


def _first_reader(specification: Specification, data: Any) -> Reader:
    """Check what needs no rows, and keep of the context only what workers need."""
    check_policy(specification.missing)
    require_names(weights=specification.weights, offset=specification.offset)
    reader = Reader(specification)
    read_table(data._meta, reader.names)
    return Reader(replace(specification, context=called_functions(reader.expressions, specification.context)))


def _account_for_missing(census: Census, reader: Reader) -> tuple[dict[str, int], list[str]]:
    by_column = {name: census.missing[name] for name in reader.names if name in census.missing}
    any_used = np.array([census.n_complete > 0]) if census.n_weighted else None
    notes: list[str] = []
    return count_missing(
        Screening(any_used, by_column, dict(census.excluded)), reader.specification.missing, notes
    ), notes


def _initialised(family: Family, witnessed: Response, rows: Source) -> Family:
    if family.initialised(witnessed.y, witnessed.weights) == family:  # it has nothing to guess
        return family
    y = rows.marginals([Y])[0].quantiles((np.arange(_QUANTILES) + 0.5) / _QUANTILES)
    return family.initialised(y, np.ones(_QUANTILES))
