"""The step of a regular series of dates or durations, for correlations that count time in steps."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.data.columns.times import restore_times
from gamformula.errors import DataError

# Coarsest first. Months and local days differ in length, so a series can be regular in them and not in microseconds.
_UNITS = ("month", "day", "microsecond")


@dataclass(frozen=True)
class Clock:
    """How to read a column of days: as a "date" in a time `zone`, or as a "duration"."""

    type: str
    zone: str | None

    def ticks(self, days: Array, unit: str) -> Array:
        if unit == "microsecond":
            return restore_times(days, "duration", None).to_numpy().astype(np.int64)
        return (
            self._local(days).to_numpy().astype("datetime64[M]" if unit == "month" else "datetime64[D]").view(np.int64)
        )

    def units_between(self, earlier: Array, later: Array) -> tuple[str, ...]:
        """The units in which every pair of times is a whole number apart."""
        first, second = self._local(earlier), self._local(later)
        if not (first - first.normalize() == second - second.normalize()).all():
            return _UNITS[2:]
        # The end of a short month stands for the days that it lacks.
        same_day = (first.day == second.day) | np.where(first.day < second.day, first.is_month_end, second.is_month_end)
        return _UNITS if self.type == "date" and same_day.all() else _UNITS[1:]

    def _local(self, days: Array) -> pd.DatetimeIndex:
        return restore_times(days, "date", self.zone).tz_localize(None)


@dataclass(frozen=True)
class Spacing:
    """For each unit that fits, the gaps' greatest common divisor and the smallest gap. Both are 0 without gaps."""

    gaps: dict[str, tuple[int, int]]

    @classmethod
    def of(cls, earlier: Array, later: Array, clock: Clock) -> Spacing:
        """From the pairs of consecutive times within series."""
        earlier, later = earlier[earlier != later], later[earlier != later]
        gaps = {}
        for unit in clock.units_between(earlier, later):
            sizes = np.abs(clock.ticks(later, unit) - clock.ticks(earlier, unit))
            if sizes.all():  # when the clocks go back, a local time comes twice
                gaps[unit] = (int(np.gcd.reduce(sizes)), int(sizes.min())) if len(sizes) else (0, 0)
        return cls(gaps)

    def __add__(self, other: Spacing) -> Spacing:
        gaps = {}
        for unit in self.gaps.keys() & other.gaps.keys():
            divisors, smallest = zip(self.gaps[unit], other.gaps[unit], strict=True)
            gaps[unit] = math.gcd(*divisors), min(filter(None, smallest), default=0)
        return Spacing(gaps)

    def step(self, name: str) -> TimeStep:
        """The smallest gap, of which every other must be a multiple."""
        unit = next((unit for unit in _UNITS if unit in self.gaps), None)
        if unit is None or len(set(self.gaps[unit])) > 1:
            raise DataError(
                f"{name} is not evenly spaced, so it has no step for the correlation to count. "
                "Use corCAR1, which takes any times, or number the steps in a column of whole numbers."
            )
        return TimeStep(unit, self.gaps[unit][0] or 1)


@dataclass(frozen=True)
class TimeStep:
    unit: str
    size: int

    def count(self, days: Array, clock: Clock) -> Array:
        """Whole numbers whose differences within a series are steps."""
        steps = np.full(len(days), np.nan)
        known = np.isfinite(days)
        steps[known] = clock.ticks(days[known], self.unit) // self.size
        return steps

    def __str__(self) -> str:
        size, unit = self.size, self.unit
        for larger, ratio in (("second", 10**6), ("minute", 60), ("hour", 60)) if unit == "microsecond" else ():
            if size % ratio:
                break
            size, unit = size // ratio, larger
        return f"{size:,} {unit}{'s' * (size > 1)}"
