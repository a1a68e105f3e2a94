"""The rows gathered into points, for smoothers whose cost grows with the number of distinct ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.rows import CellSums, Chunk, QuantileSummary, Source

_LARGEST_TABLE = 1_000_000  # cells, up to which looking a site up replaces searching for it


@dataclass(frozen=True, eq=False)
class SiteFinder:
    """Gives each row of a chunk its site: the place of its cell among the occupied ones."""

    edges: dict[str, Array]
    occupied: Array

    @property
    def n_cells(self) -> int:
        return prod(len(cuts) + 1 for cuts in self.edges.values())

    def __call__(self, chunk: Chunk) -> Array:
        cells, size = chunk.cells(self.edges), self.n_cells
        if size > min(chunk.n_rows, _LARGEST_TABLE):
            return self.occupied.searchsorted(cells)
        return self.occupied.searchsorted(np.arange(size))[cells]


@dataclass(frozen=True, eq=False)
class Sites:
    """The rows gathered into points: the distinct points, or the centroids of the cells of a grid."""

    points: Array  # (sites, variables)
    counts: Array  # of rows
    distinct: Array  # of distinct points; for a merged surface, the most that there can be
    find: SiteFinder

    @property
    def share_filled(self) -> float:
        """The share of the grid's cells that hold rows."""
        return len(self.points) / self.find.n_cells

    @property
    def crowding(self) -> float:
        """Morisita's index: how much likelier two points are to share a cell than if they were scattered evenly."""
        shares = self.distinct / self.distinct.sum()
        return float(shares @ (self.distinct - 1) / self.distinct.sum() * self.find.n_cells)

    @property
    def places(self) -> Array:
        """As (variables, sites): how far along each axis of the grid a site's cell is, from 0 to 1."""
        shape = np.array([len(cuts) + 1 for cuts in self.find.edges.values()])
        return np.array(np.unravel_index(self.find.occupied, tuple(shape))) / np.maximum(shape - 1, 1)[:, None]


@dataclass(frozen=True, eq=False)
class PointSample:
    """The `most` distinct points with the least hashes. It merges with `+`, and no order of the rows changes it."""

    batches: tuple[Array, ...]  # each (points, variables), with repeats until there are enough to be worth removing
    most: int

    def __add__(self, other: PointSample) -> PointSample:
        both = PointSample(self.batches + other.batches, self.most)
        if sum(map(len, both.batches)) <= 2 * self.most:
            return both
        return PointSample((both.distinct(),), self.most)

    def distinct(self) -> Array:
        points = np.vstack(self.batches) + 0.0  # the sum turns -0.0 into 0.0
        points = points[np.lexsort(points.T[::-1])]
        points = points[np.append(True, (points[1:] != points[:-1]).any(axis=1))]
        if len(points) <= self.most:
            return points
        hashes = pd.util.hash_pandas_object(pd.DataFrame(points), index=False).to_numpy()
        return points[np.sort(np.argpartition(hashes, self.most)[: self.most])]


def exact_sites(rows: Source, summaries: Mapping[str, QuantileSummary]) -> Sites:
    """The distinct points of these variables."""
    grid = {key: summary.values[1:] for key, summary in summaries.items()}
    found, places = _occupied_cells(rows, grid, {})
    counts = found.sums[0].astype(int)
    points = np.column_stack([summaries[key].values[place] for key, place in zip(grid, places, strict=True)])
    return Sites(points, counts, np.ones_like(counts), SiteFinder(grid, found.cells))


def merged_sites(rows: Source, summaries: Mapping[str, QuantileSummary], edges: Sequence[Array]) -> Sites:
    """The centroids of the cells between `edges` that hold rows."""
    grid = dict(zip(summaries, edges, strict=True))
    origins = np.array([summary.quantiles(0.5) for summary in summaries.values()])
    found, places = _occupied_cells(rows, grid, dict(zip(grid, origins, strict=True)))
    counts = found.sums[0].astype(int)
    room = prod(_distinct_along(summaries[key], place, counts)[place] for key, place in zip(grid, places, strict=True))
    return Sites(origins + (found.sums[1:] / counts).T, counts, np.clip(room, 1, counts), SiteFinder(grid, found.cells))


def _occupied_cells(
    rows: Source, grid: Mapping[str, Array], origins: Mapping[str, float]
) -> tuple[CellSums, tuple[Array, ...]]:
    """Each cell's count and its sums of offsets from any `origins`, and its place along each axis."""

    def add_up(chunk: Chunk) -> list[CellSums]:
        offsets = [chunk.columns[key] - origin for key, origin in origins.items()]
        return [CellSums.of(chunk.cells(grid), np.array([np.ones(chunk.n_rows), *offsets]))]

    (found,) = rows.total(add_up)
    return found, np.unravel_index(found.cells, [len(cuts) + 1 for cuts in grid.values()])


def _distinct_along(summary: QuantileSummary, places: Array, counts: Array) -> Array:
    """The number of distinct values at each place on one axis, interpolated from the rows up to there."""
    through = np.interp(np.bincount(places, counts).cumsum(), summary.rows, summary.ranks + 1)
    return np.diff(np.rint(through), prepend=0)
