"""Where a smooth has data."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
lazy from scipy.ndimage import distance_transform_edt

from gamformula.arrays import Array
from gamformula.design import Term
from gamformula.rows import Chunk, Source, Span

_FAR = 0.1  # of each range, twice that for three variables: a surface is not drawn further than this from any row
SUPPORT_CELLS = 48  # along each variable; saved models depend on it


@dataclass(frozen=True, eq=False)
class Support:
    """Where a smooth has data: each variable's ends and, for a surface, a coarse grid of the cells near a row."""

    low: Array
    high: Array
    near: Array | None

    @classmethod
    def of(cls, term: Term, rows: Source, ranges: Mapping[str, tuple[Array, Array]]) -> Support:
        keys, by, level = term.keys, term.by, term.level

        def points(chunk: Chunk) -> Array:
            values = np.column_stack([chunk.columns[key] for key in keys])
            return values if by is None or level is None else values[chunk.columns[by] == level]

        low, high = np.array([ranges[key] for key in keys]).T
        if level is not None:
            (span,) = rows.total(lambda chunk: [Span.of(points(chunk))])
            low, high = span.low, span.high
        if len(keys) not in (2, 3) or term.kind == "random":
            return cls(low, high, None)

        def occupied(chunk: Chunk) -> list[Array]:
            cells = np.zeros((SUPPORT_CELLS,) * len(keys), bool)
            cells[tuple(_cells(points(chunk), low, high).T)] = True
            return [cells]

        distances = distance_transform_edt(~rows.total(occupied)[0])  # in cells, to the nearest that has a row
        return cls(low, high, distances <= _FAR * (len(keys) - 1) * SUPPORT_CELLS)

    def is_near(self, points: Array) -> Array:
        """Mark the (points, variables) that have data near them."""
        inside = np.asarray(((points >= self.low) & (points <= self.high)).all(axis=1))
        return inside if self.near is None else inside & self.near[tuple(_cells(points, self.low, self.high).T)]


def _cells(points: Array, low: Array, high: Array) -> Array:
    return ((points - low) / np.where(high > low, high - low, 1) * SUPPORT_CELLS).astype(int).clip(0, SUPPORT_CELLS - 1)
