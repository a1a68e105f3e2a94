"""A variable's distribution over some partitions, in a bounded size, which merges with `+`.

A QuantileSummary ranks values among the rows and among the distinct values. Rows add over partitions, but distinct
values do not, since several partitions may hold one. So count *copies*, one for each partition that has a value, which
do add. Then distinct values = copies / (copies per value), with that ratio taken from a sample of the values.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.rows import QuantileSummary
from gamformula.rows.quantiles import TAIL_SHARE, with_gaps

_SAMPLED = 131_072  # distinct values; up to this many, the result is exact
_STEPS = 16_384  # of a staircase, by rows and by copies: four times a summary's, since each merge adds error
_TAIL_STEPS = 2048  # more, spaced geometrically, so that the most extreme values are all kept
_NEIGHBOURS = 64  # sampled values on each side, over which the copies per value are averaged
_ANY_HASH = np.iinfo(np.uint64).max
ROWS, COPIES = 0, 1


@dataclass(frozen=True, eq=False)
class HashSample:
    """Every distinct value whose hash is at most `limit`. All partitions pick the same ones, so counts are exact."""

    values: Array  # increasing
    counts: Array  # (2, values): rows and copies
    limit: np.uint64

    @classmethod
    def of(cls, values: Array, counts: Array, limit: np.uint64) -> HashSample:
        hashes = pd.util.hash_array(values + 0.0)  # the sum turns -0.0 into 0.0
        if len(values) > _SAMPLED:
            limit = min(limit, np.partition(hashes, _SAMPLED - 1)[_SAMPLED - 1])
        kept = np.flatnonzero(hashes <= limit)
        return cls(values[kept], counts[:, kept], limit)

    def __add__(self, other: HashSample) -> HashSample:
        values = np.union1d(self.values, other.values)
        counts = np.zeros((2, len(values)), np.int64)
        for each in (self, other):
            counts[:, values.searchsorted(each.values)] += each.counts
        return HashSample.of(values, counts, min(self.limit, other.limit))

    def copies_per_value(self, points: Array) -> Array:
        places = self.values.searchsorted(points)
        running = np.append(0, self.counts[COPIES].cumsum())
        low = np.maximum(places - _NEIGHBOURS, 0)
        high = np.minimum(places + _NEIGHBOURS, len(self.values))
        return (running[high] - running[low]) / (high - low)


@dataclass(frozen=True, eq=False)
class Staircase:
    """Cumulative counts at some data values, and linear between them. Having both sides keeps a tie's jump sharp."""

    values: Array  # increasing
    below: Array  # (2, values): the rows and copies below each
    through: Array  # the same, at or below

    def __add__(self, other: Staircase) -> Staircase:
        values = np.union1d(self.values, other.values)
        below, through = np.add(self._at(values), other._at(values))
        return Staircase(values, below, through).thinned()

    def thinned(self) -> Staircase:
        """Keep an even spread by each measure, which takes in every large tie, both tails and the gaps."""
        if len(self.values) <= _STEPS:
            return self
        places = [np.array([0, len(self.values) - 1])]
        for counts in self.through:
            tail = np.geomspace(1, counts[-1] * TAIL_SHARE, _TAIL_STEPS).round()
            targets = np.concatenate([np.linspace(1, counts[-1], _STEPS), tail, counts[-1] - tail])
            places.append(counts.searchsorted(targets))
        kept = with_gaps(self.values, np.concatenate(places).clip(max=len(self.values) - 1))
        return Staircase(self.values[kept], self.below[:, kept], self.through[:, kept])

    def _at(self, points: Array) -> tuple[Array, Array]:
        """The counts below and through each of `points`, which include all of `values`."""
        after = self.values.searchsorted(points, side="right")
        left, right = np.maximum(after - 1, 0), np.minimum(after, len(self.values) - 1)
        width = self.values[right] - self.values[left]
        share = np.divide(points - self.values[left], width, out=np.zeros(len(points)), where=width > 0)
        through = self.through[:, left] + share * (self.below[:, right] - self.through[:, left])
        through[:, after == 0] = 0  # before the first value
        below = through.copy()
        below[:, points.searchsorted(self.values)] = self.below
        return below, through


@dataclass(frozen=True, eq=False)
class Sketch:
    sample: HashSample
    staircase: Staircase

    @classmethod
    def of(cls, column: Array) -> Sketch:
        values, rows = np.unique(column, return_counts=True)
        counts = np.stack([rows, np.ones_like(rows)])
        through = counts.cumsum(axis=1)
        staircase = Staircase(values, through - counts, through).thinned()
        return cls(HashSample.of(values, counts, np.uint64(_ANY_HASH)), staircase)

    def __add__(self, other: Sketch) -> Sketch:
        return Sketch(self.sample + other.sample, self.staircase + other.staircase)

    def summary(self) -> QuantileSummary:
        if self.sample.limit == _ANY_HASH:
            values = self.sample.values
            rows = self.sample.counts[ROWS].cumsum()
            ranks = np.arange(len(values))
        else:
            values = self.staircase.values
            rows = self.staircase.through[ROWS].round().astype(int)
            ranks = self._estimated_ranks()
        return QuantileSummary.thinned(values, ranks, rows)

    def _estimated_ranks(self) -> Array:
        copies = np.diff(self.staircase.through[COPIES])
        points = self.staircase.values[1:]
        ranks = np.append(0, (copies / self.sample.copies_per_value(points)).cumsum().round().astype(int))
        least = np.arange(len(ranks))  # each step is a value of its own, so ranks must rise
        return least + np.maximum.accumulate(ranks - least)
