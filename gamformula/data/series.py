"""Each row's series and time, for correlated errors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.data.columns.conversion import numeric_vector
from gamformula.data.columns.levels import as_factor, label
from gamformula.data.columns.times import restore_times
from gamformula.data.columns.vectors import Vector
from gamformula.data.functions.evaluation import Evaluator
from gamformula.data.spacing import Clock, Spacing, TimeStep
from gamformula.errors import DataError
from gamformula.formula.correlation import Correlation


@dataclass(frozen=True, eq=False)
class Series:
    """Some rows as they were given. `codes` number the series as they first appear, with -1 where a group is missing.

    `times` are the variable's own values, with a `clock` if those are dates or durations, or else positions from 1.
    """

    codes: Array
    times: Array
    clock: Clock | None
    groups: Sequence[Vector]

    @classmethod
    def read(cls, correlation: Correlation, evaluator: Evaluator) -> Series:
        groups = [as_factor(evaluator.evaluate(each.node), each.text) for each in correlation.groups]
        codes = crossed_codes([each.values for each in groups], len(evaluator.table.index))
        if (time := correlation.time) is None:
            return cls(codes, pd.Series(codes).groupby(codes).cumcount().to_numpy() + 1.0, None, groups)
        vector = numeric_vector(evaluator.evaluate(time.node), time.text)
        if vector.values.ndim > 1:
            raise DataError(f"{time} is a matrix, but the time of a correlation is one column.")
        return cls(codes, vector.values, Clock(vector.type, vector.zone) if vector.is_time else None, groups)

    @property
    def placed(self) -> Array:
        """The positions of the rows that have a series and a time."""
        return np.flatnonzero((self.codes >= 0) & np.isfinite(self.times))

    def labels(self, rows: Array) -> list[tuple[str, ...]]:
        return [tuple(each.levels[each.values[row]] for each in self.groups) for row in rows]


def crossed_codes(factors: Sequence[Array], n_rows: int) -> Array:
    """Number the combinations of some factors' codes as they first appear, with -1 where any is missing."""
    known = np.ones(n_rows, bool)
    for factor in factors:
        known &= factor >= 0
    codes = np.where(known, 0, -1)
    for factor in factors:
        codes[known] = pd.factorize(codes[known] * (int(factor.max(initial=0)) + 1) + factor[known])[0]
    return codes


def spacing_of(codes: Array, times: Array, clock: Clock) -> Spacing:
    """For rows whose series are together and in order."""
    follows = codes[1:] == codes[:-1]
    return Spacing.of(times[:-1][follows], times[1:][follows], clock)


def time_unit(clock: Clock | None, step: TimeStep | None) -> str | None:
    return None if clock is None else str(step or "1 day")


def read_series(correlation: Correlation, evaluator: Evaluator, used: Array | None) -> tuple[Array, Array, str | None]:
    """The series and the time of the rows used, and for dates or durations the unit of that time."""
    series = Series.read(correlation, evaluator)
    codes, times, clock = series.codes, series.times, series.clock
    step = None
    if correlation.time is not None:
        ordered = series.placed
        ordered = ordered[np.lexsort((times[ordered], codes[ordered]))]
        kept = ordered if used is None else ordered[used[ordered]]
        if (fault := first_fault(codes[kept], times[kept], counts_steps(correlation, clock))) is not None:
            raise fault.error(correlation, clock, lambda code: series.labels(np.flatnonzero(codes == code)[:1])[0])
        if clock is not None and not correlation.continuous:
            step = spacing_of(codes[ordered], times[ordered], clock).step(correlation.time.text)
            times = step.count(times, clock)
    rows = slice(None) if used is None else used
    return codes[rows], times[rows].copy(), time_unit(clock, step)


def counts_steps(correlation: Correlation, clock: Clock | None) -> bool:
    """Whether the user's own numbers count the steps, and so must be whole."""
    return clock is None and not correlation.continuous


@dataclass(frozen=True)
class TimeFault:
    kind: str  # "fraction", "tie" or "order"
    code: int
    time: float

    def error(
        self, correlation: Correlation, clock: Clock | None, labels_of: Callable[[int], tuple[str, ...]]
    ) -> DataError:
        shown = self.time if clock is None else restore_times(np.array([self.time]), clock.type, clock.zone)[0]
        at = f"{correlation.time} = {label(shown)}"
        series = name_series(correlation, labels_of(self.code))
        if self.kind == "fraction":
            return DataError(
                f"The times must be whole numbers, but a row has {at}. Use corCAR1, which takes any times."
            )
        if self.kind == "order":
            return unordered(correlation, f"{series} goes back in time at {at}")
        return DataError(
            f"There is more than one row at {at} in {series}. Times must differ within a series: "
            "name the groups that tell these rows apart, as in form=~time|id, or combine the rows."
        )


def first_fault(codes: Array, times: Array, must_be_whole: bool) -> TimeFault | None:
    """In rows whose series are together."""
    gaps = np.where(codes[1:] == codes[:-1], np.diff(times), 1)
    faults = {"tie": np.append(False, gaps == 0), "order": np.append(False, gaps < 0)}
    if must_be_whole:
        faults["fraction"] = times != np.round(times)
    for kind, rows in faults.items():
        if rows.any():
            return TimeFault(kind, int(codes[rows.argmax()]), float(times[rows.argmax()]))
    return None


def name_series(correlation: Correlation, labels: tuple[str, ...]) -> str:
    levels = ", ".join(f"{group} = {level}" for group, level in zip(correlation.groups, labels, strict=True))
    return f"the series {levels}" if levels else "the series"


def unordered(correlation: Correlation, finding: str) -> DataError:
    columns = [name for each in (*correlation.groups, correlation.time) if each for name in sorted(each.columns)]
    return DataError(
        f"On a Dask frame the rows of each series must be together and in order, but {finding}. "
        f"Sort them, as in data.sort_values({columns!r}).persist(), or call data.compute()."
    )
