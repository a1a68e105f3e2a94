"""Each row's series and time on a Dask frame, where a series may run on from one partition into the next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any

import dask
import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.data.distributed.partition import PartitionReader
from gamformula.data.functions.evaluation import Evaluator
from gamformula.data.model_data import SERIES, TIME
from gamformula.data.series import (
    Series,
    TimeFault,
    counts_steps,
    first_fault,
    name_series,
    spacing_of,
    time_unit,
    unordered,
)
from gamformula.data.spacing import Clock, Spacing, TimeStep
from gamformula.errors import FormulaError
from gamformula.formula.correlation import Correlation
from gamformula.formula.terms import Transform, walk
from gamformula.rows import Chunk, Source


@dataclass(frozen=True, eq=False)
class Runs:
    """A partition's stretches of rows with the same groups."""

    labels: list[tuple[str, ...]]
    last_length: int
    end_codes: Array  # of the first and last rows that have a time, numbered within the partition
    end_times: Array
    clock: Clock | None
    spacing: Spacing | None


@dataclass(frozen=True)
class Start:
    """What a partition takes over from those before it."""

    sums: dict[str, float]  # by the text of each cumsum()
    code: int = 0  # of its first series
    rows: int = 0  # that this series already has


class DistributedSeries:
    """`parts` are the partitions with the columns SERIES and TIME, the latter in the data's own units."""

    def __init__(self, correlation: Correlation, reader: PartitionReader, parts: Sequence[Any]) -> None:
        self._correlation = correlation
        starts = _running_sums(correlation, reader, parts)
        runs = dask.compute(*_each(partial(_runs, correlation, reader), parts, starts))
        starts = self._number(runs, starts)
        self._clock = clock = next((each.clock for each in runs if each.clock), None)
        self._step = None if clock is None or correlation.continuous else self._common_step(runs, starts, clock)
        self.unit = time_unit(clock, self._step)
        self.parts = _each(partial(_with_series, correlation, reader), parts, starts)

    def checked(self, rows: Source) -> Source:
        """The rows of the fit, once their times are found to rise, with those times in steps where they count steps."""
        correlation, clock, step = self._correlation, self._clock, self._step
        if correlation.time is None:
            return rows
        must_be_whole = counts_steps(correlation, clock)
        (ends,) = rows.total(lambda chunk: [Ends.of(chunk.columns[SERIES], chunk.columns[TIME], must_be_whole)])
        if ends.fault is not None:
            raise ends.fault.error(correlation, clock, self._labels.__getitem__)
        return rows if clock is None or step is None else rows.with_column(TIME, partial(_in_steps, step, clock))

    def _number(self, runs: Sequence[Runs], starts: list[Start]) -> list[Start]:
        self._labels: list[tuple[str, ...]] = []
        numbered = []
        length = 0
        for each, start in zip(runs, starts, strict=True):
            continues = bool(each.labels) and each.labels[:1] == self._labels[-1:]
            numbered.append(replace(start, code=len(self._labels) - continues, rows=length if continues else 0))
            if each.labels:
                length = each.last_length + (numbered[-1].rows if len(each.labels) == 1 else 0)
            self._labels += each.labels[continues:]
        seen = set()
        for labels in self._labels:
            if labels in seen:
                raise unordered(self._correlation, f"{name_series(self._correlation, labels)} is in several places")
            seen.add(labels)
        return numbered

    def _common_step(self, runs: Sequence[Runs], starts: list[Start], clock: Clock) -> TimeStep:
        # The two ends of one partition are not neighbours, but their gap is a multiple of the step all the same.
        codes = np.concatenate([each.end_codes + start.code for each, start in zip(runs, starts, strict=True)])
        between = spacing_of(codes, np.concatenate([each.end_times for each in runs]), clock)
        return sum((each.spacing for each in runs if each.spacing), between).step(str(self._correlation.time))


@dataclass(frozen=True, eq=False)
class Ends:
    """The first and last of some consecutive rows, and the first fault among them. They add in the rows' order."""

    codes: Array
    times: Array
    fault: TimeFault | None

    @classmethod
    def of(cls, codes: Array, times: Array, must_be_whole: bool) -> Ends:
        return cls(codes[[0, -1]], times[[0, -1]], first_fault(codes, times, must_be_whole))

    def __add__(self, other: Ends) -> Ends:
        codes, times = np.append(self.codes, other.codes), np.append(self.times, other.times)
        fault = self.fault or first_fault(codes[1:3], times[1:3], must_be_whole=False) or other.fault
        return Ends(codes[[0, -1]], times[[0, -1]], fault)


def _each(function: Any, *arguments: Sequence[Any]) -> list[Any]:
    task = dask.delayed(function, pure=False)
    return [task(*each) for each in zip(*arguments, strict=True)]


def _running_sums(correlation: Correlation, reader: PartitionReader, parts: Sequence[Any]) -> list[Start]:
    calls = [call for each in correlation.variables for call in _cumsums(each.node)]
    if not calls:
        return [Start({})] * len(parts)
    if nested := [call for call in calls if len(_cumsums(call)) > 1]:
        raise FormulaError(f"{nested[0].text} cannot be computed on a Dask frame. Compute it as a column first.")

    def totals(partition: pd.DataFrame) -> Array:
        evaluator = _evaluator(reader, partition, Start({}))
        return np.array([evaluator.evaluate(call).values[-1] if len(partition) else 0.0 for call in calls])

    before = accumulate(dask.compute(*_each(totals, parts[:-1])), initial=np.zeros(len(calls)))
    return [Start({call.text: float(total) for call, total in zip(calls, sums, strict=True)}) for sums in before]


def _cumsums(root: Any) -> list[Transform]:
    return [node for node in walk(root) if isinstance(node, Transform) and node.function == "cumsum"]


def _evaluator(reader: PartitionReader, partition: pd.DataFrame, start: Start) -> Evaluator:
    evaluator = reader.selection.evaluator(reader.table(partition), reader.functions)
    evaluator.memory.states |= start.sums
    return evaluator


def _runs(correlation: Correlation, reader: PartitionReader, partition: pd.DataFrame, start: Start) -> Runs:
    if not len(partition):
        return Runs([], 0, np.zeros(0, int), np.zeros(0), None, None)
    series = Series.read(correlation, _evaluator(reader, partition, start))
    known = np.flatnonzero(series.codes >= 0)
    firsts = np.flatnonzero(np.diff(series.codes[known], prepend=-1))
    codes, times = series.codes[series.placed], series.times[series.placed]
    ends = [0, -1] if len(codes) else []
    spacing = None if series.clock is None or correlation.continuous else spacing_of(codes, times, series.clock)
    last_length = len(known) - int(firsts.max(initial=0))
    return Runs(series.labels(known[firsts]), last_length, codes[ends], times[ends], series.clock, spacing)


def _with_series(
    correlation: Correlation, reader: PartitionReader, partition: pd.DataFrame, start: Start
) -> pd.DataFrame:
    if not len(partition):
        return partition.assign(**{SERIES: 0, TIME: 0.0})
    series = Series.read(correlation, _evaluator(reader, partition, start))
    earlier = start.rows * (series.codes == 0) if correlation.time is None else 0
    return partition.assign(**{SERIES: series.codes + start.code, TIME: series.times + earlier})


def _in_steps(step: TimeStep, clock: Clock, chunk: Chunk) -> Array:
    return step.count(chunk.columns[TIME], clock)
