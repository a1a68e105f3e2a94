"""Summaries of chunks that combine with `+`, as sums do."""

from dataclasses import dataclass

import numpy as np

from gamformula.arrays import Array

_CELLS_PER_ROW = 4  # beyond this, a count for every cell would take more memory than the rows, so they are sorted


@dataclass(frozen=True, eq=False)
class Span:
    """The least and greatest values."""

    low: Array
    high: Array

    @classmethod
    def of(cls, values: Array) -> Span:
        """Of the rows on the first axis, of which there may be none."""
        values = np.asarray(values, float)
        return cls(values.min(axis=0, initial=np.inf), values.max(axis=0, initial=-np.inf))

    def __add__(self, other: Span) -> Span:
        return Span(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


@dataclass(frozen=True, eq=False)
class CellSums:
    """Sums over the rows in each occupied cell of a grid that may be far too large to hold."""

    cells: Array  # increasing
    sums: Array  # (quantities, cells)

    @classmethod
    def of(cls, cells: Array, values: Array) -> CellSums:
        """`values` is (quantities, rows), and the first quantity is positive."""
        if cells.max(initial=0) > _CELLS_PER_ROW * len(cells):
            occupied, cells = np.unique(cells, return_inverse=True)
            return cls(occupied, np.array([np.bincount(cells, row) for row in values]))
        sums = np.array([np.bincount(cells, row) for row in values])
        return cls(np.flatnonzero(sums[0]), sums[:, sums[0] > 0])

    def __add__(self, other: CellSums) -> CellSums:
        return CellSums.of(np.concatenate([self.cells, other.cells]), np.hstack([self.sums, other.sums]))
